package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"fleet/internal/record"
)

// longestWrite is how long another run's write counts as under way. After that the run is taken for dead.
const longestWrite = 15 * time.Minute

// warning says that an edit has been live on a cluster, and hasn't passed there.
type warning struct {
	on *Member
	// stage is empty if the edit is left over from an earlier change.
	stage record.Stage
	at    time.Time
	// unexplained tells whether the file still wants the change there, and all of its edits have passed elsewhere.
	// Then no one edit is to blame for its failure, so each is.
	unexplained func() bool
}

// heed takes in a cluster's alerts. Its own are the surer, and the backend's may be the newer, so both count.
func (r *rules) heed(m *Member) {
	var writing record.Edits
	for _, alerts := range []record.Alerts{m.Standing.Alerts, m.Alerts} {
		for _, addon := range slices.Sorted(maps.Keys(alerts)) {
			alert := alerts[addon]
			if m.Activity == Changing { // its flight stands for the edits that it is getting, but not for those that it has had before
				alert = record.Alert{Tried: alert.Tried.Without(m.Standing.Edits)}
			}
			if alert.Stage == record.Writing && (m.Unread || r.now.Sub(alert.At) > longestWrite) {
				alert.Stage = record.Unverified
			}
			// A revision that is held, or that a hand has replaced, won't be probed when its soak ends.
			if alert.Stage == record.Soaking && m.wasRead() && len(alert.Edits.Without(m.Standing.Passed).Without(m.Standing.Verifies)) > 0 {
				alert.Stage = record.Unverified
			}
			if alert.Stage == record.Writing {
				writing = append(writing, alert.Edits...)
			}
			unexplained := func() bool {
				wanted := m.wasRead() && m.Standing.Outcome == record.Rejected || !m.wasRead() && m.Wants[addon] == alert.Change
				return wanted && !slices.ContainsFunc(alert.Edits, func(e record.Edit) bool { return r.passed[e] == 0 })
			}
			for _, edit := range alert.Edits {
				r.warnings[edit] = append(r.warnings[edit], warning{m, alert.Stage, alert.At, unexplained})
			}
			for _, edit := range alert.Tried.Without(alert.Edits) {
				r.warnings[edit] = append(r.warnings[edit], warning{on: m})
			}
		}
	}
	if len(writing) > 0 {
		r.flying = append(r.flying, flight{m, writing, false})
	}
}

// heldBack keeps an edit from a second cluster while it hasn't passed on the first.
func (r *rules) heldBack(m *Member) *Wait {
	var soonOver *Wait
	failed := map[string][]*Member{}
	for _, edit := range m.Standing.Edits {
		if m.hasTried(edit) {
			continue
		}
		proven := r.passed[edit] > 0
		for _, w := range r.warnings[edit] {
			setAside := r.Retry && w.at.Before(r.Started)
			switch {
			case w.on == m, proven && r.isBehind(w.on.Wave, m.Wave):
			case w.stage == record.Writing && r.isBehind(m.Wave, w.on.Wave):
				soonOver = r.waitFor(w.on, "waiting for the change under way on %s")
			case w.stage == record.Soaking && (!proven || r.isBehind(m.Wave, w.on.Wave)):
				soonOver = r.waitFor(w.on, "the change is soaking on %s, and goes on once a run has probed it there again")
			case setAside:
			case w.stage == record.Unverified && w.on.willBeProbed():
				soonOver = r.waitFor(w.on, "the change is not verified yet on %s")
			case w.stage == record.Unverified:
				return &Wait{Blocked: w.on.Role != OtherShard, Reason: fmt.Sprintf(
					"the change was written to %s and is not verified there; run `fleet up -c %[1]s`, or pass --retry to go on without it", w.on.Name)}
			case w.stage == record.Failed && (!proven || w.unexplained()), w.stage == "" && !proven:
				env := w.on.Wave.Env
				if !slices.Contains(failed[env], w.on) {
					failed[env] = append(failed[env], w.on)
				}
				if len(failed[env]) > r.Environments[env].MaxFailures {
					return failedOn(failed[env], edit, w.stage)
				}
			}
		}
	}
	return soonOver
}

// willBeProbed tells whether a run is going to look at the cluster's unverified change.
func (m *Member) willBeProbed() bool {
	return m.Role == Mine && (m.Activity != Idle || m.Standing.Work) || m.Role == OtherShard
}

// waitFor is a wait that needs nothing but time, or a run that covers the other cluster.
func (r *rules) waitFor(other *Member, reason string) *Wait {
	return &Wait{
		Reason:  fmt.Sprintf(reason, other.Name),
		Poll:    other.Role == OtherShard && !r.Scheduled,
		Blocked: !r.Scheduled && other.Role != OtherShard && (other.Role != Mine || other.Unread),
	}
}

func failedOn(clusters []*Member, edit record.Edit, stage record.Stage) *Wait {
	wait := &Wait{Blocked: true}
	var names []string
	for _, m := range clusters {
		names = append(names, m.Name)
		if m.Role == OtherShard {
			wait.FailedOn = append(wait.FailedOn, m.Name)
		}
		if m.Role == OtherShard || m.Role == Mine && m.wasRead() && m.Standing.Outcome == record.Rejected {
			wait.Blocked = false // that cluster's own result tells of it
		}
	}
	what := "a change to " + edit.Name() + " failed on " + Some(names)
	if stage != record.Failed {
		what = "a change to " + edit.Name() + " was tried on " + Some(names) + " and didn't pass"
	}
	wait.Reason = what + "; it goes nowhere else until it has passed there, unless you pass --retry"
	return wait
}
