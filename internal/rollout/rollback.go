package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/mend"
	"fleet/internal/plan"
	"fleet/internal/probe"
	"fleet/stacks/helmopts"
)

// leastPatience is what a rollback gets, however short the timeout that called for it.
const leastPatience = 2 * time.Minute

// recover takes an add-on whose latest revision has failed back to the last one that worked.
// With verdict the change itself is to blame, and isn't tried again unasked.
func (s *session) recover(ctx context.Context, w *work, cause error, verdict bool) error {
	failure := func(err error) error { return &ending{plan.ResultFailed, plan.Rejected, err} }
	if err := mend.Unstick(ctx, s.cluster.Client, w.Release); err != nil {
		return failure(errors.Join(cause, err))
	}
	fallback := w.Fallback(w.Latest().Number)
	tried := fallback != nil && fallback.Fingerprint == w.Applied.Fingerprint
	if tried && w.Status.Status == "deployed" {
		return failure(cause) // going back would change nothing
	}
	if verdict && !tried && w.now != plan.Rollback {
		w.Entry.Rejected = &kube.Rejection{Fingerprint: w.Applied.Fingerprint, Reason: s.cluster.Secrets.Explain(cause)}
	}
	if fallback == nil {
		err := s.save(ctx)
		if err == nil && verdict && w.now == plan.Install && w.Fresh && helmopts.On(w.Wanted.Helm.Atomic) {
			return failure(s.undoInstall(ctx, w, cause))
		}
		return failure(errors.Join(fmt.Errorf("%w; there is no earlier revision to go back to", cause), err))
	}
	if err := s.rollBack(ctx, w.Release, fallback); err != nil {
		return failure(fmt.Errorf("%w; and the rollback to revision %d failed: %w", cause, fallback.Status.Revision, err))
	}
	next := "run the command again"
	if w.Entry.Rejected != nil {
		next = "change the file, or pass --retry"
	}
	return &ending{plan.ResultRolledBack, plan.Rejected, fmt.Errorf("%w; rolled back to revision %d: %s", cause, fallback.Status.Revision, next)}
}

// undoInstall uninstalls a first install that has failed, as atomic asks, and adds to cause what came of that.
func (s *session) undoInstall(ctx context.Context, w *work, cause error) error {
	use, err := w.InUse(ctx, w.Wanted.Allow)
	if err != nil {
		return errors.Join(cause, err)
	}
	if use != "" {
		return fmt.Errorf("%w; atomic is set, but the release was kept: %s", cause, use)
	}
	kept, err := s.uninstall(ctx, w.Release, w.Wanted.Allow)
	if err != nil {
		return fmt.Errorf("%w; atomic is set, and undoing the install failed: %w", cause, err)
	}
	return fmt.Errorf("%w; %s", cause, strings.Join(slices.Insert(kept, 0, "atomic is set, so the install was undone"), "; "))
}

func (s *session) rollBack(ctx context.Context, r *inspect.Release, to *kube.Applied) error {
	s.step(r, "rolling back to revision %d", to.Status.Revision)
	op, err := r.RollingBack(to)
	if err != nil {
		return err
	}
	gate, err := s.cluster.Client.OpenGate(ctx)
	if err != nil {
		return err
	}
	defer gate.Close()
	if err := s.protect(ctx, gate, r, op); err != nil {
		return errors.Join(err, s.save(ctx)) // the record may have a rejection to keep
	}
	s.task.wrote = true
	next := &kube.Applied{Status: to.Status, Fingerprint: to.Fingerprint, SecretPaths: to.SecretPaths, Audit: *s.audit(r, plan.Rollback)}
	next.Status.Revision, next.Audit.ChartDigest = r.Latest().Number+1, to.Audit.ChartDigest
	r.Entry.Intend(next)
	if err := s.save(ctx); err != nil {
		return err
	}
	err = mend.Rollback(ctx, s.cluster.Client, gate, r, op)
	s.reportKept(gate)
	if err := errors.Join(err, r.Refresh(ctx), r.NoteMade(ctx, op)); err != nil {
		return err
	}
	return s.finishRollback(ctx, r)
}

func (s *session) finishRollback(ctx context.Context, r *inspect.Release) error {
	return s.finish(ctx, r, finishing{patience: max(s.patience(r), leastPatience), patient: true})
}

