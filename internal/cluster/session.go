package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/kube/lease"
	"fleet/internal/kube/proxy"
	"fleet/internal/plan"
	"fleet/internal/probe"
	"fleet/internal/reconcile"
	"fleet/internal/record"
	"fleet/internal/secret"
)

// leaseTimeout is how long a run waits for another to finish with a cluster.
const leaseTimeout = 10 * time.Minute

// session is a run's turn at one cluster, under its Lease.
type session struct {
	*Cluster
	lease *lease.Lease
	// client works only while the Lease is held.
	client *kube.Client
	look   *inspect.Look

	// operation and protection are for the step that Ready was last told of.
	operation  inspect.Operation
	protection proxy.Protection
	// update is the engine, while it runs.
	update *update
	// deadlines end each add-on's wait. Helm's own work counts towards it.
	deadlines map[string]time.Time
	// escorts go with each add-on's change. One that is nil has been closed.
	escorts map[string]probe.Escort
}

// Lock makes sure that the state and the account can bear a change, and takes the Lease.
func (c *Cluster) Lock(ctx, waiting context.Context) (context.Context, reconcile.Session, error) {
	if err := errors.Join(c.Engine.Ready(ctx, c.config.Name), c.Reach(ctx)); err != nil {
		return nil, nil, err
	}
	if c.needs != nil && !c.config.Connection.SkipValidation {
		err := c.client.CheckAccess(ctx, c.needs)
		if _, lacking := errors.AsType[*kube.MissingError](err); lacking {
			err = reconcile.Mark(reconcile.ErrRefused, err)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	c.needs = nil
	ctx, held, err := c.takeLease(ctx, waiting)
	if err != nil {
		return nil, nil, err
	}
	return secret.NewContext(ctx, c.secrets), &session{
		Cluster: c, lease: held, client: held.Client, deadlines: map[string]time.Time{}, escorts: map[string]probe.Escort{},
	}, nil
}

func (c *Cluster) takeLease(ctx, waiting context.Context) (context.Context, *lease.Lease, error) {
	limited, cancel := context.WithTimeout(waiting, cmp.Or(c.Timeout, leaseTimeout))
	defer cancel()
	ctx, held, err := lease.Take(ctx, limited, c.client, c.Author().By, func(holder string) {
		c.Say(c.config.Name, "waiting for the Lease of "+holder)
	})
	switch {
	case err != nil && waiting.Err() != nil:
		err = reconcile.ErrStopped
	case err != nil && limited.Err() != nil:
		err = reconcile.Mark(reconcile.ErrLeaseHeld, err)
	}
	return ctx, held, err
}

func (s *session) Unlock() {
	_ = s.endUpdate() // UpdateStack has reported it, unless the Lease is lost
	s.closeEscorts()
	s.lease.Unlock()
	s.Close()
}

func (s *session) Observe(ctx context.Context) (_ plan.Observation, err error) {
	depth := s.Depth
	depth.Tokens = false // a saved plan was checked at the first look
	if s.look, err = s.read(ctx, s.client, depth); err != nil {
		return plan.Observation{}, err
	}
	return s.look.Observation(), nil
}

func (s *session) Reread(ctx context.Context, addon string) (plan.Found, error) {
	return s.look.Again(ctx, addon)
}

func (s *session) Save(ctx context.Context, next record.Record) error {
	return s.look.Store.Save(ctx, s.client, s.look.Update(next))
}

func (s *session) Hold(ctx context.Context, hold record.Hold) error {
	return s.holds(s.client).Set(ctx, hold)
}

func (s *session) Ready(ctx context.Context, step plan.Step) (err error) {
	r := s.look.Release(step.Addon)
	if step.Waits {
		if err := findProbe(r); err != nil {
			return err
		}
	}
	switch {
	case step.Action == plan.Adopt:
		r.BeginAdoption()
		return s.endUpdate()
	case step.Action == plan.Configure:
		r.IntendObjects(r.Spec.Beside)
		return s.copyObjects(ctx, r, *step.Revision.Undo)
	case step.Action == plan.Uninstall:
		s.operation, err = s.uninstalling(ctx, r)
	case step.Action != plan.Rollback:
		r.IntendObjects(r.Spec.Early(r.Target))
		s.operation = r.Applying()
	case step.Revision.Sub > 0: // only the objects go back
		return nil
	default:
		s.operation, err = r.RollingBack(*step.To)
	}
	if err != nil {
		return err
	}
	if s.protection, err = r.Protect(ctx, s.operation); err != nil {
		return err
	}
	if err := noteRestarts(r, s.operation); err != nil {
		return err
	}
	return s.setAsideUnserved(ctx, r)
}

// uninstalling is the operation of a destroy, or else of an atomic install that has failed.
func (s *session) uninstalling(ctx context.Context, r *inspect.Release) (inspect.Operation, error) {
	if s.Depth.Removal {
		return r.Uninstalling(s.Losses)
	}
	use, err := r.InUse(ctx, r.Config.Allow)
	if use != "" {
		err = errors.New("atomic is set, but the release was kept: " + use)
	}
	if err != nil {
		return inspect.Operation{}, err
	}
	return r.Uninstalling(r.Config.Allow)
}

// warnOfKept names each object that the proxy didn't let Helm delete, and returns the same words.
func (s *session) warnOfKept(through *proxy.Proxy) []string {
	kept := through.Kept()
	for i := range kept {
		kept[i] = s.secrets.Redact(kept[i])
		s.Warn(fmt.Sprintf("%s: %s", s.config.Name, kept[i]))
	}
	return kept
}
