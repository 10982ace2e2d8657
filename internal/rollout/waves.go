package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"fleet/internal/config"
	"fleet/internal/plan"
)

const (
	shardPatience = 30 * time.Minute
	shardPoll     = time.Second
)

// waves takes the pending changes through the environments and their waves, in order.
type waves struct {
	*Run
	how   Converge
	tasks map[*config.Cluster]*task
	// others are the selected clusters of other shards, which are known by their notes.
	others map[*config.Cluster]bool

	// halt is why nothing more may change anywhere: a failed change is likely to fail everywhere.
	halt string
	// unfinished is why the rest of an environment, and those after it, must wait.
	unfinished map[string]string
}

// stage is an environment's rollout so far.
type stage struct {
	*config.Environment
	mu sync.Mutex
	// failed holds the clusters on which a change has failed, in this run or an earlier one.
	failed map[string]bool
	// proven holds the add-ons whose change has succeeded somewhere in this run.
	proven map[string]bool
}

func newWaves(r *Run, tasks []*task, how Converge) *waves {
	w := &waves{Run: r, how: how, tasks: map[*config.Cluster]*task{}, others: r.otherShards(), unfinished: map[string]string{}}
	for _, t := range tasks {
		if !t.row.Delegated { // it is another run's, and stands alone
			w.tasks[t.Cluster] = t
		}
	}
	maps.DeleteFunc(w.others, func(c *config.Cluster, _ bool) bool { return len(c.Connection.DelegateSelectors) > 0 })
	return w
}

func (w *waves) run(ctx context.Context) {
	for _, env := range w.Fleet.Environments {
		for _, earlier := range env.After {
			w.unfinished[env.Name] = cmp.Or(w.unfinished[env.Name], w.unfinished[earlier])
		}
		s := &stage{Environment: env, failed: map[string]bool{}, proven: map[string]bool{}}
		for _, wave := range env.Waves {
			w.runWave(ctx, s, wave)
		}
	}
}

func (w *waves) runWave(ctx context.Context, s *stage, wave *config.Wave) {
	var members []*task
	for _, cluster := range wave.Clusters {
		if t := w.tasks[cluster]; t != nil {
			members = append(members, t)
		}
	}
	changing := those(members, func(t *task) bool { return len(t.changes) > 0 })
	if reason := cmp.Or(w.halt, w.unfinished[s.Name]); reason != "" {
		for _, t := range changing {
			w.attempt(t, func(*task) error { return w.heldBack(reason) })
		}
		return
	}

	title := strings.TrimPrefix(s.Name+", wave "+wave.Name, ", ")
	if wave.Name == "" {
		title = cmp.Or(s.Name, "the fleet")
	}
	started := time.Now()
	busy := len(changing) > 0 || slices.ContainsFunc(members, func(t *task) bool { return !t.soakUntil.IsZero() })
	w.judge(ctx, s, wave, members) // the failures of earlier runs count first
	w.change(ctx, s, title, changing)
	if !s.exhausted() && !w.how.Scheduled {
		w.soak(ctx, title, members)
	}

	outcome, reason := w.judge(ctx, s, wave, members)
	for deadline := time.Now().Add(cmp.Or(w.Timeout, shardPatience)); outcome == plan.Waiting && w.worthWaiting(s, wave, members, deadline); {
		outcome, reason = w.judge(ctx, s, wave, members)
	}
	if busy {
		w.Report.Waves = append(w.Report.Waves,
			plan.WaveRun{Env: s.Name, Name: wave.Name, Started: started, Ended: time.Now(), Passed: outcome == plan.Passed, Reason: reason})
	}
	switch outcome {
	case plan.Passed:
	case plan.Rejected:
		w.halt = "the rollout halted in " + title + ": " + reason
	default:
		w.unfinished[s.Name] = "waiting for " + title + ": " + reason
	}
}

func (w *waves) heldBack(reason string) error {
	if w.how.Wave != "" { // the one thing that was asked for can't be done
		return &ending{plan.ResultBlocked, plan.Waiting, errors.New(reason)}
	}
	return skipped(plan.Waiting, reason)
}

