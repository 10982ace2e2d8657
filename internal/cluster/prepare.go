package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/probe"
	"fleet/internal/reconcile"
	"fleet/internal/secret"
	"fleet/internal/trial"
)

// Prepare works out the permissions that the steps take, describes a rollback, and runs the engine's preview if that was asked for.
func (c *Cluster) Prepare(ctx context.Context, planned plan.Cluster) (details map[string]reconcile.Detail, err error) {
	look := c.look
	if c.look = nil; !planned.Unfinished() {
		defer c.Close()
	}
	ctx, details = secret.NewContext(ctx, c.secrets), map[string]reconcile.Detail{}
	if c.Previews != nil && !planned.Result.IsFailure() {
		if details, err = c.previewWithEngine(ctx, look, planned); err != nil {
			return nil, err
		}
	}
	if !planned.Unfinished() || c.Depth.Health {
		return details, nil
	}

	c.needs = kube.NewNeeds()
	if !look.Recorded {
		c.needs.Add("", "namespaces", "", "create")
	}
	for _, a := range planned.Addons {
		r := look.Release(a.Key)
		var objects manifest.Set
		for _, step := range a.Steps {
			switch {
			case step.Action == plan.Try:
				trial.Needs(r.Namespace, c.needs)
			case step.Action == plan.Prune:
				var doomed manifest.Set
				for _, stray := range r.Strays {
					doomed = append(doomed, &manifest.Object{Ref: stray.Ref})
				}
				if err := c.needs.AddObjects(ctx, c.client, doomed, r.Namespace, "delete"); err != nil {
					return nil, err
				}
			case step.Action == plan.Hold:
				c.needs.Add("", "namespaces", kube.Namespace, "patch")
			case step.Action == plan.Rollback && a.Action == plan.Rollback:
				if details[a.Key], objects, err = c.prepareRollback(ctx, r, step); err != nil {
					return nil, fmt.Errorf("%s: %w", a.Key, err)
				}
			}
		}
		if a.State == plan.Unverified || slices.ContainsFunc(a.Steps, func(s plan.Step) bool { return s.Action != plan.UpdateState && s.Action != plan.Prune }) {
			if err := c.addNeeds(ctx, r, objects, a.Action != plan.Uninstall); err != nil {
				return nil, err
			}
		}
	}
	return details, nil
}

// addNeeds notes what it takes to write a release, to roll it back, and to probe it. More are objects that it will have.
func (c *Cluster) addNeeds(ctx context.Context, r *inspect.Release, more manifest.Set, probed bool) error {
	objects, err := r.Manifest()
	if err != nil {
		return err
	}
	if objects = slices.Concat(objects, more); r.Spec != nil {
		objects = slices.Concat(objects, r.Target.Objects, r.Spec.Hooks(r.Target))
		if err := c.needs.AddObjects(ctx, c.client, slices.Concat(r.Spec.CRDs(r.Target), r.Spec.Beside), r.Namespace, "get", "create", "patch"); err != nil {
			return err
		}
	}
	if probed && r.Awaited() {
		probe.Needs(r.Probe(objects), c.needs)
	}
	c.needs.Add("", "secrets", r.Namespace, "get", "list", "create", "update", "delete") // Helm's record, and the copies of objects
	return c.needs.AddObjects(ctx, c.client, objects, r.Namespace, "get", "create", "patch", "delete")
}

// prepareRollback returns the diff of a rollback that the user asked for, and the objects that it brings back.
func (c *Cluster) prepareRollback(ctx context.Context, r *inspect.Release, step plan.Step) (detail reconcile.Detail, objects manifest.Set, err error) {
	op, err := r.RollingBack(*step.To)
	if err == nil && step.Revision.Sub == 0 {
		_, err = r.Protect(ctx, op)
	}
	if _, inTheWay := errors.AsType[*inspect.InTheWayError](err); inTheWay {
		err = reconcile.Mark(reconcile.ErrRefused, fmt.Errorf(
			"revision %s can't come back, since %w; remove them, or put the old settings in the file and run `fleet adopt`", step.To.Label(), err))
	}
	if err != nil {
		return detail, nil, err
	}
	restorations, err := c.restorations(ctx, c.client, r, r.Entry.UndoneBy(*step.To))
	if err != nil {
		return detail, nil, err
	}
	live, restored, err := manifestsOf(restorations)
	if err == nil {
		err = c.needs.AddObjects(ctx, c.client, restored, r.Namespace, "get", "create", "patch")
	}
	if err == nil {
		detail.Changes, err = r.DescribeRollback(ctx, *step.To, live, restored)
	}
	return detail, op.Objects(), err
}
