package inspect

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/addon"
	"fleet/internal/adopt"
	"fleet/internal/chart"
	"fleet/internal/check"
	"fleet/internal/config"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/probe"
	"fleet/stacks/helmopts"
)

// Validate renders the release, and returns what that shows with no cluster at hand. The share is empty if it can't be rendered.
func (w *Wanted) Validate(ctx context.Context) ([]plan.Finding, Share, error) {
	rendered, err := w.RenderAnywhere(ctx)
	if unset, ok := errors.AsType[*chart.UnsetError](err); ok {
		return check.Unrenderable(w.toCheck(&chart.Rendered{}), unset), Share{Addon: w.Addon}, nil
	}
	if err != nil {
		return nil, Share{}, err
	}
	return check.Static(w.toCheck(rendered)), w.Share(rendered), nil
}

// toCheck leaves out the hooks and CRDs that helmOptions tell Helm to skip.
func (w *Wanted) toCheck(rendered *chart.Rendered) check.Release {
	release := check.Release{
		Addon: w.Impl, Name: w.Helm.Name, Namespace: w.Helm.Namespace, Version: w.Chart.Version, AppVersion: w.Chart.AppVersion,
		Objects: rendered.Objects, Beside: w.Beside, Rendered: rendered, Values: w.Values,
		Allow: w.Allow, Source: w.Settings.Source, SecretPaths: w.Settings.SecretPaths,
		CRDs: w.CRDs(rendered), IsMirrored: w.Settings.IsMirrored, Ready: conditionsOf(w.Addon),
	}
	for _, origin := range w.ReadyOrigins {
		release.ReadySources = append(release.ReadySources, origin.String())
	}
	if !w.Helm.SkipsHooks() {
		release.Hooks = rendered.Hooks
	}
	return release
}

func conditionsOf(a *config.Addon) (conditions []probe.Condition) {
	for _, c := range a.Probe.Ready[:len(a.ReadyOrigins)] {
		conditions = append(conditions, probe.Condition{Of: manifest.Ref{APIVersion: c.APIVersion, Kind: c.Kind, Namespace: c.Namespace, Name: c.Name}, Expression: c.Expression})
	}
	return conditions
}

// refuseManaged refuses the adoption of objects that something else reconciles, and tells whether it did.
func (r *Release) refuseManaged(ctx context.Context, objects []*unstructured.Unstructured) (bool, error) {
	managed, err := adopt.FirstManaged(ctx, r.look.Client, r.Impl, objects...)
	if managed != nil {
		r.refuse(fmt.Sprintf("%s is reconciling %s, and would undo fleet's writes; first %s", managed.Name, manifest.RefOf(managed.Object), managed.Release))
	}
	return managed != nil, err
}

func (r *Release) check(ctx context.Context, deployed manifest.Set, adopting bool) error {
	version, err := r.look.version()
	if err != nil {
		return err
	}
	release := r.Spec.toCheck(r.Target)
	release.Deployed, release.ServiceIPs = deployed, r.Entry.ServiceIPs
	release.APIVersions, release.Brings, release.Updates = r.look.apis, r.brings, r.updates
	if release.RunsHelm = r.differs() || adopting; r.differs() {
		release.Withheld = r.withheld(ctx)
	} else {
		release.Objects = r.Deployed // only the objects beside it change, and Target wasn't rendered for this cluster
	}
	if r.Status != nil {
		release.DeployedAppVersion = r.Status.AppVersion
	} else if adopting {
		release.DeployedAppVersion = AppVersionOf(deployed)
	}
	live, err := check.Live(ctx, r.look.Client, release, version)
	r.report(append(check.Static(release), live...))
	return err
}

// warnOfImages is for a release that is in sync. An imageRegistry that reaches none of its images changes nothing, and so meets no check.
func (r *Release) warnOfImages() {
	if r.Config.Kind.IsBuiltIn() || r.differs() || !r.Spec.Settings.HasRegistry() {
		return
	}
	release := r.Spec.toCheck(r.Target)
	release.Objects = r.Deployed
	v, _ := check.NewReview(release) // the check reads no workload
	check.Mirrored(v)
	for _, finding := range v.Findings {
		if !finding.Waived {
			r.Warnings = append(r.Warnings, r.look.Name+": "+r.Key()+": "+r.look.Secrets.Redact(finding.Cause))
		}
	}
}

func (r *Release) report(findings []plan.Finding) {
	r.Findings = findings
	for i := range r.Findings {
		finding := &r.Findings[i]
		finding.Cause, finding.Fix = r.look.Secrets.Redact(finding.Cause), r.look.Secrets.Redact(finding.Fix)
	}
}

// Probe says what to wait for and ask after a write, given the release's objects.
func (r *Release) Probe(objects manifest.Set) probe.Target {
	target := ProbeTarget(r.Config, r.Impl, objects)
	target.Name, target.Namespace, target.Before = r.Name, r.Namespace, r.Before
	if r.Current != nil {
		target.Since = r.Current.Audit.At
	}
	if r.Spec != nil {
		target.Beside = r.Spec.Beside
	}
	return target
}

// ProbeTarget is what the file alone says of how a release with these objects is probed.
func ProbeTarget(a *config.Addon, impl addon.Addon, objects manifest.Set) probe.Target {
	return probe.Target{
		Addon: impl, Name: a.Helm.Name, Namespace: a.Helm.Namespace, Objects: objects, Allow: a.Allow,
		Ready: conditionsOf(a), Names: a.Probe.Names, Issue: a.Probe.Issue, WaitForJobs: helmopts.On(a.Helm.WaitForJobs),
	}
}
