package simulation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"fleet/internal/plan"
	"fleet/internal/reconcile"
	"fleet/internal/record"
)

const (
	leaseDuration = 15 * time.Second
	leaseWait     = time.Minute
	// lateAfter is how long a Late value passes its probes.
	lateAfter = 8 * time.Minute
)

var errLeaseLost = errors.New("this run lost the cluster's Lease")

// session is the fake reconcile.Session.
type session struct {
	*connection
	ctx  context.Context
	lose context.CancelCauseFunc
	// endedAt is when its holder stopped renewing the Lease.
	endedAt time.Time
}

func (s *session) alive() bool {
	for _, at := range []time.Time{s.endedAt, s.diedAt} {
		if !at.IsZero() && time.Since(at) > leaseDuration {
			return false
		}
	}
	return true
}

func (c *connection) Lock(ctx, waiting context.Context) (context.Context, reconcile.Session, error) {
	c.locked(func() { c.witness.locking(c.Process, c.Cluster) })
	s := &session{connection: c}
	s.ctx, s.lose = context.WithCancelCause(ctx)
	for started, taken := time.Now(), false; ; time.Sleep(2 * time.Second) {
		err := c.request(c.Name, c.Cluster, func() error {
			if taken = c.lease == nil || !c.lease.alive(); taken {
				c.lease = s
			}
			return nil
		})
		switch {
		case err != nil:
			c.locked(func() { s.endedAt = time.Now() })
			return nil, nil, err
		case taken:
			return s.ctx, s, nil
		case waiting.Err() != nil:
			return nil, nil, reconcile.ErrStopped
		case time.Since(started) > leaseWait:
			return nil, nil, reconcile.ErrLeaseHeld
		}
	}
}

func (s *session) Unlock() {
	_ = s.call(s.Cluster, func() error { s.lease = nil; return nil })
	s.locked(func() {
		s.endedAt = time.Now()
		s.witness.unlocked(s)
	})
	s.lose(errors.New("the Lease was given up"))
}

// call is a request under the Lease. A cluster that is offline can't renew that, so the session ends.
func (s *session) call(to *Cluster, do func() error) error {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	err := s.request(s.Name, to, do)
	s.locked(func() {
		if err != nil && s.offline {
			s.endedAt = time.Now()
			s.lose(errLeaseLost)
		}
	})
	return err
}

// write is a call that changes an add-on.
func (s *session) write(key, what string, do func(*addon)) error {
	return s.call(s.Cluster, func() error {
		a := s.addons[key]
		had := a.live.has(Cutoff)
		do(a)
		s.witness.wrote(s, key, what)
		s.offline = s.offline || !had && a.live.has(Cutoff)
		return nil
	})
}

func (s *session) Observe(context.Context) (seen plan.Observation, err error) {
	err = s.call(s.Cluster, func() error { seen = s.observe(); s.witness.observed(s); return nil })
	return seen, err
}

func (s *session) Reread(_ context.Context, key string) (found plan.Found, err error) {
	err = s.call(s.Cluster, func() error { found = s.find(key); return nil })
	return found, err
}

func (s *session) Save(_ context.Context, next record.Record) error {
	return s.call(s.Cluster, func() error {
		s.record = &next
		s.witness.wrote(s, "", "record")
		return nil
	})
}

func (s *session) Hold(_ context.Context, hold record.Hold) error {
	return s.write(hold.Addon, "hold", func(*addon) { s.holds = append(slices.Clone(s.holds), hold) })
}

func (s *session) Clear(_ context.Context, key string) error {
	return s.write(key, "clear", func(a *addon) { a.setStatus("failed") })
}

func (s *session) Adopt(_ context.Context, key string) error {
	return s.write(key, "adopt", func(*addon) {})
}

func (s *session) Repair(_ context.Context, key string, _ plan.Scope) error {
	return s.write(key, "repair", func(a *addon) { a.drifted = false })
}

func (s *session) Try(_ context.Context, key string) error {
	s.pause(s.Name, 10*time.Second)
	return s.call(s.Cluster, func() error {
		if release, _ := s.File.wanted(s.Cluster, key); release.has(Caught) {
			return fmt.Errorf("%w: its trial fails", reconcile.ErrUnhealthy)
		}
		return nil
	})
}

func (s *session) Probe(_ context.Context, key string, probe reconcile.Probe) error {
	s.pause(s.Name, 4*time.Second)
	return s.call(s.Cluster, func() error {
		a := s.addons[key]
		broken := a.live.has(Crash) || a.live.has(Cutoff) || a.live.has(Refused) || a.live.has(Late) && time.Since(a.since) > lateAfter
		if broken || slices.ContainsFunc(probe.Objects, func(name string) bool { return isBad(a.objects[name]) }) {
			return fmt.Errorf("%w: its probes fail", reconcile.ErrUnhealthy)
		}
		return nil
	})
}

