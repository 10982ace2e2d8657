package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"fleet/internal/record"
)

// Cluster is the plan for one cluster.
type Cluster struct {
	// Result and Reason are the cluster's if no step is taken.
	Result Result
	Reason string
	Addons []Addon
	// RemoveStack ends a destroy that leaves no release.
	RemoveStack bool
	Standing
}

// Addon is the plan for one add-on.
type Addon struct {
	Key    string
	State  State
	Reason string
	// Action sums up what the state calls for, whether or not there are steps that do it.
	Action Action
	Steps  []Step
	// Skipped says why the add-on is left alone, and Blocked why its change can't be made.
	Skipped, Blocked string
	// HeldBack says which other add-on its change waits for in vain.
	HeldBack string

	// Edits are those that the steps would bring.
	Edits record.Edits
	// Drift, Changes and Findings are the ones that bear on the action.
	Drift, Changes []Change
	Findings       []Finding

	latest    int
	ailment   string
	rejected  bool
	soakUntil time.Time
	passed    record.Edits
	verifies  record.Edits
}

// Step is one thing to do to an add-on. After each, the cluster is read and planned again,
// so the steps after the first are what will follow if all goes well.
type Step struct {
	Addon  string
	Action Action
	// Waits marks a step that brings something new, and so waits for the cluster's turn.
	Waits bool
	// Revision is what the step notes in the record before it writes. For a trial it is the one that is tried.
	Revision *record.Revision
	// To is where a rollback goes. Undone is set if that rejects the revision that it leaves.
	To, Undone *record.Revision
	// Scope narrows a repair.
	Scope Scope
	// Final tells that probes which pass now make the revision verified.
	Final bool
}

// Scope says which drift a repair undoes.
type Scope struct {
	// Leftovers adds the fields that fleet set earlier and no longer wants.
	Leftovers bool
	// OwnOnly leaves out every edit by hand, and SpareWanted those that the pending change would make anyway.
	OwnOnly, SpareWanted bool
}

// Standing is what the plan for the fleet needs to know of a cluster.
type Standing struct {
	Outcome record.Outcome
	// Work tells that there are steps which wait for nothing.
	Work bool
	// Edits are the change that waits for its turn.
	Edits record.Edits
	// SoakUntil is when the cluster is due to be probed again.
	SoakUntil time.Time
	// Passed are the edits that the cluster vouches for, and Alerts those that it warns of.
	Passed record.Edits
	Alerts record.Alerts
	// Verifies are edits that are live already, and will have passed once the probes have.
	Verifies record.Edits
	// Prospect is the outcome once every step has been taken.
	Prospect record.Outcome
}

// ForCluster gives each add-on its state and its steps.
func ForCluster(seen Observation, wish Wish, now time.Time) Cluster {
	var c Cluster
	switch wish.Goal {
	case ToRollBack:
		c = planRollback(seen, wish)
	case ToDestroy:
		c = planDestroy(seen, wish)
	case ToPrune:
		c = planPrune(seen, wish)
	default:
		c = Cluster{Addons: planConvergence(seen, wish, now)}
	}
	c.Alerts = seen.Record.Alerts()
	c.sumUp()

	switch {
	case wish.Paused && c.Outcome == record.Rejected:
		c.leaveAlone(ResultBlocked, c.Outcome, c.Reason)
	case wish.Paused && c.Outcome == record.Passed:
		c.leaveAlone(ResultSkipped, c.Outcome, PausedReason)
	case wish.Paused:
		c.leaveAlone(ResultSkipped, record.Unchecked, PausedReason)
	case !wish.Scheduled || wish.Windows == nil || wish.Windows.Open(now):
	case c.Result == ResultPending:
		c.leaveAlone(ResultSkipped, c.Outcome, "outside its maintenance window ("+wish.Windows.String()+")")
	default:
		c.leaveAlone(c.Result, c.Outcome, c.Reason)
	}
	return c
}

// PausedReason is why a paused cluster is skipped.
const PausedReason = "paused in the file"

