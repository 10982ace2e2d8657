// Package chartvalues turns the typed settings of stacks/certmanager into the values of the official chart.
// It is apart from its parent so that the public package can use it and link no client.
package chartvalues

import (
	"reflect"
	"sync"

	"fleet/internal/addon/spec"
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

// Kind describes the add-on, given the type of its settings.
func Kind(settings reflect.Type) *spec.Kind {
	return &spec.Kind{
		Key: "certManager", Component: "fleet:addons:CertManager",
		Release: Release, Namespace: Namespace, Chart: Chart, Repo: Repo, Version: Version,
		Settings: settings, Defaults: defaults(),
		Translator: translator{sync.OnceValue(func() []translate.Span { return translate.Spans(settings) })},
		ProbeKeys:  []string{"issue"},
	}
}

type translator struct {
	// spans are the settings that only some chart versions have.
	spans func() []translate.Span
}

// defaults is the lowest layer. The chart leaves out the CRDs, without which cert-manager can't start.
func defaults() *values.Node {
	return translate.Typed(values.FromAny(map[string]any{"crds": map[string]any{"enabled": true, "keep": true}}, values.Origin{}))
}

// SettingsToValues turns one layer's typed settings into the chart's spelling.
func (translator) SettingsToValues(typed *values.Node) (*values.Node, []values.Problem) {
	d := translate.Layer(typed)
	d.Rename("extraVolumes", "volumes")
	d.Rename("extraVolumeMounts", "volumeMounts")
	d.Rename("prometheus.serviceMonitor", "prometheus.servicemonitor")
	d.Rename("cainjector.podSecurityContext", "cainjector.securityContext")
	d.PullSecrets("global.imagePullSecrets")
	translateCRDs(d)
	for _, pod := range []string{"", "cainjector.", "startupapicheck.", "webhook."} {
		translateNodeTerms(d, pod)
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

// ValuesToRelease turns the merged layers into the chart's values, and the issuers' Secrets followed by the issuers.
func (t translator) ValuesToRelease(merged *values.Node, chart values.Chart) (final *values.Node, objects []*values.Node, problems []values.Problem) {
	atHand := chart.Defaults != nil
	if !atHand {
		chart.Defaults = assumedDefaults(chart.Version)
	}
	d := translate.Merged(merged, chart)
	preferInstallCRDs(d)
	if atHand {
		d.DropIdleNulls()
	}
	d.RefuseLacking(t.spans())
	if hosts := d.Get("no_proxy"); hosts.Is(values.List) && hosts.Typed {
		d.Set("no_proxy", translate.Join("", hosts, ","))
	}
	resolveImages(d)
	objects = takeIssuers(d)
	return d.Values, objects, d.Problems
}

// translateCRDs makes crds.enabled the one switch. As in the chart, either spelling turns the
// CRDs on within a layer. The null clears an installCRDs in the raw values of earlier layers.
func translateCRDs(d *translate.Draft) {
	if older := d.Take("installCRDs"); older.Truthy() || older != nil && d.Get("crds.enabled") == nil {
		d.Set("crds.enabled", older)
	}
	if enabled := d.Get("crds.enabled"); enabled != nil {
		d.Set("installCRDs", translate.From(enabled, nil))
	}
}

// preferInstallCRDs lets a raw installCRDs beat the crds.enabled below it, as the chart fails when both are on.
func preferInstallCRDs(d *translate.Draft) {
	d.Take("installCRDs")
	if d.Get("installCRDs").IsSet() {
		d.Take("crds.enabled")
	}
}

func translateNodeTerms(d *translate.Draft, pod string) {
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
