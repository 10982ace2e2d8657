package rollout

import (
	"context"
	"sync"
	"time"

	"fleet/internal/plan"
	"fleet/internal/reconcile"
	"fleet/internal/record"
)

// slowRead is when a cluster that hasn't answered stops keeping others from being read or changed.
const slowRead = 2 * time.Second

// read looks at all the clusters at once. With leaveSlow it returns once only slow ones are left, and they join the rollout later.
func (s *state) read(ctx context.Context, leaveSlow bool) {
	var queue []int
	for i, target := range s.Targets {
		if target.Role >= plan.Watched {
			queue, s.fleet.Members[i].Activity = append(queue, i), plan.Reading
		}
	}
	s.active = len(queue)
	s.Progress.Phase("reading", len(queue))

	// A cluster is slow only beside others that have answered. On a busy machine they all take longer.
	var slowest time.Duration
	answered, begun := false, false
	go func() {
		slots := make(chan struct{}, s.readers())
		for n, i := range queue {
			if slots <- struct{}{}; n == len(queue)-1 {
				s.events <- func() { begun = true }
			}
			free := sync.OnceFunc(func() { <-slots })
			go func() {
				silence := time.AfterFunc(slowRead, free)
				defer silence.Stop()
				started := time.Now()
				result, warning := s.look(ctx, i, func() { silence.Stop() })
				took := time.Since(started)
				free()
				s.events <- func() {
					if result.Seen != nil {
						answered, slowest = true, max(slowest, took)
					}
					s.clusters[i].First = result
					s.finish(i, result, took, warning)
					s.done(i)
				}
			}()
		}
	}()
	for s.active > 0 {
		var enough <-chan time.Time
		if leaveSlow && answered && begun {
			enough = time.After(max(slowRead, slowest))
		}
		select {
		case event := <-s.events:
			event()
		case <-enough:
			return
		}
	}
}

func (s *state) look(ctx context.Context, i int, reached func()) (result reconcile.Result, warning string) {
	target := s.Targets[i]
	if s.Stopping.Err() != nil {
		return reconcile.Result{Result: plan.ResultSkipped, Reason: reconcile.ErrStopped.Error(), Standing: plan.Standing{Outcome: record.Waiting}}, ""
	}
	s.Progress.Step(target.Name, "reading")
	result = s.reconciler(i).Look(ctx, target.Wish, reached)
	if s.Sharded && s.Mode == Apply && target.Role == plan.Mine {
		warning = s.note(ctx, target, result)
	}
	return result, warning
}
