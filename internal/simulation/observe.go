package simulation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"fleet/internal/plan"
	"fleet/internal/reconcile"
	"fleet/internal/record"
)

// connection is the fake reconcile.Cluster.
type connection struct {
	*Process
	*Cluster
}

func (c *connection) Explain(err error) string { return err.Error() }

func (c *connection) Prepare(context.Context, plan.Cluster) (map[string]reconcile.Detail, error) {
	return nil, nil
}

func (c *connection) Reach(context.Context) error {
	var hangs bool
	if c.locked(func() { hangs = c.hangs }); hangs {
		time.Sleep(70 * time.Second)
		return reconcile.Mark(reconcile.ErrUnreachable, errNoAnswer)
	}
	return nil
}

func (c *connection) Observe(context.Context) (seen plan.Observation, err error) {
	err = c.request(c.Name, c.Cluster, func() error {
		if seen = c.observe(); c.lease != nil && c.lease.alive() {
			seen.LeaseHolder = c.lease.ID
		}
		return nil
	})
	if err != nil {
		return plan.Observation{}, reconcile.Mark(reconcile.ErrUnreachable, err)
	}
	c.locked(func() { c.witness.looked(c.Process, c.Cluster) })
	return seen, nil
}

func (c *connection) observe() plan.Observation {
	seen := plan.Observation{Record: record.Record{Addons: map[string]record.Entry{}}, Holds: c.holds, Stack: c.stack()}
	if c.record != nil {
		seen.Record = *c.record
	}
	for _, key := range c.Addons {
		found := c.find(key)
		seen.Record, seen.Addons = seen.Record.With(key, found.Entry), append(seen.Addons, found)
		for _, needed := range needs[key] {
			if !slices.Contains(c.Addons, needed) && found.Wanted != nil {
				seen.Needed = append(seen.Needed, c.find(needed))
			}
		}
	}
	return seen
}

func (c *connection) stack() plan.Stack {
	stack := c.stacks[c.Name]
	stack.Alerts = c.alerts[c.Name]
	return stack
}

func (c *connection) find(key string) plan.Found {
	a := c.addons[key]
	f := plan.Found{Addon: key, Status: a.status(key), Independent: !slices.Contains(BuiltIn, key), Needs: needs[key]}
	if c.record != nil {
		f.Entry = c.record.Addons[key]
	}
	for _, r := range a.helm {
		r.Own = f.Entry.Newest(func(noted record.Revision) bool {
			return noted.Status.Revision == r.Number && (noted.UID == r.UID || noted.UID == "" && r.Own)
		}) != nil
		f.Helm, f.Owned = append(f.Helm, r.HelmRevision), f.Owned || r.Own
	}
	f.Entry = plan.AsStored(f, time.Now())
	if f.Current() != nil && f.Status.Status == "deployed" && a.drifted {
		f.Drift = []plan.Change{{Op: plan.Update, Kind: "Deployment", Name: key}}
		f.DriftBeyondChange = f.Drift
	}
	if c.Goal == plan.ToConverge || c.Goal == plan.ToAdopt {
		f.Wanted = c.want(key)
		f.Triable = key == BuiltIn[0] && f.Status != nil
	}
	_, wanted := c.File.wanted(c.Cluster, key)
	for _, name := range slices.Sorted(maps.Keys(f.Entry.Objects)) {
		if wanted[name] == "" && a.objects[name] != "" {
			f.LeftBehind = append(f.LeftBehind, plan.Change{Op: plan.Delete, Name: name})
		}
	}
	return plan.WithEdits(f)
}

func (c *connection) want(key string) *plan.Wanted {
	release, objects := c.File.wanted(c.Cluster, key)
	wanted := &plan.Wanted{
		Revision: record.Revision{
			Status:      record.ReleaseStatus{Name: key, Namespace: key, Chart: key, Version: "1"},
			Fingerprint: release.String(), Change: c.File.change(c.Cluster, key),
		},
		Objects: objects, Effect: record.NewEdit(key, "(other)", "any"), VersionChosen: true, Awaited: true,
	}
	for _, name := range slices.Sorted(maps.Keys(release)) {
		setting := record.NewEdit(key, name, release[name])
		if name == "token" {
			setting = record.NewSecretEdit(key, name, c.Name+release[name])
			wanted.Shared = map[record.Edit]record.Edit{setting: record.NewSecretEdit(key, name, fmt.Sprint(c.key, release[name]))}
		}
		wanted.Revision.Settings = append(wanted.Revision.Settings, setting)
	}
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		wanted.Revision.Objects += name + "=" + objects[name] + " "
		wanted.Revision.ObjectSettings = append(wanted.Revision.ObjectSettings, record.NewEdit(key, name, objects[name]))
	}
	return wanted
}
