package inspect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"fleet/internal/chart"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/memo"
	"fleet/stacks/helmopts"
)

// Capabilities are what a chart may ask about a cluster. The zero value is Helm's default.
type Capabilities struct {
	KubeVersion string
	APIVersions []string
	// Upgrades is the release's latest revision, or 0.
	Upgrades int
	Lookup   chart.Lookup
}

// Render gives the manifests. Its error holds no secret of the file's.
func (w *Wanted) Render(ctx context.Context, on Capabilities) (*chart.Rendered, error) {
	w.renderedFor = on
	rendered, err := w.renderWith(ctx, w.Values)
	if err == nil {
		return rendered, nil
	}
	if invalid, ok := errors.AsType[*chart.SchemaError](err); ok {
		faults := make([]string, len(invalid.Faults))
		for i, fault := range invalid.Faults {
			faults[i] = fmt.Sprintf("%s: %s", w.Settings.Source(fault.Path...), fault.Text)
		}
		return nil, fmt.Errorf("the values of %s don't fit the schema of chart %s %s: %s", w.Kind.Key, w.Chart.Name, w.Chart.Version, strings.Join(faults, "; "))
	}
	return nil, fmt.Errorf("%s: rendering %s: %w", w.Origin, w.Kind.Key, w.withoutSecrets(ctx, err))
}

// renderWith repeats the latest render with other values. Its error may quote them.
func (w *Wanted) renderWith(ctx context.Context, values map[string]any) (*chart.Rendered, error) {
	return w.Chart.Render(ctx, w.release(values))
}

func (w *Wanted) release(values map[string]any) chart.Release {
	on := w.renderedFor
	return chart.Release{
		Name: w.Helm.Name, Namespace: w.Helm.Namespace, Values: values, PostRender: w.Helm.Postrender, Lint: helmopts.On(w.Helm.Lint),
		KubeVersion: on.KubeVersion, APIVersions: on.APIVersions, Upgrades: on.Upgrades, Lookup: on.Lookup,
	}
}

// ErrNeedsCluster says that a chart fails for want of something that it looks up.
var ErrNeedsCluster = errors.New("the chart needs an object that it looks up in the cluster")

// RenderAnywhere renders with no cluster at hand. A chart that insists on an API is told that it is served.
func (w *Wanted) RenderAnywhere(ctx context.Context) (*chart.Rendered, error) {
	rendered, failure := w.Render(ctx, Capabilities{})
	if failure == nil {
		return rendered, nil
	}
	if w.Chart.UsesAPIVersions() {
		if rendered, failure = w.Render(ctx, w.EveryAPI()); failure == nil {
			return rendered, nil
		}
	}
	if on := w.renderedFor; w.Chart.LooksUp(w.Values) {
		on.Lookup = func(manifest.Ref) (map[string]any, error) {
			return map[string]any{"metadata": map[string]any{}, "data": map[string]any{}, "spec": map[string]any{}, "status": map[string]any{}}, nil
		}
		if _, err := w.Render(ctx, on); err == nil || err.Error() != failure.Error() {
			return nil, fmt.Errorf("%w: %w", ErrNeedsCluster, failure)
		}
	}
	return nil, failure
}

// EveryAPI is a cluster that serves all that the chart asks about.
func (w *Wanted) EveryAPI() Capabilities {
	return Capabilities{APIVersions: slices.Concat([]string(chartutil.DefaultVersionSet), w.Chart.AskedAPIs())}
}

// CRDs returns what a render has in crds/, unless helmOptions leave that out.
func (w *Wanted) CRDs(rendered *chart.Rendered) manifest.Set {
	if helmopts.On(w.Helm.SkipCrds) {
		return nil
	}
	return rendered.CRDs
}

// Hooks returns those of a render that fleet ever has Helm run, which leaves out the ones for `helm test`.
func (w *Wanted) Hooks(rendered *chart.Rendered) manifest.Set {
	if w.Helm.SkipsHooks() {
		return nil
	}
	return rendered.Hooks.Running("install", "upgrade", "rollback", "delete")
}

// All returns every object that the add-on may put in a cluster.
func (w *Wanted) All(rendered *chart.Rendered) manifest.Set {
	return slices.Concat(w.CRDs(rendered), rendered.Objects, w.Hooks(rendered), w.Beside)
}

// twinOf renders once more as the latest render did, at another time and with other data in the Secrets
// that it looks up. What differs is what the chart makes up or takes from those. It is nil if that fails.
func (w *Wanted) twinOf(ctx context.Context) *chart.Rendered {
	release := w.release(w.Values)
	release.Twin = true
	return w.renderDisguised(ctx, release)
}

