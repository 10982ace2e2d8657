package rollout

import (
	"context"
	"slices"
	"time"

	"fleet/internal/plan"
	"fleet/internal/reconcile"
)

// state is a run under way. Only the goroutine that called Do touches it: the others send it events.
type state struct {
	Run
	fleet plan.Fleet
	// clusters has an element for each of Targets, and fleet.Members starts with one for each.
	clusters []Cluster
	index    map[string]int
	events   chan func()
	// active counts the reads and visits that haven't ended.
	active int

	notesRead bool
	waves     []WaveRun
	warnings  []string
}

func newState(r Run) *state {
	s := &state{Run: r, clusters: make([]Cluster, len(r.Targets)), index: map[string]int{}, events: make(chan func())}
	s.fleet = plan.Fleet{
		Environments: r.Environments, Concurrency: r.writers(), Started: r.Started, Retry: r.Retry, Scheduled: r.Scheduled, OneWave: r.OneWave,
	}
	for i, target := range r.Targets {
		s.index[target.Name], s.clusters[i] = i, Cluster{Name: target.Name, Wave: target.Wave}
		s.fleet.Adoption = s.fleet.Adoption || target.Wish.Goal == plan.ToAdopt
		s.fleet.Members = append(s.fleet.Members, plan.Member{Name: target.Name, Wave: target.Wave, Role: target.Role})
	}
	return s
}

func (s *state) anyMine(fits func(plan.Standing) bool) bool {
	return slices.ContainsFunc(s.fleet.Members, func(m plan.Member) bool { return m.Role == plan.Mine && fits(m.Standing) })
}

// reconciler returns the reconciler of the i-th target. It may be called from any goroutine.
func (s *state) reconciler(i int) reconcile.Reconciler {
	target := s.Targets[i]
	return reconcile.Reconciler{
		Cluster: target.Cluster, MayBeOffline: target.MayBeOffline, Run: s.ID, Author: s.Author, Waiting: s.Stopping,
		Say:     func(step string) { s.Progress.Step(target.Name, step) },
		Confirm: func(ctx context.Context, standing plan.Standing) (bool, error) { return s.confirm(ctx, i, standing) },
	}
}

// confirm asks the planner again about a cluster that is about to be written to, with the alerts as they are now.
func (s *state) confirm(ctx context.Context, i int, standing plan.Standing) (bool, error) {
	alerts, err := s.Backend.Alerts(ctx)
	if err != nil {
		return false, err
	}
	allowed := make(chan bool, 1)
	s.events <- func() {
		s.fleet.Members[i].Standing = standing
		s.takeAlerts(ctx, alerts)
		allowed <- plan.Confirm(s.fleet, s.Targets[i].Name, time.Now()) == nil
	}
	return <-allowed, nil
}
