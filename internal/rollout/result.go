package rollout

import (
	"context"
	"maps"
	"slices"
	"time"

	"fleet/internal/plan"
	"fleet/internal/reconcile"
	"fleet/internal/record"
)

// Result is how a run ended.
type Result struct {
	// Clusters are those that were this run's to handle, in the order of the targets.
	Clusters []Cluster
	// Waves are those in which the run changed or probed a cluster.
	Waves []WaveRun
	// RejectedOn names the other shards' clusters whose rejection holds back one of this run's.
	RejectedOn []string
	Warnings   []string
}

// Failed tells whether the run is to exit 1.
func (r Result) Failed() bool {
	return len(r.RejectedOn) > 0 || slices.ContainsFunc(r.Clusters, func(c Cluster) bool { return c.Result.IsFailure() })
}

// MadeRevision tells whether the run with this ID has left a revision that a rollback could undo.
func (r Result) MadeRevision(run string) bool {
	return slices.ContainsFunc(r.Clusters, func(c Cluster) bool {
		return c.Seen != nil && slices.ContainsFunc(c.Seen.Addons, func(f plan.Found) bool {
			current := f.Current()
			return current != nil && current.Run == run && !current.IsRollback()
		})
	})
}

// Cluster is how a run ended for one cluster.
type Cluster struct {
	Name   string
	Wave   plan.Wave
	Result plan.Result
	Reason string
	Took   time.Duration
	// First is what was found and planned before anything was done.
	First reconcile.Result
	// Seen and Plan are the latest that there are, or nil.
	Seen *plan.Observation
	Plan *plan.Cluster
	// Audits describe, by add-on, what was written.
	Audits map[string]record.Audit
}

// WaveRun is when a wave ran. Reason says why it hasn't passed, or is empty.
type WaveRun struct {
	Wave           plan.Wave
	Started, Ended time.Time
	Reason         string
}

// add takes in the result of a read or a visit.
func (c *Cluster) add(result reconcile.Result, took time.Duration) {
	c.Took += took
	// A visit that found nothing left to do doesn't hide what an earlier one did.
	if result.Result != plan.ResultUnchanged || c.Result != plan.ResultChanged {
		c.Result, c.Reason = result.Result, result.Reason
	}
	if result.Seen != nil {
		c.Seen, c.Plan = result.Seen, result.Plan
	}
	if c.Audits == nil {
		c.Audits = result.Audits
	} else {
		maps.Copy(c.Audits, result.Audits)
	}
}

// forecast is the result of a preview: each change stays pending, unless the run would leave it waiting.
func (s *state) forecast(ctx context.Context) Result {
	s.moves(ctx) // reads the notes, if they bear on anything
	return s.collect(plan.Forecast(s.fleet, time.Now()), true)
}

func (s *state) result(waits map[string]plan.Wait) Result { return s.collect(waits, s.Mode != Apply) }

func (s *state) collect(waits map[string]plan.Wait, preview bool) Result {
	result := Result{Waves: s.waves, Warnings: s.warnings}
	for i, cluster := range s.clusters {
		member := s.fleet.Members[i]
		if member.Role != plan.Mine {
			continue
		}
		wait, waiting := waits[cluster.Name]
		switch {
		case cluster.Result == plan.ResultBlocked && waiting && len(member.Standing.Edits) > 0:
			cluster.Reason += "; its other changes wait: " + wait.Reason
		case cluster.Result != plan.ResultPending:
		case waiting && wait.Blocked:
			cluster.Result, cluster.Reason = plan.ResultBlocked, wait.Reason
		case preview && (!waiting || member.Standing.Work):
			cluster.Reason = wait.Reason
		case waiting:
			cluster.Result, cluster.Reason = plan.ResultSkipped, wait.Reason
		default:
			cluster.Result, cluster.Reason = plan.ResultSkipped, reconcile.ErrStopped.Error()
		}
		if !preview && member.Standing.Unfinished() {
			s.Progress.Done(cluster.Name, cluster.Result, cluster.Reason)
		}
		result.Clusters, result.RejectedOn = append(result.Clusters, cluster), append(result.RejectedOn, wait.FailedOn...)
	}
	if len(result.Waves) > 0 {
		verdicts := plan.Verdicts(s.fleet)
		for i, run := range result.Waves {
			result.Waves[i].Reason = verdicts[run.Wave]
		}
	}
	return result
}
