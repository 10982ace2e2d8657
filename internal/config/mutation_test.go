package config

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"fleet/internal/values"
)

const everyKey = header + `state: {backend: "file://state"}
vars: {list: [a], token: {$env: TOKEN}}
imageRegistry: mirror.example.com
include: [fleet.yaml]
addons:
  coredns:
    enabled: true
    allow: {$append: [a]}
    drift: {mode: warn, ignore: [spec, {kind: Service}]}
    upstreams: "${{ vars.list }}"
    helmOptions: {chart: coredns, timeout: 60, values: {servers: [{port: 53}]}, repositoryOpts: {password: {$exec: [a]}}}
  certManager: {nodeSelector: {a: b}, clusterIssuers: {ca: {selfSigned: {}}}}
environments:
  dev: {}
  prod:
    after: [dev]
    windows: [{days: [Sat], hours: 1-2, timeZone: UTC}]
    rollout: {maxFailures: 1, waves: [{name: a, selector: a, size: 1, soak: 1m}]}
overrides: [{selector: a, unreachable: warn}]
clusters:
  - {name: a, env: prod, context: a, kubeconfig: a, labels: {a: b}, usageScopes: [{application: coredns, environment: prod}]}
  - {name: b, env: dev, authentication: {serviceAccount: {masterUrl: "https://b", token: "${{ vars.token }}"}}}
`

// Whatever stands in the place of any one value, the result is a sound fleet or problems that have a line.
func TestAnyValueInAnyPlace(t *testing.T) {
	loadFiles(t, files{"fleet.yaml": everyKey})
	parse := func(text string) *yaml.Node {
		var document yaml.Node
		require.NoError(t, yaml.Unmarshal([]byte(text), &document))
		return document.Content[0]
	}
	root := parse(everyKey)
	var mutate func(parent *yaml.Node)
	mutate = func(parent *yaml.Node) {
		for i, original := range parent.Content {
			if parent.Kind == yaml.MappingNode && i%2 == 0 {
				continue
			}
			for _, other := range []string{"null", `""`, "-1", "[]", "[null]", "[[a]]", "{}", "{a: b}", "{$env: A}", "{$append: [a]}", `"${{ vars.list }}"`} {
				parent.Content[i] = parse(other)
				text, err := yaml.Marshal(root)
				require.NoError(t, err)
				require.NotPanics(t, func() { requireSoundOrRefused(t, text) }, "%s", text)
			}
			parent.Content[i] = original
			mutate(original)
		}
	}
	mutate(root)
}

func requireSoundOrRefused(t *testing.T, text []byte) {
	requireLines := func(err error) {
		var problems Problems
		require.ErrorAs(t, err, &problems)
		for _, p := range problems {
			require.Positive(t, p.Origin.Line, "%v\n%s", p, text)
		}
	}
	require.NoError(t, os.WriteFile("fleet.yaml", text, 0o600))
	fleet, err := Load("fleet.yaml", kinds)
	if err != nil {
		requireLines(err)
		return
	}
	for _, c := range fleet.Clusters {
		destination, _ := c.Connection.destination()
		require.True(t, c.Name != "" && c.Wave != nil && destination != "", "%s", text)
		for _, a := range c.Addons {
			if _, err := a.Values(values.Chart{}); err != nil {
				requireLines(err)
			}
		}
	}
}
