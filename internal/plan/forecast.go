package plan

import (
	"maps"
	"slices"
	"time"

	"fleet/internal/record"
)

// Forecast returns the clusters whose change would still be waiting at the end of a run in which every step went well.
// It asks ForFleet over and over, as the run would.
func Forecast(f Fleet, now time.Time) map[string]Wait {
	// The limits decide only how fast a run goes, and without them this takes few rounds.
	f.Members, f.Environments, f.Concurrency = slices.Clone(f.Members), maps.Clone(f.Environments), len(f.Members)
	for name, env := range f.Environments {
		env.MaxInFlight = len(f.Members)
		f.Environments[name] = env
	}
	members := map[string]*Member{}
	for i := range f.Members {
		m := &f.Members[i]
		if members[m.Name] = m; m.Role == OtherShard {
			m.Role = Outside // its shard will see to it
		}
	}
	for {
		moves := ForFleet(f, now)
		for _, start := range moves.Starts {
			members[start.Cluster].succeed(start.Turn)
		}
		switch {
		case len(moves.Starts) > 0:
		case !moves.Wake.IsZero():
			now = moves.Wake
		default:
			return moves.Waits
		}
	}
}

// succeed gives a cluster the standing that a visit without a fault leaves.
func (m *Member) succeed(turn bool) {
	s := &m.Standing
	passed := s.Verifies
	if turn { // an add-on's change replaces what it was yet to verify
		replaced := func(old record.Edit) bool {
			return slices.ContainsFunc(s.Edits, func(e record.Edit) bool { return e.Addon() == old.Addon() })
		}
		passed = append(slices.DeleteFunc(slices.Clone(passed), replaced), s.Edits...)
		s.Edits, m.Progress = nil, Succeeded
	}
	alerts := record.Alerts{}
	for addon, alert := range s.Alerts {
		if len(alert.Edits.Without(passed)) == 0 || turn && slices.ContainsFunc(passed, func(e record.Edit) bool { return e.Addon() == addon }) {
			alert.Stage, alert.Edits = "", nil
		}
		alert.Tried = alert.Tried.Without(passed)
		alerts[addon] = alert
	}
	s.Passed, s.Alerts, m.Alerts = slices.Concat(s.Passed, passed.Without(s.Passed)), alerts, nil
	s.Work, s.SoakUntil, s.Verifies = false, time.Time{}, nil
	if len(s.Edits) == 0 {
		s.Outcome = s.Prospect
	}
}