// Rollback undoes the last change on each cluster, and holds what it rolled back.
// Asked again, it finishes that rollback and goes no further back.
func (r *Run) Rollback(ctx context.Context, hold plan.Hold) error {
	tasks := r.tasks(r.share())
	r.phase("reading", tasks, r.readers(), func(t *task) error {
		cluster, err := r.lookToWrite(ctx, t)
		if err != nil {
			return err
		}
		t.needs = kube.NewNeeds()
		t.needs.Add("", "namespaces", kube.Namespace, "patch")
		releases, err := lastChanged(cluster)
		for _, release := range releases {
			t.row.Addons[release.Addon.Kind.Key] = &plan.Addon{Status: release.Status, Action: plan.Rollback}
			objects, err := release.Manifest(nil)
			if err == nil {
				err = needsRelease(ctx, t.needs, cluster, release, objects)
			}
			if err == nil {
				err = checkWayBack(ctx, release)
			}
			if err != nil {
				return err
			}
			probe.Needs(release.Probe(objects), t.needs)
			t.upkeep, t.row.Result = true, plan.ResultPending
		}
		return err
	})
	if err := r.confirmed(tasks); err != nil {
		return err
	}
	r.phase("rolling back", those(tasks, (*task).hasWork), r.writers(), func(t *task) error {
		t.upkeep = false
		return r.write(ctx, t, func(ctx context.Context, s *session) error {
			releases, err := lastChanged(s.cluster)
			t.row.Result = plan.ResultUnchanged
			for _, release := range releases {
				if err := s.rollBackByHand(ctx, release, hold); err != nil {
					return fmt.Errorf("%s: %w", release.Addon.Kind.Key, err)
				}
			}
			if t.wrote {
				t.row.Result = plan.ResultChanged
			}
			t.row.Reason = "rolled back and held; `fleet unhold` lifts the hold once the file is mended"
			return err
		})
	})
	return nil
}

// checkWayBack blocks a rollback that would write over somebody else's objects.
func checkWayBack(ctx context.Context, r *inspect.Release) error {
	undone, _ := lastChange(r)
	op, err := r.RollingBack(r.Fallback(undone.Number))
	if err == nil {
		_, err = r.Protect(ctx, op)
	}
	if _, inTheWay := errors.AsType[*inspect.InTheWayError](err); inTheWay {
		return blocked(fmt.Sprintf("%s: revision %d can't come back, since %v; remove them, or put the old settings in the file and run `fleet adopt`",
			r.Addon.Kind.Key, op.Revision(), err))
	}
	return err
}

// lastChange returns the revision that a rollback undoes: the latest that isn't itself one of fleet's rollbacks.
func lastChange(r *inspect.Release) (kube.Revision, *kube.Applied) {
	for _, revision := range slices.Backward(r.Revisions) {
		if applied := r.Entry.Find(revision); applied == nil || applied.Audit.Action != plan.Rollback {
			return revision, applied
		}
	}
	return kube.Revision{}, nil
}

// lastChanged returns the releases that the latest run changed, or the one that a hand changed since.
func lastChanged(cluster *inspect.Cluster) (releases []*inspect.Release, err error) {
	owned := slices.DeleteFunc(slices.Clone(cluster.Releases), func(r *inspect.Release) bool { return r.Status == nil || !r.Owned() })
	if len(owned) == 0 {
		return nil, blocked("this fleet has no release here to roll back")
	}
	when := func(r *inspect.Release) time.Time {
		revision, applied := lastChange(r)
		if applied != nil && !applied.Deployed.IsZero() {
			return applied.Deployed
		}
		return revision.Created.Add(time.Second) // the API server rounds down
	}
	newest := slices.MaxFunc(owned, func(a, b *inspect.Release) int { return when(a).Compare(when(b)) })
	_, latestRun := lastChange(newest)
	for _, r := range owned {
		revision, applied := lastChange(r)
		if r != newest && (applied == nil || latestRun == nil || applied.Run != latestRun.Run) {
			continue
		}
		if r.Applied == nil && r.Latest().Status.IsPending() {
			return nil, blocked(r.Addon.Kind.Key + ": somebody else's operation is under way")
		}
		if r.Fallback(revision.Number) != nil {
			releases = append(releases, r)
		}
	}
	if len(releases) == 0 {
		return nil, blocked(newest.Addon.Kind.Key + ": there is no earlier verified revision to go back to")
	}
	return releases, nil
}

func (s *session) rollBackByHand(ctx context.Context, r *inspect.Release, hold plan.Hold) error {
	hold.Addon = r.Addon.Kind.Key
	if r.Hold() == nil {
		if err := s.cluster.Client.Hold(ctx, hold); err != nil {
			return err
		}
		s.task.row.Holds = append(s.task.row.Holds, hold)
	}
	if err := mend.Unstick(ctx, s.cluster.Client, r); err != nil {
		return err
	}
	revision, undone := lastChange(r)
	if revision.Number != r.Latest().Number && r.Status.Status == "deployed" {
		if r.Applied.Probed {
			return nil
		}
		s.task.wrote = true
		return s.finishRollback(ctx, r)
	}
	fallback := r.Fallback(revision.Number)
	if undone != nil && undone.Fingerprint != fallback.Fingerprint {
		undone.Verified, undone.Probed = false, false // never a revision to go back to
		r.Entry.Rejected = &kube.Rejection{Fingerprint: undone.Fingerprint, Reason: "rolled back by " + s.Author().By}
	}
	return s.rollBack(ctx, r, fallback)
}
