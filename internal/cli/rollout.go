package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"fleet/internal/config"
	"fleet/internal/inspect"
	"fleet/internal/plan"
	"fleet/internal/report"
	"fleet/internal/rollout"
)

// order is what a command asks of a rollout. Every command that has a plan is one of these.
type order struct {
	mode  rollout.Mode
	wish  plan.Wish
	depth inspect.Depth
	// wave narrows the run to one wave, and saved holds it to a saved plan.
	wave  string
	saved map[string]*plan.Saved
}

// lastWave is what --wave calls the clusters that no named wave took.
const lastWave = "rest"

// roll carries an order out, and puts its result in the report.
func (r *run) roll(ctx context.Context, o order) error {
	roles, err := r.roles(o.wave)
	if err == nil && o.depth.Compare {
		err = errors.Join(r.checkValues(ctx), r.findDropped(ctx))
	}
	if err != nil {
		return err
	}
	writes := o.mode == rollout.Apply
	for finding, loss := range o.wish.Losses {
		if loss.Accepted {
			r.access.Losses = append(r.access.Losses, finding)
		}
	}
	r.access.Depth = o.depth
	r.access.Depth.HashKey, r.access.Depth.HashAll = r.hashKey(ctx, writes), writes && r.report.Shard != nil

	rows := []report.Cluster{}
	for _, c := range r.share {
		if roles[c] == plan.Mine || r.isDelegated(c) && inWave(c.Wave, o.wave) {
			rows = append(rows, r.unreadRow(c, o.depth.Compare))
		}
	}
	fleet := rollout.Run{
		ID: r.id(), Started: r.report.Started, Mode: o.mode, Targets: r.targets(o, roles), Environments: r.environments(),
		Retry: o.wish.Retry, Scheduled: o.wish.Scheduled, OneWave: o.wave != "", Sharded: r.report.Shard != nil,
		Concurrency: r.flags.concurrency, Timeout: r.flags.timeout,
		Backend: r.access.Engine, Wants: r.wants(), Author: r.access.Author, Progress: r.app, Stopping: r.stopping,
	}
	reported := func(result rollout.Result) *report.Report {
		whole := *r.report
		whole.Clusters = rows
		return new(whole.With(result))
	}
	if r.confirm != nil {
		fleet.Confirm = func(pending rollout.Result) bool { return r.confirm(reported(pending)) }
	}
	result, err := fleet.Do(ctx)
	if err == nil || len(result.Clusters) > 0 {
		*r.report = *reported(result)
	}
	if result.MadeRevision(fleet.ID) {
		r.report.Run = fleet.ID
	}
	return err
}

// unreadRow is a cluster's part of the report until it has been read.
func (r *run) unreadRow(c *config.Cluster, compares bool) report.Cluster {
	row := r.newRow(c)
	for _, a := range r.enabled(c) {
		if compares {
			row.Addons[a.Kind.Key] = &report.Addon{State: plan.Unknown}
		}
	}
	if r.isDelegated(c) {
		skipDelegated(c, &row)
	}
	return row
}

func inWave(wave *config.Wave, name string) bool {
	return name == "" || wave.Name == name || wave.Name == "" && name == lastWave
}

// roles says what each cluster is to the run. With a wave, the clusters ahead of that are read, to see whether they have passed.
func (r *run) roles(wave string) (map[*config.Cluster]plan.Role, error) {
	roles, selectedIn, mineIn := map[*config.Cluster]plan.Role{}, map[string]bool{}, map[string]bool{}
	for _, c := range r.selected {
		roles[c], selectedIn[c.Env] = plan.OtherShard, true
	}
	for _, c := range r.share {
		if roles[c] = plan.Outside; inWave(c.Wave, wave) {
			roles[c], mineIn[c.Env] = plan.Mine, true
		}
	}
	var known []string
	environments := r.environments()
	for _, env := range r.Environments {
		if wave == "" || !selectedIn[env.Name] {
			continue
		}
		ahead := env.Waves[:max(slices.IndexFunc(env.Waves, func(w *config.Wave) bool { return inWave(w, wave) }), 0)]
		for later := range mineIn {
			if slices.Contains(environments[later].After, env.Name) {
				ahead = env.Waves
			}
		}
		for _, w := range env.Waves {
			known = append(known, cmp.Or(w.Name, lastWave))
			for _, c := range w.Clusters {
				if roles[c] == plan.Outside && slices.Contains(ahead, w) {
					roles[c] = plan.Watched
				}
			}
		}
	}
	if slices.Sort(known); wave != "" && !slices.Contains(known, wave) {
		return nil, fmt.Errorf("%w: there is no wave %q; the selected clusters' are %s", errNothingSelected, wave, strings.Join(slices.Compact(known), ", "))
	}
	maps.DeleteFunc(roles, func(c *config.Cluster, _ plan.Role) bool { return r.isDelegated(c) }) // it is another run's, and stands alone
	return roles, nil
}

// targets lists the whole fleet in the order of a rollout, and gives each cluster that the run reads its wish.
func (r *run) targets(o order, roles map[*config.Cluster]plan.Role) (targets []rollout.Target) {
	for _, env := range r.Environments {
		for index, wave := range env.Waves {
			for _, c := range wave.Clusters {
				target := rollout.Target{Name: c.Name, Wave: plan.Wave{Env: env.Name, Name: wave.Name, Index: index}, Role: roles[c]}
				if target.Role >= plan.Watched {
					target.Cluster, target.MayBeOffline, target.Wish = r.access.Open(c, r.addons(c)), c.WarnUnreachable || c.Paused, o.wish
					target.Wish.Paused, target.Wish.Soak, target.Wish.Windows = c.Paused, wave.Soak, c.Windows
				}
				if target.Role == plan.Mine {
					target.Wish.Saved = o.saved[c.Name]
				}
				targets = append(targets, target)
			}
		}
	}
	return targets
}

func (r *run) environments() map[string]plan.Environment {
	all := map[string]plan.Environment{}
	for _, env := range r.Environments { // each stands behind those that it comes after
		after := slices.Clone(env.After)
		for _, earlier := range env.After {
			after = append(after, all[earlier].After...)
		}
		all[env.Name] = plan.Environment{After: slices.Compact(slices.Sorted(slices.Values(after))), MaxFailures: env.MaxFailures, MaxInFlight: env.MaxInFlight}
	}
	return all
}

// wants returns the way to what the file asks for on a cluster that the run doesn't read.
func (r *run) wants() func(context.Context, string) map[string]string {
	byName := map[string]*config.Cluster{}
	for _, c := range r.Clusters {
		byName[c.Name] = c
	}
	return func(ctx context.Context, name string) map[string]string {
		changes := map[string]string{}
		for _, a := range r.enabled(byName[name]) {
			changes[a.Kind.Key] = "unknown" // which no note has
			if wanted, err := r.inspector.Want(ctx, a); err == nil {
				changes[a.Kind.Key] = wanted.Change()
			}
		}
		return changes
	}
}

// hashKey returns the way to the backend's key for the hashes of secrets. A run that only reads needs no passphrase:
// without one it makes a key up, and then can't tell that a secret's new value is one that was rejected elsewhere.
func (r *run) hashKey(ctx context.Context, writes bool) func() (string, error) {
	return sync.OnceValues(func() (string, error) {
		key, err := r.access.Engine.HashKey(ctx, writes)
		if !writes && key == "" {
			return rand.Text(), nil
		}
		return key, err
	})
}
