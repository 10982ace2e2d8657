// Package mend makes the writes that Pulumi can't: it repairs drift, rolls back,
// clears what a dead run left, and hands plain objects to Helm. Each needs the
// cluster's Lease, and can be made again after a kill.
package mend

import (
	"context"
	"errors"
	"fmt"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"fleet/internal/diff"
	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/plan"
)

// passes bounds the rounds of a repair, in case something edits as fast as fleet mends.
const passes = 4

var errStillDrifted = errors.New("still drifted after a repair")

// Irreparable tells a repair that the cluster refused or undid from one that couldn't be made.
func Irreparable(err error) bool {
	return errors.Is(err, errStillDrifted) || apierrors.IsInvalid(err) || apierrors.IsForbidden(err)
}

// Repair mends the drift that look finds, and looks again until there is none.
// Only the first look should count leftovers.
func Repair(ctx context.Context, c *kube.Client, namespace string, look func(first bool) ([]inspect.Drift, error)) error {
	for pass := 0; ; pass++ {
		all, err := look(pass == 0)
		if err != nil || len(all) == 0 {
			return err
		}
		if pass == passes {
			return fmt.Errorf("%w: %s. Something else keeps changing it; stop that, or add the field to drift.ignore", errStillDrifted, summarise(all))
		}
		for _, drift := range all {
			// A conflict means that the object has changed since the look, so the next pass decides.
			if err := repair(ctx, c, namespace, drift); err != nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
				return fmt.Errorf("repairing %s: %w", drift.Object, err)
			}
		}
	}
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

func repair(ctx context.Context, c *kube.Client, namespace string, drift inspect.Drift) error {
	at, err := c.Locate(ctx, drift.Object.Ref, namespace)
	if err != nil {
		return err
	}
	if drift.Live == nil {
		return create(ctx, c, at, drift.Wanted)
	}
	err = patch(ctx, c, at, drift.Live, diff.Apply(drift.Live.Object, drift.Edits))
	if !apierrors.IsInvalid(err) || !slices.ContainsFunc(drift.Edits, isImmutable) {
		return err
	}
	// Somebody made the object again with another address or role, which no patch can change.
	// A Service is only deleted once it is sure that its address is free to come back to.
	if err := addressFree(ctx, c, at, drift.Wanted); err != nil {
		return err
	}
	uid := drift.Live.GetUID()
	if err := c.In(at).Delete(ctx, drift.Live.GetName(), metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}}); err != nil {
		return err
	}
	return create(ctx, c, at, drift.Wanted)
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

func create(ctx context.Context, c *kube.Client, at kube.Collection, content map[string]any) error {
	object := (&unstructured.Unstructured{Object: content}).DeepCopy()
	object.SetNamespace(at.Namespace)
	_, err := c.In(at).Create(ctx, object, metav1.CreateOptions{FieldManager: kube.Manager})
	return err
}

// patch writes just the fields in which wanted differs from live, provided that live is still current.
func patch(ctx context.Context, c *kube.Client, at kube.Collection, live *unstructured.Unstructured, wanted map[string]any) error {
	before := live.DeepCopy()
	before.SetResourceVersion("") // so that the patch carries it
	from, err := json.Marshal(before.Object)
	if err != nil {
		return err
	}
	to, err := json.Marshal(wanted)
	if err != nil {
		return err
	}
	body, err := jsonpatch.CreateMergePatch(from, to)
	if err != nil {
		return err
	}
	_, err = c.In(at).Patch(ctx, live.GetName(), types.MergePatchType, body, metav1.PatchOptions{FieldManager: kube.Manager})
	return err
}
