package rollout

import (
	"context"
	"time"

	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/plan"
)

// Hold keeps every run from writing to the clusters, or to the run's add-ons on them.
func (r *Run) Hold(ctx context.Context, hold plan.Hold) error {
	return r.changeHolds(ctx, func(client *kube.Client, addon string) (bool, error) {
		hold := hold
		hold.Addon = addon
		return true, client.Hold(ctx, hold)
	})
}

// Unhold lifts the holds on the run's add-ons, or all of them.
func (r *Run) Unhold(ctx context.Context) error {
	return r.changeHolds(ctx, func(client *kube.Client, addon string) (bool, error) {
		return client.Unhold(ctx, r.Inspector.Addons.Kinds(), addon)
	})
}

// changeHolds needs neither the state nor the Lease: it must work at 3 a.m., with both out of reach.
func (r *Run) changeHolds(ctx context.Context, change func(client *kube.Client, addon string) (bool, error)) error {
	addons := r.Addons
	if len(addons) == 0 {
		addons = []string{""}
	}
	r.phase("changing holds", r.tasks(r.share()), r.readers(), func(t *task) error {
		if t.Paused {
			return errPaused
		}
		if err := r.connect(ctx, t); err != nil {
			return err
		}
		subject := t.subject
		subject.Addons = nil
		if _, err := inspect.Look(ctx, subject); err != nil { // it must be this fleet's cluster
			return err
		}
		for _, addon := range addons {
			changed, err := change(subject.Client, addon)
			if err != nil {
				return err
			}
			if changed {
				t.row.Result = plan.ResultChanged
			}
		}
		var err error
		if t.row.Holds, err = subject.Client.Holds(ctx, r.Inspector.Addons.Kinds(), time.Now()); len(t.row.Holds) == 0 {
			t.row.Reason = "nothing is held"
		}
		return err
	})
	return nil
}
