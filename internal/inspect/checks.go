package inspect

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/adopt"
	"fleet/internal/chart"
	"fleet/internal/check"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/probe"
	"fleet/stacks/helmopts"
)

// Validate renders the release, and returns what that shows with no cluster at hand.
func (w *Wanted) Validate(ctx context.Context) ([]plan.Finding, error) {
	rendered, err := w.Render(ctx, Capabilities{})
	if unset, ok := errors.AsType[*chart.UnsetError](err); ok {
		return check.Unrenderable(w.toCheck(&chart.Rendered{}), unset), nil
	}
	if err != nil {
		return nil, err
	}
	return check.Static(w.toCheck(rendered)), nil
}

// toCheck leaves out the hooks and CRDs that helmOptions tell Helm to skip.
func (w *Wanted) toCheck(rendered *chart.Rendered) check.Release {
	release := check.Release{
		Addon: w.Impl, Name: w.Helm.Name, Namespace: w.Helm.Namespace, Version: w.Chart.Version, AppVersion: w.Chart.AppVersion,
		Objects: rendered.Objects, Beside: w.Beside, Rendered: rendered, Values: w.Values,
		Allow: w.Allow, Source: w.Settings.Source, SecretPaths: w.Settings.SecretPaths,
	}
	if !w.Helm.SkipsHooks() {
		release.Hooks = rendered.Hooks
	}
	if !helmopts.On(w.Helm.SkipCrds) {
		release.CRDs = rendered.CRDs
	}
	return release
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
	release.APIVersions = r.look.apis
	if r.Status != nil {
		release.DeployedAppVersion = r.Status.AppVersion
	} else if adopting {
		release.DeployedAppVersion = AppVersionOf(deployed)
	}
	live, err := check.Live(ctx, r.look.Client, release, version)
	r.report(append(check.Static(release), live...))
	return err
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
	target := probe.Target{
		Addon: r.Impl, Name: r.Name, Namespace: r.Namespace, Objects: objects, Before: r.Before, Allow: r.Config.Allow,
		Names: r.Config.Probe.Names, Issue: r.Config.Probe.Issue, WaitForJobs: helmopts.On(r.Config.Helm.WaitForJobs),
	}
	if r.Spec != nil {
		target.Beside = r.Spec.Beside
	}
	return target
}
