package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/plan"
)

// leasePatience is how long a run waits for another to finish with a cluster.
const leasePatience = 10 * time.Minute

// session is a run's turn at one cluster, under its Lease.
type session struct {
	*Run
	task *task
	// cluster was read after the Lease was taken, and its client works only while that is held.
	cluster *inspect.Cluster
	// removeIfEmpty ends the session by removing a stack that has no release left.
	removeIfEmpty bool
}

// write makes sure that the state and the account can bear a change, takes the Lease,
// looks again, and calls do. However that ends, it leaves the stack true.
func (r *Run) write(ctx context.Context, t *task, do func(context.Context, *session) error) error {
	if err := r.Engine.Ready(ctx, t.Name); err != nil {
		return err
	}
	return r.locked(ctx, t, func(ctx context.Context, client *kube.Client) error {
		cluster, err := r.lookWith(ctx, t, client)
		if err != nil {
			return err
		}
		s := &session{Run: r, task: t, cluster: cluster}
		err = do(cluster.WithSecrets(ctx), s)
		if ctx.Err() != nil {
			return &ending{plan.ResultFailed, plan.Waiting, context.Cause(ctx)}
		}
		return errors.Join(err, s.mendStack(ctx))
	})
}

func (r *Run) locked(ctx context.Context, t *task, do func(context.Context, *kube.Client) error) error {
	client := t.subject.Client
	if !t.Connection.SkipValidation && t.needs != nil {
		if err := client.CheckAccess(ctx, t.needs); err != nil {
			return err
		}
		t.needs = nil
	}
	waitCtx, cancel := context.WithTimeout(r.Stopping, cmp.Or(r.Timeout, leasePatience))
	defer cancel()
	ctx, lease, err := client.Lock(ctx, waitCtx, r.Author().By, func(holder string) {
		r.Progress.Step(t.Name, "waiting for the Lease of "+holder)
	})
	if err != nil && waitCtx.Err() != nil {
		if r.Stopping.Err() != nil {
			return errStopped
		}
		return &ending{plan.ResultBlocked, plan.Waiting, err}
	}
	if err != nil {
		return err
	}
	defer lease.Unlock()
	return do(ctx, lease.Client)
}

// mendStack makes the stack and the report say what the cluster says now.
func (s *session) mendStack(ctx context.Context) error {
	for _, release := range s.cluster.Releases {
		if addon := s.task.row.Addons[release.Addon.Kind.Key]; addon != nil {
			addon.Status = release.Status
		}
		s.task.revisions[release.Addon.Kind.Key] = release.Latest().Number
	}
	if err := s.Engine.Mend(ctx, truthOf(s.task, s.cluster)); err != nil || !s.removeIfEmpty {
		return err
	}
	stack, err := s.Engine.Read(ctx, s.task.Name)
	if err != nil || len(stack.Releases) > 0 {
		return err
	}
	return s.Engine.Remove(ctx, s.task.Name)
}

func truthOf(t *task, cluster *inspect.Cluster) Truth {
	return Truth{Stack: t.Name, ClusterID: cluster.ID, Releases: cluster.Truth()}
}

func (s *session) save(ctx context.Context) error {
	s.cluster.ScrubRecord()
	return s.cluster.Client.SaveRecord(ctx, s.cluster.Record)
}

func (s *session) step(release *inspect.Release, format string, args ...any) {
	s.Progress.Step(s.task.Name, release.Addon.Kind.Key+": "+fmt.Sprintf(format, args...))
}

func (s *session) patience(release *inspect.Release) time.Duration {
	return cmp.Or(s.Timeout, release.Addon.Helm.WaitLimit())
}

// audit describes a change that is being made now, and puts it in the report.
func (s *session) audit(release *inspect.Release, action plan.Action) *plan.Audit {
	audit := s.Author()
	audit.Action, audit.At = action, now()
	if addon := s.task.row.Addons[release.Addon.Kind.Key]; addon != nil && (addon.Audit == nil || action != plan.Rollback) {
		addon.Audit = &audit
	}
	return &audit
}
