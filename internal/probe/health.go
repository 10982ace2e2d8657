package probe

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/workload"
)

// MaxListed bounds each list of a Health.
const MaxListed = 20

// Health says how an add-on is doing, given its live objects.
func Health(ctx context.Context, c *kube.Client, t Target, live kube.Live, now time.Time) (*plan.Health, error) {
	health := &plan.Health{}
	for _, object := range t.Objects {
		if problem := count(health, object, live[object.Ref]); problem != "" {
			health.Problems = append(health.Problems, object.String()+" "+problem)
		}
	}
	if err := t.Addon.Health(ctx, c, now, health); err != nil {
		return nil, err
	}
	for i, problem := range health.Problems[:min(len(health.Problems), MaxListed)] {
		// No name holds a colon and a space, so what follows them is a controller's own text.
		if object, said, quotes := strings.Cut(problem, ": "); quotes {
			health.Problems[i] = object + ": " + t.Quote(ctx, said, "run `kubectl describe` on it")
		}
	}
	if more := len(health.Problems) - MaxListed; more > 0 {
		health.Problems = append(health.Problems[:MaxListed:MaxListed], fmt.Sprintf("and %d more", more))
	}
	return health, nil
}

// count adds an object's replicas to the health, and returns what is wrong with the object, or "".
func count(health *plan.Health, object *manifest.Object, live *unstructured.Unstructured) (problem string) {
	wantedAt, readyAt := []string{"spec", "replicas"}, []string{"status", "readyReplicas"}
	runsPods := workload.IsController(object.Ref)
	switch {
	case live == nil && runsPods:
		return "is missing"
	case live == nil: // that is drift
		return ""
	case object.Kind == "APIService":
		if available := workload.ConditionOf(live, "Available"); !available.Holds() {
			return "is not available: " + available.String()
		}
		return ""
	case !runsPods && !hasStatus(object):
		return ""
	case !runsPods:
		if result, err := statusOf(live); err == nil && result.Status != status.CurrentStatus {
			return "is not ready: " + result.Message
		}
		return ""
	case object.Kind == "DaemonSet":
		wantedAt, readyAt = []string{"status", "desiredNumberScheduled"}, []string{"status", "numberReady"}
	}
	replicas, _, _ := unstructured.NestedInt64(live.Object, wantedAt...)
	ready, _, _ := unstructured.NestedInt64(live.Object, readyAt...)
	health.Replicas += int(replicas)
	health.Ready += int(min(ready, replicas)) // one workload's surge must not hide another's shortfall
	if ready < replicas {
		return fmt.Sprintf("has %d of %d replicas ready", ready, replicas)
	}
	return ""
}
