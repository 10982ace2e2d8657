package rollout

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"fleet/internal/plan"
	"fleet/internal/reconcile"
	"fleet/internal/record"
)

const (
	// pollPause is how often the backend is read while another run holds this one up, and pollLimit for how long.
	pollPause = time.Second
	pollLimit = 30 * time.Minute
)

// roll starts what the planner allows, until it allows nothing and nothing is left to wait for.
// It returns the clusters whose change never started.
func (s *state) roll(ctx context.Context) map[string]plan.Wait {
	if left := s.unfinished(); left > 0 {
		s.Progress.Phase("writing", left+s.active)
	}
	stopping, progressed, polled := s.Stopping.Done(), time.Now(), time.Now()
	for {
		s.fleet.Stopping = s.Stopping.Err() != nil
		moves := s.moves(ctx)
		for _, start := range moves.Starts {
			s.start(ctx, s.index[start.Cluster], start.Turn)
		}

		var wake, poll <-chan time.Time
		if !moves.Wake.IsZero() {
			wake = time.After(time.Until(moves.Wake))
		}
		if s.active > 0 {
			progressed = time.Now()
		}
		if waitsForOthers(moves) && time.Since(progressed) < cmp.Or(s.Timeout, pollLimit) {
			poll = time.After(time.Until(polled.Add(pollPause)))
		}
		if s.active == 0 && wake == nil && poll == nil {
			return moves.Waits
		}
		select {
		case event := <-s.events:
			event()
		case <-poll:
			s.refresh(ctx)
			polled = time.Now()
		case <-wake:
		case <-stopping:
			stopping = nil
		}
	}
}

func waitsForOthers(moves plan.Moves) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(moves.Waits)), func(w plan.Wait) bool { return w.Poll })
}

func (s *state) unfinished() (count int) {
	for _, m := range s.fleet.Members {
		if m.Role == plan.Mine && m.Standing.Unfinished() {
			count++
		}
	}
	return count
}

// start visits the i-th target in a goroutine of its own.
func (s *state) start(ctx context.Context, i int, turn bool) {
	target, member := s.Targets[i], &s.fleet.Members[i]
	wish := target.Wish
	// A saved plan was checked when the cluster was read. From then on, the run keeps to its own latest plan.
	wish.Turn, wish.Agreed, wish.Saved = turn, s.clusters[i].Plan, nil
	inWave := turn || !member.Standing.SoakUntil.IsZero()
	if member.Activity = plan.Visiting; turn {
		member.Activity = plan.Changing
		s.Progress.Step(target.Name, "starting, in "+target.Wave.String())
	}
	s.active++
	go func() {
		started := time.Now()
		result := s.reconciler(i).Visit(ctx, wish)
		took, warning := time.Since(started), s.note(ctx, target, result)
		var alerts map[string]record.Alerts
		if result.Deferred {
			alerts = s.standBack(ctx, target)
		}
		s.events <- func() {
			if alerts != nil {
				s.takeAlerts(ctx, alerts)
			}
			if result.Seen != nil {
				s.fleet.Members[i].Alerts = result.Standing.Alerts
			}
			if s.finish(i, result, took, warning); inWave && !result.Deferred {
				s.noteWave(target.Wave, started)
			}
			if member := s.fleet.Members[i]; member.Standing.Unfinished() {
				s.Progress.Step(target.Name, cmp.Or(result.Reason, "waiting for its turn"))
			} else {
				s.done(i)
			}
		}
	}()
}

// standBack follows a start that met another run's. Both may have given way, so each
// pauses for a time of its own before it looks again. It returns the alerts after that, or nil.
func (s *state) standBack(ctx context.Context, target Target) map[string]record.Alerts {
	pause := fnv.New32a()
	_, _ = fmt.Fprint(pause, s.ID, target.Name, time.Now().UnixNano())
	time.Sleep(time.Duration(pause.Sum32()) % pollPause)
	alerts, _ := s.Backend.Alerts(ctx)
	return alerts
}

// finish takes in the result of a read or a visit.
func (s *state) finish(i int, result reconcile.Result, took time.Duration, warning string) {
	member, cluster := &s.fleet.Members[i], &s.clusters[i]
	if result.Seen == nil { // what the cluster has had and has passed is still so
		result.Standing.Alerts, result.Standing.Passed = member.Standing.Alerts, member.Standing.Passed
		if member.Standing.Outcome == record.Rejected {
			result.Standing.Outcome = record.Rejected
		}
	}
	member.Unread = member.Activity == plan.Reading && result.Seen == nil
	member.Activity, member.Standing = plan.Idle, result.Standing
	if result.Progress != plan.Unwritten {
		member.Progress = result.Progress
	}
	cluster.add(result, took)
	if s.active--; warning != "" && !slices.Contains(s.warnings, warning) {
		s.warnings = append(s.warnings, warning)
	}
}

func (s *state) done(i int) {
	if cluster := s.clusters[i]; s.Targets[i].Role == plan.Mine {
		s.Progress.Done(cluster.Name, cluster.Result, cluster.Reason)
	} else {
		s.Progress.Done(cluster.Name, "", "")
	}
}

func (s *state) noteWave(wave plan.Wave, started time.Time) {
	i := slices.IndexFunc(s.waves, func(w WaveRun) bool { return w.Wave == wave })
	if i < 0 {
		i, s.waves = len(s.waves), append(s.waves, WaveRun{Wave: wave, Started: started})
	}
	s.waves[i].Ended = time.Now()
}
