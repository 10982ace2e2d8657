package cluster

import (
	"context"
	"errors"

	"fleet/internal/engine"
	"fleet/internal/inspect"
	"fleet/internal/kube/proxy"
	"fleet/internal/plan"
	"fleet/internal/reconcile"
	"fleet/internal/record"
)

func (s *session) Uninstall(ctx context.Context, addon string) (kept []string, err error) {
	if err := s.endUpdate(); err != nil {
		return nil, err
	}
	through, err := proxy.Open(ctx, s.client)
	if err != nil {
		return nil, err
	}
	defer through.Close()
	through.Protect(s.protection)
	log := s.newLog()
	err = log.end(s.Engine.Destroy(ctx, engine.Update{Truth: s.truth(s.look), Proxy: through.URL, Steps: []engine.Step{{Addon: addon}}, Log: log}))
	if err != nil {
		return s.warnOfKept(through), err
	}
	r := s.look.Release(addon)
	r.Entry.ServiceIPs = nil
	return s.warnOfKept(through), s.dropCopies(ctx, s.client, r.Release, nil)
}

func (s *session) UpdateStack(ctx context.Context, releases map[string]*record.ReleaseStatus) (plan.Stack, error) {
	ended := s.endUpdate()
	err := s.whileLeased(func() error {
		return s.Engine.Correct(ctx, engine.Truth{Stack: s.config.Name, ClusterID: s.id, Releases: releases})
	})
	if err = errors.Join(ended, err); err != nil {
		return plan.Stack{}, err
	}
	return s.Engine.Read(ctx, s.config.Name)
}

func (s *session) RemoveStack(ctx context.Context) error {
	return s.whileLeased(func() error { return s.Engine.Remove(ctx, s.config.Name) })
}

func (s *session) SaveAlerts(ctx context.Context, alerts record.Alerts) error {
	return s.whileLeased(func() error { return s.Engine.SaveAlerts(ctx, s.config.Name, alerts) })
}

// whileLeased holds a write to the state to the Lease, as the client holds those to the cluster.
func (s *session) whileLeased(write func() error) error {
	if err := s.lease.Held(); err != nil {
		return err
	}
	return write()
}

// previewWithEngine asks the engine about every release, so that its answer owes nothing to fleet's.
func (c *Cluster) previewWithEngine(ctx context.Context, look *inspect.Look, planned plan.Cluster) (map[string]reconcile.Detail, error) {
	c.Previews <- struct{}{}
	defer func() { <-c.Previews }()
	c.Say(c.config.Name, "previewing with the engine")
	through, err := proxy.Open(ctx, c.client)
	if err != nil {
		return nil, err
	}
	defer through.Close()

	log, details := c.newLog(), map[string]reconcile.Detail{}
	update := engine.Update{Truth: c.truth(look), Proxy: through.URL, Log: log}
	for _, a := range planned.Addons {
		r, changing := look.Release(a.Key), a.Action == plan.Install || a.Action == plan.Upgrade
		if a.Blocked != "" || a.Skipped != "" || a.State == plan.Unmanaged {
			continue
		}
		if !changing && (look.Stack.Rebuilt[a.Key] || !look.Stack.Agrees(a.Key, r.Status)) {
			details[a.Key] = reconcile.Detail{Pulumi: "same"} // its entry has no inputs to compare, and `up` doesn't aim the engine at it
			continue
		}
		step, err := releaseStep(r)
		if err != nil {
			return nil, err
		}
		var audit record.Audit // the engine can't see what a post-renderer does, so that takes a new description
		made := r.Entry.Newest(func(noted record.Revision) bool { return noted.Sub == 0 })
		if r.Current != nil && made != nil && (!changing || r.Config.Helm.Postrender == "") {
			audit = made.Audit
		}
		step.Release.Description = describeAudit(r.Config.Helm.Description, audit)
		update.Steps = append(update.Steps, step)
	}
	if len(update.Steps) == 0 {
		return details, nil
	}
	verdicts, err := c.Engine.Preview(ctx, update)
	for key, verdict := range verdicts {
		details[key] = reconcile.Detail{Pulumi: verdict}
	}
	return details, log.end(err)
}
