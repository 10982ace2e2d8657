package config

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"fleet/internal/secret"
	"fleet/internal/values"
)

func assertValues(t *testing.T, wantYAML string, got any) {
	t.Helper()
	text, err := yaml.Marshal(got)
	require.NoError(t, err)
	assert.YAMLEq(t, wantYAML, string(text))
}

func TestLayersAndTheOrderWithinOne(t *testing.T) {
	fleet := loadFiles(t, files{
		"first.yaml":  "podLabels: {a: first, b: first, c: first, d: first}",
		"second.yaml": "podLabels: {b: second, c: second, d: second}",
		"env.yaml":    "podLabels: {e: env, f: env, g: env, h: env}",
		"fleet.yaml": header + `addons:
  coredns:
    podLabels: {d: typed, e: typed, gone: typed}
    tolerations: [{key: fleet}]
    helmOptions:
      values: {podLabels: {c: raw, d: raw}}
      valueYamlFiles: [first.yaml, second.yaml]
environments:
  prod: {addons: {coredns: {helmOptions: {valueYamlFiles: [env.yaml]}}}}
overrides:
  - {selector: env=prod, addons: {coredns: {podLabels: {f: one, g: one, h: one}, tolerations: {$append: [{key: one}]}}}}
  - {selector: env=none, addons: {coredns: {podLabels: {a: unmatched}}}}
  - {selector: name=a, addons: {coredns: {podLabels: {g: two, h: two}}}}
clusters:
  - {name: a, env: prod, context: a, addons: {coredns: {podLabels: {h: own, gone: null}}}}
  - {name: b, env: prod, context: b, addons: {coredns: {tolerations: []}}}
`})
	a := masked(t, coreDNS(fleet.Clusters[0]))
	assertValues(t, "{a: first, b: second, c: raw, d: typed, e: env, f: one, g: two, h: own, gone: null}", a["podLabels"])
	assertValues(t, "[{key: fleet}, {key: one}]", a["tolerations"])
	assert.Equal(t, []any{}, masked(t, coreDNS(fleet.Clusters[1]))["tolerations"])
	assert.Equal(t, []string{`fleet.yaml:14: the override's selector "env=none" matches no cluster`}, fleet.Warnings)

	v := valuesOf(t, coreDNS(fleet.Clusters[0]))
	assert.Equal(t, "second.yaml:1", v.Source("podLabels", "b"))
	assert.Equal(t, "fleet.yaml:6", v.Source("tolerations", "0", "effect"))
	assert.Equal(t, "fleet.yaml:17", v.Source("replicaCount"))
	assert.Subset(t, v.Explain(), []Explained{
		{"podLabels.e", `"env"`, "env.yaml:1"},
		{"podLabels.gone", "null", "fleet.yaml:17"},
		{"tolerations[1].key", `"one"`, "fleet.yaml:13"},
		{"replicaCount", "2", "fleet's default"},
	})
}

func TestTemplates(t *testing.T) {
	fleet := loadFiles(t, files{
		"values/a.yaml": `raw:
  number: ${{ vars.n }}
  quoted: "${{ vars.n }}"
  digits: ${{ vars.account }}
  label: ${{ labels.size }}
  list: ${{ vars.keys }}
  ${{ cluster.name }}.key: $${{ vars.n }} {{ .Name }}`,
		"fleet.yaml": header + `vars:
  n: 1
  account: 012345678901
  role: arn:${{ vars.account }}:${{ cluster.name }}
  keys: [{key: "${{ labels.example.com/zone }}"}]
addons:
  coredns:
    replicaCount: ${{ vars.n }}
    terminationGracePeriodSeconds: "${{ labels.size }}0"
    isClusterService: "${{ vars.serves }}"
    priorityClassName: ${{ vars.n }}
    rollingUpdate: {maxSurge: "${{ vars.n }}", maxUnavailable: "${{ vars.n }}%"}
    tolerations: ${{ vars.keys }}
    podAnnotations: {role: "${{vars.role}}"}
    helmOptions: {valueYamlFiles: ["values/${{ cluster.name }}.yaml"]}
  certManager: {enabled: false, http_proxy: "${{ vars.notNeededWhileDisabled }}"}
clusters:
  - {name: a, context: a, labels: {size: 4, example.com/zone: z}, vars: {n: 3, serves: no}}
`})
	require.NoError(t, os.Remove("values/a.yaml"), "values files are read once, by Load")
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			assertValues(t, `
replicaCount: 3
terminationGracePeriodSeconds: 40
isClusterService: false
priorityClassName: "3"
rollingUpdate: {maxSurge: 3, maxUnavailable: 3%}
tolerations: [{key: z}]
podAnnotations: {role: "arn:012345678901:a"}
raw: {number: 3, quoted: "3", digits: "012345678901", label: "4", list: [{key: z}], a.key: "${{ vars.n }} {{ .Name }}"}
`, masked(t, coreDNS(fleet.Clusters[0])))
		})
	}
	callers.Wait()
}

