// Package chartvalues turns the typed settings of stacks/coredns into the values of the official chart.
// It is apart from its parent so that the public package can use it and link no client.
package chartvalues

import (
	"reflect"
	"slices"
	"sync"

	"fleet/internal/addon/spec"
	"fleet/internal/addon/translate"
	"fleet/internal/values"
)

// The release and the chart that are used unless helmOptions name others.
const (
	Release   = "coredns"
	Namespace = "kube-system"
	Chart     = "coredns"
	Repo      = "https://coredns.github.io/helm"
	Version   = "1.46.2"
)

// Kind describes the add-on, given the type of its settings.
func Kind(settings reflect.Type) *spec.Kind {
	return &spec.Kind{
		Key: "coredns", Component: "fleet:addons:CoreDNS",
		Release: Release, Namespace: Namespace, Chart: Chart, Repo: Repo, Version: Version,
		Settings: settings, Defaults: defaults(),
		Translator: translator{sync.OnceValue(func() []translate.Span { return translate.Spans(settings) })},
		ProbeKeys:  []string{"names", "trial"},
		Imageless:  []string{"servers", "zoneFiles"},
	}
}

type translator struct {
	// spans are the settings that only some chart versions have.
	spans func() []translate.Span
}

// defaults is the lowest layer. With the chart's single replica, every restart is an outage.
func defaults() *values.Node {
	return translate.Typed(values.FromAny(map[string]any{"replicaCount": 2}, values.Origin{}))
}

// SettingsToValues turns one layer's typed settings into the chart's spelling.
func (translator) SettingsToValues(typed *values.Node) (*values.Node, []values.Problem) {
	d := translate.Layer(typed)
	d.Rename("rbac.name", "serviceAccount.name")
	d.RefuseOther("rbac.pspEnable", false, "PodSecurityPolicy left Kubernetes in 1.25; remove it, and use podSecurityContext and securityContext")
	d.PullSecrets("image.pullSecrets")
	d.PullSecrets("autoscaler.image.pullSecrets")
	d.FixedProbes("livenessProbe", "readinessProbe", "autoscaler.livenessProbe")
	translateHPA(d)
	checkSecretMounts(d)
	checkZoneFileNames(d)
	return d.Values, d.Problems
}

// ValuesToRelease turns the merged layers into the chart's values. CoreDNS has no objects beside its release.
func (t translator) ValuesToRelease(merged *values.Node, chart values.Chart) (final *values.Node, objects []*values.Node, problems []values.Problem) {
	atHand := chart.Defaults != nil
	if !atHand {
		chart.Defaults = assumedDefaults()
	}
	d := translate.Merged(merged, chart)
	if atHand {
		d.DropIdleNulls()
	}
	d.RefuseLacking(t.spans())
	refuseTwoAutoscalers(d)
	if monitor := d.Get("prometheus.monitor.enabled"); monitor.IsTyped() && monitor.Truthy() && !d.Get("prometheus.service.enabled").IsSet() {
		d.Set("prometheus.service.enabled", monitor)
	}
	resolveServers(d)
	keepOnePod(d)
	checkZoneFilesServed(d)
	if registry := d.Registry(); registry != nil {
		for _, path := range []string{"image.repository", "autoscaler.image.repository"} {
			if image := d.Effective(path); image != nil {
				d.Set(path, d.Mirrored(registry, image, path))
			}
		}
		d.MirrorContainers(registry, "extraContainers", "initContainers", "autoscaler.extraContainers")
	}
	return d.Values, nil, d.Problems
}

