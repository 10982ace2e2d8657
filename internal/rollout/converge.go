package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"fleet/internal/inspect"
	"fleet/internal/plan"
)

// converge does a cluster's upkeep and, in its wave, its changes.
func (r *Run) converge(ctx context.Context, t *task, how Converge, inWave bool) error {
	if how.Scheduled && !t.Windows.Open(time.Now()) {
		return skipped(plan.Waiting, "outside its maintenance window ("+t.Windows.String()+")")
	}
	planned := t.changes
	err := r.write(ctx, t, func(ctx context.Context, s *session) error {
		all, err := r.compare(ctx, t, s.cluster, how, inspect.Options{Changes: true})
		if err != nil {
			return err
		}
		for _, w := range all {
			moved := w.Latest().Number != t.revisions[w.key()] || w.later != plan.None && !slices.Contains(planned, w.key())
			if moved && (w.later != plan.None || w.now.RollsOut()) {
				return &ending{plan.ResultBlocked, plan.Waiting, fmt.Errorf("%s: its release changed while this run was under way; run it again", w.key())}
			}
			t.row.Addons[w.key()].Skipped = w.Report.Skipped
		}
		if err := s.do(ctx, all, how, inWave); err != nil {
			return err
		}
		t.plan(all)
		return nil
	})

	switch {
	case err == nil && t.wrote && (t.row.Result == plan.ResultUnchanged || t.row.Result == plan.ResultSkipped):
		t.row.Result = plan.ResultChanged
	case err != nil && !inWave && len(planned) > 0 && errors.Is(err, errUnhealthy):
		t.end(err)
		t.changes = planned // the change may well be the cure
		return nil
	case err != nil && inWave && t.wrote:
		if _, known := errors.AsType[*ending](err); !known {
			return &ending{plan.ResultFailed, plan.Rejected, err}
		}
	}
	return err
}

// do takes the add-ons in order, and gives the engine as many at a time as it can.
func (s *session) do(ctx context.Context, all []*work, how Converge, inWave bool) error {
	var batch []*work
	for _, w := range all {
		if inWave && w.later != plan.None {
			w.now, w.later = w.later, plan.None
		}
		if w.now.RollsOut() {
			batch = append(batch, w)
		} else if w.now != plan.None {
			if err := s.apply(ctx, batch, how); err != nil {
				return err
			}
			batch = nil
			if err := s.maintain(ctx, w, how); err != nil {
				return fmt.Errorf("%s: %w", w.key(), err)
			}
		}
	}
	if err := s.apply(ctx, batch, how); err != nil {
		return err
	}
	for _, w := range all {
		if w.now != plan.None && w.later == plan.None && w.Applied != nil && !w.Applied.Verified && w.Applied.Fingerprint == w.Fingerprint {
			w.soakUntil = soakEnd(s.task, w.Applied)
		}
		w.now = plan.None
	}
	return nil
}

// maintain does the work that takes no engine.
func (s *session) maintain(ctx context.Context, w *work, how Converge) error {
	s.task.wrote = true
	switch w.now {
	case plan.Record:
		if w.Learned() {
			s.step(w.Release, "noting what the API server changes")
			return s.save(ctx)
		}
		s.step(w.Release, "mending the stack")
		return nil // every session ends with that
	case plan.Rollback:
		return s.recover(ctx, w, errors.New(w.Rejected.Reason), true)
	case plan.Repair:
		s.step(w.Release, "repairing drift")
		audit := s.audit(w.Release, plan.Repair)
		w.Entry.Repaired(plan.Revision{Revision: w.Status.Revision, Status: "repaired", Version: w.Status.Version, At: audit.At, Audit: audit})
		if w.later != plan.None && !w.Applied.Verified {
			// It never worked, so there is nothing to wait for before the change that is meant to mend it.
			return errors.Join(s.repair(ctx, w.Release, w.Deployed, false, w.UnlessWanted), s.save(ctx))
		}
		w.Applied.Probed = false // so that a kill can't pass for a probe
		if err := s.save(ctx); err != nil {
			return err
		}
	}
	finish := finishing{rendered: w.Target, patience: s.patience(w.Release), patient: w.now == plan.Repair || w.Applied.Verified, noSoak: how.NoSoak}
	if w.Applied.Fingerprint != w.Fingerprint && w.Rejected == nil {
		finish.filter = w.UnlessWanted
	}
	err := s.finish(ctx, w.Release, finish)
	if errors.Is(err, errUnhealthy) && !w.Applied.Verified {
		return s.recover(ctx, w, err, true)
	}
	return err
}
