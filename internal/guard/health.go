package guard

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/kube"
	"fleet/internal/plan"
	"fleet/internal/secret"
)

// maxListed bounds each list of a Health.
const maxListed = 20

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
	if own := known[t.Addon].health; own != nil {
		if err := own(ctx, c, now, health); err != nil {
			return nil, err
		}
	}
	for i, problem := range health.Problems[:min(len(health.Problems), maxListed)] {
		// No name holds a colon and a space, so what follows them is a controller's own text.
		if object, said, quotes := strings.Cut(problem, ": "); quotes {
			health.Problems[i] = object + ": " + secret.In(ctx).Quote(t.Addon, said, "run `kubectl describe` on it")
		}
	}
	if more := len(health.Problems) - maxListed; more > 0 {
		health.Problems = append(health.Problems[:maxListed:maxListed], fmt.Sprintf("and %d more", more))
	}
	return health, nil
}

// condition is one of an object's status.conditions. One that it lacks is empty.
type condition map[string]any

func conditionOf(object *unstructured.Unstructured, kind string) condition {
	conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	for _, item := range conditions {
		if c, _ := item.(map[string]any); c["type"] == kind {
			return c
		}
	}
	return nil
}

func (c condition) holds() bool { return c["status"] == "True" }

func (c condition) String() string {
	for _, key := range []string{"message", "reason"} {
		if text, _ := c[key].(string); text != "" {
			return fmt.Sprintf("%.200s", text)
		}
	}
	return "cert-manager has given no reason"
}
