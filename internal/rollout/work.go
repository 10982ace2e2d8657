package rollout

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/plan"
)

// Converge says how a run brings clusters to what the file wants.
type Converge struct {
	// Scheduled honours maintenance windows and what `destroy` removed, and waits for no soak.
	Scheduled bool
	Retry     bool
	NoSoak    bool
	// Wave narrows the run to one wave.
	Wave string
	// Plan is a saved preview, which the run must keep to.
	Plan *plan.Report
	// Adopt takes over what is unmanaged, and rolls nothing else out. Reveal shows its values.
	Adopt, Reveal bool
	Full          bool
}

// work is what a run may do about one add-on, once the user's wishes have had their say.
type work struct {
	*inspect.Addon
	// now is done at once, and later in the cluster's wave.
	now, later plan.Action
	soakUntil  time.Time
}

func (w *work) key() string { return w.Addon.Addon.Kind.Key }

// compare gives each enabled add-on its work.
func (r *Run) compare(ctx context.Context, t *task, cluster *inspect.Cluster, how Converge, options inspect.Options) ([]*work, error) {
	options.Retry, options.Adopt, options.Reveal, options.Full = how.Retry || how.Adopt, how.Adopt, how.Reveal, how.Full
	releases := slices.DeleteFunc(slices.Clone(cluster.Releases), func(release *inspect.Release) bool { return !release.Addon.Enabled })
	all := make([]*work, len(releases))
	group, ctx := errgroup.WithContext(ctx)
	for i, release := range releases {
		group.Go(func() error {
			return contained(func() error {
				a, err := r.Inspector.Compare(ctx, release, options)
				if err != nil {
					return fmt.Errorf("%s: %w", release.Addon.Kind.Key, err)
				}
				all[i] = permit(a, t, how)
				return nil
			})
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(all, func(w *work) bool { return w.Blocked != "" }) {
		for _, w := range all {
			w.later = plan.None // nothing new goes to a blocked cluster
		}
	}
	return all, nil
}

func permit(a *inspect.Addon, t *task, how Converge) *work {
	w := &work{Addon: a, now: a.Upkeep}
	if a.Waits() {
		w.later = a.Action
	}
	skip := func(reason string) { w.now, w.later, a.Blocked, a.Report.Skipped = plan.None, plan.None, "", reason }
	byHand := a.State == plan.Drifted || a.Applied == nil && w.now.RollsOut()
	verified := a.Entry.LastVerified(math.MaxInt)

	switch hold := a.Hold(); {
	case hold != nil && (a.State != plan.InSync || a.Blocked != ""):
		skip(describeHold(*hold))
	case how.Scheduled && a.Entry.Destroyed && a.Action.RollsOut():
		skip("`fleet destroy` removed it; `fleet up` installs it again")
	case a.Addon.Drift.Warn && byHand:
		skip("it was changed by hand, and drift.mode is warn")
	case how.Adopt && a.Blocked == "" && a.Action.RollsOut() && a.Action != plan.Adopt && !a.HalfAdopted():
		w.now, w.later, a.Action, a.Report.Changes, a.Report.Findings = plan.None, plan.None, plan.None, nil, nil
		a.Report.Action, a.Report.Reason = plan.None, "there is nothing to adopt; `fleet up` does the rest"
	case a.Rejected != nil && a.Action.RollsOut() && (how.Scheduled || verified != nil):
		a.Blocked = "this change was rejected here (" + a.Rejected.Reason + "); change the file, or pass --retry"
		if a.State == plan.Busy {
			w.now = plan.Record // the run that was going back may be dead, which only a look under the Lease tells
		}
	case w.now == plan.Verify && a.Applied.Probed && !how.NoSoak:
		if until := soakEnd(t, a.Applied); time.Now().Before(until) {
			w.now, w.soakUntil = plan.None, until
		}
	}
	if a.Blocked != "" && w.now.RollsOut() {
		w.now = plan.None
	}
	return w
}

func soakEnd(t *task, applied *kube.Applied) time.Time { return applied.Deployed.Add(t.Wave.Soak) }

func describeHold(hold plan.Hold) string {
	text := "held"
	if !hold.Until.IsZero() {
		text += " until " + stamp(hold.Until)
	}
	return text + ": " + hold.Reason + "; `fleet unhold` lifts it"
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }

// plan sets the cluster's result and what is left to do, from the work that was found.
func (t *task) plan(all []*work) {
	t.dropWork()
	var obstacles, skips []string
	rejected := false
	for _, w := range all {
		t.revisions[w.key()] = w.Latest().Number
		t.upkeep = t.upkeep || w.now != plan.None
		if w.later != plan.None {
			t.changes = append(t.changes, w.key())
		}
		if w.soakUntil.After(t.soakUntil) {
			t.soakUntil = w.soakUntil
		}
		if w.Blocked != "" {
			obstacles = append(obstacles, w.key()+": "+w.Blocked)
		}
		if w.Report.Skipped != "" {
			skips = append(skips, w.key()+": "+w.Report.Skipped)
		}
		rejected = rejected || w.Rejected != nil && (w.Blocked != "" || w.Report.Skipped != "")
	}

	t.row.Result, t.row.Reason, t.outcome = plan.ResultUnchanged, "", plan.Passed
	switch {
	case len(obstacles) > 0:
		t.row.Result, t.row.Reason, t.outcome = plan.ResultBlocked, t.subject.Secrets.Redact(strings.Join(obstacles, "; ")), plan.Unchecked
	case t.hasWork():
		t.row.Result, t.outcome = plan.ResultPending, plan.Waiting
	case !t.soakUntil.IsZero():
		t.row.Result, t.row.Reason, t.outcome = plan.ResultSkipped, "soaking until "+stamp(t.soakUntil), plan.Waiting
	case len(skips) > 0:
		t.row.Result, t.row.Reason = plan.ResultSkipped, strings.Join(skips, "; ")
		if slices.ContainsFunc(all, func(w *work) bool { return w.Report.Skipped != "" && w.State != plan.Drifted }) {
			t.outcome = plan.Unchecked
		}
	}
	if rejected {
		t.outcome = plan.Rejected
	}
	if t.Paused {
		if t.outcome == plan.Waiting {
			t.outcome = plan.Unchecked
		}
		t.dropWork()
		t.row.Result, t.row.Reason = plan.ResultSkipped, errPaused.Error()
	}
}

func (t *task) dropWork() { t.upkeep, t.changes, t.soakUntil = false, nil, time.Time{} }
