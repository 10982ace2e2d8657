package trial

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"fleet/internal/kube"
	"fleet/internal/probe"
)

const pollInterval = 150 * time.Millisecond

// Pod is one of a site's pods. The errors of its methods are a *Failure, an *Obstacle or unchecked.
type Pod struct {
	// Pod is how it was last seen.
	corev1.Pod
	site   *Site
	wanted *corev1.Pod
	// made counts its creations, as it may be made again under another name.
	made int
}

func (p *Pod) create(ctx context.Context) error {
	pod := p.wanted.DeepCopy()
	if p.made++; p.made > 1 {
		pod.Name += fmt.Sprint("-", p.made)
	}
	_, err := p.site.client.Typed().CoreV1().Pods(p.site.target.Namespace).Create(ctx, pod, metav1.CreateOptions{FieldManager: kube.Manager})
	p.Pod = *pod
	return p.site.refusal(ctx, err)
}

func (p *Pod) replace(ctx context.Context) error {
	err := p.site.client.Typed().CoreV1().Pods(p.Namespace).Delete(ctx, p.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
	if err != nil && !apierrors.IsNotFound(err) {
		return p.site.hindered(ctx, err)
	}
	return p.create(ctx)
}

// Remove deletes the pod and what was made for it. What it can't delete is left to Sweep.
func (p *Pod) Remove(ctx context.Context) {
	_ = remove(ctx, p.site.client, p.site.target.Namespace, Label+"="+p.wanted.Name)
}

// Check reads the pod again, and fails if one of its containers has crashed.
func (p *Pod) Check(ctx context.Context) error {
	live, err := p.site.client.Typed().CoreV1().Pods(p.site.target.Namespace).Get(ctx, p.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), err == nil && live.DeletionTimestamp != nil:
		return &Obstacle{"somebody deleted its pod"}
	case err != nil:
		return p.site.hindered(ctx, err)
	case live.Status.Phase == corev1.PodFailed:
		return &Obstacle{"its node ended its pod: " + live.Status.Reason}
	}
	p.Pod = *live
	for i, container := range slices.Concat(p.Status.ContainerStatuses, p.Status.InitContainerStatuses) {
		ended := cmp.Or(container.LastTerminationState.Terminated, container.State.Terminated)
		if ended != nil && (ended.ExitCode != 0 || i < len(p.Status.ContainerStatuses)) {
			quoted := *ended
			quoted.Message = p.site.quote(ctx, ended.Message)
			return &Failure{fmt.Sprintf("container %s ends with %s", container.Name, probe.Ending(&quoted))}
		}
	}
	return nil
}

// Age is how long the youngest container has run.
func (p *Pod) Age() time.Duration {
	var started time.Time
	for _, container := range p.Status.ContainerStatuses {
		if running := container.State.Running; running != nil && running.StartedAt.After(started) {
			started = running.StartedAt.Time
		}
	}
	return time.Since(started)
}

// await polls until done says so, or fails. It tells whether that was within the limit.
func (p *Pod) await(ctx context.Context, limit time.Duration, done func() (bool, error)) (inTime bool, err error) {
	deadline := time.Now().Add(limit)
	pollErr := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		if err = p.Check(ctx); err == nil {
			inTime, err = done()
		}
		return inTime || err != nil || time.Now().After(deadline), nil
	})
	return inTime, cmp.Or(err, probe.Unchecked(pollErr))
}

// AwaitRunning waits until the pod has an address and all its containers run.
func (p *Pod) AwaitRunning(ctx context.Context) error {
	start := startup{Pod: p, since: time.Now()}
	inTime, err := p.await(ctx, p.site.target.Limit, func() (bool, error) {
		statuses := p.Status.ContainerStatuses
		if p.Status.PodIP != "" && len(statuses) > 0 && !slices.ContainsFunc(statuses, func(s corev1.ContainerStatus) bool { return s.State.Running == nil }) {
			return true, nil
		}
		if p.Spec.NodeName == "" {
			return false, start.findNode(ctx)
		}
		return false, start.followKubelet(ctx)
	})
	if err == nil && !inTime {
		return &Failure{fmt.Sprintf("its pod doesn't start within %s: %s", p.site.target.Limit, p.trouble(ctx))}
	}
	return err
}

// AwaitReady waits until the pod has passed its liveness and readiness probes.
func (p *Pod) AwaitReady(ctx context.Context, limit time.Duration) error {
	inTime, err := p.await(ctx, limit, func() (bool, error) { return probe.IsReady(p.Pod), nil })
	if err == nil && !inTime {
		return &Failure{fmt.Sprintf("its pod isn't ready within %s: %s", limit.Round(time.Second), p.trouble(ctx))}
	}
	return err
}

// trouble says what the pod is waiting for: by its latest warning, if it has one.
func (p *Pod) trouble(ctx context.Context) string {
	var latest corev1.Event
	events, _ := probe.EventsOf(ctx, p.site.client, p.Pod)
	for _, event := range events {
		if event.Type == corev1.EventTypeWarning && !event.LastTimestamp.Before(&latest.LastTimestamp) {
			latest = event
		}
	}
	return p.site.quote(ctx, cmp.Or(latest.Message, probe.WhyNotReady(p.Pod)))
}
