package node

import (
	"context"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The markers that an image's tag may contain; package sandbox describes them.
const (
	TagNeverReady  = "never-ready"
	TagNoSuchImage = "no-such-image"
	TagFlakyPull   = "flaky-pull"
	TagCrashLoop   = "crash-loop"
	TagCrashLater  = "crash-later"
	TagWebhookDown = "webhook-down"
)

const crashLoopMessage = "simulated crash: the image's tag says so"

const (
	// pullBackOff is how long the retry of a flaky pull takes to come. A kubelet takes 10s.
	pullBackOff = 3 * time.Second
	// failingFor backdates a pod whose image doesn't exist, as if the kubelet had been retrying for that long.
	failingFor = time.Minute
	// crashAfter is how long a container with TagCrashLater is ready.
	crashAfter = 4 * time.Second
)

// syncPod takes a pod one step: binds it, reports its status, or completes its deletion.
func (n *Node) syncPod(ctx context.Context, pod *corev1.Pod) error {
	pods := n.client.CoreV1().Pods(pod.Namespace)
	switch {
	case pod.DeletionTimestamp != nil:
		if grace := pod.DeletionGracePeriodSeconds; grace == nil || *grace == 0 {
			return nil // Only finalizers hold it.
		}
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
		})
	case pod.Spec.NodeName == "":
		return pods.Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: nodeName},
		}, metav1.CreateOptions{})
	case pod.Spec.NodeName != nodeName, pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed:
		return nil
	}
	updated := pod.DeepCopy()
	if err := n.setStatus(ctx, updated); err != nil {
		return err
	}
	if equality.Semantic.DeepEqual(pod.Status, updated.Status) {
		return nil
	}
	_, err := pods.UpdateStatus(ctx, updated, metav1.UpdateOptions{})
	return err
}

func (n *Node) setStatus(ctx context.Context, pod *corev1.Pod) (err error) {
	status := &pod.Status
	if status.PodIP == "" {
		status.HostIP, status.PodIP, status.StartTime = nodeIP, nodeIP, new(metav1.Now())
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			if tagged(container, TagNoSuchImage) {
				status.StartTime = new(metav1.NewTime(time.Now().Add(-failingFor)))
			} else if tagged(container, TagFlakyPull) && n.firstPulls[container.Image].IsZero() {
				n.firstPulls[container.Image] = time.Now()
				time.AfterFunc(pullBackOff, n.wake)
			} else if tagged(container, TagCrashLater) {
				time.AfterFunc(crashAfter, n.wake)
			}
		}
		if !pod.Spec.HostNetwork {
			status.PodIP = n.nextIP()
		}
	}
	var inits, containers []corev1.ContainerStatus
	initialized := true
	for _, container := range pod.Spec.InitContainers {
		state := n.simulate(pod, container, true)
		inits, initialized = append(inits, state), initialized && state.State.Terminated != nil
	}
	for _, container := range pod.Spec.Containers {
		state := corev1.ContainerStatus{Name: container.Name, Image: container.Image, State: waiting("PodInitializing", "")}
		if initialized {
			if state, err = n.containerStatus(ctx, pod, container); err != nil {
				return err
			}
		}
		containers = append(containers, state)
	}
	status.InitContainerStatuses, status.ContainerStatuses, status.Phase = inits, containers, phaseOf(containers)
	ready := !slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return !c.Ready })
	setCondition(status, corev1.PodInitialized, initialized)
	setCondition(status, corev1.ContainersReady, ready)
	setCondition(status, corev1.PodReady, ready)
	return nil
}

func (n *Node) containerStatus(ctx context.Context, pod *corev1.Pod, container corev1.Container) (corev1.ContainerStatus, error) {
	status := n.simulate(pod, container, pod.Spec.RestartPolicy != corev1.RestartPolicyAlways)
	if err := n.patchWebhooks(ctx, container); err != nil {
		return status, err
	}
	if missing, err := n.missingSecret(ctx, pod, container); missing != "" || err != nil {
		return corev1.ContainerStatus{Name: container.Name, Image: container.Image, State: waiting("CreateContainerConfigError", fmt.Sprintf("secret %q not found", missing))}, err
	}
	if name, ok := corefilePath(pod, container); ok && status.Ready {
		return n.syncCoreDNS(ctx, pod, container, name)
	}
	return status, nil
}

