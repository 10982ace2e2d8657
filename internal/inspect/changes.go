package inspect

import (
	"context"
	"slices"
	"time"

	"fleet/internal/check"
	"fleet/internal/diff"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/probe"
	"fleet/stacks/helmopts"
)

// describe fills in the report's diffs and findings.
func (a *Addon) describe(ctx context.Context, extras []Drift, options Options) error {
	describer := diff.Describer{Secrets: a.cluster.Secrets, Full: options.Full}
	for _, drift := range slices.Concat(a.Drift, extras) {
		isExtra := slices.Contains(a.Wanted.Extras, drift.Object)
		if isExtra {
			a.hideLive(drift)
		}
		change := describer.Updated(drift.Object.Ref, drift.Edits)
		if drift.Live == nil {
			var err error
			if change, err = describer.Created(drift.Object); err != nil {
				return err
			}
		} else if len(drift.Edits) == 0 {
			continue
		}
		if isExtra && a.extraChanged(drift.Object) {
			for i := range change.Fields {
				change.Fields[i].By, change.Fields[i].At = "", time.Time{}
			}
			a.Report.Changes = append(a.Report.Changes, change)
		} else {
			a.Report.Drift = append(a.Report.Drift, change)
		}
	}
	if !options.Changes || !a.Action.RollsOut() {
		return nil
	}

	before := a.Deployed
	if a.Action == plan.Adopt {
		taken, err := a.TakenOver()
		if err != nil {
			return err
		}
		before = slices.Concat(before, taken)
	}
	if a.Action != plan.Configure {
		changes, err := a.between(ctx, describer, before, a.Target.Objects, a.Status == nil || a.Status.Version == PlainVersion)
		if err != nil {
			return err
		}
		a.Report.Changes = append(changes, a.Report.Changes...)
	}
	return a.check(ctx, before)
}

// between describes the way from one manifest to another. Only documents whose text differs
// are decoded. With defaulted, the old one was made of live objects.
func (a *Addon) between(ctx context.Context, describer diff.Describer, old, wanted manifest.Set, defaulted bool) (changes []plan.Change, err error) {
	for _, object := range wanted {
		before := counterpart(old, object.Ref)
		if before == nil {
			created, err := describer.Created(object)
			if err != nil {
				return nil, err
			}
			changes = append(changes, created)
		} else if before.Digest != object.Digest {
			edits, err := diff.Between(before, object)
			if err != nil {
				return nil, err
			}
			if defaulted {
				edits = a.withoutDefaults(ctx, before, edits)
			}
			if len(edits) > 0 {
				changes = append(changes, describer.Updated(object.Ref, edits))
			}
		}
	}
	for _, object := range old {
		if counterpart(wanted, object.Ref) == nil && !object.Kept() {
			changes = append(changes, describer.Deleted(object.Ref))
		}
	}
	return changes, nil
}

func (a *Addon) check(ctx context.Context, deployed manifest.Set) error {
	version, err := a.cluster.capabilities.version()
	if err != nil {
		return err
	}
	release := a.Wanted.toCheck(a.Target)
	release.Deployed, release.ServiceIPs = deployed, a.Entry.ServiceIPs
	release.APIVersions = a.cluster.capabilities.apis
	if a.Status != nil {
		release.DeployedAppVersion = a.Status.AppVersion
	} else if a.Action == plan.Adopt {
		release.DeployedAppVersion = AppVersionOf(deployed)
	}
	live, err := check.Live(ctx, a.cluster.Client, release, version)
	a.Report.Findings = append(check.Static(release), live...)
	for i := range a.Report.Findings {
		finding := &a.Report.Findings[i]
		finding.Cause, finding.Fix = a.cluster.Secrets.Redact(finding.Cause), a.cluster.Secrets.Redact(finding.Fix)
	}
	return err
}

// Probe says what to wait for and ask after a write, given the release's objects.
func (r *Release) Probe(objects manifest.Set) probe.Target {
	return probe.Target{
		Addon: r.Impl, Name: r.Name, Namespace: r.Namespace, Objects: objects,
		Names: r.Addon.Probe.Names, Issue: r.Addon.Probe.Issue, WaitForJobs: helmopts.On(r.Addon.Helm.WaitForJobs),
	}
}
