package chart

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/releaseutil"

	"fleet/internal/charttest"
)

func official(t testing.TB, name, version string) ([]byte, *Chart) {
	archive, err := os.ReadFile(charttest.Official(t, name, version))
	require.NoError(t, err)
	chart, err := fromArchive(archive)
	require.NoError(t, err)
	return archive, chart
}

// requireLikeHelm checks Render, and what the provider is handed, against Helm's install.
func requireLikeHelm(t *testing.T, archive []byte, chart *Chart, values map[string]any) *Rendered {
	t.Helper()
	want, err := helmInstall(archive, values)
	require.NoError(t, err)
	got, err := chart.Render(t.Context(), demo(values))
	require.NoError(t, err)
	require.Equal(t, want.Manifest, got.Manifest)
	require.Equal(t, sha256.Sum256([]byte(want.Manifest)), got.Digest)
	require.Len(t, got.Hooks, len(want.Hooks))
	for i, hook := range want.Hooks {
		require.Equal(t, hook.Manifest, got.Hooks[i].Text)
	}

	derived, digest, rest, err := chart.ForProvider(values)
	require.NoError(t, err)
	if digest != chart.Digest {
		provided, err := helmInstall(derived, rest)
		require.NoError(t, err)
		require.Equal(t, want.Manifest, provided.Manifest)
	}
	return got
}

func TestOfficialCharts(t *testing.T) {
	const coreDNS = `
replicaCount: 3
resources: {limits: {cpu: null}}
securityContext: {capabilities: {add: [], drop: null}}
podAnnotations: {Example.com/Mixed.Case: "1000000", gone: null}
terminationGracePeriodSeconds: 1000000
livenessProbe: {enabled: null}
hpa: {enabled: true}
`
	const certManager = `
crds: {enabled: true}
nodeSelector: {kubernetes.io/os: null, Example.com/Pool: infra}
securityContext: {seccompProfile: null}
containerSecurityContext: {capabilities: {drop: []}}
global: {leaderElection: {namespace: addons}}
`
	for _, c := range []struct{ name, version, values string }{
		{"coredns", "1.46.2", ""},
		{"coredns", "1.46.2", coreDNS},
		{"coredns", "1.45.2", coreDNS},
		{"cert-manager", "v1.21.1", ""},
		{"cert-manager", "v1.21.1", certManager},
		{"cert-manager", "v1.20.3", certManager},
		{"cert-manager", "v1.19.6", certManager},
	} {
		t.Run(c.name+" "+c.version, func(t *testing.T) {
			archive, chart := official(t, c.name, c.version)
			rendered := requireLikeHelm(t, archive, chart, parseValues(t, c.values))
			assert.NotEmpty(t, rendered.Objects.OfKind("Deployment"))
			assert.Equal(t, c.name == "coredns", chart.UsesAPIVersions())
		})
	}
}

func TestOfficialSchema(t *testing.T) {
	_, chart := official(t, "cert-manager", "v1.21.1")
	_, err := chart.Render(t.Context(), demo(parseValues(t, "webhook: {securePort: high}")))
	assert.ErrorContains(t, err, "webhook.securePort: got string, want number")
}

func object(kind, name, hook string) string {
	text := fmt.Sprintf("apiVersion: v1\nkind: %s\nmetadata:\n  name: %s\n", kind, name)
	if hook != "" {
		text += "  annotations: {helm.sh/hook: '" + hook + "'}\n"
	}
	return text
}

func TestOrderHooksAndCRDs(t *testing.T) {
	content := sample("dns", "1.0.0",
		"templates/a.yaml", "---\n"+object("Zebra", "z", "")+"---\n---\n"+object("Service", "second", "")+"--- # a comment\n",
		"templates/b.yaml", object("Apple", "a", "")+"---\n"+object("Service", "first", "")+"---\n"+object("Namespace", "ns", ""),
		"templates/hooks.yaml", object("Job", "j", "Post-Install, test")+"---\n"+object("Role", "r", "pre-install")+"---\n"+object("Pod", "p", "someday"),
		"templates/empty.yaml", "{{/* nothing */}}\n",
		"templates/NOTES.txt", "not: [yaml",
		"crds/widgets.yaml", object("CustomResourceDefinition", "widgets", ""),
	).with("sub", sample("sub", "1.0.0", "crds/gadgets.yaml", object("CustomResourceDefinition", "gadgets", "")))

	rendered := requireLikeHelm(t, content.archive(t), content.chart(t), nil)
	assert.Len(t, rendered.Objects, 7)
	assert.Len(t, rendered.Hooks, 2)
	assert.Len(t, rendered.CRDs, 2)
}

func TestSplitDocumentsAgreesWithHelm(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"---", "\n---", "\n", " ", "\r\n", "\t", "a: b", "-", "# c", "\u00a0"}
	for range 5000 {
		var text string
		for range random.IntN(10) {
			text += pieces[random.IntN(len(pieces))]
		}
		got := map[string]string{}
		for i, document := range splitDocuments(text) {
			got[fmt.Sprint("manifest-", i)] = document
		}
		require.Equal(t, releaseutil.SplitManifests(text), got, "%q", text)
	}
}

func TestCapabilities(t *testing.T) {
	chart := sample("dns", "1.0.0", "templates/values.yaml", object("ConfigMap", "c", "")+
		`data: {seen: "{{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has "apps/v1" }}"}`).chart(t)
	for seen, release := range map[string]Release{
		`"v1.35.0 true"`:        {},
		`"v1.31.2-eks-1 false"`: {KubeVersion: "v1.31.2-eks-1", APIVersions: []string{}},
	} {
		rendered, err := chart.Render(t.Context(), release)
		require.NoError(t, err)
		assert.Contains(t, rendered.Manifest, seen)
	}
}