// helm makes a revision as Helm does, in three writes with room for a kill between them.
func (s *session) helm(key, pending, what string, v values) error {
	err := s.write(key, what, func(a *addon) { s.store(a, "", pending, v) })
	if err == nil {
		err = s.write(key, what, func(a *addon) { a.run(v) })
	}
	if err == nil && v.has(Refused) {
		if err = s.write(key, "status", func(a *addon) { a.setStatus("failed") }); err == nil {
			return fmt.Errorf("%w: the API server refuses an object", reconcile.ErrUnhealthy)
		}
	}
	if err != nil {
		return err
	}
	return s.write(key, "status", func(a *addon) { a.setStatus("deployed") })
}

func (s *session) RollBack(_ context.Context, key string, number int) error {
	var v values
	s.locked(func() { v = s.addons[key].helm[number-1].values })
	return s.helm(key, "pending-rollback", "rollback", v)
}

func (s *session) Ready(_ context.Context, step plan.Step) error {
	if step.Revision == nil || step.Revision.Undo == nil {
		return nil
	}
	return s.write(step.Addon, "copy", func(a *addon) { a.copies[step.Revision.Undo.Copy] = maps.Clone(a.objects) })
}

func (s *session) Prune(_ context.Context, key string) (names []string, err error) {
	err = s.write(key, "prune", func(a *addon) {
		for _, object := range s.find(key).LeftBehind {
			names = append(names, object.Name)
			delete(a.objects, object.Name)
		}
	})
	return names, err
}

func (s *session) RestoreObjects(ctx context.Context, key string, copies []record.Undo) error {
	if err := s.Probe(ctx, key, reconcile.Probe{}); err != nil {
		return err
	}
	return s.write(key, "restore", func(a *addon) {
		for _, undo := range slices.Backward(copies) {
			for name := range undo.Objects {
				if a.objects[name] = a.copies[undo.Copy][name]; a.objects[name] == "" {
					delete(a.objects, name)
				}
			}
		}
	})
}

// updateStack is a write to the fake engine's state.
func (s *session) updateStack(change func(*plan.Stack)) error {
	return s.call(nil, func() error {
		old := s.stacks[s.Name]
		stack := plan.Stack{ClusterID: s.Name, Releases: map[string]record.ReleaseStatus{}, Objects: map[plan.StackObject]bool{}}
		maps.Copy(stack.Releases, old.Releases)
		maps.Copy(stack.Objects, old.Objects)
		change(&stack)
		stack.Outputs = stack.Releases
		s.stacks[s.Name] = stack
		return nil
	})
}

func (s *session) ApplyRelease(_ context.Context, _ record.Audit, steps []plan.Step) error {
	if err := s.updateStack(func(stack *plan.Stack) { stack.Interrupted = true }); err != nil {
		return err
	}
	key := steps[0].Addon
	release, _ := s.File.wanted(s.Cluster, key)
	if err := s.helm(key, "pending-"+string(steps[0].Action), "change", release); err != nil {
		return err
	}
	return s.updateStack(func(stack *plan.Stack) { stack.Releases[key] = *s.addons[key].status(key) })
}

func (s *session) ApplyObjects(_ context.Context, steps []plan.Step) error {
	key := steps[0].Addon
	_, objects := s.File.wanted(s.Cluster, key)
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		var differs bool
		if s.locked(func() { differs = s.addons[key].objects[name] != objects[name] }); differs {
			if err := s.write(key, "change", func(a *addon) { a.objects[name] = objects[name] }); err != nil {
				return err
			}
		}
		if err := s.updateStack(func(stack *plan.Stack) { stack.Objects[plan.StackObject{Addon: key, Key: name}] = true }); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) Uninstall(_ context.Context, key string) ([]string, error) {
	return nil, s.write(key, "uninstall", func(a *addon) { a.helm, a.live, a.drifted = nil, nil, false })
}

func (s *session) UpdateStack(_ context.Context, releases map[string]*record.ReleaseStatus) (stack plan.Stack, err error) {
	err = s.updateStack(func(stack *plan.Stack) {
		for key, release := range releases {
			if delete(stack.Releases, key); release != nil {
				stack.Releases[key] = *release
			}
		}
	})
	s.locked(func() { stack = s.stack() })
	return stack, err
}

func (s *session) RemoveStack(context.Context) error {
	return s.call(nil, func() error { delete(s.stacks, s.Name); delete(s.notes, s.Name); return nil })
}

func (s *session) SaveAlerts(_ context.Context, alerts record.Alerts) error {
	return s.call(nil, func() error {
		if s.alerts[s.Name] = alerts; len(alerts) == 0 {
			delete(s.alerts, s.Name)
		}
		s.witness.savedAlerts(s.Cluster)
		return nil
	})
}
