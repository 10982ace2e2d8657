package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"fleet/internal/inspect"
	"fleet/internal/kube/proxy"
	"fleet/internal/probe"
	"fleet/internal/reconcile"
)

// leastAfterRollback is how long a rollback is waited for, however short the timeout that called for it.
const leastAfterRollback = 2 * time.Minute

func (s *session) timeout(r *inspect.Release) time.Duration {
	return cmp.Or(s.Timeout, r.Config.Helm.WaitLimit())
}

// errOutOfTime ends a write. Whether the change is to blame depends on how far Helm had got.
var errOutOfTime = errors.New("out of time")

func unhealthy(cause error) error { return fmt.Errorf("%w: %w", reconcile.ErrUnhealthy, cause) }

func (s *session) Probe(ctx context.Context, addon string, how reconcile.Probe) error {
	r := s.look.Release(addon)
	objects, err := r.Manifest()
	if err != nil || !how.BeforeObjects && !r.Awaited() || len(objects.OfKind("CustomResourceDefinition")) == len(objects) {
		return err
	}
	target, timeout := r.Probe(objects), s.timeout(r)
	target.Recovering, target.Written = how.Recovering, how.Objects
	if deadline, written := s.deadlines[addon]; written {
		timeout = max(time.Until(deadline), time.Second)
		delete(s.deadlines, addon)
	}
	if how.Rollback {
		target.Names, target.Issue, timeout = nil, false, max(s.timeout(r), leastAfterRollback)
		if len(how.Objects) > 0 { // the file no longer says what they are
			if target.Beside, err = s.liveObjects(ctx, r); err != nil {
				return err
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err = probe.Verify(ctx, s.client, target); err == nil || errors.Is(err, probe.ErrUnchecked) {
		return err
	}
	return unhealthy(err)
}

// watch runs beside the engine, until stop is called. It aborts the engine when a new pod fails, or when the add-on's time is up.
func (s *session) watch(ctx context.Context, r *inspect.Release, pods bool, through *proxy.Proxy, abort context.CancelCauseFunc) (stop func()) {
	timeout, target, hooks := s.timeout(r), r.Probe(r.Target.Objects), r.Target.Hooks
	s.deadlines[r.Key()] = time.Now().Add(timeout)
	ctx, stop = context.WithTimeout(ctx, timeout)
	go func() {
		if pods {
			if err := probe.Watch(ctx, s.client, target, hooks); err != nil {
				abort(unhealthy(err))
				return
			}
		}
		switch <-ctx.Done(); {
		case errors.Is(ctx.Err(), context.Canceled):
		case through.Troubled():
			abort(fmt.Errorf("the API server kept the change from being made within %s", timeout))
		default:
			abort(reconcile.Mark(errOutOfTime, fmt.Errorf("writing its objects and running its hooks took more than %s", timeout)))
		}
	}()
	return stop
}