func TestRenderErrors(t *testing.T) {
	const schema = `{"additionalProperties": false, "properties": {
		"greeting": {"type": "string", "pattern": "^hello$"}, "free": {"$ref": "elsewhere.json#/definitions/free"}}}`
	for _, c := range []struct {
		path, text, values, want string
	}{
		{"values.schema.json", schema, "greeting: 3", "greeting: got number, want string"},
		{"values.schema.json", schema, "greeting: " + password, "greeting: must match ^hello$"},
		{"values.schema.json", schema, "{free: 1, greting: hi}", "schema: the chart has no value named greting"},
		{"values.schema.json", "{", "", "values.schema.json of dns"},
		{"templates/bad.yaml", "a: [", "", "dns/templates/bad.yaml"},
		{"templates/bad.yaml", `{{ fail "set a zone" }}`, "", "set a zone"},
		{"Chart.yaml", chartYAML("dns", "1.0.0") + "kubeVersion: '>=1.40'", "", "needs Kubernetes >=1.40, not v1.34.3"},
		{"Chart.yaml", chartYAML("dns", "1.0.0") + "type: library", "", "library chart"},
	} {
		_, err := sample("dns", "1.0.0", c.path, c.text).chart(t).Render(t.Context(), demo(parseValues(t, c.values)))
		require.ErrorContains(t, err, c.want)
		assert.NotContains(t, err.Error(), password)
	}
}

func TestSubchartSchema(t *testing.T) {
	sub := sample("sub", "1.0.0", "values.schema.json", `{"properties": {"greeting": {"type": "string"}}}`)
	_, err := sample("dns", "1.0.0").with("sub", sub).chart(t).Render(t.Context(), demo(parseValues(t, "sub: {greeting: []}")))
	assert.ErrorContains(t, err, "sub.greeting: got array, want string")
}

func TestLint(t *testing.T) {
	release := demo(nil)
	release.Lint = true
	_, err := sample("dns", "1.0.0").chart(t).Render(t.Context(), release)
	require.NoError(t, err)

	chart := sample("dns", "1.0.0", "templates/d.yaml", object("Deployment", "no-selector", "")).chart(t)
	_, err = chart.Render(t.Context(), demo(nil))
	require.NoError(t, err)
	_, err = chart.Render(t.Context(), release)
	assert.ErrorContains(t, err, "lint: templates/d.yaml")
}

func TestPostRender(t *testing.T) {
	chart := sample("dns", "1.0.0").chart(t)
	through := func(script string) (*Rendered, error) {
		release := demo(nil)
		release.PostRender = tempFile(t, []byte("#!/bin/sh\n"+script))
		return chart.Render(t.Context(), release)
	}
	rendered, err := through("sed 's/name: dns/name: renamed/'")
	require.NoError(t, err)
	assert.NotNil(t, rendered.Objects.Find("ConfigMap", "renamed"))
	assert.Equal(t, sha256.Sum256([]byte(rendered.Manifest)), rendered.Digest)

	_, err = through("echo no kustomization >&2; exit 3")
	assert.ErrorContains(t, err, "exit status 3: no kustomization")
	_, err = through("cat >/dev/null")
	assert.ErrorContains(t, err, "wrote no objects")
}

func TestRendersShareNothingButResults(t *testing.T) {
	content := family.with("mutant", sample("mutant", "1.0.0", "templates/a.yaml", `{{ $_ := set .Values "greeting" (print .Values.greeting "!") }}`))
	chart := content.chart(t)
	results := make([]*Rendered, 16)
	var wait sync.WaitGroup
	for i := range results {
		wait.Go(func() {
			var err error
			results[i], err = chart.Render(t.Context(), demo(map[string]any{"n": i / 2, "left": map[string]any{"on": i%4 < 2}}))
			assert.NoError(t, err)
		})
	}
	wait.Wait()
	for i, rendered := range results {
		assert.Same(t, results[i^1], rendered)
		assert.Equal(t, i%4 < 2, strings.Contains(rendered.Manifest, "name: left"))
		assert.NotContains(t, rendered.Manifest, "hello!!")
	}
	assert.Equal(t, content.chart(t).Defaults, chart.Defaults)
	assert.Equal(t, content.chart(t).loaded.Metadata, chart.loaded.Metadata)
}

var benchmarked = map[string]string{"coredns": "1.46.2", "cert-manager": "v1.21.1"}

func benchValues(n int) Release {
	return demo(map[string]any{"replicaCount": n + 1, "crds": map[string]any{"enabled": true}})
}

func BenchmarkLoadAndFirstRender(b *testing.B) {
	for name, version := range benchmarked {
		b.Run(name, func(b *testing.B) {
			for n := 0; b.Loop(); n++ {
				_, chart := official(b, name, version)
				release := benchValues(0)
				release.Name = fmt.Sprint("demo", n) // so that no parsed document is reused
				_, err := chart.Render(b.Context(), release)
				require.NoError(b, err)
			}
		})
	}
}

func BenchmarkDistinctValues(b *testing.B) {
	for name, version := range benchmarked {
		b.Run(name, func(b *testing.B) {
			_, chart := official(b, name, version)
			for n := 0; b.Loop(); n++ {
				_, err := chart.Render(b.Context(), benchValues(n))
				require.NoError(b, err)
			}
		})
	}
}
