package cluster

import (
	"context"
	"slices"
	"time"

	"fleet/internal/config"
	"fleet/internal/inspect"
	"fleet/internal/kube/helm"
	"fleet/internal/plan"
	"fleet/internal/record"
	"fleet/internal/record/store"
)

// These commands have no plan: they change no add-on, and must work where the state or the cluster doesn't.

// History returns the observation, and each add-on's revisions and repairs.
func (c *Cluster) History(ctx context.Context) (plan.Observation, map[string][]record.Event, error) {
	seen, err := c.Observe(ctx)
	if err != nil {
		return seen, nil, err
	}
	histories := map[string][]record.Event{}
	for _, r := range c.look.Releases {
		if histories[r.Key()], err = r.History(); err != nil {
			return seen, nil, err
		}
	}
	return seen, histories, nil
}

// Holds returns the cluster's holds, once it has shown itself to be this fleet's.
// They need neither the state nor the Lease: they must work at 3 a.m., with both out of reach.
func (c *Cluster) Holds(ctx context.Context) (store.Holds, error) {
	if err := c.Reach(ctx); err != nil {
		return store.Holds{}, err
	}
	_, err := c.lookAt(ctx, c.client, inspect.Subject{}, inspect.Depth{})
	return c.holds(c.client), err
}

// Forget removes the cluster's stack and record, and leaves its add-ons running. It does nothing to a cluster that
// has holds, and returns those. Silence is why the record stays in a cluster that couldn't be reached.
func (c *Cluster) Forget(ctx, waiting context.Context) (holds []record.Hold, silence, err error) {
	if silence = c.Reach(ctx); silence != nil {
		return nil, silence, c.Engine.Forget(ctx, c.config.Name)
	}
	var records store.Store
	stored, err := records.Load(ctx, c.client)
	if err != nil {
		return nil, nil, err
	}
	// A connection that points at another of the file's clusters must not cost that one its record.
	isAnother := func(other *config.Cluster) bool { return other.Name == stored.Stack && other != c.config }
	if stored == nil || stored.Fleet != c.Fleet.Name || slices.ContainsFunc(c.Fleet.Clusters, isAnother) {
		return nil, nil, c.Engine.Forget(ctx, c.config.Name)
	}
	ctx, held, err := c.takeLease(ctx, waiting)
	if err != nil {
		return nil, nil, err
	}
	defer held.Unlock()
	if holds, err = c.holds(held.Client).InForce(ctx, time.Now()); err != nil || len(holds) > 0 {
		return holds, nil, err
	}
	if err := c.Engine.Forget(ctx, c.config.Name); err != nil {
		return nil, nil, err
	}
	for _, entry := range stored.Addons {
		if last := entry.Last(); len(entry.Objects) > 0 && last != nil {
			if err := c.dropCopies(ctx, held.Client, helm.Release{Name: last.Status.Name, Namespace: last.Status.Namespace}, nil); err != nil {
				return nil, nil, err
			}
		}
	}
	return nil, nil, records.Delete(ctx, held.Client)
}
