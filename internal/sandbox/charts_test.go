package sandbox_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/charttest"
	"fleet/internal/sandbox/sandboxtest"
)

// render returns a chart's objects, hooks included, by kind and name.
func render(t *testing.T, chartPath, release, values string) map[string]map[string]any {
	chart, err := loader.Load(chartPath)
	require.NoError(t, err)
	helm := action.NewInstall(&action.Configuration{Log: t.Logf})
	helm.ReleaseName, helm.Namespace, helm.DryRun, helm.ClientOnly = release, "add-ons", true, true
	helm.KubeVersion = &chartutil.KubeVersion{Version: "v1.34.0", Major: "1", Minor: "34"}
	rendered, err := helm.Run(chart, parseValues(t, values))
	require.NoError(t, err)
	for _, hook := range rendered.Hooks {
		rendered.Manifest += "\n---\n" + hook.Manifest
	}
	objects := map[string]map[string]any{}
	for _, text := range releaseutil.SplitManifests(strings.ReplaceAll(rendered.Manifest, "-standin", "")) {
		if object := (unstructured.Unstructured{Object: parseValues(t, text+"\n")}); object.GetKind() != "" {
			objects[object.GetKind()+"/"+object.GetName()] = object.Object
		}
	}
	return objects
}

// assertWithin checks that all that the stand-in renders is in the official object too.
func assertWithin(t *testing.T, path string, standIn, official any) {
	switch standIn := standIn.(type) {
	case map[string]any:
		official, _ := official.(map[string]any)
		for key, value := range standIn {
			if slices.Contains([]string{"labels", "selector", "resources"}, key) {
				assert.Equal(t, official[key], value, path+"."+key)
			} else if !slices.Contains([]string{"checksum/config", "versions", "rules"}, key) {
				assertWithin(t, path+"."+key, value, official[key])
			}
		}
	case []any:
		official, _ := official.([]any)
		if strings.HasSuffix(path, ".args") {
			assert.Subset(t, official, standIn, path)
		} else if assert.GreaterOrEqual(t, len(official), len(standIn), path) {
			for i := range standIn {
				assertWithin(t, path, standIn[i], official[i])
			}
		}
	default:
		assert.Equal(t, official, standIn, path)
	}
}

func TestStandInsRenderAsTheOfficialCharts(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ chart, release, values string }{
		{"coredns", "coredns", ""},
		{"coredns", "coredns", zoneValues},
		{"coredns", "dns", `
image: {repository: mirror.example.com/dns, tag: 1.12.4}
nameOverride: resolver
k8sAppLabelOverride: kube-dns
resources: {limits: {cpu: null}}
hpa: {enabled: true, maxReplicas: 5, metrics: [{type: Resource}]}
serviceAccount: {create: true, annotations: {a: b}}
clusterRole: {nameOverride: "system:coredns"}
service: {name: kube-dns, annotations: {c: d}, selector: {k8s-app: kube-dns}}
deployment: {name: dns, dnsPolicy: ClusterFirst, selector: {matchLabels: {k8s-app: kube-dns}}}
customLabels: {team: net}
podLabels: {tier: core}
podAnnotations: {example.com/Owner: net}
env: [{name: A, value: b}]
tolerations: [{operator: Exists}]
priorityClassName: system-cluster-critical
livenessProbe: {enabled: false}
extraConfig: {import: {parameters: /etc/more/*.conf}}
servers:
  - {port: 5353, servicePort: 53, zones: [{zone: a.test}, {zone: b.test}], plugins: [{name: whoami}]}
  - {port: 853, zones: [{scheme: "tls://"}], plugins: [{name: prometheus, parameters: ":9253"}]}`},
		{"coredns", "coredns", "{isClusterService: false, fullnameOverride: authoritative, replicaCount: 0, rbac: {create: false}}"},
		{"cert-manager", "cert-manager", "crds: {enabled: true}"},
		{"cert-manager", "certs", `
imageRegistry: mirror.example.com
global: {logLevel: 4}
replicaCount: 2
image: {tag: v1.21.0}
extraArgs: [--enable-certificate-owner-ref]
extraEnv: [{name: A, value: b}]
https_proxy: http://proxy.example.com
no_proxy: 10.96.0.1
podLabels: {tier: core}
resources: {requests: {cpu: 10m}}
serviceAccount: {name: issuer, annotations: {a: b}}
acmesolver: {image: {repository: mirror.example.com/solver, digest: "sha256:abc"}}
webhook: {securePort: 10260, hostNetwork: true, timeoutSeconds: 5, replicaCount: 3, podAnnotations: {c: d}}`},
	} {
		official := render(t, charttest.Official(t, test.chart, officialVersions[test.chart]), test.release, test.values)
		standIn := render(t, sandboxtest.Chart(t, test.chart), test.release, test.values)
		require.NotEmpty(t, standIn)
		if test.chart == "coredns" {
			assert.Len(t, standIn, len(official))
		}
		for name, object := range standIn {
			assertWithin(t, name, object, official[name])
		}
	}
}
