// Package cluster is the real cluster behind the reconciler's interfaces: it reads with package inspect,
// writes through the API server and Helm, and has package engine run the cluster's stack. It decides nothing.
package cluster

import (
	"context"
	"errors"
	"time"

	"fleet/internal/config"
	"fleet/internal/engine"
	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/plan"
	"fleet/internal/reconcile"
	"fleet/internal/record"
	"fleet/internal/record/store"
	"fleet/internal/secret"
)

// Access is what all the clusters of a run share.
type Access struct {
	Fleet     *config.Fleet
	Inspector *inspect.Inspector
	Connector *kube.Connector
	Engine    *engine.Engine
	Depth     inspect.Depth
	// Losses are the findings that a destroy or a prune has the user's consent to ignore.
	Losses []string
	// Selects tells whether the run covers an add-on that only a cluster's record still has. It may be nil, for none.
	Selects func(addon string) bool
	// Previews, if set, adds the engine's own preview to each look, and bounds how many run at once.
	Previews chan struct{}

	// Timeout replaces the limit of each wait: for an add-on, or for a Lease.
	Timeout time.Duration
	// LogDir, if set, keeps each cluster's engine log.
	LogDir string
	Author func() record.Audit
	// Say and Warn reach the user. They are called from many goroutines.
	Say  func(cluster, step string)
	Warn func(warning string)
}

// Cluster is one cluster and its stack. It keeps no objects between calls, so a run's memory goes with its concurrency.
type Cluster struct {
	*Access
	config *config.Cluster
	// addons are those that the run may use the cluster's credentials for, disabled ones too.
	addons  []*config.Addon
	secrets *secret.Resolver

	client *kube.Client
	id     string
	// look lasts from Observe to Prepare, and needs from Prepare to Lock.
	look  *inspect.Look
	needs *kube.Needs
}

var _ reconcile.Cluster = (*Cluster)(nil)

// Open returns a cluster. It contacts nothing yet.
func (a *Access) Open(cluster *config.Cluster, addons []*config.Addon) *Cluster {
	return &Cluster{Access: a, config: cluster, addons: addons, secrets: a.Inspector.Secrets.Fork()}
}

// Explain returns the text of an error without its secrets.
func (c *Cluster) Explain(err error) string { return c.secrets.Explain(err) }

// Reach makes first contact, once.
func (c *Cluster) Reach(ctx context.Context) error {
	if c.client != nil {
		return nil
	}
	client, err := c.Connector.Connect(ctx, c.config.Connection)
	if err != nil {
		return err
	}
	if c.id, err = client.Identify(ctx); err != nil {
		client.Close()
		if _, silent := errors.AsType[*kube.UnreachableError](err); silent {
			return reconcile.Mark(reconcile.ErrUnreachable, err)
		}
		return err
	}
	c.client = client
	return nil
}

// Close lets go of the connection: a thousand idle clients are most of a run's memory.
func (c *Cluster) Close() {
	if c.client != nil {
		c.client.Close()
	}
	c.client, c.look = nil, nil
}

// Observe reads the cluster and its stack.
func (c *Cluster) Observe(ctx context.Context) (plan.Observation, error) {
	err := c.Reach(ctx)
	if err == nil {
		c.look, err = c.read(ctx, c.client, c.Depth)
	}
	if err != nil {
		c.Close()
		return plan.Observation{}, err
	}
	return c.look.Observation(), nil
}

func (c *Cluster) read(ctx context.Context, client *kube.Client, depth inspect.Depth) (*inspect.Look, error) {
	stack, err := c.Engine.Read(ctx, c.config.Name)
	if err != nil {
		return nil, err
	}
	return c.lookAt(ctx, client, inspect.Subject{Stack: stack, Addons: c.addons, Selects: c.Selects}, depth)
}

// lookAt completes a subject that says only what to look at.
func (c *Cluster) lookAt(ctx context.Context, client *kube.Client, s inspect.Subject, depth inspect.Depth) (*inspect.Look, error) {
	s.Fleet, s.Name, s.Config, s.ID = c.Fleet.Name, c.config.Name, c.config, c.id
	s.Client, s.Leased, s.Holds, s.Secrets = client, client != c.client, c.holds(client), c.secrets
	look, err := c.Inspector.Look(ctx, s, depth)
	if _, wrong := errors.AsType[*inspect.WrongClusterError](err); wrong {
		return nil, reconcile.Mark(reconcile.ErrRefused, err)
	}
	return look, err
}

func (c *Cluster) holds(client *kube.Client) store.Holds {
	return store.Holds{Client: client, AddonNamed: func(name string) string {
		if kind, known := c.Fleet.Addons.Named(name); known {
			return kind.Key
		}
		return ""
	}}
}
