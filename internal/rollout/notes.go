package rollout

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"fleet/internal/plan"
	"fleet/internal/reconcile"
	"fleet/internal/record"
)

// moves asks the planner. The notes take a request a cluster, so they are read only once they can make a difference.
func (s *state) moves(ctx context.Context) plan.Moves {
	if s.Sharded && !s.notesRead && s.anyMine(func(standing plan.Standing) bool { return len(standing.Edits) > 0 }) {
		s.readNotes(ctx)
	}
	moves := plan.ForFleet(s.fleet, time.Now())
	if len(moves.Waits) == 0 || s.notesRead {
		return moves
	}
	s.readNotes(ctx)
	return plan.ForFleet(s.fleet, time.Now())
}

// refresh learns what other runs have done. What can't be read stays as it was, and each start reads the alerts again.
func (s *state) refresh(ctx context.Context) {
	if alerts, err := s.Backend.Alerts(ctx); err == nil {
		s.takeAlerts(ctx, alerts)
	}
	s.readNotes(ctx)
}

// takeAlerts heeds those of a cluster that has left the file too, until `fleet forget` removes them.
func (s *state) takeAlerts(ctx context.Context, alerts map[string]record.Alerts) {
	for _, name := range slices.Sorted(maps.Keys(alerts)) {
		if _, known := s.index[name]; !known {
			s.index[name] = len(s.fleet.Members)
			s.fleet.Members = append(s.fleet.Members, plan.Member{Name: name, Wave: plan.Wave{Env: "(not in the file)"}})
		}
	}
	for i := range s.fleet.Members {
		member := &s.fleet.Members[i]
		member.Alerts = alerts[member.Name]
		failed := slices.ContainsFunc(slices.Collect(maps.Values(member.Alerts)), func(a record.Alert) bool { return a.Stage == record.Failed })
		if failed && member.Wants == nil && i < len(s.Targets) {
			member.Wants = s.Wants(ctx, member.Name)
		}
	}
}

// readNotes reads those of the clusters that this run hasn't seen for itself. A note that can't be read passes nothing.
func (s *state) readNotes(ctx context.Context) {
	s.notesRead = true
	unseen := func(name string) bool {
		i, known := s.index[name]
		return known && i < len(s.Targets) && s.clusters[i].Seen == nil
	}
	notes, _ := s.Backend.AllNotes(ctx, unseen)
	var wanting sync.WaitGroup
	slots := make(chan struct{}, s.readers())
	for i := range s.Targets {
		member := &s.fleet.Members[i]
		if member.Notes = notes[member.Name]; member.Role == plan.OtherShard && member.Wants == nil {
			slots <- struct{}{}
			wanting.Go(func() { member.Wants = s.Wants(ctx, member.Name); <-slots })
		}
	}
	wanting.Wait()
}

// note tells other runs how a cluster stands, and returns a warning if other shards need that and can't have it.
// It may be called from any goroutine.
func (s *state) note(ctx context.Context, target Target, result reconcile.Result) (warning string) {
	if result.Seen == nil && !s.Sharded || target.Wish.Goal == plan.ToDestroy || target.Wish.Goal == plan.ToPrune || ctx.Err() != nil {
		return ""
	}
	old, err := s.Backend.Notes(ctx, target.Name)
	if err == nil {
		if notes, changed := s.notesOf(ctx, target, result, old); changed {
			err = s.Backend.SaveNotes(ctx, target.Name, notes)
		}
	}
	if err != nil && s.Sharded {
		return "other shards can't learn how this one fared: " + target.Cluster.Explain(err)
	}
	return ""
}

func (s *state) notesOf(ctx context.Context, target Target, result reconcile.Result, old record.Notes) (notes record.Notes, changed bool) {
	notes = record.Notes{}
	maps.Copy(notes, old)
	wants := map[string]string{}
	if result.Seen == nil {
		wants = s.Wants(ctx, target.Name)
	} else {
		for _, found := range result.Seen.Addons {
			if wants[found.Addon] = ""; found.Wanted != nil {
				wants[found.Addon] = found.Wanted.Revision.Change
			}
		}
	}
	for addon, change := range wants {
		note := record.Note{Change: change, Outcome: result.Standing.Outcome, At: time.Now().UTC(), Passed: old[addon].Passed}
		note.Adoption = target.Wish.Goal == plan.ToAdopt
		if result.Seen != nil {
			note.Passed = slices.DeleteFunc(slices.Clone(result.Standing.Passed), func(e record.Edit) bool { return e.Addon() != addon })
		}
		if before := old[addon]; before.Change != note.Change || before.Outcome != note.Outcome || before.Adoption != note.Adoption ||
			!slices.Equal(before.Passed, note.Passed) {
			notes[addon], changed = note, true
		}
	}
	return notes, changed
}
