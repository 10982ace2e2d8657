package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"fleet/internal/plan"
	"fleet/internal/record"
)

// visit is one turn at a cluster, under its Lease.
type visit struct {
	Reconciler
	session Session
	wish    plan.Wish
	seen    plan.Observation

	// taken keeps a step that didn't help from being taken for ever.
	taken map[stepKey]bool
	// claimed tells that the rollout has confirmed the turn, and deferred that it has taken it back.
	claimed, deferred bool
	// failure is what went wrong apart from the steps. Blind tells that the cluster couldn't be read after a write.
	failure error
	blind   bool
	courses map[string]*course
	audits  map[string]record.Audit
}

// course is how one add-on fares in a visit.
type course struct {
	failure error
	// unrepaired is drift that stays. The add-on is still probed, or a change that breaks it would stay too.
	unrepaired error
	// rejected tells that a change got its verdict, and failedTrial that none of it had been written by then.
	rejected, failedTrial bool
	rolledBack            *record.Revision
	// kept says what an uninstall left.
	kept []string
	// givenUp tells that its next step is one that has been taken already.
	givenUp bool
}

func (v *visit) of(addon string) *course {
	if v.courses[addon] == nil {
		v.courses[addon] = &course{}
	}
	return v.courses[addon]
}

type stepKey struct {
	addon  string
	action plan.Action
	final  bool
}

func keyOf(step plan.Step) stepKey { return stepKey{step.Addon, step.Action, step.Final} }

// run is the loop.
func (v *visit) run(ctx context.Context) {
	for ctx.Err() == nil && !v.blind {
		planned := plan.ForCluster(v.seen, v.wish, time.Now())
		steps := slices.DeleteFunc(planned.Steps(v.wish.Turn), func(step plan.Step) bool {
			// The state is updated when the visit ends.
			return step.Action == plan.UpdateState || v.of(step.Addon).givenUp || (step.Action == plan.Repair || step.Action == plan.Try) && v.taken[keyOf(step)]
		})
		if len(steps) == 0 {
			return
		}
		if v.taken[keyOf(steps[0])] {
			if v.of(steps[0].Addon).givenUp = true; !v.goesOnWithout(steps[0].Addon, true) {
				return
			}
			continue
		}
		if steps[0].Waits && !v.claimed {
			v.claim(ctx, planned)
			continue
		}
		step := steps[0]
		v.taken[keyOf(step)], v.wish.Begun = true, true
		if err := v.take(ctx, step, steps); err != nil {
			v.fail(ctx, step, err)
		}
	}
}

// claim tells every other run of the change before any of it is written, and then asks the rollout once more.
func (v *visit) claim(ctx context.Context, planned plan.Cluster) {
	alerts := v.seen.Record.Alerts()
	for _, a := range planned.Addons {
		if len(a.Edits) > 0 {
			alerts[a.Key] = record.Alert{Stage: record.Writing, Edits: a.Edits, At: time.Now().UTC(), Tried: alerts[a.Key].Tried}
		}
	}
	err := v.session.SaveAlerts(ctx, alerts)
	if err == nil {
		v.claimed, err = v.Confirm(ctx, planned.Standing)
	}
	v.wish.Turn, v.deferred, v.failure = v.claimed, !v.claimed && err == nil, errors.Join(v.failure, err)
}

// goesOnWithout notes that an add-on has failed, and tells whether the others still get their steps.
// Contained says that the failure is known to be the add-on's own, and not the cluster's or the engine's.
func (v *visit) goesOnWithout(addon string, contained bool) bool {
	converges := v.wish.Goal == plan.ToConverge || v.wish.Goal == plan.ToAdopt
	v.wish.Failed = append(slices.Clip(v.wish.Failed), addon)
	v.wish.Halted = v.wish.Halted || !contained || !converges || !v.seen.Addon(addon).Independent
	return !v.wish.Halted
}

// fail notes a step's failure. If that is a verdict on a new revision it rejects it, and the next plan goes back.
func (v *visit) fail(ctx context.Context, step plan.Step, err error) {
	c := v.of(step.Addon)
	if errors.Is(err, ErrIrreparable) {
		c.unrepaired = fmt.Errorf("%s: %w", step.Addon, err)
		return
	}
	// What a failed rollback leaves, such as a webhook that doesn't answer, could fail the others' changes.
	v.goesOnWithout(step.Addon, errors.Is(err, ErrUnhealthy) && c.rolledBack == nil)
	if c.rolledBack != nil && c.failure != nil {
		c.failure = fmt.Errorf("%w; and the rollback to revision %s failed: %w", c.failure, c.rolledBack.Label(), err)
	} else {
		c.failure = errors.Join(c.failure, fmt.Errorf("%s: %w", step.Addon, err))
	}
	c.rolledBack = nil

	found := v.seen.Addon(step.Addon)
	if blamed := plan.Blamed(found, step); errors.Is(err, ErrUnhealthy) && !v.blind && blamed != nil {
		c.rejected, c.failedTrial = true, step.Action == plan.Try
		var findings []string
		if waivable, ok := errors.AsType[plan.Waivable](err); ok {
			findings = waivable.Findings()
		}
		entry := found.Entry.Reject(*blamed, v.Cluster.Explain(err), time.Now().UTC(), findings...)
		if err := v.save(ctx, step.Addon, entry); err != nil {
			c.failure, v.wish.Halted = errors.Join(c.failure, err), true
		}
	}
}

// save stores an add-on's entry, and makes it the one that the next plan sees.
func (v *visit) save(ctx context.Context, addon string, entry record.Entry) error {
	found := v.seen.Addon(addon)
	found.Entry, found.Unsaved = entry, false
	next := v.seen.With(found)
	err := v.session.Save(ctx, next.Record)
	if err == nil {
		v.seen = next
	}
	return err
}

// reread looks at an add-on after a write, whether or not that succeeded, and passes the write's error on.
func (v *visit) reread(ctx context.Context, addon string, written error) error {
	found, err := v.session.Reread(ctx, addon)
	if v.blind = err != nil; !v.blind {
		v.seen = v.seen.With(found)
	}
	return errors.Join(written, err)
}

// rewritten lets the steps that follow any write be taken once more.
func (v *visit) rewritten(addon string) {
	v.of(addon).unrepaired = nil
	maps.DeleteFunc(v.taken, func(key stepKey, _ bool) bool {
		return key.addon == addon && slices.Contains([]plan.Action{plan.Clear, plan.Repair, plan.Restore, plan.Verify}, key.action)
	})
}
