// Package certmanager turns typed settings into the values of the official
// cert-manager chart, and into the ClusterIssuers that go beside it.
package certmanager

import (
	"cmp"
	"reflect"
	"sync"

	"fleet/internal/addon/translate"
	"fleet/internal/values"
)

// The release and the chart that are used unless helmOptions name others.
const (
	Release   = "cert-manager"
	Namespace = "cert-manager"
	Chart     = "cert-manager"
	Repo      = "https://charts.jetstack.io"
	Version   = "v1.21.1"
)

// Values returns the chart's values: fleet's default, HelmOptions' files and raw
// values, and the translated settings. It fails on a setting that fleet refuses.
func (s Settings) Values() (map[string]any, error) {
	final, _, err := s.finish()
	if err != nil {
		return nil, err
	}
	return final.Any().(map[string]any), nil
}

// Objects returns the manifests of IssuerSecrets and then of ClusterIssuers, which are not part of the release.
func (s Settings) Objects() ([]map[string]any, error) {
	_, extras, err := s.finish()
	if err != nil {
		return nil, err
	}
	objects := make([]map[string]any, len(extras))
	for i, extra := range extras {
		objects[i] = extra.Any().(map[string]any)
	}
	return objects, nil
}

func (s Settings) finish() (*values.Node, []*values.Node, error) {
	merged, err := translate.Layers(s, s.HelmOptions, Defaults(), Respell)
	if err != nil {
		return nil, nil, err
	}
	final, extras, problems := Finish(merged, values.Chart{
		Version:   translate.Pinned(s.HelmOptions, Version),
		Namespace: cmp.Or(s.HelmOptions.Namespace, Namespace),
	})
	return final, extras, values.Join(problems)
}

// Defaults is the lowest layer. The chart leaves out the CRDs, without which cert-manager can't start.
func Defaults() *values.Node {
	return translate.Typed(values.FromAny(map[string]any{"crds": map[string]any{"enabled": true, "keep": true}}, values.Origin{}))
}

// Respell turns one layer's typed settings into the chart's spelling.
func Respell(typed *values.Node) (*values.Node, []values.Problem) {
	d := translate.Layer(typed)
	d.Rename("extraVolumes", "volumes")
	d.Rename("extraVolumeMounts", "volumeMounts")
	d.Rename("prometheus.serviceMonitor", "prometheus.servicemonitor")
	d.Rename("cainjector.podSecurityContext", "cainjector.securityContext")
	d.PullSecrets("global.imagePullSecrets")
	respellCRDs(d)
	for _, pod := range []string{"", "cainjector.", "startupapicheck.", "webhook."} {
		respellNodeTerms(d, pod)
	}

	d.FixedProbes("livenessProbe", "webhook.livenessProbe", "webhook.readinessProbe")
	d.RefuseSet("cainjector.timeoutSeconds", "the CA injector has no timeout; use webhook.timeoutSeconds")
	d.RefuseOther("global.podSecurityPolicy.enabled", false, "PodSecurityPolicy left Kubernetes in 1.25; remove it, and use securityContext and containerSecurityContext")
	d.RefuseOther("global.podSecurityPolicy.useAppArmor", true, "PodSecurityPolicy left Kubernetes in 1.25; remove it, and use securityContext.appArmorProfile")
	d.RefuseOther("acmesolver.image.pullPolicy", "IfNotPresent", "the chart never reads it; remove it, and pin acmesolver.image.digest to be sure of the image")
	refuseOutside(d, "global.logLevel", 0, 6)
	refuseOutside(d, "webhook.timeoutSeconds", 1, 30)
	return d.Values, d.Problems
}

var spans = sync.OnceValue(func() []translate.Span { return translate.Spans(reflect.TypeFor[Settings]()) })

// Finish turns the merged layers into the chart's values, and the issuers' Secrets followed by the issuers.
func Finish(merged *values.Node, chart values.Chart) (final *values.Node, extras []*values.Node, problems []values.Problem) {
	atHand := chart.Defaults != nil
	if !atHand {
		chart.Defaults = assumedDefaults(chart.Version)
	}
	d := translate.Merged(merged, chart)
	finishCRDs(d)
	if atHand {
		d.DropIdleNulls()
	}
	d.RefuseLacking(spans())
	if hosts := d.Get("no_proxy"); hosts.Is(values.List) && hosts.Typed {
		d.Set("no_proxy", translate.Join("", hosts, ","))
	}
	finishImages(d)
	extras = takeIssuers(d)
	return d.Values, extras, d.Problems
}

// respellCRDs makes crds.enabled the one switch. As in the chart, either spelling turns the
// CRDs on within a layer. The null clears an installCRDs in the raw values of earlier layers.
func respellCRDs(d *translate.Draft) {
	if older := d.Take("installCRDs"); older.Truthy() || older != nil && d.Get("crds.enabled") == nil {
		d.Set("crds.enabled", older)
	}
	if enabled := d.Get("crds.enabled"); enabled != nil {
		d.Set("installCRDs", translate.From(enabled, nil))
	}
}

// finishCRDs lets a raw installCRDs beat the crds.enabled below it, as the chart fails when both are on.
func finishCRDs(d *translate.Draft) {
	d.Take("installCRDs")
	if d.Get("installCRDs").IsSet() {
		d.Take("crds.enabled")
	}
}

func respellNodeTerms(d *translate.Draft, pod string) {
	from := pod + "nodeSelector.nodeSelectorTerms"
	terms := d.Take(from)
	if terms == nil {
		return
	}
	to := pod + "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution"
	if d.Get(to).IsSet() {
		// Terms are alternatives, so joining the two lists would widen what each means to narrow.
		d.Refuse(terms, from, "becomes %s, which is set too; write all the terms there", to)
		return
	}
	if terms.Truthy() || terms.Append {
		d.Set(to+".nodeSelectorTerms", terms)
	} else {
		d.Set(to, translate.From(terms, nil))
	}
}

func refuseOutside(d *translate.Draft, path string, least, most float64) {
	if value := d.Get(path); value.IsSet() {
		if number, _ := value.Value.(float64); number < least || number > most {
			d.Refuse(value, path, "want a number from %v to %v", least, most)
		}
	}
}
