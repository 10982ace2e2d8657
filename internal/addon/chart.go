package addon

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/check"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/probe"
	"fleet/internal/workload"
)

// chart is an add-on that isn't built in.
type chart struct{ Default }

// Checks adds the one that a built-in add-on doesn't need, since it knows where its chart has images.
func (chart) Checks() check.Checks {
	return check.Checks{Static: []func(*check.Review){check.Mirrored}}
}

// Probe sees the pods stay up: one with no readiness probe is ready before it has read its settings.
func (chart) Probe(ctx context.Context, c *kube.Client, t probe.Target) error {
	if t.Recovering {
		return nil
	}
	return probe.AwaitSettled(ctx, c, t)
}

// Escort looks after the release's APIServices.
func (chart) Escort(c *kube.Client, t probe.Target) probe.Escort {
	return &apiEscort{client: c, target: t, before: map[string]bool{}}
}

// apiEscort rejects a change after which an aggregated API, which was available, no longer is. kstatus doesn't look at that.
// One that has never been available may be waiting for what no chart can give it, such as a firewall rule.
type apiEscort struct {
	probe.NoEscort
	client *kube.Client
	target probe.Target
	// before tells, for each that existed before the write, whether it was available.
	before map[string]bool
}

// firstContact is how long the API server gets to reach a new API whose pods are ready.
const firstContact = 15 * time.Second

func (e *apiEscort) Start(ctx context.Context) {
	for _, service := range e.target.Objects.OfKind("APIService") {
		if live, _ := e.client.Get(ctx, service.Ref, ""); live != nil {
			e.before[service.Name] = workload.ConditionOf(live, "Available").Holds()
		}
	}
}

func (e *apiEscort) Confirm(ctx context.Context) error {
	return probe.All(e.target.Objects.OfKind("APIService"), func(service *manifest.Object) error {
		worked, existed := e.before[service.Name]
		if !existed { // or no write went before, as at the end of a soak
			live, _ := e.client.Get(ctx, service.Ref, "")
			worked = live != nil && hasLapsed(live, e.target.Since)
		}
		patience := firstContact
		if worked {
			patience = e.target.Limit
		} else if existed {
			patience = time.Second
		}
		err := probe.Retry(ctx, patience, func(ctx context.Context) error {
			live, err := e.client.Get(ctx, service.Ref, "")
			if err != nil || live == nil {
				return probe.Unchecked(err)
			}
			if available := workload.ConditionOf(live, "Available"); !available.Holds() {
				return fmt.Errorf("%s is not available: %s", service, e.target.Quote(ctx, available.String(), "run `kubectl describe apiservice "+service.Name+"`"))
			}
			return nil
		})
		if err != nil && !worked {
			e.target.Warn(err.Error())
			return nil
		}
		return err
	})
}

// hasLapsed tells an APIService whose availability has turned since a time. One that never was available has had one condition from its start.
func hasLapsed(live *unstructured.Unstructured, since time.Time) bool {
	text, _ := workload.ConditionOf(live, "Available")["lastTransitionTime"].(string)
	turned, _ := time.Parse(time.RFC3339, text)
	return !turned.Before(since) && turned.Sub(live.GetCreationTimestamp().Time) > firstContact
}
