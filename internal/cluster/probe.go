package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"fleet/internal/inspect"
	"fleet/internal/kube/proxy"
	"fleet/internal/manifest"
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
	if err == nil {
		err = s.restart(ctx, r)
	}
	if err != nil || !how.BeforeObjects && !r.Awaited() {
		return err
	}
	target, timeout := s.target(r, objects), s.timeout(r)
	target.Recovering, target.Written = how.Recovering, how.Objects
	if deadline, written := s.deadlines[addon]; written {
		timeout = max(time.Until(deadline), time.Second)
		delete(s.deadlines, addon)
	}
	ownProbes := !how.Rollback && !how.BeforeObjects
	if !ownProbes {
		target.Ready = nil
	}
	if how.Rollback {
		target.Names, target.Issue, timeout = nil, false, max(s.timeout(r), leastAfterRollback)
		if len(how.Objects) > 0 { // the file no longer says what they are
			if target.Beside, err = s.liveObjects(ctx, r); err != nil {
				return err
			}
		}
	}
	defer s.closeEscort(ctx, addon)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := s.replaceStuckPods(limited, r, objects); err != nil {
		return err
	}
	if err = probe.Verify(limited, s.client, target, s.escort(addon, target)); err == nil && ownProbes {
		err = s.execProbe(ctx, r, target)
	}
	return verdict(err)
}

func (s *session) Try(ctx context.Context, addon string) error {
	r := s.look.Release(addon)
	err := s.escort(addon, s.target(r, r.Target.Objects)).Try(ctx)
	if err != nil {
		s.closeEscort(ctx, addon)
	}
	if err == nil || errors.Is(err, probe.ErrUnchecked) {
		return err
	}
	return reconcile.Mark(reconcile.ErrUnhealthy, err)
}

// verdict takes what a probe has found for a verdict, unless it couldn't tell.
func verdict(err error) error {
	if err == nil || errors.Is(err, probe.ErrUnchecked) {
		return err
	}
	return unhealthy(err)
}

func (s *session) target(r *inspect.Release, objects manifest.Set) probe.Target {
	target := r.Probe(objects)
	target.Limit = s.timeout(r)
	target.Warn = func(warning string) {
		s.Warn(fmt.Sprintf("%s: %s: %s", s.config.Name, r.Key(), s.secrets.Redact(warning)))
	}
	return target
}

// escort returns the one that goes with an add-on's change, or else a new one.
func (s *session) escort(addon string, target probe.Target) probe.Escort {
	if s.escorts[addon] == nil {
		s.escorts[addon] = target.Addon.Escort(s.client, target)
	}
	return s.escorts[addon]
}

// cleanupTimeout bounds the removal of an escort's pods. They end by themselves anyway.
const cleanupTimeout = 15 * time.Second

func (s *session) closeEscort(ctx context.Context, addon string) {
	if escort := s.escorts[addon]; escort != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		escort.Close(ctx)
		s.escorts[addon] = nil
	}
}

// closeEscorts also closes one for each add-on that had none in this visit, to clear what a run that died has left.
func (s *session) closeEscorts() {
	if s.look == nil {
		return
	}
	for _, r := range s.look.Releases {
		if _, had := s.escorts[r.Key()]; !had && r.Awaited() {
			s.escort(r.Key(), s.target(r, nil))
		}
		s.closeEscort(context.Background(), r.Key())
	}
}

// watch runs beside the engine, until stop is called. It aborts the engine when a new pod fails, when the escort sees things get worse, or when the add-on's time is up.
func (s *session) watch(ctx context.Context, r *inspect.Release, pods bool, through *proxy.Proxy, abort context.CancelCauseFunc) (stop func()) {
	timeout, target, hooks := s.timeout(r), s.target(r, r.Target.Objects), r.Target.Hooks
	var escort probe.Escort
	if pods {
		escort = s.escort(r.Key(), target)
		escort.Start(ctx)
	}
	s.deadlines[r.Key()] = time.Now().Add(timeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	var watching sync.WaitGroup
	watching.Go(func() {
		if pods {
			if err := probe.Watched(ctx, escort, func(ctx context.Context) error { return probe.Watch(ctx, s.client, target, hooks) }); err != nil {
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
	})
	return func() { cancel(); watching.Wait() }
}