// missingSecret names a Secret that a container which has yet to start takes its variables from, and that doesn't exist.
func (n *Node) missingSecret(ctx context.Context, pod *corev1.Pod, container corev1.Container) (string, error) {
	for _, source := range container.EnvFrom {
		if ref := source.SecretRef; ref != nil && pod.Status.Phase == corev1.PodPending && (ref.Optional == nil || !*ref.Optional) {
			_, err := n.metadata.Resource(secrets).Namespace(pod.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
			if apierrors.IsNotFound(err) {
				return ref.Name, nil
			}
			if err != nil {
				return "", err
			}
		}
	}
	return "", nil
}

func isServing(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// simulate gives the status of a container that runs nothing: it is ready or
// has finished at once, unless its image's tag says otherwise.
func (n *Node) simulate(pod *corev1.Pod, container corev1.Container, finishes bool) corev1.ContainerStatus {
	status := corev1.ContainerStatus{Name: container.Name, Image: container.Image}
	start := pod.CreationTimestamp
	switch {
	case tagged(container, TagNoSuchImage), tagged(container, TagFlakyPull) && time.Since(n.firstPulls[container.Image]) < pullBackOff:
		status.State = waiting("ErrImagePull", fmt.Sprintf("failed to pull image %q: not found", container.Image))
		if len(pod.Status.ContainerStatuses) > 0 {
			status.State = waiting("ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q: not found", container.Image))
		}
	case tagged(container, TagCrashLoop) && pod.Spec.RestartPolicy == corev1.RestartPolicyNever:
		status.State.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", Message: crashLoopMessage, StartedAt: start, FinishedAt: start}
	case tagged(container, TagCrashLoop), tagged(container, TagCrashLater) && time.Since(pod.Status.StartTime.Time) >= crashAfter:
		setCrashed(&status, 3, &corev1.ContainerStateTerminated{
			ExitCode: 1, Reason: "Error", Message: crashLoopMessage, StartedAt: start, FinishedAt: start,
		})
	case finishes && !tagged(container, TagNeverReady):
		status.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: start, FinishedAt: start}
	default:
		if !tagged(container, TagCrashLater) {
			start = backdated(start)
		}
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: start}
		status.Started, status.Ready = new(true), !tagged(container, TagNeverReady)
	}
	return status
}

// backdated makes a container a minute old as it starts. Nothing here limits its memory, so there is no use in waiting to see it stay up.
func backdated(start metav1.Time) metav1.Time { return metav1.NewTime(start.Add(-time.Minute)) }

func setCrashed(status *corev1.ContainerStatus, restarts int32, last *corev1.ContainerStateTerminated) {
	status.State = waiting("CrashLoopBackOff", "back-off restarting failed container "+status.Name)
	status.RestartCount, status.LastTerminationState.Terminated = restarts, last
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func phaseOf(containers []corev1.ContainerStatus) corev1.PodPhase {
	phase := corev1.PodSucceeded
	for _, c := range containers {
		if c.State.Waiting != nil && c.LastTerminationState.Terminated == nil {
			return corev1.PodPending
		}
		if c.State.Terminated == nil {
			phase = corev1.PodRunning
		} else if c.State.Terminated.ExitCode != 0 && phase == corev1.PodSucceeded {
			phase = corev1.PodFailed
		}
	}
	return phase
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if holds {
		condition.Status = corev1.ConditionTrue
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		status.Conditions = append(status.Conditions, condition)
	} else if status.Conditions[i].Status != condition.Status {
		status.Conditions[i] = condition
	}
}

func tagged(container corev1.Container, marker string) bool {
	_, tag, _ := strings.Cut(path.Base(container.Image), ":")
	return strings.Contains(tag, marker)
}

func (n *Node) nextIP() string {
	n.lastIP = n.lastIP.Next()
	if pool := netip.MustParsePrefix(podCIDR); !pool.Contains(n.lastIP) {
		n.lastIP = pool.Addr().Next()
	}
	return n.lastIP.String()
}