// sumUp derives the cluster's result and standing from its add-ons.
func (c *Cluster) sumUp() {
	var obstacles, ailments, skips []string
	c.Outcome, c.Prospect = record.Passed, record.Passed
	for _, a := range c.Addons {
		c.Work = c.Work || slices.ContainsFunc(a.Steps, func(s Step) bool { return !s.Waits })
		c.Edits, c.Passed = append(c.Edits, a.Edits...), append(c.Passed, a.passed...)
		c.Verifies, c.Outcome = append(c.Verifies, a.verifies...), record.Worse(c.Outcome, a.outcome())
		if a.outcome() != record.Waiting {
			c.Prospect = record.Worse(c.Prospect, a.outcome())
		}
		if a.soakUntil.After(c.SoakUntil) {
			c.SoakUntil = a.soakUntil
		}
		if a.Blocked != "" {
			obstacles = append(obstacles, a.Key+": "+a.Blocked)
		}
		if a.ailment != "" {
			ailments = append(ailments, a.Key+": "+a.ailment)
		}
		if skipped := cmp.Or(a.Skipped, a.HeldBack); skipped != "" {
			skips = append(skips, a.Key+": "+skipped)
		}
	}
	switch {
	case c.Result != "":
	case len(obstacles) > 0:
		c.Result, c.Reason = ResultBlocked, strings.Join(obstacles, "; ")
	case len(ailments) > 0:
		c.Result, c.Reason = ResultFailed, strings.Join(ailments, "; ")
	case c.Work || len(c.Edits) > 0:
		c.Result = ResultPending
	case !c.SoakUntil.IsZero():
		c.Result, c.Reason = ResultSkipped, "soaking until "+stamp(c.SoakUntil)
	case len(skips) > 0:
		c.Result, c.Reason = ResultSkipped, strings.Join(skips, "; ")
	default:
		c.Result = ResultUnchanged
	}
}

func (a Addon) outcome() record.Outcome {
	switch {
	case a.rejected:
		return record.Rejected
	case a.Blocked != "", a.Skipped != "" && a.State != Drifted:
		return record.Unchecked
	case len(a.Steps) > 0 || !a.soakUntil.IsZero():
		return record.Waiting
	case isChange(a.Action): // another add-on is blocked
		return record.Unchecked
	}
	return record.Passed
}

// leaveAlone takes every step away.
func (c *Cluster) leaveAlone(result Result, outcome record.Outcome, reason string) {
	c.Result, c.Outcome, c.Reason = result, outcome, reason
	c.Work, c.Edits, c.SoakUntil, c.RemoveStack = false, nil, time.Time{}, false
	for i := range c.Addons {
		c.Addons[i].Steps, c.Addons[i].Edits = nil, nil
	}
}

// Addon returns an add-on's plan, or the zero one.
func (c Cluster) Addon(key string) Addon {
	if i := slices.IndexFunc(c.Addons, func(a Addon) bool { return a.Key == key }); i >= 0 {
		return c.Addons[i]
	}
	return Addon{}
}

// Steps returns the steps in order. Without the cluster's turn, it leaves out those that wait for it.
func (c Cluster) Steps(turn bool) (steps []Step) {
	for _, a := range c.Addons {
		for _, step := range a.Steps {
			if turn || !step.Waits {
				steps = append(steps, step)
			}
		}
	}
	return steps
}

func (a Addon) has(action Action) bool {
	return slices.ContainsFunc(a.Steps, func(s Step) bool { return s.Action == action })
}

func (a Addon) probesAtOnce() bool {
	return slices.ContainsFunc(a.Steps, func(s Step) bool { return s.Action == Verify && !s.Waits })
}

func (a Addon) writesRevision() bool {
	return slices.ContainsFunc(a.Steps, func(s Step) bool { return isChange(s.Action) && s.Revision != nil })
}

// isChange tells the actions that write what the file says.
func isChange(a Action) bool { return a == Install || a == Upgrade || a == Configure || a == Adopt }
