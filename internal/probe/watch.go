package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/workload"
)

// Watch runs beside Helm, and is started before it. It returns nil when ctx ends, or earlier
// the reason why a pod of the new template, or of a hook Job, will not come up.
// What it can't read it leaves to Verify.
func Watch(ctx context.Context, c *kube.Client, t Target, hooks manifest.Set) error {
	// The change may be the cure for the pods that were in trouble before it.
	var before map[types.UID]bool
	w, err := workload.Of(t.Objects, t.Namespace)
	if err == nil && !t.Recovering {
		err = poll(ctx, func(ctx context.Context) error {
			troubled, err := troubledPods(ctx, c, t.Namespace, w.Deployments, hooks.OfKind("Job"))
			if err != nil {
				return err
			}
			if before == nil {
				before = map[types.UID]bool{}
				for _, pod := range troubled {
					before[pod.UID] = true
				}
			}
			for _, pod := range troubled {
				if failure := podFailure(t.QuotePod(ctx, pod)); failure != nil && !before[pod.UID] && isWanted(ctx, c, pod, w.Deployments) {
					return final{failure}
				}
			}
			return errors.New("no pod has failed")
		})
	}
	if IsFinal(err) && ctx.Err() == nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// troubledPods returns the pods of Deployments and Jobs that have restarted or failed to pull an image.
func troubledPods(ctx context.Context, c *kube.Client, namespace string, deployments []*appsv1.Deployment, jobs manifest.Set) ([]corev1.Pod, error) {
	type pods struct {
		namespace string
		selector  *metav1.LabelSelector
	}
	var watched []pods
	for _, d := range deployments {
		watched = append(watched, pods{d.Namespace, d.Spec.Selector})
	}
	for _, job := range jobs {
		watched = append(watched, pods{cmp.Or(job.Namespace, namespace), ofJob(job)})
	}
	var troubled []corev1.Pod
	for _, one := range watched {
		pods, err := ListPods(ctx, c, one.namespace, one.selector)
		if err != nil {
			return nil, err
		}
		troubled = append(troubled, slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
			return !slices.ContainsFunc(statusesOf(pod), func(s corev1.ContainerStatus) bool {
				return s.RestartCount > 0 || s.State.Waiting != nil && strings.Contains(s.State.Waiting.Reason, "Image")
			})
		})...)
	}
	return troubled, nil
}

func ofJob(job *manifest.Object) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{batchv1.JobNameLabel: job.Name}}
}

// BlameHook adds to Helm's error the reason why a hook's pod has failed or not finished, if one is still there to tell.
func BlameHook(ctx context.Context, c *kube.Client, t Target, hooks manifest.Set, failure error) error {
	t.Recovering = true
	for _, job := range hooks.OfKind("Job") {
		pods, _ := ListPods(ctx, c, cmp.Or(job.Namespace, t.Namespace), ofJob(job)) // Helm's own word stands anyway
		if _, why, _ := t.judge(ctx, pods); why != "" {
			return fmt.Errorf("%w; the hook %s: %s", failure, job, why)
		}
	}
	return failure
}

// isWanted tells whether a pod is a Job's, or comes from the template that the release asks for.
func isWanted(ctx context.Context, c *kube.Client, pod corev1.Pod, deployments []*appsv1.Deployment) bool {
	return isOfJob(pod) || slices.ContainsFunc(deployments, func(wanted *appsv1.Deployment) bool {
		live, err := c.Typed().AppsV1().Deployments(wanted.Namespace).Get(ctx, wanted.Name, metav1.GetOptions{})
		if err != nil || live.Status.ObservedGeneration < live.Generation || !hasTemplate(live, wanted) {
			return false
		}
		pods, err := newestPods(ctx, c, live)
		return err == nil && slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.UID == pod.UID })
	})
}

// hasTemplate compares the fields that wanted sets, since the server fills in the others.
func hasTemplate(live, wanted *appsv1.Deployment) bool {
	set, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&wanted.Spec.Template)
	if err != nil {
		return false
	}
	has, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&live.Spec.Template)
	return err == nil && equality.Semantic.DeepDerivative(set, has)
}
