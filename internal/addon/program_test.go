package addon_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"sigs.k8s.io/yaml"

	"fleet/internal/values"
	"fleet/stacks/certmanager"
	"fleet/stacks/coredns"
	"fleet/stacks/helmopts"
)

// A Go program has no chart at hand, so this also checks what the packages assume of the charts' defaults.
func TestGoProgramsRenderWhatTheFileRenders(t *testing.T) {
	stories := map[string]string{
		"coredns": `{imageRegistry: mirror.test, autoscaler: {enabled: true, image: {pullSecrets: [a, {name: b}]}}, preStopSleep: 3,
			stubDomains: {a.test: [10.0.0.1]}, hpa: {metrics: {type: Pods}}, livenessProbe: {initialDelaySeconds: 0}}`,
		"certManager": `{imageRegistry: mirror.test, webhook: {image: {registry: own.test}, nodeSelector: {a: b}}, no_proxy: [a, b], installCRDs: true,
			nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: a, operator: Exists}]}]}, startupapicheck: {extraArgs: []}, https_proxy: p.test}`,
	}
	eachRelease(t, func(t *testing.T, r release) {
		written := parse(t, stories[r.Key])
		written["helmOptions"] = map[string]any{"version": r.chart.Metadata.Version}
		text, err := json.Marshal(written)
		require.NoError(t, err)
		settings := reflect.New(r.Settings).Interface().(interface {
			Values() (map[string]any, error)
		})
		require.NoError(t, yaml.UnmarshalStrict(text, settings))
		chartValues, err := settings.Values()
		require.NoError(t, err)
		assert.Equal(t, r.render(t, r.values(t, string(text))), r.render(t, chartValues))
	})
}

func TestOnlyWhatWasWrittenReachesTheChart(t *testing.T) {
	file := filepath.Join(t.TempDir(), "values.yaml")
	require.NoError(t, os.WriteFile(file, []byte("{replicaCount: 5, a: file, b: file, serviceType: file}"), 0o600))
	for want, settings := range map[string]interface {
		Values() (map[string]any, error)
	}{
		"replicaCount: 2":                   coredns.Settings{},
		"crds: {enabled: true, keep: true}": certmanager.Settings{},
		"{replicaCount: 0, hpa: {enabled: true, minReplicas: 2}}": coredns.Settings{
			ReplicaCount: new(int32(0)),
			Autoscaling:  &autoscalingv2.HorizontalPodAutoscalerSpec{MinReplicas: new(int32(2))},
		},
		"{replicaCount: 5, a: file, b: null, serviceType: NodePort}": coredns.Settings{
			ServiceType: "NodePort",
			HelmOptions: helmopts.Options{ValueYamlFiles: []string{file}, Values: map[string]any{"b": nil, "serviceType": "raw"}},
		},
	} {
		got, err := settings.Values()
		require.NoError(t, err)
		assert.Equal(t, parse(t, want), got)
	}
}

func TestGoProgramsGetRefusalsAndIssuers(t *testing.T) {
	_, err := coredns.Settings{RBAC: coredns.RBAC{PSPEnable: new(true)}}.Values()
	assert.ErrorContains(t, err, "rbac.pspEnable: ")
	_, err = certmanager.Settings{HelmOptions: helmopts.Options{ReuseValues: new(true)}}.Values()
	assert.ErrorContains(t, err, "reuseValues: ")
	_, err = certmanager.Settings{ImageNamespace: "a", HelmOptions: helmopts.Options{Version: "v1.19.6-standin"}}.Values()
	assert.ErrorContains(t, err, "imageNamespace: chart v1.19.6-standin doesn't have")

	objects, err := certmanager.Settings{ClusterIssuers: map[string]map[string]any{"a": parse(t, "selfSigned: {}")}}.Objects()
	require.NoError(t, err)
	assert.Equal(t, []map[string]any{parse(t, "{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: a}, spec: {selfSigned: {}}}")}, objects)
}

func BenchmarkValuesToRelease(b *testing.B) {
	for key, layer := range map[string]string{
		"coredns":     "{imageRegistry: mirror.test, upstreams: [10.0.0.1], stubDomains: {a.test: [10.0.0.2]}, service: {clusterIP: 10.0.0.10}}",
		"certManager": "{imageRegistry: mirror.test, clusterIssuers: {a: {selfSigned: {}}}, webhook: {securePort: 10260}}",
	} {
		b.Run(key, func(b *testing.B) {
			r := official(b, key, supported[key][0])
			typed, _ := r.SettingsToValues(values.FromAny(parse(b, layer), values.Origin{}))
			merged, chart := values.Merge(r.Defaults, typed), values.Chart{Version: r.Version, Defaults: r.chart.Values}
			for b.Loop() {
				r.ValuesToRelease(merged, chart)
			}
		})
	}
}
