package trial

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleet/internal/probe"
	"fleet/internal/workload"
)

const (
	// An image has failed once it has for pullLimit, in so many pulls. A new pod pulls at once, where the kubelet would back off for 10 s and then 20 s.
	pulls, pullLimit, pullPause = 3, 15 * time.Second, 2 * time.Second
	// stuckLimit is how long a pod may be without a node, a volume or a variable.
	stuckLimit = 12 * time.Second
)

// startup is what has become of a pod on its way to running.
type startup struct {
	*Pod
	since       time.Time
	placement   probe.Placement
	sized       bool
	failedPulls int
	firstPull   time.Time
}

// findNode takes the requests off a pod that lacks only room: a rollout makes room as it ends the old pods, and a trial can't.
func (s *startup) findNode(ctx context.Context) error {
	if probe.Unschedulable(s.Pod.Pod) != "" && !s.sized {
		if s.sized = true; s.site.someNodeHolds(ctx, requestsOf(&s.Spec)) {
			requestNothing(&s.wanted.Spec)
			if err := s.replace(ctx); err != nil {
				return &Obstacle{"no node has room for its pod"}
			}
			return nil
		}
	}
	if s.since = time.Now(); s.placement.Hopeless(ctx, s.site.client, s.Pod.Pod, stuckLimit) {
		return &Failure{"its pod fits on no node: " + s.site.quote(ctx, probe.Unschedulable(s.Pod.Pod))}
	}
	return nil
}

// someNodeHolds tells whether there are requests, and a node that could meet them if it were empty.
func (s *Site) someNodeHolds(ctx context.Context, requests corev1.ResourceList) bool {
	if len(requests) == 0 {
		return false
	}
	nodes, err := s.client.Typed().CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	return err != nil || slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool {
		for name, amount := range requests {
			if amount.Cmp(node.Status.Allocatable[name]) > 0 {
				return false
			}
		}
		return true
	})
}

func (s *startup) followKubelet(ctx context.Context) error {
	waiting := workload.First(slices.Concat(s.Status.InitContainerStatuses, s.Status.ContainerStatuses), func(c corev1.ContainerStatus) bool {
		return c.State.Waiting != nil && c.State.Waiting.Message != ""
	}).State.Waiting
	stuck := time.Since(s.since) > stuckLimit
	switch {
	case waiting == nil:
		if !stuck {
			return nil
		}
		if s.since = s.since.Add(2 * time.Second); !s.lacksAVolume(ctx) {
			return nil // a pull or an init container takes as long as it takes
		}
		return &Failure{"its pod can't start: " + s.trouble(ctx)}
	case waiting.Reason == "ErrImagePull", waiting.Reason == "ImagePullBackOff":
		if s.failedPulls++; s.failedPulls == 1 {
			if s.firstPull = time.Now(); s.Status.StartTime != nil && s.Status.StartTime.Time.Before(s.firstPull) {
				s.firstPull = s.Status.StartTime.Time
			}
		}
		if s.failedPulls < pulls || time.Since(s.firstPull) < pullLimit {
			select {
			case <-time.After(pullPause):
			case <-ctx.Done():
			}
			s.since = time.Now()
			return s.replace(ctx)
		}
		fallthrough
	case waiting.Reason == "InvalidImageName", waiting.Reason == "ErrImageNeverPull":
		return &Failure{fmt.Sprintf("its pod can't pull its image: %s: %s", waiting.Reason, s.site.quote(ctx, waiting.Message))}
	case stuck:
		return &Failure{fmt.Sprintf("its pod can't start: %s: %s", waiting.Reason, s.site.quote(ctx, waiting.Message))}
	}
	return nil
}

// lacksAVolume doesn't count a mount that failed and then worked. The kubelet turns to the images only once it has the volumes.
func (s *startup) lacksAVolume(ctx context.Context) bool {
	events, _ := probe.EventsOf(ctx, s.site.client, s.Pod.Pod)
	has := func(reason string) bool {
		return slices.ContainsFunc(events, func(e corev1.Event) bool { return e.Reason == reason })
	}
	return has("FailedMount") && !has("Pulling") && !has("Pulled")
}
