package probe

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/kube"
	"fleet/internal/plan"
)

// MaxListed bounds each list of a Health.
const MaxListed = 20

// Health says how an add-on is doing, given its live objects.
func Health(ctx context.Context, c *kube.Client, t Target, live kube.Live, now time.Time) (*plan.Health, error) {
	health := &plan.Health{}
	for _, object := range t.Objects.OfKind("Deployment") {
		deployment := live[object.Ref]
		if deployment == nil {
			health.Problems = append(health.Problems, fmt.Sprintf("%s is missing", object.Ref))
			continue
		}
		replicas, _, _ := unstructured.NestedInt64(deployment.Object, "spec", "replicas")
		ready, _, _ := unstructured.NestedInt64(deployment.Object, "status", "readyReplicas")
		health.Replicas += int(replicas)
		health.Ready += int(min(ready, replicas)) // one Deployment's surge must not hide another's shortfall
		if ready < replicas {
			health.Problems = append(health.Problems, fmt.Sprintf("%s has %d of %d replicas ready", object.Ref, ready, replicas))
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
