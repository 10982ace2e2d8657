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
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"fleet/internal/kube"
)

// ListPods returns the pods that a selector matches, without those that are being deleted.
func ListPods(ctx context.Context, c *kube.Client, namespace string, selector *metav1.LabelSelector) ([]corev1.Pod, error) {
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
			return ListPods(ctx, c, d.Namespace, set.Spec.Selector)
		}
	}
	return nil, nil
}

func statusesOf(pod corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func isOfJob(pod corev1.Pod) bool { return pod.Labels[batchv1.JobNameLabel] != "" }

// IsReady tells whether a pod would get a Service's traffic.
func IsReady(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// QuotePod returns a pod whose messages are safe to show. In them the pod or its node may repeat the add-on's secrets.
func (t Target) QuotePod(ctx context.Context, pod corev1.Pod) corev1.Pod {
	quote := func(message *string) {
		*message = t.Quote(ctx, *message, describing("pod", pod.Namespace, pod.Name))
	}
	pod.Status = *pod.Status.DeepCopy()
	for _, container := range statusesOf(pod) {
		if waiting := container.State.Waiting; waiting != nil {
			quote(&waiting.Message)
		}
		for _, ended := range []*corev1.ContainerStateTerminated{container.State.Terminated, container.LastTerminationState.Terminated} {
			if ended != nil {
				quote(&ended.Message)
			}
		}
	}
	for i := range pod.Status.Conditions {
		quote(&pod.Status.Conditions[i].Message)
	}
	return pod
}

func describing(kind, namespace, name string) string {
	if namespace != "" {
		namespace = " -n " + namespace
	}
	return fmt.Sprintf("run `kubectl%s describe %s %s`", namespace, strings.ToLower(kind), name)
}

// pullRetries is how long the kubelet needs to retry a failed pull twice: it backs off for 10s and then 20s.
// A registry that fails once says nothing about the change.
const pullRetries = 35 * time.Second

// podFailure returns why a pod can't pull an image or keeps crashing, or nil.
func podFailure(pod corev1.Pod) error {
	for _, container := range statusesOf(pod) {
		waiting, last := container.State.Waiting, container.LastTerminationState.Terminated
		if waiting == nil {
			continue
		}
		switch waiting.Reason {
		case "ImagePullBackOff":
			if started := cmp.Or(pod.Status.StartTime, &pod.CreationTimestamp); time.Since(started.Time) < pullRetries {
				continue
			}
			fallthrough
		case "InvalidImageName", "ErrImageNeverPull":
			return fmt.Errorf("pod %s can't pull its image: %s: %s", pod.Name, waiting.Reason, waiting.Message)
		case "CrashLoopBackOff":
			if last != nil && isCrashLoop(pod, container.RestartCount, last) {
				return fmt.Errorf("pod %s is in CrashLoopBackOff after %d restarts: %s", pod.Name, container.RestartCount, Ending(last))
			}
		}
	}
	return nil
}

// judge counts the pods that are ready, and says what another is waiting for. Failure is set where one is not going to come up.
func (t Target) judge(ctx context.Context, pods []corev1.Pod) (ready int, why string, failure error) {
	for _, pod := range pods {
		pod = t.QuotePod(ctx, pod)
		switch failure := podFailure(pod); {
		case failure != nil && !t.Recovering:
			return ready, "", failure
		case failure != nil:
			why = failure.Error()
		case IsReady(pod) || pod.Status.Phase == corev1.PodSucceeded:
			ready++
		case why == "":
			why = WhyNotReady(pod)
		}
	}
	return ready, why, nil
}

// Ending says how a container ended.
func Ending(ended *corev1.ContainerStateTerminated) string {
	return strings.TrimSuffix(fmt.Sprintf("exit code %d, %s: %s", ended.ExitCode, ended.Reason, strings.TrimSpace(ended.Message)), ": ")
}

// isCrashLoop allows a Job more, as it may wait for something, give up and try again.
func isCrashLoop(pod corev1.Pod, restarts int32, last *corev1.ContainerStateTerminated) bool {
	if isOfJob(pod) {
		return restarts >= 3 && last.FinishedAt.Sub(last.StartedAt.Time) < 5*time.Second
	}
	return restarts >= 2
}

// WhyNotReady says what a pod is waiting for.
func WhyNotReady(pod corev1.Pod) string {
	for _, container := range statusesOf(pod) {
		if waiting := container.State.Waiting; waiting != nil {
			return strings.TrimSuffix(fmt.Sprintf("pod %s: %s: %s", pod.Name, waiting.Reason, waiting.Message), ": ")
		}
		if ended := container.State.Terminated; ended != nil && ended.ExitCode != 0 {
			return fmt.Sprintf("pod %s ended with %s", pod.Name, Ending(ended))
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return fmt.Sprintf("pod %s: %s: %s", pod.Name, condition.Reason, condition.Message)
		}
	}
	return fmt.Sprintf("pod %s is %s but not ready", pod.Name, pod.Status.Phase)
}

// StuckPods returns the pods of a StatefulSet that have an earlier template, and that have never come up or keep crashing.
// It first waits for the controller to see the latest one.
func StuckPods(ctx context.Context, c *kube.Client, namespace, name string) (stuck []corev1.Pod, err error) {
	var set *appsv1.StatefulSet
	unseen := poll(ctx, func(ctx context.Context) error {
		if set, err = kube.OrNil(c.Typed().AppsV1().StatefulSets(namespace).Get(ctx, name, metav1.GetOptions{})); set != nil && set.Status.ObservedGeneration < set.Generation {
			return errors.New("not yet")
		}
		return nil
	})
	// What is wrong with the set itself is for the wait to say. A partition or OnDelete leaves old pods on purpose.
	if set == nil || unseen != nil || set.Spec.UpdateStrategy.Type != appsv1.RollingUpdateStatefulSetStrategyType ||
		set.Spec.UpdateStrategy.RollingUpdate != nil && ptr.Deref(set.Spec.UpdateStrategy.RollingUpdate.Partition, 0) > 0 {
		return nil, nil
	}
	pods, err := ListPods(ctx, c, namespace, set.Spec.Selector)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		revision := pod.Labels[appsv1.StatefulSetRevisionLabel]
		hasServed := revision == set.Status.CurrentRevision && pod.Status.Phase == corev1.PodRunning && set.Status.ReadyReplicas > 0 && podFailure(pod) == nil
		return !metav1.IsControlledBy(&pod, set) || revision == set.Status.UpdateRevision || IsReady(pod) || hasServed
	}), err
}
