package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/workload"
)

// hasStatus tells an object that kstatus may find anything but current. Deployments and CRDs have checks of their own.
func hasStatus(o *manifest.Object) bool {
	return o.IsCustom() || slices.Contains([]string{"DaemonSet", "StatefulSet", "ReplicaSet", "Job", "Pod", "PersistentVolumeClaim"}, o.Kind)
}

// firstWord is how long a controller gets to say anything of a custom resource that was just written.
// To kstatus one with no status is current, and most kinds never have any.
const firstWord = time.Second

// statusCheck returns a check that passes once all the objects are current. It reads again only those that weren't.
func statusCheck(c *kube.Client, t Target, objects manifest.Set) func(context.Context) error {
	pending, began := slices.DeleteFunc(slices.Clone(objects), func(o *manifest.Object) bool { return !hasStatus(o) }), time.Now()
	return func(ctx context.Context) error {
		live, err := c.Read(ctx, pending, t.Namespace)
		if err != nil {
			return Unchecked(err)
		}
		var unready []error
		pending = slices.DeleteFunc(pending, func(object *manifest.Object) bool {
			one := live[object.Ref]
			err := checkCurrent(ctx, c, t, object, one)
			if err == nil && object.IsCustom() && (isStale(one) || one.Object["status"] == nil && time.Since(began) < firstWord) {
				err = fmt.Errorf("waiting for %s to be seen by its controller", object)
			}
			unready = append(unready, err)
			return err == nil
		})
		return All(unready, func(err error) error { return err })
	}
}

// isStale tells an object whose status is about an earlier generation.
func isStale(live *unstructured.Unstructured) bool {
	observed, told, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration")
	if !told {
		observed, told = workload.ConditionOf(live, "Ready")["observedGeneration"].(int64)
	}
	return told && observed < live.GetGeneration()
}

// statusOf is kstatus, but for the two cases in which that would wait for what nothing is going to do.
func statusOf(live *unstructured.Unstructured) (*status.Result, error) {
	strategy, _, _ := unstructured.NestedString(live.Object, "spec", "updateStrategy", "type")
	phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
	switch ref := manifest.RefOf(live); {
	case ref.IsCustom():
	case ref.Kind == "DaemonSet" && strategy == string(appsv1.OnDeleteDaemonSetStrategyType):
		live = live.DeepCopy()
		desired, _, _ := unstructured.NestedInt64(live.Object, "status", "desiredNumberScheduled")
		_ = unstructured.SetNestedField(live.Object, desired, "status", "updatedNumberScheduled")
	case ref.Kind == "PersistentVolumeClaim" && phase == string(corev1.ClaimPending) && live.GetAnnotations()["volume.kubernetes.io/storage-provisioner"] == "":
		// Many volumes are made only for their first pod. One of the release's that is kept waiting shows that itself.
		return &status.Result{Status: status.CurrentStatus}, nil
	}
	return status.Compute(live)
}

func checkCurrent(ctx context.Context, c *kube.Client, t Target, object *manifest.Object, live *unstructured.Unstructured) error {
	switch {
	case live == nil && object.Expires():
		return nil
	case live == nil:
		return fmt.Errorf("waiting for %s to exist", object)
	}
	result, err := statusOf(live)
	if err != nil && object.IsCustom() {
		return nil // its status has a shape of its own
	}
	if err != nil {
		return Unchecked(fmt.Errorf("%s: %w", object, err))
	}
	isJob := object.Kind == "Job" && !object.IsCustom()
	// To kstatus, a Job is current as soon as it has a pod, and a pod once it has ended in any way.
	if phase, _, _ := unstructured.NestedString(live.Object, "status", "phase"); object.Kind == "Pod" && phase == string(corev1.PodFailed) {
		result.Status = status.FailedStatus
	}
	if result.Status == status.CurrentStatus && (!isJob || workload.ConditionOf(live, "Complete").Holds()) {
		return nil
	}
	said := t.Quote(ctx, result.Message, describing(object.Kind, live.GetNamespace(), object.Name))
	pods, err := currentPods(ctx, c, live)
	if err != nil {
		return Unchecked(fmt.Errorf("waiting for %s: %w", object, err))
	}
	_, why, failure := t.judge(ctx, pods)
	started := slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
	if why != "" {
		said += "; " + why
	}
	switch suspended, _, _ := unstructured.NestedBool(live.Object, "spec", "suspend"); {
	case result.Status == status.FailedStatus && (isJob || !t.Recovering):
		return final{fmt.Errorf("%s failed: %s", object, said)}
	case failure != nil:
		return final{fmt.Errorf("%s: %w", object, failure)}
	case isJob && (suspended || !t.WaitForJobs && started):
		return nil
	}
	return errors.New("waiting for " + object.String() + ": " + said)
}

// currentPods returns the pods that have a live object's template as it is now. Most kinds have none.
func currentPods(ctx context.Context, c *kube.Client, live *unstructured.Unstructured) ([]corev1.Pod, error) {
	ref := manifest.RefOf(live)
	if ref.Kind == "Pod" && !ref.IsCustom() {
		pods := make([]corev1.Pod, 1)
		return pods, runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &pods[0])
	}
	var selector metav1.LabelSelector
	written, selects, _ := unstructured.NestedMap(live.Object, "spec", "selector")
	if ref.IsCustom() || ref.Kind == "PersistentVolumeClaim" || !selects || isStale(live) {
		return nil, nil
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(written, &selector); err != nil {
		return nil, err
	}
	switch ref.Kind {
	case "StatefulSet":
		revision, _, _ := unstructured.NestedString(live.Object, "status", "updateRevision")
		metav1.AddLabelToSelector(&selector, appsv1.StatefulSetRevisionLabel, revision)
	case "DaemonSet":
		if generation := live.GetAnnotations()[appsv1.DeprecatedTemplateGeneration]; generation != "" {
			metav1.AddLabelToSelector(&selector, "pod-template-generation", generation)
		}
	}
	return ListPods(ctx, c, live.GetNamespace(), &selector)
}
