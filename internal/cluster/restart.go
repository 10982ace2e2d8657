package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fleet/internal/diff"
	"fleet/internal/inspect"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/probe"
	"fleet/internal/workload"
)

// A running pod gets a ConfigMap's new data a minute or so late, and its program may never read it again. So where a write
// changes what pods read and doesn't replace them all, they are restarted. The record says so before the write is made.

// restarter is a field manager apart from fleet's own, so that the annotation is no leftover of a revision's.
const restarter = "fleet-restart"

// noteRestarts is for an upgrade or a rollback. After a rollback, even the pods that have kept
// their template may have loaded the files of the revision that is being undone.
func noteRestarts(r *inspect.Release, op inspect.Operation) error {
	deployed, err := r.Manifest()
	if err != nil {
		return err
	}
	was, _ := workload.Of(deployed, r.Namespace) // a failed revision may have one that doesn't decode
	rollback := op.Revision() != 0
	return markForRestart(r, op.Objects(), func(d *appsv1.Deployment) bool {
		old := workload.Namesake(was.Deployments, d)
		if old == nil || !rollback && !equality.Semantic.DeepEqual(old.Spec.Template, d.Spec.Template) {
			return false
		}
		return workload.ConfigDiffers(d, deployed, op.Objects()) || rollback && slices.ContainsFunc(r.Drift, func(edit plan.Change) bool {
			return workload.ConfigOf(d, op.Objects()).Find(edit.Kind, edit.Name) != nil
		})
	})
}

func (s *session) noteRestartsAfterRepair(ctx context.Context, r *inspect.Release, all []inspect.Drift) error {
	noted := len(r.Entry.Restart)
	err := markForRestart(r, r.Deployed, func(d *appsv1.Deployment) bool {
		return slices.ContainsFunc(all, func(drift inspect.Drift) bool {
			return workload.ConfigOf(d, r.Deployed).Find(drift.Object.Kind, drift.Object.Name) != nil &&
				slices.ContainsFunc(drift.Edits, func(edit diff.Edit) bool { return slices.Contains(workload.DataFields, edit.Path[0].Key) })
		})
	})
	if err != nil || len(r.Entry.Restart) == noted {
		return err
	}
	return s.Save(ctx, s.look.Observation().Record)
}

func markForRestart(r *inspect.Release, objects manifest.Set, stale func(*appsv1.Deployment) bool) error {
	w, err := workload.Of(objects, r.Namespace)
	for _, d := range w.Deployments {
		if d.Namespace == r.Namespace && !slices.Contains(r.Entry.Restart, d.Name) && stale(d) {
			r.Entry.Restart = append(r.Entry.Restart, d.Name)
		}
	}
	return err
}

// restart restarts the Deployments that the record names.
func (s *session) restart(ctx context.Context, r *inspect.Release) error {
	if len(r.Entry.Restart) == 0 {
		return nil
	}
	s.Say(s.config.Name, r.Key()+": restarting the pods, which may have loaded other files")
	for _, name := range r.Entry.Restart {
		if err := s.restartDeployment(ctx, r, name); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("restarting Deployment %s/%s: %w", r.Namespace, name, err)
		}
	}
	r.Entry.Restart = nil
	return s.Save(ctx, s.look.Observation().Record)
}

// restartDeployment does what `kubectl rollout restart` does. If the strategy would end the only pod first, as that
// of an adopted or older revision may, it is set aside until the next pod is ready or turns out to have no room.
func (s *session) restartDeployment(ctx context.Context, r *inspect.Release, name string) error {
	deployments := s.client.Typed().AppsV1().Deployments(r.Namespace)
	patch := func(format string, args ...any) error {
		_, err := deployments.Patch(ctx, name, types.MergePatchType, fmt.Appendf(nil, `{"spec": {`+format+`}}`, args...), metav1.PatchOptions{FieldManager: restarter})
		return err
	}
	const strategy = `"strategy": {"rollingUpdate": {"maxUnavailable": %s}}`
	restarted := fmt.Sprintf(`"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": %q}}}`, time.Now().UTC().Format(time.RFC3339Nano))
	live, err := deployments.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if surge, unavailable := workload.Steps(live); !r.Awaited() || live.Status.AvailableReplicas == 0 || surge == 0 || unavailable < int(live.Status.AvailableReplicas) {
		return patch("%s", restarted)
	}
	own, _ := json.Marshal(live.Spec.Strategy.RollingUpdate.MaxUnavailable) // a number or a string
	if err := patch(strategy+", %s", "0", restarted); err != nil {
		return err
	}
	if err := probe.AwaitNextPod(ctx, s.client, live, s.timeout(r)); err != nil {
		return err // the strategy is then drift, and keeps the old pod until it is repaired
	}
	return patch(strategy, own)
}