// change sends each add-on's change to one cluster alone, and to the rest only once that has succeeded.
func (w *waves) change(ctx context.Context, s *stage, title string, tasks []*task) {
	if len(tasks) == 0 {
		return
	}
	w.Progress.Phase(title, len(tasks))
	one := func(t *task) {
		changes := t.changes
		w.attempt(t, func(t *task) error {
			if s.exhausted() {
				return skipped(plan.Waiting, "the rollout halted in "+title+": the change failed on "+s.failures())
			}
			return w.converge(ctx, t, w.how, true)
		})
		s.count(t, changes)
		w.note(ctx, t)
	}
	var rest []*task
	for _, t := range tasks {
		if slices.ContainsFunc(t.changes, func(key string) bool { return !s.proven[key] }) {
			one(t)
		} else {
			rest = append(rest, t)
		}
	}
	each(rest, w.writers(), one)
}

func (s *stage) count(t *task, changes []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.outcome == plan.Rejected {
		s.failed[t.Name] = true
	}
	for _, key := range changes {
		if t.row.Result == plan.ResultChanged && t.row.Addons[key].Audit != nil {
			s.proven[key] = true
		}
	}
}

func (s *stage) exhausted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.failed) > s.MaxFailures
}

func (s *stage) failures() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return plan.Some(slices.Collect(maps.Keys(s.failed)))
}

// soak waits until the wave's changes have soaked, and probes them again.
func (w *waves) soak(ctx context.Context, title string, members []*task) {
	soaking := those(members, func(t *task) bool { return !t.soakUntil.IsZero() })
	if len(soaking) == 0 {
		return
	}
	last := slices.MaxFunc(soaking, func(a, b *task) int { return a.soakUntil.Compare(b.soakUntil) })
	w.Progress.Phase(fmt.Sprintf("%s, soaking until %s", title, stamp(last.soakUntil)), len(soaking))
	w.Progress.Step(last.Name, "soaking")
	if w.sleep(time.Until(last.soakUntil)) {
		each(soaking, w.writers(), func(t *task) {
			w.attempt(t, func(t *task) error { return w.converge(ctx, t, w.how, false) })
			w.note(ctx, t)
		})
	}
}

// sleep tells whether the time passed without the run being stopped.
func (r *Run) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-r.Stopping.Done():
		return false
	}
}

// judge gives the wave's verdict, from its clusters here and the notes on those elsewhere.
func (w *waves) judge(ctx context.Context, s *stage, wave *config.Wave, members []*task) (plan.Outcome, string) {
	outcomes := map[string]plan.Outcome{}
	if w.anyChanges(func(*task) bool { return true }) {
		outcomes = w.readNotes(ctx, slices.DeleteFunc(slices.Clone(wave.Clusters), func(c *config.Cluster) bool { return !w.others[c] }))
	}
	for _, t := range members {
		if outcomes[t.Name] = t.outcome; len(t.changes) > 0 {
			outcomes[t.Name] = plan.Waiting // its change may well be the cure
		}
	}
	for name, outcome := range outcomes {
		if outcome == plan.Rejected {
			s.failed[name] = true
		}
	}
	return plan.WaveVerdict(wave.Name, outcomes, len(s.failed), s.MaxFailures)
}

func (w *waves) anyChanges(where func(*task) bool) bool {
	for _, t := range w.tasks {
		if len(t.changes) > 0 && where(t) {
			return true
		}
	}
	return false
}

// worthWaiting pauses for the other shards, if only they hold the wave up and changes here are behind it.
func (w *waves) worthWaiting(s *stage, wave *config.Wave, members []*task, deadline time.Time) bool {
	behind := func(t *task) bool { return t.Env == s.Name && t.Wave != wave || w.comesAfter(t.Env, s.Name) }
	if w.how.Scheduled || time.Now().After(deadline) || !w.anyChanges(behind) ||
		slices.ContainsFunc(members, func(t *task) bool { return t.outcome == plan.Waiting }) {
		return false
	}
	return w.sleep(shardPoll)
}
