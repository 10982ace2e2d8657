package rollout

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"fleet/internal/inspect"
	"fleet/internal/plan"
	"fleet/internal/probe"
)

// Preview says what more a preview does.
type Preview struct {
	Converge
	// Save gives each add-on the token that `up --plan` checks.
	Save bool
	// Pulumi adds the engine's own preview.
	Pulumi bool
}

// Preview reports what Up would do. It writes to no cluster and no state.
func (r *Run) Preview(ctx context.Context, how Preview) error {
	engines := make(chan struct{}, r.writers())
	return r.read(ctx, r.tasks(r.share()), how.Converge, inspect.Options{Changes: true}, func(t *task, cluster *inspect.Cluster, all []*work) error {
		if how.Save {
			if err := addTokens(ctx, cluster, all); err != nil {
				return err
			}
		}
		if how.Pulumi && !t.row.Result.IsFailure() {
			engines <- struct{}{}
			defer func() { <-engines }()
			return r.previewWithEngine(ctx, t, cluster, all)
		}
		return nil
	})
}

// Status reports each release's state and health. A release that isn't healthy fails its cluster.
func (r *Run) Status(ctx context.Context) error {
	return r.read(ctx, r.tasks(r.share()), Converge{}, inspect.Options{}, func(t *task, cluster *inspect.Cluster, all []*work) error {
		var ailing []string
		for _, w := range all {
			if w.Status == nil {
				continue
			}
			live, err := w.Live, error(nil)
			if live == nil {
				if live, err = cluster.Client.Read(ctx, w.Deployed, w.Namespace); err != nil {
					return err
				}
			}
			health, err := probe.Health(cluster.WithSecrets(ctx), cluster.Client, w.Probe(w.Deployed), live, time.Now())
			if err != nil {
				return err
			}
			for i, problem := range health.Problems {
				health.Problems[i] = cluster.Secrets.Redact(problem)
			}
			if w.Report.Health = health; w.State == plan.Failed || w.State == plan.Stuck {
				ailing = append(ailing, w.key()+": "+w.Reason)
			} else if health.Replicas > 0 && health.Ready == 0 && w.Awaited() {
				ailing = append(ailing, w.key()+": no replica is ready")
			}
		}
		if len(ailing) > 0 && !t.row.Result.IsFailure() && !t.Paused {
			return errors.New(strings.Join(ailing, "; "))
		}
		return nil
	})
}

// read inspects all the clusters at once. Then has the objects at hand, which are let go afterwards.
func (r *Run) read(ctx context.Context, tasks []*task, how Converge, options inspect.Options, then func(*task, *inspect.Cluster, []*work) error) error {
	err := r.checkValues(ctx)
	if err == nil {
		err = r.findDropped(ctx)
	}
	if err != nil {
		r.Report.Clusters = nil
		return err
	}
	r.phase("reading", tasks, r.readers(), func(t *task) error {
		for _, a := range r.enabled(t.Cluster) {
			t.row.Addons[a.Kind.Key] = &plan.Addon{State: plan.Unknown}
		}
		cluster, err := r.look(ctx, t)
		if err != nil {
			return err
		}
		all, err := r.compare(ctx, t, cluster, how, options)
		if err != nil {
			return err
		}
		t.plan(all)
		for _, w := range all {
			w.Report.Reason = cluster.Secrets.Redact(w.Report.Reason)
			t.row.Addons[w.key()] = w.Report
		}
		if err := r.findLeftBehind(ctx, t, cluster, all); err != nil {
			return err
		}
		return then(t, cluster, all)
	})
	slices.SortFunc(r.Report.LeftBehind, func(a, b plan.LeftBehind) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Addon, b.Addon))
	})
	return nil
}

func (r *Run) findLeftBehind(ctx context.Context, t *task, cluster *inspect.Cluster, all []*work) error {
	for _, release := range cluster.Releases {
		if !release.Addon.Enabled && release.Status != nil && release.Owned() {
			r.leftBehind(t.Name, release.Addon.Kind.Key)
		}
	}
	for _, w := range all {
		unserved, err := w.Unserved(ctx)
		if err != nil {
			return err
		}
		for _, object := range unserved {
			r.warn(t.Name + ": " + cluster.Secrets.Redact(object.String()) + " is gone, and the cluster no longer serves " + object.APIVersion +
				"; install its CRD again, or turn off the setting that makes it")
		}
		extras, err := w.LeftExtras(ctx)
		if err != nil {
			return err
		}
		for _, extra := range extras {
			r.warn(extra + " has left the file and is left behind; delete it with kubectl once nothing uses it")
		}
	}
	return nil
}

// previewWithEngine asks the engine about every release, so that its answer owes nothing to fleet's.
func (r *Run) previewWithEngine(ctx context.Context, t *task, cluster *inspect.Cluster, all []*work) error {
	r.Progress.Step(t.Name, "previewing with the engine")

	gate, err := cluster.Client.OpenGate(ctx)
	if err != nil {
		return err
	}
	defer gate.Close()
	update := Update{Truth: truthOf(t, cluster), Gate: gate.URL}
	for _, w := range all {
		changing := w.Action == plan.Install || w.Action == plan.Upgrade
		if w.Blocked != "" || w.Report.Skipped != "" || w.State == plan.Unmanaged {
			continue
		}
		if !changing && (cluster.Stack.Mended[w.key()] || !cluster.Stack.Agrees(w.key(), w.Status)) {
			w.Report.Pulumi = "same" // its entry has no inputs to compare, and `up` doesn't aim the engine at it
			continue
		}
		var audit plan.Audit // the engine can't see what a post-renderer does, so that takes a new description
		if w.Applied != nil && (!changing || w.Wanted.Helm.Postrender == "") {
			audit = w.Applied.Audit
		}
		step, err := releaseStep(w, audit)
		if err != nil {
			return err
		}
		step.Before, step.After = func() error { return nil }, func() error { return nil }
		update.Steps = append(update.Steps, step)
	}
	if len(update.Steps) == 0 {
		return nil
	}
	var verdicts map[string]string
	err = r.logged(t, &update, func() (err error) { verdicts, err = r.Engine.Preview(ctx, update); return err })
	for key, verdict := range verdicts {
		t.row.Addons[key].Pulumi = verdict
	}
	return err
}
