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
		v.failure, v.blind = context.Cause(ctx), true
	} else {
		last := plan.ForCluster(v.seen, v.wish, time.Now())
		wrote = wrote || last.Work
		v.failure = errors.Join(v.failure, v.unrepaired, v.updateState(ctx, last))
	}

	wish := v.wish
	wish.Turn, wish.Failed, wish.Retry = false, "", wish.Retry && !v.rejected
	planned := plan.ForCluster(v.seen, wish, time.Now())
	if left := planned.Steps(v.claimed); v.failure == nil && len(left) > 0 && !v.soakHasJustEnded(left[0]) {
		v.failure = fmt.Errorf("%s: it still needs the step %q, so something else is changing it; run the command again", left[0].Addon, left[0].Action)
	}
	result := Result{
		Result: planned.Result, Reason: planned.Reason, Seen: &v.seen, Plan: &planned, Standing: planned.Standing,
		Deferred: v.deferred, Audits: v.audits,
	}
	switch {
	case v.failure != nil:
		v.endInFailure(&result)
	case v.rolledBack != nil && planned.Outcome == record.Rejected:
		result.Result, result.Reason = plan.ResultRolledBack, planned.Reason+"; it is now rolled back to revision "+v.rolledBack.Label()
	case wrote && (result.Result == plan.ResultUnchanged || result.Result == plan.ResultSkipped):
		result.Result = plan.ResultChanged
	}
	if v.failure == nil && v.claimed {
		result.Progress = plan.Succeeded
	}
	if v.wish.Goal == plan.ToRollBack && !result.Result.IsFailure() {
		result.Reason = "rolled back and held; `fleet unhold` lifts the hold once the file is put right"
	}
	return result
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
	if stackErr == nil && last.RemoveStack && v.failure == nil {
		stack, stackErr = plan.Stack{}, v.session.RemoveStack(ctx)
	}
	if stackErr == nil {
		v.seen.Stack = stack
	}
	return errors.Join(alertsErr, recordErr, stackErr)
}

func (v *visit) endInFailure(result *Result) {
	outcome, reason, edits := outcomeOf(v.failure), v.Cluster.Explain(v.failure), result.Standing.Edits
	unverified := slices.ContainsFunc(v.seen.Addons, func(f plan.Found) bool { return f.Entry.Alert().Stage == record.Unverified })
	switch {
	case v.claimed && unverified && !v.rejected:
		result.Progress, outcome = plan.Lost, record.Waiting
	case v.claimed || v.rejected:
		result.Progress, outcome = plan.Faulted, record.Rejected
	}
	ending, failed := plan.ResultFailed, plan.Found{}
	if v.wish.Failed != "" {
		failed = v.seen.Addon(v.wish.Failed)
	}
	switch {
	case v.blind || v.wish.Goal == plan.ToRollBack:
	case v.rolledBack != nil && v.rejected:
		ending, reason = plan.ResultRolledBack, reason+"; rolled back to revision "+v.rolledBack.Label()+": change the file, or pass --retry"
	case v.rolledBack != nil:
		ending, reason = plan.ResultRolledBack, reason+"; rolled back to revision "+v.rolledBack.Label()+": run the command again"
	case v.failedTrial:
		reason += "; nothing was written to the release: change the file, or pass --retry"
	case v.rejected && failed.Status == nil:
		reason = strings.Join(append([]string{reason, "atomic is set, so the install was undone"}, v.kept...), "; ")
	case v.rejected && !v.taken[stepKey{addon: failed.Addon, action: plan.Rollback}] && !v.taken[stepKey{addon: failed.Addon, action: plan.Uninstall}]:
		reason += "; there is no earlier revision to go back to"
	}
	result.fail(ending, reason, outcome)
	if result.Progress == plan.Unwritten && errors.Is(v.failure, ErrUnhealthy) && !v.wish.Turn {
		result.Standing.Edits = edits // the change that waits for its turn may well be the cure
	}
}
