package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fleet/internal/diff"
	"fleet/internal/inspect"
	"fleet/internal/kube"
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
	was, _ := workload.Controllers(deployed, r.Namespace) // a failed revision may have one that doesn't decode
	rollback := op.Revision() != 0
	return markForRestart(r, op.Objects(), func(d *appsv1.Deployment) bool {
		old := workload.First(was, func(old *appsv1.Deployment) bool { return workload.RefOf(old) == workload.RefOf(d) })
		if old == nil || !rollback && !equality.Semantic.DeepEqual(old.Spec.Template, d.Spec.Template) {
			return false
		}
		return workload.ConfigDiffers(d, deployed, op.Objects()) || rollback && slices.ContainsFunc(r.Drift, func(edit plan.Change) bool {
			return workload.ConfigOf(d, op.Objects()).Find(edit.Kind, edit.Name) != nil
		})
	})
}

func (s *session) noteRestartsAfterRepair(ctx context.Context, r *inspect.Release, all []inspect.Drift) error {
	var changed []manifest.Ref
	for _, drift := range all {
		if slices.ContainsFunc(drift.Edits, func(edit diff.Edit) bool { return slices.Contains(workload.DataFields, edit.Path[0].Key) }) {
			changed = append(changed, manifest.RefOf(drift.Live))
		}
	}
	return s.noteRestartsOf(ctx, r, changed)
}

// noteRestartsOf saves in the record which of the add-on's workloads read objects whose data is about to change.
func (s *session) noteRestartsOf(ctx context.Context, r *inspect.Release, changed []manifest.Ref) error {
	objects, err := r.Manifest()
	if err != nil || len(changed) == 0 {
		return err
	}
	if r.Spec != nil {
		objects = slices.Concat(objects, r.Spec.Beside)
	}
	noted := len(r.Entry.Restart)
	if err := markForRestart(r, objects, func(d *appsv1.Deployment) bool { return workload.Reads(d, changed) }); err != nil || len(r.Entry.Restart) == noted {
		return err
	}
	return s.Save(ctx, s.look.Observation().Record)
}

func markForRestart(r *inspect.Release, objects manifest.Set, stale func(*appsv1.Deployment) bool) error {
	controllers, err := workload.Controllers(objects, r.Namespace)
	for _, d := range controllers {
		name := d.Name
		if d.Kind != "Deployment" || d.Namespace != r.Namespace {
			name = path.Join(d.Kind, d.Namespace, d.Name)
		}
		if !slices.Contains(r.Entry.Restart, name) && stale(d) {
			r.Entry.Restart = append(r.Entry.Restart, name)
		}
	}
	return err
}

// restart restarts the workloads that the record names.
func (s *session) restart(ctx context.Context, r *inspect.Release) error {
	if len(r.Entry.Restart) == 0 {
		return nil
	}
	s.Say(s.config.Name, r.Key()+": restarting the pods, which may have loaded other files")
	for _, name := range r.Entry.Restart {
		ref := manifest.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: r.Namespace, Name: name}
		if parts := strings.Split(name, "/"); len(parts) == 3 {
			ref.Kind, ref.Namespace, ref.Name = parts[0], parts[1], parts[2]
		}
		if err := s.restartWorkload(ctx, r, ref); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("restarting %s: %w", ref, err)
		}
	}
	r.Entry.Restart = nil
	return s.Save(ctx, s.look.Observation().Record)
}

// restartWorkload does what `kubectl rollout restart` does. If a Deployment's strategy would end the only pod first, as
// that of an adopted or older revision may, it is set aside until the next pod is ready or turns out to have no room.
func (s *session) restartWorkload(ctx context.Context, r *inspect.Release, ref manifest.Ref) error {
	at, _ := kube.Guess(ref, r.Namespace, nil)
	patch := func(format string, args ...any) error {
		_, err := s.client.In(at).Patch(ctx, ref.Name, types.MergePatchType, fmt.Appendf(nil, `{"spec": {`+format+`}}`, args...), metav1.PatchOptions{FieldManager: restarter})
		return err
	}
	const strategy = `"strategy": {"rollingUpdate": {"maxUnavailable": %s}}`
	restarted := fmt.Sprintf(`"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": %q}}}`, time.Now().UTC().Format(time.RFC3339Nano))
	if ref.Kind != "Deployment" {
		return patch("%s", restarted)
	}
	live, err := s.client.Typed().AppsV1().Deployments(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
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

// replaceStuckPods deletes each pod that keeps a StatefulSet from getting to its template. The controller replaces
// no pod until that is ready, so one that a bad change has made would outlast the rollback, and the cure too.
func (s *session) replaceStuckPods(ctx context.Context, r *inspect.Release, objects manifest.Set) error {
	for _, object := range objects.OfKind("StatefulSet") {
		if object.IsCustom() {
			continue
		}
		stuck, err := probe.StuckPods(ctx, s.client, cmp.Or(object.Namespace, r.Namespace), object.Name)
		for _, pod := range stuck {
			if err = s.client.Typed().CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID))); apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
				err = nil
			}
		}
		if err != nil {
			return fmt.Errorf("replacing the stuck pods of %s: %w", object, err)
		}
	}
	return nil
}
