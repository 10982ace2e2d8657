package plan

import (
	"cmp"
	"slices"
	"time"

	"fleet/internal/record"
)

// Fleet is a rollout as it stands at one moment.
type Fleet struct {
	Environments map[string]Environment
	// Members are all the fleet's clusters, selected or not, in the order of their environments and waves.
	Members []Member
	// Concurrency is how many clusters this run may visit at once.
	Concurrency int
	Started     time.Time
	// Retry sets aside what failed before the run started.
	Retry bool
	// Scheduled waits for no soak and no other shard's wave.
	Scheduled bool
	// OneWave tells that the user asked for a single wave, so it is a failure if that has to wait.
	OneWave bool
	// Adoption tells that the run only adopts.
	Adoption bool
	// Stopping starts nothing more.
	Stopping bool
}

// Environment holds an environment's rules.
type Environment struct {
	// After names the environments that go first, directly or by way of others.
	After                    []string
	MaxFailures, MaxInFlight int
}

// Wave is a group of an environment's clusters. The last one has no name.
type Wave struct {
	Env, Name string
	Index     int
}

// Role is what a cluster is to a run.
type Role int

// The roles.
const (
	Outside    Role = iota // not selected: known only by its alerts and notes
	OtherShard             // selected, and another shard's to handle: known in the same way
	Watched                // read, to see whether its wave has passed, and never written to
	Mine
)

// Activity is what a run is doing with a cluster.
type Activity int

// The activities.
const (
	Idle     Activity = iota
	Reading           // it hasn't answered yet
	Visiting          // it is taking the steps that wait for nothing
	Changing          // it has its turn, and is in flight
)

// Member is one cluster in a rollout.
type Member struct {
	Name     string
	Wave     Wave
	Role     Role
	Activity Activity
	// Standing is from this run's latest plan for the cluster. Unread tells that there is none, since reading it failed.
	Standing Standing
	Unread   bool
	// Progress is what has become of its change in this run.
	Progress Progress

	// Alerts and Notes are the backend's. Wants has, by add-on, the Change that the file asks for there.
	Alerts record.Alerts
	Notes  record.Notes
	Wants  map[string]string
}

// Progress is what has become of a cluster's change in this run.
type Progress int

// The ways in which a change ends.
const (
	Unwritten Progress = iota
	Succeeded          // its probes have passed
	Faulted            // it failed
	Lost               // it was written, and could be neither probed nor rolled back
)

// Moves say what a rollout does next.
type Moves struct {
	Starts []Start
	// Waits has each cluster whose change can't start now.
	Waits map[string]Wait
	// Wake is when time alone will let a cluster start, or zero.
	Wake time.Time
}

// Start is a visit to a cluster. Without its turn, the visit brings nothing new.
type Start struct {
	Cluster string
	Turn    bool
}

// Wait is why a cluster's change can't start.
type Wait struct {
	Reason string
	// Blocked makes the wait a failure if the run ends in it, since no other cluster's result will tell of the cause.
	Blocked bool
	// Poll tells that another run may soon end the wait.
	Poll bool
	// FailedOn names the other shards' clusters on which the change failed.
	FailedOn []string
}

// ForFleet says which clusters may start now, and why each of the others waits.
func ForFleet(f Fleet, now time.Time) Moves {
	moves := Moves{Waits: map[string]Wait{}}
	var idle []*Member
	free := f.Concurrency
	for i := range f.Members {
		switch m := &f.Members[i]; {
		case m.Activity == Visiting || m.Activity == Changing:
			free--
		case m.Role == Mine && m.Activity == Idle && m.Standing.Unfinished():
			idle = append(idle, m)
		}
	}
	if len(idle) == 0 {
		return moves
	}
	// A change that has been tried goes to the same cluster again before it goes to a second.
	slices.SortStableFunc(idle, func(a, b *Member) int { return first(a.hasTriedAny(), b.hasTriedAny()) })

	r := newRules(f, now)
	var urgent, rest []Start
	for _, m := range idle {
		turn := false
		if len(m.Standing.Edits) > 0 {
			if wait := r.obstacle(m); wait != nil {
				moves.Waits[m.Name] = *wait
			} else {
				turn = true
				r.launch(m)
			}
		}
		soaks := !m.Standing.SoakUntil.IsZero() && !f.Scheduled && r.halt == ""
		switch {
		case f.Stopping:
		case m.Standing.Work:
			urgent = append(urgent, Start{m.Name, turn})
		case turn || soaks && moves.due(m.Standing.SoakUntil, now):
			rest = append(rest, Start{m.Name, turn})
		}
	}
	moves.Starts = append(urgent, rest...)
	moves.Starts = moves.Starts[:min(len(moves.Starts), max(free, 0))]
	return moves
}

// due tells whether a time has come, and if not makes it one to wake at.
func (m *Moves) due(at, now time.Time) bool {
	if at.After(now) && (m.Wake.IsZero() || at.Before(m.Wake)) {
		m.Wake = at
	}
	return !at.After(now)
}

// Confirm asks again about a cluster that has its turn, just before the first write. It returns nil to go ahead.
// The run has told the backend of the write and has then read the alerts again, so of two runs that
// start the same edit at once, at least one sees the other here.
func Confirm(f Fleet, cluster string, now time.Time) *Wait {
	f.Members, f.Stopping = slices.Clone(f.Members), false
	m := &f.Members[slices.IndexFunc(f.Members, func(m Member) bool { return m.Name == cluster })]
	m.Activity, m.Alerts = Idle, nil
	return newRules(f, now).obstacle(m)
}

// Unfinished tells whether a run has anything left to do to the cluster.
func (s Standing) Unfinished() bool { return s.Work || len(s.Edits) > 0 || !s.SoakUntil.IsZero() }

// hasTried tells whether an edit has been live on the cluster before.
func (m *Member) hasTried(edit record.Edit) bool {
	return slices.Contains(m.Standing.Alerts[edit.Addon()].Tried, edit)
}

func (m *Member) hasTriedAny() bool { return slices.ContainsFunc(m.Standing.Edits, m.hasTried) }

// first orders true before false.
func first(a, b bool) int {
	rank := map[bool]int{false: 1}
	return cmp.Compare(rank[a], rank[b])
}
