package report

import (
	"cmp"
	"maps"
	"math"
	"path"
	"slices"
	"time"

	"fleet/internal/plan"
	"fleet/internal/rollout"
)

// Seconds is a length of time as a report gives it.
func Seconds(d time.Duration) float64 { return math.Round(d.Seconds()*1000) / 1000 }

// With returns the report with a run's result filled into its clusters' rows. The report itself stays as it is.
func (r Report) With(result rollout.Result) Report {
	ended := map[string]rollout.Cluster{}
	for _, cluster := range result.Clusters {
		ended[cluster.Name] = cluster
	}
	r.Clusters, r.LeftBehind, r.Warnings = slices.Clone(r.Clusters), slices.Clone(r.LeftBehind), slices.Concat(r.Warnings, result.Warnings)
	for i, row := range r.Clusters {
		if cluster, ok := ended[row.Name]; ok {
			r.Clusters[i] = row.with(cluster)
			r.noteStrays(cluster)
		}
	}
	for _, run := range result.Waves {
		r.Waves = append(r.Waves, WaveRun{Env: run.Wave.Env, Name: run.Wave.Name, Started: run.Started, Ended: run.Ended, Passed: run.Reason == "", Reason: run.Reason})
	}
	if len(result.RejectedOn) > 0 {
		r.Errors = append(r.Errors, "a change was rejected on "+plan.Some(result.RejectedOn)+", which another shard handles")
	}
	slices.SortFunc(r.LeftBehind, func(a, b LeftBehind) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Addon, b.Addon), cmp.Compare(a.Object, b.Object))
	})
	return r
}

// with gives each add-on its state and diff from before the run, and its status from after it.
func (c Cluster) with(ended rollout.Cluster) Cluster {
	c.Result, c.Reason, c.Seconds = ended.Result, ended.Reason, Seconds(ended.Took)
	first := ended.First
	if first.Seen == nil {
		return c
	}
	c.Holds, c.Addons = ended.Seen.Holds, maps.Clone(c.Addons)
	for _, planned := range first.Plan.Addons {
		found, detail, last := first.Seen.Addon(planned.Key), first.Details[planned.Key], ended.Plan.Addon(planned.Key)
		addon := &Addon{
			State: planned.State, Reason: planned.Reason, Action: planned.Action, Skipped: cmp.Or(last.Skipped, last.HeldBack),
			Status: ended.Seen.Addon(planned.Key).Status, Changes: slices.Concat(planned.Changes, detail.Changes), Drift: planned.Drift,
			Findings: planned.Findings, Health: found.Health, Suggested: found.Suggested, Pulumi: detail.Pulumi,
		}
		if found.Wanted != nil {
			addon.WantedVersion, addon.Token = found.Wanted.Revision.Status.Version, found.Wanted.Token.String()
		}
		if audit, wrote := ended.Audits[planned.Key]; wrote {
			addon.Audit = &audit
		}
		c.Addons[planned.Key] = addon
	}
	return c
}

// noteStrays lists what still runs although the file no longer asks for it.
func (r *Report) noteStrays(cluster rollout.Cluster) {
	if cluster.First.Seen == nil {
		return
	}
	for _, found := range cluster.First.Seen.Addons {
		if r.Warnings = append(r.Warnings, found.Warnings...); found.Disabled && found.Status != nil && found.Owned {
			r.LeftBehind = append(r.LeftBehind, LeftBehind{Cluster: cluster.Name, Addon: found.Addon})
		}
		if cluster.First.Plan.Addon(found.Addon).Action == plan.Prune {
			continue // they are its changes
		}
		for _, object := range found.LeftBehind {
			r.LeftBehind = append(r.LeftBehind, LeftBehind{Cluster: cluster.Name, Addon: found.Addon, Object: object.Kind + " " + path.Join(object.Namespace, object.Name)})
		}
	}
}

// Saved returns what a saved plan says of each of its clusters.
func (r *Report) Saved() map[string]*plan.Saved {
	all := map[string]*plan.Saved{}
	for _, cluster := range r.Clusters {
		saved := &plan.Saved{Pending: cluster.Result == plan.ResultPending, Addons: map[string]plan.SavedAddon{}}
		for key, addon := range cluster.Addons {
			saved.Addons[key] = plan.SavedAddon{Token: plan.ParseToken(addon.Token), Action: addon.Action, Skipped: addon.Skipped != ""}
		}
		all[cluster.Name] = saved
	}
	return all
}
