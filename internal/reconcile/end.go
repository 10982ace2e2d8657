package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"fleet/internal/plan"
	"fleet/internal/record"
)

// end updates the state, and says how the cluster stands.
func (v *visit) end(ctx context.Context) Result {
	wrote := v.wish.Begun
	if ctx.Err() != nil {
		v.failure, v.blind, v.courses = context.Cause(ctx), true, v.verdicts()
	} else {
		last := plan.ForCluster(v.seen, v.wish, time.Now())
		wrote = wrote || last.Work
		v.failure = errors.Join(v.failure, v.updateState(ctx, last))
	}
	wish := v.wish
	wish.Turn, wish.Failed, wish.Halted, wish.Retry = false, nil, false, wish.Retry && !v.rejected()
	planned := plan.ForCluster(v.seen, wish, time.Now())
	if left := planned.Steps(v.claimed); v.err() == nil && len(left) > 0 && !v.soakHasJustEnded(left[0]) {
		v.failure = fmt.Errorf("%s: it still needs the step %q, so something else is changing it; run the command again", left[0].Addon, left[0].Action)
	}
	v.noteHeldBack(&planned)
	result := Result{
		Result: planned.Result, Reason: planned.Reason, Seen: &v.seen, Plan: &planned, Standing: planned.Standing,
		Deferred: v.deferred, Audits: v.audits,
	}
	back := slices.IndexFunc(planned.Addons, func(a plan.Addon) bool { return v.of(a.Key).rolledBack != nil })
	switch {
	case v.err() != nil:
		v.endInFailure(&result)
	case back >= 0 && planned.Outcome == record.Rejected:
		result.Result, result.Reason = plan.ResultRolledBack, planned.Reason+"; it is now rolled back to revision "+v.of(planned.Addons[back].Key).rolledBack.Label()
	case wrote && (result.Result == plan.ResultUnchanged || result.Result == plan.ResultSkipped):
		result.Result = plan.ResultChanged
	}
	if v.err() == nil && v.claimed {
		result.Progress = plan.Succeeded
	}
	if v.wish.Goal == plan.ToRollBack && !result.Result.IsFailure() {
		result.Reason = "rolled back and held; `fleet unhold` lifts the hold once the file is put right"
	}
	return result
}

// noteHeldBack keeps, in the plan that is reported, which add-ons this visit's failures have held back.
func (v *visit) noteHeldBack(planned *plan.Cluster) {
	if len(v.wish.Failed) == 0 {
		return
	}
	during := plan.ForCluster(v.seen, v.wish, time.Now())
	for i, a := range planned.Addons {
		planned.Addons[i].HeldBack = during.Addon(a.Key).HeldBack
	}
}

// err is all that went wrong.
func (v *visit) err() error {
	var all []error
	for _, found := range v.seen.Addons {
		all = append(all, v.of(found.Addon).failure, v.of(found.Addon).unrepaired)
	}
	return errors.Join(append(all, v.failure)...)
}

func (v *visit) rejected() bool {
	return slices.ContainsFunc(v.seen.Addons, func(f plan.Found) bool { return v.of(f.Addon).rejected })
}

// verdicts returns the courses without their errors, which only repeat why the visit was cut short.
func (v *visit) verdicts() map[string]*course {
	verdicts := map[string]*course{}
	for addon, c := range v.courses {
		verdicts[addon] = &course{rejected: c.rejected}
	}
	return verdicts
}

// soakHasJustEnded tells a step that became due while the state was being updated. The next visit takes it.
func (v *visit) soakHasJustEnded(step plan.Step) bool {
	return step.Action == plan.Verify && step.Final && !v.taken[keyOf(step)]
}

// updateState makes the record, the alerts and the stack say what the cluster does.
// The alerts come even if the cluster has gone silent, since they are how other runs learn of that.
func (v *visit) updateState(ctx context.Context, last plan.Cluster) error {
	alertsErr := v.session.SaveAlerts(ctx, v.seen.Record.Alerts())
	if v.blind {
		return alertsErr
	}
	var recordErr error
	for _, found := range v.seen.Addons {
		if found.Unsaved {
			recordErr = cmp.Or(recordErr, v.save(ctx, found.Addon, found.Entry))
		}
	}
	stack, stackErr := v.session.UpdateStack(ctx, v.seen.Releases())
	if stackErr == nil && last.RemoveStack && v.err() == nil {
		stack, stackErr = plan.Stack{}, v.session.RemoveStack(ctx)
	}
	if stackErr == nil {
		v.seen.Stack = stack
	}
	return errors.Join(alertsErr, recordErr, stackErr)
}

func (v *visit) endInFailure(result *Result) {
	outcome, edits := outcomeOf(v.err()), result.Standing.Edits
	unverified := slices.ContainsFunc(v.seen.Addons, func(f plan.Found) bool {
		_, written := v.audits[f.Addon]
		return f.Entry.Alert().Stage == record.Unverified && (!v.rejected() || written && !v.of(f.Addon).rejected)
	})
	switch {
	case v.claimed && unverified:
		result.Progress, outcome = plan.Lost, record.Waiting
	case v.claimed || v.rejected():
		result.Progress, outcome = plan.Faulted, record.Rejected
	}

	var reasons []string
	failed, back := 0, 0
	for _, found := range v.seen.Addons {
		c := v.of(found.Addon)
		if err := errors.Join(c.failure, c.unrepaired); err != nil {
			reasons = append(reasons, v.Cluster.Explain(err)+v.aftermath(found))
			if failed++; c.rolledBack != nil {
				back++
			}
		}
	}
	if v.failure != nil {
		reasons = append(reasons, v.Cluster.Explain(v.failure))
	}
	ending := plan.ResultFailed
	if back > 0 && back == failed && !v.blind && v.wish.Goal != plan.ToRollBack {
		ending = plan.ResultRolledBack
	}
	result.fail(ending, strings.Join(reasons, "\n"), outcome)
	if result.Progress == plan.Unwritten && errors.Is(v.err(), ErrUnhealthy) && !v.wish.Turn {
		result.Standing.Edits = edits // the change that waits for its turn may well be the cure
	}
}

// aftermath says where a failure has left an add-on, and what to do next.
func (v *visit) aftermath(found plan.Found) string {
	switch c := v.of(found.Addon); {
	case v.blind || v.wish.Goal == plan.ToRollBack:
	case c.rolledBack != nil && c.rejected:
		return "; rolled back to revision " + c.rolledBack.Label() + ": change the file, or pass --retry"
	case c.rolledBack != nil:
		return "; rolled back to revision " + c.rolledBack.Label() + ": run the command again"
	case c.failedTrial:
		return "; nothing was written to the release: change the file, or pass --retry"
	case c.rejected && found.Status == nil:
		return "; " + strings.Join(append([]string{"atomic is set, so the install was undone"}, c.kept...), "; ")
	case c.rejected && !v.taken[stepKey{addon: found.Addon, action: plan.Rollback}] && !v.taken[stepKey{addon: found.Addon, action: plan.Uninstall}]:
		return "; there is no earlier revision to go back to"
	}
	return ""
}
