package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/release"

	"fleet/internal/engine"
	"fleet/internal/inspect"
	"fleet/internal/kube/helm"
	"fleet/internal/kube/proxy"
	"fleet/internal/plan"
	"fleet/internal/probe"
	"fleet/internal/reconcile"
	"fleet/internal/record"
	"fleet/stacks"
	"fleet/stacks/helmopts"
)

// update is one engine process, with the proxy through which it reaches the cluster.
type update struct {
	*engine.Running
	proxy *proxy.Proxy
	log   *engineLog
	// ctx ends with abort, which kills the engine and closes the proxy.
	ctx   context.Context
	abort context.CancelCauseFunc
	// writes are the steps that it has yet to take, and releases and objects what it is given for them, by add-on.
	writes   []write
	releases map[string]*helmopts.Options
	objects  map[string][]stacks.Object
}

type write struct {
	addon   string
	objects bool
}

func writeOf(step plan.Step) write { return write{step.Addon, step.Action == plan.Configure} }

// engineFor returns an engine whose next write is the first of the steps. It starts one unless the last is still good for that.
func (s *session) engineFor(ctx context.Context, steps []plan.Step) (*update, error) {
	if u := s.update; u != nil && len(u.writes) > 0 && u.writes[0] == writeOf(steps[0]) {
		return u, nil
	}
	if err := s.endUpdate(); err != nil {
		return nil, err
	}
	u := &update{releases: map[string]*helmopts.Options{}, objects: map[string][]stacks.Object{}, log: s.newLog()}
	u.ctx, u.abort = context.WithCancelCause(ctx)
	var err error
	if u.proxy, err = proxy.Open(u.ctx, s.client); err != nil {
		return nil, err
	}
	planned := engine.Update{Truth: s.truth(s.look), Proxy: u.proxy.URL, Log: u.log}
	for _, step := range steps {
		if step.Action == plan.Adopt || step.Action == plan.Rollback {
			break // the stack must be told what these leave, so the rest takes another engine
		}
		if err := u.add(&planned, s.look.Release(step.Addon), step); err != nil {
			u.abort(err)
			return nil, err
		}
	}
	s.Say(s.config.Name, "starting the engine")
	u.Running, s.update = s.Engine.Start(u.ctx, planned), u
	return u, nil
}

// add gives the engine a step, if that is one for it to take.
func (u *update) add(planned *engine.Update, r *inspect.Release, step plan.Step) error {
	switch step.Action {
	case plan.Install, plan.Upgrade:
		next, err := releaseStep(r)
		if err != nil {
			return err
		}
		planned.Steps, u.releases[step.Addon] = append(planned.Steps, next), next.Release
		u.proxy.Expect(slices.Concat(r.Target.Objects, r.Target.Hooks))
	case plan.Configure:
		objects, err := forEngine(r)
		if len(objects) == 0 {
			return err
		}
		if u.releases[step.Addon] == nil {
			planned.Steps = append(planned.Steps, engine.Step{Addon: step.Addon})
		}
		planned.Steps[len(planned.Steps)-1].Objects, u.objects[step.Addon] = objects, objects
	default:
		return nil
	}
	u.writes = append(u.writes, writeOf(step))
	return nil
}

// releaseStep says what the provider is given. Waiting and going back are fleet's:
// Helm's wait passes with no pod running, and an atomic install that fails uninstalls.
func releaseStep(r *inspect.Release) (engine.Step, error) {
	archive, digest, values, err := r.Spec.Chart.ForProvider(r.Spec.Values)
	if err != nil {
		return engine.Step{}, err
	}
	options := r.Spec.Options()
	// The provider knows a local chart by its path alone, so the path holds the digest.
	options.Chart = r.Key() + "-" + strings.TrimPrefix(digest, "sha256:")[:16] + ".tgz"
	options.Values, options.Postrender, options.Timeout = values, r.Config.Helm.Postrender, r.Config.Helm.Timeout
	options.SkipAwait, options.Replace, options.CreateNamespace = new(true), new(true), new(false)
	options.DisableOpenapiValidation = new(true) // the proxy has the API server validate, on upgrades too
	if len(r.Target.CRDs) > 0 {
		options.SkipCrds = new(true) // fleet has written them
	}
	return engine.Step{Addon: r.Key(), Release: &options, Archive: archive}, nil
}

// describeAudit is a revision's description, which `helm history` shows.
func describeAudit(description string, audit record.Audit) string {
	text := fmt.Sprintf("%s by %s at %s", audit.Action, audit.By, audit.At.UTC().Format(time.RFC3339))
	for _, part := range [][2]string{{"commit", audit.Commit}, {"run", audit.RunURL}, {"chart", audit.ChartDigest}, {"waived", strings.Join(audit.Waivers, " ")}} {
		if part[1] != "" {
			text += ", " + part[0] + " " + part[1]
		}
	}
	if description == "" {
		return "fleet: " + text
	}
	return description + " (fleet: " + text + ")"
}

func (s *session) ApplyRelease(ctx context.Context, audit record.Audit, steps []plan.Step) error {
	r := s.look.Release(steps[0].Addon)
	u, err := s.engineFor(ctx, steps)
	if err != nil {
		return err
	}
	if err := s.clearTheWay(ctx, r, u); err != nil {
		return err
	}
	u.releases[r.Key()].Description = describeAudit(r.Config.Helm.Description, audit)
	u.proxy.Expect(slices.Concat(r.Target.Objects, r.Target.Hooks)) // once more, as another add-on may have objects of the same names
	u.proxy.Protect(s.protection)
	u.proxy.Validate(!helmopts.On(r.Config.Helm.DisableOpenapiValidation))
	err = s.write(ctx, u, r, r.Awaited())
	if err == nil || errors.Is(err, reconcile.ErrUnhealthy) || u.proxy.Troubled() {
		return err
	}
	// Only the pods and Helm judge a change. An engine that dies, or a backend or an API server that fails, says nothing of it.
	revisions, _ := helm.Revisions(ctx, s.client, r.Release)
	switch after := (plan.Found{Helm: revisions}); {
	case after.Unfinished() && errors.Is(err, errOutOfTime):
		return unhealthy(s.blameHook(ctx, r, err))
	case after.Latest().Status == release.StatusFailed.String():
		return reconcile.Mark(reconcile.ErrUnhealthy, s.blameHook(ctx, r, err))
	}
	return err
}

func (s *session) blameHook(ctx context.Context, r *inspect.Release, err error) error {
	return probe.BlameHook(ctx, s.client, s.target(r, nil), r.Spec.Hooks(r.Target), err)
}

// write lets the engine make its next write, and ends the engine if that fails.
func (s *session) write(ctx context.Context, u *update, r *inspect.Release, watchPods bool) error {
	u.proxy.StartOver()
	stop := s.watch(ctx, r, watchPods, u.proxy, u.abort)
	err := u.log.quote(r.Key(), u.Next())
	stop()
	u.writes = u.writes[1:]
	if err != nil {
		err = cmp.Or(context.Cause(u.ctx), err)
		_ = s.endUpdate()
		delete(s.deadlines, r.Key()) // the time that was lost here is not the probes'
	}
	return err
}

// endUpdate waits for the engine to exit, if one runs.
func (s *session) endUpdate() error {
	u := s.update
	if u == nil {
		return nil
	}
	s.update = nil
	err := u.End()
	u.abort(nil)
	s.warnOfKept(u.proxy)
	return u.log.end(err)
}

func (c *Cluster) truth(look *inspect.Look) engine.Truth {
	return engine.Truth{Stack: c.config.Name, ClusterID: c.id, Releases: look.Observation().Releases()}
}
