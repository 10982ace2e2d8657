package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/workload"
)

// awaitReady waits until each of some objects is rolled out, established or current, as its kind has it.
func awaitReady(ctx context.Context, c *kube.Client, t Target, objects manifest.Set) error {
	w, err := workload.Of(objects, t.Namespace)
	if err != nil {
		return Unchecked(err)
	}
	var checks []func(context.Context) error
	for _, d := range w.Deployments {
		placement := &Placement{}
		checks = append(checks, func(ctx context.Context) error { return checkRolledOut(ctx, c, d, t, placement) })
	}
	checks = append(checks, statusCheck(c, t, objects))
	pendingCRDs := map[string][]string{}
	for _, crd := range objects.OfKind("CustomResourceDefinition") {
		plural, group, _ := strings.Cut(crd.Name, ".")
		pendingCRDs[group] = append(pendingCRDs[group], plural)
	}
	checks = append(checks, func(ctx context.Context) error { return checkEstablished(ctx, c, pendingCRDs) })

	return pollAll(ctx, checks)
}

func pollAll(ctx context.Context, checks []func(context.Context) error) error {
	return poll(ctx, func(ctx context.Context) error {
		return All(checks, func(check func(context.Context) error) error { return check(ctx) })
	})
}

// checkRolledOut is stricter than Helm, whose wait can end with no new pod running.
func checkRolledOut(ctx context.Context, c *kube.Client, wanted *appsv1.Deployment, t Target, placement *Placement) error {
	waiting := "waiting for Deployment " + workload.NameOf(wanted)
	live, err := c.Typed().AppsV1().Deployments(wanted.Namespace).Get(ctx, wanted.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return errors.New(waiting + " to exist")
	}
	if err != nil {
		return Unchecked(fmt.Errorf("%s: %w", waiting, err))
	}
	if live.Status.ObservedGeneration < live.Generation {
		return errors.New(waiting + " to be seen by its controller")
	}
	replicas, now := ptr.Deref(live.Spec.Replicas, 1), live.Status
	if now.UpdatedReplicas == replicas && now.Replicas == replicas && now.AvailableReplicas == replicas {
		return nil
	}

	pods, err := newestPods(ctx, c, live)
	if err != nil {
		return Unchecked(fmt.Errorf("%s: %w", waiting, err))
	}
	ready, why, failure := t.judge(ctx, pods)
	if failure != nil {
		return final{failure}
	}
	why = cmp.Or(t.Quote(ctx, workload.Refusal(live), describing("deployment", live.Namespace, live.Name)), why)
	// With no old pod, it is a first install, and the cluster's nodes may be yet to come.
	if !t.Recovering && now.Replicas > now.UpdatedReplicas {
		if pod := stuckPod(ctx, c, live, pods); placement.Hopeless(ctx, c, pod, placementLimit) {
			return final{fmt.Errorf("pod %s fits on no node: %s", pod.Name, Unschedulable(t.QuotePod(ctx, pod)))}
		}
	}
	progress := fmt.Sprintf("%s: %d of %d updated and ready, %d old", waiting, ready, replicas, now.Replicas-now.UpdatedReplicas)
	return errors.New(strings.TrimSuffix(progress+"; "+why, "; "))
}

// AwaitNextPod waits until a Deployment has a pod of its newest template that is ready, or can't get one beside the old.
func AwaitNextPod(ctx context.Context, c *kube.Client, d *appsv1.Deployment, timeout time.Duration) error {
	return Retry(ctx, timeout, func(ctx context.Context) error {
		live, err := c.Typed().AppsV1().Deployments(d.Namespace).Get(ctx, d.Name, metav1.GetOptions{})
		if err != nil {
			return Unchecked(err)
		}
		pods, err := newestPods(ctx, c, live)
		if err != nil || workload.Refusal(live) != "" || slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return IsReady(pod) || Unschedulable(pod) != "" }) {
			return Unchecked(err)
		}
		return errors.New("waiting for its new pod to be ready")
	})
}

// placementLimit is how long a rollout may stand still because its next pod has no node.
const placementLimit = 30 * time.Second

// stuckPod returns a new pod that has no node, unless another that is starting or ending may yet make room. Otherwise it is the zero Pod.
func stuckPod(ctx context.Context, c *kube.Client, d *appsv1.Deployment, newest []corev1.Pod) corev1.Pod {
	stuck := workload.First(newest, func(pod corev1.Pod) bool { return Unschedulable(pod) != "" })
	if stuck.Name == "" || slices.ContainsFunc(newest, func(pod corev1.Pod) bool { return Unschedulable(pod) == "" && !IsReady(pod) }) {
		return corev1.Pod{}
	}
	all, err := c.Typed().CoreV1().Pods(d.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(d.Spec.Selector)})
	if err != nil || slices.ContainsFunc(all.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }) {
		return corev1.Pod{}
	}
	return stuck
}

// checkEstablished takes CRDs' plural names by group, and removes the groups that are done.
// It asks discovery, which lists only established CRDs, in a thousandth of their size.
func checkEstablished(ctx context.Context, c *kube.Client, pending map[string][]string) error {
	get := func(into runtime.Object, path ...string) error {
		err := c.Typed().Discovery().RESTClient().Get().AbsPath(path...).Do(ctx).Into(into)
		if apierrors.IsNotFound(err) {
			return nil
		}
		return Unchecked(err)
	}
	for name, plurals := range pending {
		var group metav1.APIGroup
		if err := get(&group, "apis", name); err != nil {
			return err
		}
		for _, version := range group.Versions {
			var served metav1.APIResourceList
			if err := get(&served, "apis", version.GroupVersion); err != nil {
				return err
			}
			for _, resource := range served.APIResources {
				plurals = slices.DeleteFunc(plurals, func(plural string) bool { return plural == resource.Name })
			}
		}
		if pending[name] = plurals; len(plurals) > 0 {
			return fmt.Errorf("waiting for CRD %s.%s to be established", plurals[0], name)
		}
		delete(pending, name)
	}
	return nil
}