func TestImageRegistryReachesBothAddons(t *testing.T) {
	fleet := load(t, `imageRegistry: ${{ cluster.name }}.example.com
clusters:
  - {name: a, context: a}
  - {name: b, context: b, imageRegistry: layer.example.com, addons: {coredns: {imageRegistry: own.example.com}}}
`)
	a, b := fleet.Clusters[0], fleet.Clusters[1]
	for a, want := range map[*Addon]string{coreDNS(a): "a.", certManager(a): "a.", coreDNS(b): "own.", certManager(b): "layer."} {
		v, err := a.Values(values.Chart{Version: a.Kind.Version, Defaults: map[string]any{"image": map[string]any{"repository": "org/image"}}})
		require.NoError(t, err)
		chartValues, _ := v.Masked()
		assert.Contains(t, fmt.Sprint(chartValues), want+"example.com")
	}
}

func TestSecretsInValues(t *testing.T) {
	fleet := loadFiles(t, files{
		"dir/token":       "from-file\n",
		"dir/values.yaml": "raw: [plain, {$file: token}]",
		"fleet.yaml": header + oneCluster + `vars: {password: {$env: FLEET_TEST_PASSWORD}}
addons:
  certManager:
    https_proxy: http://me:${{ vars.password }}@proxy
    extraEnv: [{name: A, value: {$exec: [echo, from-exec]}}]
    helmOptions: {valueYamlFiles: [dir/values.yaml]}
`})
	v := valuesOf(t, certManager(fleet.Clusters[0]))
	assert.Equal(t, [][]string{{"extraEnv", "0", "value"}, {"https_proxy"}, {"raw", "1"}}, v.SecretPaths())
	_, _, err := v.Resolve(t.Context(), secret.NewResolver())
	require.EqualError(t, err, "fleet.yaml:4: {$env: FLEET_TEST_PASSWORD}: the environment variable is not set")

	t.Setenv("FLEET_TEST_PASSWORD", "hunter22")
	resolved, _, err := v.Resolve(t.Context(), secret.NewResolver())
	require.NoError(t, err)
	assert.Equal(t, "http://me:hunter22@proxy", resolved["https_proxy"])
	assertValues(t, "[plain, from-file]", resolved["raw"])
	assertValues(t, "[{name: A, value: from-exec}]", resolved["extraEnv"])

	hidden, _ := v.Masked()
	assert.Equal(t, "http://me:(secret:env:FLEET_TEST_PASSWORD)@proxy", hidden["https_proxy"])
	assert.Contains(t, v.Explain(), Explained{"raw[1]", `"(secret:file:token)"`, "dir/values.yaml:1"})
}

func TestRawKeysThatTheChartLacks(t *testing.T) {
	fleet := load(t, oneCluster+`addons:
  coredns:
    helmOptions:
      values:
        replicas: 3
        service: {clusterIp: 10.0.0.10, annotations: {any: thing}}
        nameOverride: commented-out-in-the-chart
        ownValue: {any: thing}
        stubDomains: {corp.example.com: [10.1.0.2]}
`)
	v, err := coreDNS(fleet.Clusters[0]).Values(values.Chart{Defaults: map[string]any{"ownValue": map[string]any{}}})
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{
		"fleet.yaml:12: the chart has no value stubDomains; it is a typed setting, so move it out of the raw values and under coredns",
		"fleet.yaml:8: the chart has no value replicas; did you mean replicaCount?",
		"fleet.yaml:9: the chart has no value service.clusterIp; did you mean service.clusterIP?",
	}, v.Warnings)
}

// BenchmarkFleet loads clusters that each have their own CoreDNS values and
// one of 20 cert-manager variants, and merges the values of each.
func BenchmarkFleet(b *testing.B) {
	for _, size := range []int{1_000, 10_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var text strings.Builder
			text.WriteString(header + "addons: {coredns: {podAnnotations: {cluster: '${{ cluster.name }}'}, resources: {limits: {memory: 1Gi}}}}\noverrides:\n")
			for i := range 20 {
				fmt.Fprintf(&text, "- {selector: variant=%d, addons: {certManager: {replicaCount: %[1]d}}}\n", i)
			}
			text.WriteString("clusters:\n")
			for i := range size {
				fmt.Fprintf(&text, "- {name: c%d, context: c%[1]d, labels: {variant: %d}, addons: {coredns: {service: {clusterIP: 10.%d.%d.10}}}}\n", i, i%20, i/256, i%256)
			}
			enter(b, files{"fleet.yaml": text.String()})
			b.ReportAllocs()
			for b.Loop() {
				fleet, err := Load("fleet.yaml", kinds)
				require.NoError(b, err)
				for _, c := range fleet.Clusters {
					masked(b, coreDNS(c))
					masked(b, certManager(c))
				}
			}
		})
	}
}
