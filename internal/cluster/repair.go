package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/addon"
	"fleet/internal/check"
	"fleet/internal/diff"
	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/reconcile"
)

// passes bounds the rounds of a repair, in case something edits as fast as fleet repairs. A round that met
// a conflict is not counted, up to conflicts times: during a rollout, a workload's status changes all the time.
const passes, conflicts = 4, 20

// Repair undoes the drift that it finds, and looks again until there is none.
func (s *session) Repair(ctx context.Context, addon string, scope plan.Scope) error {
	r := s.look.Release(addon)
	for pass, spare := 0, conflicts; ; pass++ {
		all, err := r.Repairable(ctx, scope)
		if err != nil || len(all) == 0 {
			return err
		}
		if pass == passes {
			return reconcile.Mark(reconcile.ErrIrreparable, fmt.Errorf(
				"still drifted after a repair: %s. Something else keeps changing it; stop that, or add the field to drift.ignore", summarise(all)))
		}
		if err := s.noteRestartsAfterRepair(ctx, r, all); err != nil {
			return err
		}
		slices.SortStableFunc(all, func(a, b inspect.Drift) int { return manifest.Rank(a.Object.Kind) - manifest.Rank(b.Object.Kind) })
		conflicted := false
		for _, drift := range all {
			if losesClaims(drift, r.Config.Allow) {
				return reconcile.Mark(reconcile.ErrIrreparable, fmt.Errorf("%s has more replicas than it should, and to scale it down would delete "+
					"their PersistentVolumeClaims; put the count in the file, or allow %s", drift.Object, check.DeletesVolume))
			}
			err := repair(ctx, s.client, r.Impl, r.Namespace, drift)
			if err == nil && drift.Live == nil {
				err = s.awaitKinds(ctx, r, []inspect.Drift{drift})
			}
			switch {
			case apierrors.IsConflict(err) && spare > 0:
				conflicted = true
			case err == nil, apierrors.IsConflict(err), apierrors.IsAlreadyExists(err): // it has changed since the look, so the next pass decides
			case kube.IsRefusal(err), errors.Is(err, kube.ErrNotServed):
				return reconcile.Mark(reconcile.ErrIrreparable, fmt.Errorf("repairing %s: %w", drift.Object, err))
			default:
				return fmt.Errorf("repairing %s: %w", drift.Object, err)
			}
		}
		if conflicted {
			pass, spare = pass-1, spare-1
		}
	}
}

func losesClaims(drift inspect.Drift, allow []string) bool {
	return slices.ContainsFunc(drift.Edits, func(e diff.Edit) bool {
		from, _ := e.From.(int64)
		to, _ := e.To.(int64)
		return e.Path.String() == "spec.replicas" && to < from && !check.MayShrink(drift.Live, allow)
	})
}

func summarise(all []inspect.Drift) string {
	var names []string
	for _, drift := range all {
		if name := drift.Object.Ref.String(); len(drift.Edits) > 0 {
			names = append(names, name+" "+drift.Edits[0].Path.String())
		} else {
			names = append(names, name)
		}
	}
	return plan.Some(names)
}

func repair(ctx context.Context, c *kube.Client, a addon.Addon, namespace string, drift inspect.Drift) error {
	at, err := c.Locate(ctx, drift.Object.Ref, namespace)
	if err != nil {
		return err
	}
	if drift.Live == nil {
		return recreate(ctx, c, at, drift)
	}
	repaired := drift.Repaired()
	answer, err := c.PatchTo(ctx, at, drift.Live, repaired)
	if err == nil {
		drift.Learn(repaired, answer)
	}
	if !apierrors.IsInvalid(err) || !slices.ContainsFunc(drift.Edits, isImmutable) {
		return err
	}
	// Somebody made the object again with another address or role, which no patch can change.
	if err := mayMakeAnew(ctx, c, a, at, drift); err != nil {
		return err
	}
	uid := drift.Live.GetUID()
	if err := c.In(at).Delete(ctx, drift.Live.GetName(), metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}}); err != nil {
		return err
	}
	return recreate(ctx, c, at, drift)
}

func recreate(ctx context.Context, c *kube.Client, at kube.Collection, drift inspect.Drift) error {
	answer, err := create(ctx, c, at, drift.Wanted)
	if err == nil {
		drift.Learn(drift.Wanted, answer)
	}
	return err
}

func isImmutable(edit diff.Edit) bool {
	return edit.Path[0].Key == "roleRef" || edit.Path.String() == "spec.clusterIP"
}

func addressFree(ctx context.Context, c *kube.Client, at kube.Collection, content map[string]any) error {
	address, _, _ := unstructured.NestedString(content, "spec", "clusterIP")
	if address == "" {
		return nil
	}
	holders, err := c.Dynamic.Resource(at.Resource).List(ctx, metav1.ListOptions{FieldSelector: "spec.clusterIP=" + address})
	if err == nil && len(holders.Items) > 0 {
		err = fmt.Errorf("its address %s is taken by %s", address, manifest.RefOf(&holders.Items[0]))
	}
	return err
}

// create makes an object, and returns what the server stored.
func create(ctx context.Context, c *kube.Client, at kube.Collection, content map[string]any) (*unstructured.Unstructured, error) {
	object := (&unstructured.Unstructured{Object: content}).DeepCopy()
	object.SetNamespace(at.Namespace)
	return c.In(at).Create(ctx, object, metav1.CreateOptions{FieldManager: kube.Manager})
}
