package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/secret"
)

// Watch runs beside Helm, and is started before it. It returns nil when ctx ends, or earlier
// the reason why a pod of the new template, or of a hook Job, will not come up.
// What it can't read it leaves to Verify.
func Watch(ctx context.Context, c *kube.Client, t Target, hooks manifest.Set) error {
	// The change may be the cure for the pods that were in trouble before it.
	var before map[types.UID]bool
	w, err := workloadsOf(t.Objects, t.Namespace)
	if err == nil && !t.Patient {
		err = retry(ctx, untilDeadline, func(ctx context.Context) error {
			troubled, err := troubledPods(ctx, c, t.Namespace, w.deployments, hooks.OfKind("Job"))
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
				if failure := podFailure(quoted(ctx, t.Addon, pod)); failure != nil && !before[pod.UID] && isWanted(ctx, c, pod, w.deployments) {
					return final{failure}
				}
			}
			return errors.New("no pod has failed")
		})
	}
	if isFinal(err) && ctx.Err() == nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// troubledPods returns the pods of Deployments and Jobs that have failed or restarted.
func troubledPods(ctx context.Context, c *kube.Client, namespace string, deployments []*appsv1.Deployment, jobs manifest.Set) ([]corev1.Pod, error) {
	var selectors []*metav1.LabelSelector
	for _, d := range deployments {
		selectors = append(selectors, d.Spec.Selector)
	}
	for _, job := range jobs {
		selectors = append(selectors, &metav1.LabelSelector{MatchLabels: map[string]string{batchv1.JobNameLabel: job.Name}})
	}
	var troubled []corev1.Pod
	for _, selector := range selectors {
		pods, err := listPods(ctx, c, namespace, selector)
		if err != nil {
			return nil, err
		}
		troubled = append(troubled, slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
			return podFailure(pod) == nil && !slices.ContainsFunc(statusesOf(pod), func(s corev1.ContainerStatus) bool { return s.RestartCount > 0 })
		})...)
	}
	return troubled, nil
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

// listPods leaves out the pods that are on their way out.
func listPods(ctx context.Context, c *kube.Client, namespace string, selector *metav1.LabelSelector) ([]corev1.Pod, error) {
	pods, err := c.Typed().CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(selector)})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(pods.Items, func(p corev1.Pod) bool { return p.DeletionTimestamp != nil }), nil
}

// newestPods returns the pods of the ReplicaSet that has a Deployment's current template.
func newestPods(ctx context.Context, c *kube.Client, d *appsv1.Deployment) ([]corev1.Pod, error) {
	sets, err := c.Typed().AppsV1().ReplicaSets(d.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(d.Spec.Selector)})
	if err != nil {
		return nil, err
	}
	for _, set := range sets.Items {
		delete(set.Spec.Template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
		if metav1.IsControlledBy(&set, d) && equality.Semantic.DeepEqual(set.Spec.Template, d.Spec.Template) {
			return listPods(ctx, c, d.Namespace, set.Spec.Selector)
		}
	}
	return nil, nil
}

func statusesOf(pod corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func isOfJob(pod corev1.Pod) bool { return pod.Labels[batchv1.JobNameLabel] != "" }

func isReady(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// quoted returns a pod whose messages are safe to show. In them the pod or its node may repeat the add-on's secrets.
func quoted(ctx context.Context, addon string, pod corev1.Pod) corev1.Pod {
	quote := func(message *string) {
		*message = secret.In(ctx).Quote(addon, *message, describing("pod", pod.Namespace, pod.Name))
	}
	pod.Status = *pod.Status.DeepCopy()
	for _, container := range statusesOf(pod) {
		if waiting := container.State.Waiting; waiting != nil {
			quote(&waiting.Message)
		}
		if last := container.LastTerminationState.Terminated; last != nil {
			quote(&last.Message)
		}
	}
	for i := range pod.Status.Conditions {
		quote(&pod.Status.Conditions[i].Message)
	}
	return pod
}

func describing(kind, namespace, name string) string {
	return fmt.Sprintf("run `kubectl -n %s describe %s %s`", namespace, strings.ToLower(kind), name)
}

// podFailure returns why a pod can't pull an image or keeps crashing, or nil.
func podFailure(pod corev1.Pod) error {
	for _, container := range statusesOf(pod) {
		waiting, last := container.State.Waiting, container.LastTerminationState.Terminated
		if waiting == nil {
			continue
		}
		switch waiting.Reason {
		case "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull":
			return fmt.Errorf("pod %s can't pull its image: %s: %s", pod.Name, waiting.Reason, waiting.Message)
		case "CrashLoopBackOff":
			if last != nil && isCrashLoop(pod, container.RestartCount, last) {
				said := strings.TrimSuffix(last.Reason+": "+strings.TrimSpace(last.Message), ": ")
				return fmt.Errorf("pod %s is in CrashLoopBackOff after %d restarts: exit code %d, %s", pod.Name, container.RestartCount, last.ExitCode, said)
			}
		}
	}
	return nil
}

// isCrashLoop allows a Job more, as it may wait for something, give up and try again, like startupapicheck.
func isCrashLoop(pod corev1.Pod, restarts int32, last *corev1.ContainerStateTerminated) bool {
	if isOfJob(pod) {
		return restarts >= 3 && last.FinishedAt.Sub(last.StartedAt.Time) < 5*time.Second
	}
	return restarts >= 2
}

func whyNotReady(pod corev1.Pod) string {
	for _, container := range statusesOf(pod) {
		if waiting := container.State.Waiting; waiting != nil {
			return strings.TrimSuffix(fmt.Sprintf("pod %s: %s: %s", pod.Name, waiting.Reason, waiting.Message), ": ")
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return fmt.Sprintf("pod %s: %s: %s", pod.Name, condition.Reason, condition.Message)
		}
	}
	return fmt.Sprintf("pod %s is %s but not ready", pod.Name, pod.Status.Phase)
}
