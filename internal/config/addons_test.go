package config

import (
	"fmt"
	"strings"
	"testing"

	"fleet/internal/values"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withChart is an add-on that isn't built in, with more of its keys.
func withChart(more ...string) string {
	return "{helmOptions: {chart: 'oci://example.com/app', version: 1.0.0}, " + strings.Join(more, ", ") + "}"
}

func keysOf(addons []*Addon) string {
	var keys []string
	for _, a := range addons {
		if a.Enabled {
			keys = append(keys, a.Kind.Key)
		}
	}
	return strings.Join(keys, " ")
}

func TestAKeyWithAChartIsAnAddonAtAnyLayer(t *testing.T) {
	fleet := load(t, `
addons:
  metricsServer: `+withChart()+`
  late: {helmOptions: {values: {shared: true}}}
environments:
  dev: {}
  prod: {addons: {audit: `+withChart()+`}}
overrides:
  - {selector: gpu, addons: {driver: `+withChart()+`}}
clusters:
  - {name: a, context: a, env: dev}
  - {name: b, context: b, env: prod, labels: {gpu: "yes"}, addons: {late: `+withChart()+`, metricsServer: {enabled: false}}}
`)
	a, b := fleet.Clusters[0], fleet.Clusters[1]
	assert.Equal(t, "coredns certManager metricsServer", keysOf(a.Addons))
	assert.Equal(t, "coredns certManager audit driver late", keysOf(b.Addons))
	assert.Equal(t, []string{"metrics-server", "metrics-server"}, []string{a.Addons[2].Helm.Name, a.Addons[2].Helm.Namespace})
	assert.Equal(t, map[string]any{"shared": true}, masked(t, b.Addons[len(b.Addons)-1]))
}

func TestNeedsPutAnAddonBehindOthers(t *testing.T) {
	fleet := load(t, `
addons:
  coredns: {needs: [network]}
  app: `+withChart("needs: [operator, cert-manager]")+`
  operator: `+withChart()+`
  network: `+withChart()+`
clusters:
  - {name: a, context: a}
  - {name: b, context: b, addons: {operator: {enabled: false}}}
`)
	a, b := fleet.Clusters[0].Addons, fleet.Clusters[1].Addons
	assert.Equal(t, "network coredns certManager operator app", keysOf(a))
	assert.Equal(t, "operator certManager", keysOf(a[4].Needs))
	assert.Equal(t, "certManager", keysOf(b[4].Needs), "what a cluster doesn't have isn't waited for")
}

func TestObjectsMergeByKeyThroughTheLayers(t *testing.T) {
	fleet := load(t, `
addons:
  app: `+withChart(`objects: {
    w: {apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {size: 1, zone: a}},
    far: {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: far}},
    space: {apiVersion: v1, kind: Namespace, metadata: {name: far}}}`)+`
clusters:
  - {name: a, context: a}
  - {name: b, context: b, addons: {app: {objects: {far: null, space: null, w: {spec: {size: 2, zone: null}}}}}}
`)
	var described []string
	for _, object := range valuesOf(t, fleet.Clusters[0].Addons[2]).Objects {
		described = append(described, fmt.Sprint(object.Key, " ", object.Early))
	}
	assert.Equal(t, []string{"Namespace/far true", "ConfigMap/far/c true", "Widget/w false"}, described)
	_, objects := valuesOf(t, fleet.Clusters[1].Addons[2]).Masked()
	require.Len(t, objects, 1)
	assert.Equal(t, "map[size:2]", fmt.Sprint(objects[0]["spec"]))
}

func TestMistakesInAddons(t *testing.T) {
	object := func(text string) string { return "a: " + withChart("objects: {o: {"+text+"}}") }
	const named = "apiVersion: v1, kind: ConfigMap, metadata: "
	var many []string
	for i := range maxAddons - len(kinds) + 1 {
		many = append(many, fmt.Sprintf("a%d: %s", i, withChart()))
	}
	for _, test := range [][2]string{
		{"corends: {}", `did you mean "coredns"?`},
		{"ingress: " + withChart() + "\n  ingres: {}", `6:3: unknown add-on "ingres"; did you mean "ingress"?`},
		{"cert-manager: " + withChart(), `did you mean "certManager"?`},
		{"'a b': " + withChart(), "can't name an add-on"},
		{"a: " + withChart("replicaCount: 2"), "helmOptions.values"},
		{"a: " + withChart() + "\n  b: " + withChart("needs: [certManger]"), `fleet.yaml:6:`},
		{"a: " + withChart("needs: [certManger]"), `needs: unknown add-on "certManger"; did you mean "certManager"?`},
		{"a: " + withChart("needs: [a]"), "wait for each other: a → a"},
		{"a: " + withChart("needs: [b]") + "\n  b: " + withChart("needs: [a]"), "fleet.yaml:6:"},
		{"a: " + withChart("needs: [b]") + "\n  b: " + withChart("needs: [a]"), "wait for each other: a → b → a"},
		{strings.Join(many, "\n  "), "more add-ons than the limit of 200"},
		{object("kind: ConfigMap, metadata: {name: c}"), "objects.o: apiVersion is required"},
		{object(named + "{name: {$env: N}}"), "fleet needs metadata.name in order to plan"},
		{object(named + "{name: a/b}"), "can't name an object"},
		{object(named + "{name: c, namespace: A}"), "can't name a namespace"},
		{object(named + "{name: c, labels: {on: true}}"), "must be text; put it in quotes"},
		{object("apiVersion: v1, kind: List, metadata: {name: c}"), "give each object a key of its own"},
		{object(named + "{name: c}}, p: {" + named + "{name: c}"), "keep one of them"},
		{"certManager: {clusterIssuers: {ca: {selfSigned: {}}}, objects: {o: {apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: ca}}}}", "keep one of them"},
	} {
		t.Run(test[1], func(t *testing.T) {
			enter(t, files{"fleet.yaml": header + oneCluster + "addons:\n  " + test[0]})
			fleet, err := Load("fleet.yaml", kinds)
			if err == nil { // objects are read along with the chart's values
				_, err = fleet.Clusters[0].Addons[len(fleet.Clusters[0].Addons)-1].Values(values.Chart{})
			}
			require.ErrorContains(t, err, test[1])
			assert.NotContains(t, err.Error(), "\n", "one mistake gets one message")
		})
	}
}