// renderDisguised returns a render that holds nothing of the Secrets that it looks up, or nil.
func (w *Wanted) renderDisguised(ctx context.Context, release chart.Release) *chart.Rendered {
	for _, lookup := range disguises(release.Lookup) {
		release.Lookup = lookup
		if twin, err := w.Chart.Render(ctx, release); err == nil {
			return twin
		}
	}
	return nil
}

// disguises returns lookups that give no Secret away: one that finds other data, and for a chart that can't bear that one that finds none.
func disguises(lookup chart.Lookup) []chart.Lookup {
	if lookup == nil {
		return []chart.Lookup{nil}
	}
	disguise := func(change func(map[string]any) map[string]any) chart.Lookup {
		return func(ref manifest.Ref) (map[string]any, error) {
			found, err := lookup(ref)
			if ref.Kind == "Secret" && found != nil {
				found = change(found)
			}
			return found, err
		}
	}
	return []chart.Lookup{disguise(withOtherData), disguise(func(map[string]any) map[string]any { return nil })}
}

func withOtherData(secret map[string]any) map[string]any {
	data, _ := secret["data"].(map[string]any)
	for key := range data {
		data[key] = "b3RoZXI="
	}
	items, _ := secret["items"].([]any)
	for _, item := range items {
		fields, _ := item.(map[string]any)
		withOtherData(fields)
	}
	return secret
}

// renderForCluster makes Target what Helm will render: for this cluster, once the add-ons before this one and its own crds/ are there.
func (r *Release) renderForCluster(ctx context.Context) (err error) {
	w := r.Spec
	var on Capabilities
	if on.KubeVersion, err = r.look.version(); err != nil {
		return err
	}
	if w.Chart.UsesAPIVersions() {
		if on.APIVersions, err = r.look.apis(); err != nil {
			return err
		}
		if coming := r.comingAPIs(); len(coming) > 0 {
			on.APIVersions = slices.Compact(slices.Sorted(slices.Values(slices.Concat(on.APIVersions, coming))))
		}
	}
	if r.Status != nil && w.Chart.CountsRevisions(w.Values) {
		on.Upgrades = r.Latest().Number
	}
	readSecret := false
	if w.Chart.LooksUp(w.Values) {
		on.Lookup = r.lookup(ctx, &readSecret)
	}
	if r.Target, err = w.Render(ctx, on); err == nil || !readSecret {
		return err
	}
	// The error may quote the Secret, unless it is the same with other data.
	on.Lookup = disguises(on.Lookup)[0]
	if _, disguised := w.Render(ctx, on); disguised != nil && disguised.Error() == err.Error() {
		return err
	}
	return fmt.Errorf("%s: rendering %s fails at %s, on data that it looks up in a Secret; to read the error, run `helm template --dry-run=server` with the same values",
		w.Origin, w.Kind.Key, templateSpot.FindString(err.Error()))
}

var templateSpot = regexp.MustCompile(`[\w./-]+/templates/[\w./-]+(:\d+)*`)

// lookup reads each object once, so that a twin sees the same. A kind that isn't served has none.
func (r *Release) lookup(ctx context.Context, readSecret *bool) chart.Lookup {
	seen := memo.New[manifest.Ref, map[string]any](0)
	return func(ref manifest.Ref) (map[string]any, error) {
		found, err := seen.Get(ref, func() (map[string]any, error) { return lookUp(context.WithoutCancel(ctx), r.look.Client, ref) })
		if found == nil {
			return nil, err
		}
		*readSecret = *readSecret || ref.Kind == "Secret"
		return runtime.DeepCopyJSON(found), err // a template may change it
	}
}

func lookUp(ctx context.Context, c *kube.Client, ref manifest.Ref) (map[string]any, error) {
	at, err := c.Locate(ctx, ref, "")
	if errors.Is(err, kube.ErrNotServed) || err == nil && ref.Name != "" && ref.Namespace == "" && !ref.IsCustom() && !ref.IsClusterWide() {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if ref.Name == "" {
		list, err := c.In(at).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		return maps.Clone(list.UnstructuredContent()), nil
	}
	one, err := kube.OrNil(c.In(at).Get(ctx, ref.Name, metav1.GetOptions{}))
	if one == nil {
		return nil, err
	}
	return one.Object, nil
}

// findGenerated learns where the wanted release has what its chart makes up, and returns those places.
func (r *Release) findGenerated(ctx context.Context) []string {
	if !r.Spec.Chart.MayVary(r.Spec.Values) {
		return nil
	}
	var twins manifest.Set // with none, no value is known to be the same each time
	if twin := r.Spec.twinOf(ctx); twin != nil {
		twins = twin.Objects
	}
	places := r.generated.Compare(r.Target.Objects, twins)
	if len(places) > 0 { // Helm makes up others than this render did, and an error may quote those
		r.look.Secrets.Entrust(r.Key())
	}
	return places
}
