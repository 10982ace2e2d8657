package probe

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleet/internal/kube"
	"fleet/internal/workload"
)

// Unschedulable returns the scheduler's reason for finding a pod no node, or "".
func Unschedulable(pod corev1.Pod) string {
	return workload.First(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	}).Message
}

// Placement follows a pod that may find no node.
type Placement struct{ stuckSince time.Time }

// Hopeless tells whether the pod has been without a node for some time, with nothing at work to get it one.
// The time must give a node autoscaler the chance to notice the pod: Cluster Autoscaler looks every 10 s.
func (p *Placement) Hopeless(ctx context.Context, c *kube.Client, pod corev1.Pod, after time.Duration) bool {
	if Unschedulable(pod) == "" || pod.Status.NominatedNodeName != "" || p.stuckSince.IsZero() {
		p.stuckSince = time.Now()
	}
	if time.Since(p.stuckSince) < after {
		return false
	}
	events, err := EventsOf(ctx, c, pod)
	// These are Cluster Autoscaler's and Karpenter's words for a node that is on its way.
	if err != nil || slices.ContainsFunc(events, func(e corev1.Event) bool { return e.Reason == "TriggeredScaleUp" || e.Reason == "Nominated" }) {
		p.stuckSince = time.Now()
		return false
	}
	return true
}

// EventsOf lists a pod's events.
func EventsOf(ctx context.Context, c *kube.Client, pod corev1.Pod) ([]corev1.Event, error) {
	events, err := c.Typed().CoreV1().Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(pod.UID)})
	if err != nil {
		return nil, err
	}
	return events.Items, nil
}
