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
		Objects: rendered.Objects, Beside: w.Extras, Rendered: rendered, Values: w.Values,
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
func (a *Addon) refuseManaged(ctx context.Context, objects []*unstructured.Unstructured) (bool, error) {
	managed, err := adopt.FirstManaged(ctx, a.cluster.Client, a.Release.Impl, objects...)
	if managed != nil {
		a.refuse(fmt.Sprintf("%s is reconciling %s, and would undo fleet's writes; first %s", managed.Name, manifest.RefOf(managed.Object), managed.Release))
	}
	return managed != nil, err
}
