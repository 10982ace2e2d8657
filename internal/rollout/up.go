package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"fleet/internal/config"
	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/probe"
)

// lastWave is what --wave calls the clusters that no named wave took.
const lastWave = "rest"

// Up brings the clusters to what the file wants: upkeep everywhere at once, then changes wave by wave.
func (r *Run) Up(ctx context.Context, how Converge) error {
	tasks, err := r.upTasks(how.Wave)
	if err != nil {
		return err
	}
	planned := map[string]*plan.Cluster{}
	if how.Plan != nil {
		for i, cluster := range how.Plan.Clusters {
			planned[cluster.Name] = &how.Plan.Clusters[i]
		}
	}
	err = r.read(ctx, tasks, how, inspect.Options{Changes: true}, func(t *task, cluster *inspect.Cluster, all []*work) (err error) {
		if t.unlisted {
			t.dropWork()
			return nil
		}
		if how.Plan != nil && !t.Paused {
			if err := keepToPlan(ctx, planned[t.Name], cluster, all); err != nil {
				return err
			}
		}
		if t.hasWork() || !t.soakUntil.IsZero() {
			t.needs, err = needsOf(ctx, cluster, all)
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := r.confirmed(tasks); err != nil {
		return err
	}

	r.phase("repairing", those(tasks, func(t *task) bool { return t.upkeep }), r.writers(), func(t *task) error {
		return r.converge(ctx, t, how, false)
	})
	if r.Report.Shard != nil {
		each(tasks, r.readers(), func(t *task) { r.note(ctx, t) })
	}
	newWaves(r, tasks, how).run(ctx)
	return nil
}

// upTasks narrows the run to a wave, if one is named, and adds the clusters ahead of it to be read.
func (r *Run) upTasks(name string) ([]*task, error) {
	if name == "" {
		return r.tasks(r.share()), nil
	}
	named := func(wave *config.Wave) bool { return wave.Name == name || wave.Name == "" && name == lastWave }
	mine := slices.DeleteFunc(slices.Clone(r.share()), func(c *config.Cluster) bool { return !named(c.Wave) })
	others := r.otherShards()
	var ahead []*task
	var known []string
	for _, env := range r.Fleet.Environments {
		if !slices.ContainsFunc(r.Clusters, func(c *config.Cluster) bool { return c.Env == env.Name }) {
			continue
		}
		for _, wave := range env.Waves {
			known = append(known, cmp.Or(wave.Name, lastWave))
		}
		// An environment that others come after is ahead of them as a whole.
		end := slices.IndexFunc(env.Waves, named)
		if slices.ContainsFunc(mine, func(c *config.Cluster) bool { return r.comesAfter(c.Env, env.Name) }) {
			end = len(env.Waves)
		}
		for _, wave := range env.Waves[:max(end, 0)] {
			for _, cluster := range wave.Clusters {
				if !named(wave) && !others[cluster] {
					ahead = append(ahead, r.newTask(cluster, &plan.Cluster{}))
					ahead[len(ahead)-1].unlisted = true
				}
			}
		}
	}
	if !slices.Contains(known, name) {
		slices.Sort(known)
		return nil, fmt.Errorf("%w: there is no wave %q; the selected clusters' are %s", ErrNothingSelected, name, strings.Join(slices.Compact(known), ", "))
	}
	return append(r.tasks(mine), ahead...), nil
}

// ErrNothingSelected says that the flags match no cluster.
var ErrNothingSelected = errors.New("nothing is selected")

func (r *Run) otherShards() map[*config.Cluster]bool {
	others := map[*config.Cluster]bool{}
	for _, cluster := range r.Clusters {
		others[cluster] = true
	}
	for _, cluster := range r.share() {
		delete(others, cluster)
	}
	return others
}

// comesAfter tells whether env waits for earlier, directly or by way of others.
func (r *Run) comesAfter(env, earlier string) bool {
	at := slices.IndexFunc(r.Fleet.Environments, func(e *config.Environment) bool { return e.Name == env })
	return slices.ContainsFunc(r.Fleet.Environments[at].After, func(name string) bool { return name == earlier || r.comesAfter(name, earlier) })
}

// needsOf lists the permissions that the work takes, a rollback included.
func needsOf(ctx context.Context, cluster *inspect.Cluster, all []*work) (*kube.Needs, error) {
	needs := kube.NewNeeds()
	if !cluster.Recorded {
		needs.Add("", "namespaces", "", "create")
	}
	for _, w := range all {
		if w.later == plan.None && (w.now == plan.None || w.now == plan.Record) && w.soakUntil.IsZero() {
			continue
		}
		objects := slices.Concat(w.Deployed, w.Target.Objects, w.Target.Hooks)
		if err := needsRelease(ctx, needs, cluster, w.Release, objects); err != nil {
			return nil, err
		}
		if err := needs.AddObjects(ctx, cluster.Client, w.Wanted.Extras, w.Namespace, "get", "create", "patch"); err != nil {
			return nil, err
		}
		if w.Awaited() {
			probe.Needs(w.Probe(w.Target.Objects), needs)
		}
	}
	return needs, nil
}

func needsRelease(ctx context.Context, needs *kube.Needs, cluster *inspect.Cluster, release *inspect.Release, objects manifest.Set) error {
	needs.Add("", "secrets", release.Namespace, "get", "list", "create", "update", "delete") // Helm's record
	return needs.AddObjects(ctx, cluster.Client, objects, release.Namespace, "get", "create", "patch", "delete")
}
