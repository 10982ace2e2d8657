package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"fleet/internal/record"
)

// growth is how many clusters may be in flight for each that has passed.
const growth = 4

// rules holds what the rules of a rollout need to know, worked out once for all its clusters.
// docs/rollouts.md states the rules.
type rules struct {
	Fleet
	now time.Time
	// halt is why nothing more may change in this run.
	halt string
	// passed counts the clusters that vouch for each edit, and succeeded those that this run has changed.
	passed    map[record.Edit]int
	succeeded int
	// warnings are the other clusters' alerts, by edit.
	warnings map[record.Edit][]warning
	// flying are the changes that are being made, by this run or another.
	flying []flight
	waves  *waves
}

type flight struct {
	*Member
	edits record.Edits
	// own tells that this run is making it.
	own bool
}

func newRules(f Fleet, now time.Time) *rules {
	r := &rules{Fleet: f, now: now, passed: map[record.Edit]int{}, warnings: map[record.Edit][]warning{}}
	for i := range f.Members {
		m := &f.Members[i]
		for _, edit := range m.vouchesFor() {
			r.passed[edit]++
		}
		if m.Progress == Succeeded {
			r.succeeded++
		}
		if m.Activity == Changing {
			r.launch(m)
		}
		r.heed(m)
	}
	r.halt, r.waves = r.haltReason(), newWaves(f)
	return r
}

func (m *Member) vouchesFor() (passed record.Edits) {
	if m.wasRead() {
		return m.Standing.Passed
	}
	for _, note := range m.Notes {
		passed = append(passed, note.Passed...)
	}
	return passed
}

func (m *Member) wasRead() bool { return m.Role >= Watched && m.Activity != Reading && !m.Unread }

func (r *rules) launch(m *Member) { r.flying = append(r.flying, flight{m, m.Standing.Edits, true}) }

// obstacle returns the first rule that keeps a cluster's change from starting, or nil.
func (r *rules) obstacle(m *Member) *Wait {
	switch {
	case r.Stopping:
		return &Wait{Reason: "the run was stopped before it got here"}
	case r.halt != "":
		return &Wait{Reason: r.halt}
	}
	if wait := r.heldBack(m); wait != nil {
		return wait
	}
	// A cluster that has had all of its edits before holds the others back until it passes, so it can't wait for them.
	resumes := !r.Retry && !slices.ContainsFunc(m.Standing.Edits, func(e record.Edit) bool { return !m.hasTried(e) })
	if wait := r.waves.ahead(m.Wave); wait != nil && !resumes {
		return wait
	}
	return r.crowded(m)
}

// haltReason ends the run's changes once it has lost a cluster, or an environment has more failures than it allows.
func (r *rules) haltReason() string {
	failed := map[string][]string{}
	for _, m := range r.Members {
		if m.Role == Mine && (m.Progress == Faulted || m.Standing.Outcome == record.Rejected) {
			failed[m.Wave.Env] = append(failed[m.Wave.Env], m.Name)
		}
	}
	for _, m := range r.Members {
		switch env := m.Wave.Env; {
		case m.Progress == Lost:
			return fmt.Sprintf("the rollout halted in %s: the change was written to %s and could not be verified there", m.Wave, m.Name)
		case m.Progress == Faulted && len(failed[env]) > r.Environments[env].MaxFailures:
			return fmt.Sprintf("the rollout halted in %s: the change failed on %s", m.Wave, Some(failed[env]))
		}
	}
	return ""
}

// crowded keeps the changes in flight in proportion to what has passed: in this run as a whole, and for each edit.
// So an edit that has passed nowhere runs on one cluster alone.
func (r *rules) crowded(m *Member) *Wait {
	limit := func(allowed int, counts func(flight) bool) *Wait {
		var names []string
		poll := false
		for _, f := range r.flying {
			if f.Member != m && counts(f) {
				names, poll = append(names, f.Name), poll || !f.own && f.Role != Outside
			}
		}
		if len(names) < max(allowed, 1) {
			return nil
		}
		return &Wait{Reason: "waiting for the change under way on " + Some(names), Poll: poll, Blocked: !r.Scheduled}
	}
	wait := cmp.Or(
		limit(min(growth*r.succeeded, r.Concurrency), func(f flight) bool { return f.own }),
		limit(r.Environments[m.Wave.Env].MaxInFlight, func(f flight) bool { return f.Wave.Env == m.Wave.Env }))
	for _, edit := range m.Standing.Edits {
		if wait != nil {
			break
		}
		wait = limit(growth*r.passed[edit], func(f flight) bool { return slices.Contains(f.edits, edit) })
	}
	return wait
}
