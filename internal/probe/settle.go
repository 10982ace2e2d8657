package probe

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"fleet/internal/kube"
	"fleet/internal/workload"
)

// Settling is how long a container must have run to count as up. One without a readiness probe is
// ready at once, and one with too little memory is killed only some seconds after it has started.
const Settling = 10 * time.Second

// AwaitSettled waits until every container of the release's workloads has run for [Settling] on end.
func AwaitSettled(ctx context.Context, c *kube.Client, t Target) error {
	controllers, err := workload.Controllers(t.Objects, t.Namespace)
	if err != nil {
		return Unchecked(err)
	}
	began := time.Now()
	return All(controllers, func(d *appsv1.Deployment) error {
		// firstSeen bounds the wait where the node's clock is ahead of this machine's.
		firstSeen := map[string]time.Time{}
		followed := map[types.UID]bool{}
		return poll(ctx, func(ctx context.Context) error {
			pods, err := ListPods(ctx, c, d.Namespace, d.Spec.Selector)
			if err != nil {
				return Unchecked(err)
			}
			var unsettled error
			for _, pod := range pods {
				if pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
					continue // it was evicted, and has been replaced
				}
				// Where nodes keep coming, some pod of a DaemonSet is always new.
				if followed[pod.UID] = followed[pod.UID] || time.Since(began) < Settling; !followed[pod.UID] {
					continue
				}
				pod = t.QuotePod(ctx, pod)
				if failure := podFailure(pod); failure != nil && !t.Recovering {
					return final{failure}
				}
				for _, container := range pod.Status.ContainerStatuses {
					run := fmt.Sprint(pod.UID, container.Name, container.RestartCount)
					if firstSeen[run].IsZero() {
						firstSeen[run] = time.Now()
					}
					if running := container.State.Running; running != nil && max(time.Since(running.StartedAt.Time), time.Since(firstSeen[run])) >= Settling {
						continue
					}
					unsettled = fmt.Errorf("waiting for pod %s to stay up for %s", pod.Name, Settling)
					if last := container.LastTerminationState.Terminated; last != nil {
						unsettled = fmt.Errorf("%w; it last ended with %s", unsettled, Ending(last))
					}
				}
			}
			return unsettled
		})
	})
}