// keepOnePod has a rollout start the new pod before it ends the old, where there may be only one. The chart would do the reverse.
func keepOnePod(d *translate.Draft) {
	atMostOne := func(path string) bool { return slices.Contains([]string{"", "0", "1"}, d.Effective(path).Text()) }
	// Pods that can't share a node may be scaled to fill every node, and then have none to start on.
	exclusive := d.Get("affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution").Truthy() ||
		slices.ContainsFunc(d.Get("servers").Elements(), func(server *values.Node) bool { return server.Get("hostPort").Truthy() })
	alone := d.Effective("replicaCount").Text() == "1"
	switch {
	case d.Get("hpa.enabled").Truthy():
		alone = atMostOne("hpa.minReplicas") && !exclusive
	case d.Get("autoscaler.enabled").Truthy():
		alone = atMostOne("autoscaler.min") && !exclusive
	}
	surge := d.Get("rollingUpdate.maxSurge").Text()
	if alone && !d.Get("rollingUpdate.maxUnavailable").IsSet() && surge != "0" && surge != "0%" {
		d.Set("rollingUpdate.maxUnavailable", translate.Typed(values.FromAny(0, values.Origin{})))
	}
}

func translateHPA(d *translate.Draft) {
	if metrics := d.Get("hpa.metrics"); metrics.Is(values.Map) {
		d.Set("hpa.metrics", translate.From(metrics, []any{metrics}))
	}
	// Go's HorizontalPodAutoscalerSpec writes these two even when they are unset.
	if target := d.Get("autoscaling.scaleTargetRef"); translate.AsksFor(target) {
		d.Refuse(target, "autoscaling.scaleTargetRef", "the chart always scales its own Deployment; remove it, and use deployment.name for another name")
	}
	spec := d.Take("autoscaling").Without([]string{"scaleTargetRef"})
	if spec.Get("maxReplicas").Text() == "0" {
		spec = spec.Without([]string{"maxReplicas"})
	}
	switch {
	case spec.Is(values.Map):
		d.Add("hpa", spec.With([]string{"enabled"}, translate.From(spec, true)), "autoscaling")
	case spec.Is(values.Null) && d.Get("hpa.enabled") == nil:
		d.Set("hpa.enabled", translate.From(spec, false))
	}
}

func refuseTwoAutoscalers(d *translate.Draft) {
	hpa, proportional := d.Get("hpa.enabled"), d.Get("autoscaler.enabled")
	if hpa.Truthy() && proportional.Truthy() && (hpa.Typed || proportional.Typed) {
		d.Refuse(hpa, "hpa.enabled", "hpa (or autoscaling) and autoscaler are both enabled, and then the chart creates neither; set hpa.enabled or autoscaler.enabled to false")
	}
}

func checkSecretMounts(d *translate.Draft) {
	for i, mount := range d.Get("extraSecrets").Elements() {
		for _, key := range mount.Keys() {
			if key != "name" && key != "mountPath" && key != "defaultMode" && mount.Get(key).IsSet() {
				d.Refuse(mount.Get(key), "extraSecrets"+values.Index(i)+"."+key, "the chart reads only name, mountPath and defaultMode here; use extraVolumes and extraVolumeMounts")
			}
		}
	}
}

// assumedDefaults stands in for the chart's values.yaml in Go programs, which have
// no chart at hand. It holds only what the translations start from.
func assumedDefaults() map[string]any {
	return map[string]any{
		"image":      map[string]any{"repository": "coredns/coredns"},
		"autoscaler": map[string]any{"image": map[string]any{"repository": "registry.k8s.io/cpa/cluster-proportional-autoscaler"}},
		"servers": []any{map[string]any{
			"zones": []any{map[string]any{"zone": ".", "use_tcp": true}},
			"port":  dnsPort,
			"plugins": []any{
				map[string]any{"name": "errors"},
				map[string]any{"name": "health", "configBlock": "lameduck 10s"},
				map[string]any{"name": "ready"},
				map[string]any{"name": "kubernetes", "parameters": "cluster.local " + reverseZones, "configBlock": "pods insecure\nfallthrough " + reverseZones + "\nttl 30"},
				map[string]any{"name": "prometheus", "parameters": metricsAddress},
				map[string]any{"name": "forward", "parameters": ". /etc/resolv.conf"},
				map[string]any{"name": "cache", "parameters": 30},
				map[string]any{"name": "loop"},
				map[string]any{"name": "reload"},
				map[string]any{"name": "loadbalance"},
			},
		}},
	}
}
