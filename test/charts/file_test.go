package charts

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"fleet/internal/charttest"
	"fleet/internal/fleettest"
)

func TestMistakesThatTakeNoClusterToFind(t *testing.T) {
	t.Parallel()
	p := newProject(t, fleettest.StandIns)
	for settings, says := range map[string]string{
		"helmOptions: {chart: own/operator, values: {replicas: two}}":                                   `fleet.yaml:6: replicas`,
		"helmOptions: {chart: own/operator, valueYamlFiles: [values.yaml]}":                             `values.yaml:2: replicas`,
		"helmOptions: {chart: own/operator}, probe: {ready: [{kind: Deployment, expression: 'a >'}]}":   `fleet.yaml:6:\d+: probe.ready: .* is not a CEL condition`,
		"helmOptions: {chart: own/operator}, probe: {ready: [{kind: Deployment, expression: '1 + 1'}]}": `not true or false`,
		"helmOptions: {chart: own/operator}, probe: {ready: [{kind: Deploymnet, expression: 'true'}]}":  `nothing-to-probe`,
	} {
		p.WriteFile("values.yaml", "port: 443\nreplicas: two\n")
		p.WriteFile("fleet.yaml", onlyAddon("operator: {"+settings+"}", ""))
		result := p.Text(1, "validate")
		assert.Regexp(t, says, result.Stdout+result.Stderr)
	}
}

// onlyAddon is a file that has the entry on its sixth line.
func onlyAddon(entry, more string) string {
	return "apiVersion: fleet/v1\nname: test\nclusters: [{name: a, context: a}]\naddons:\n  # the one\n  " + entry +
		"\n  coredns: {enabled: false}\n  certManager: {enabled: false}\n" + more
}

func TestAnImageThatTheRegistryCantReachIsBlocked(t *testing.T) {
	t.Parallel()
	p := newProject(t, fleettest.StandIns)
	const registry = "imageRegistry: mirror.example.com\n"
	p.WriteFile("fleet.yaml", onlyAddon(addon("operator", "operator", ""), registry))
	assert.Regexp(t, `quay.io/example/operator:1\s+mirror.example.com/example/operator:1`, p.Text(0, "images").Stdout)
	p.Text(0, "validate")

	p.WriteFile("own/operator/templates/fixed.yaml", workload("Deployment", "fixed", "1", ""))
	assert.Regexp(t, `(?s)unmirrored-image.*example/app:1`, p.Text(1, "validate").Stdout)
}

func TestTheRegistryReachesOfficialCharts(t *testing.T) {
	t.Parallel()
	for name, version := range map[string]string{
		"metrics-server": "3.13.1", "external-dns": "1.21.1", "ingress-nginx": "4.15.1", "trust-manager": "v0.24.0", "kube-prometheus-stack": "88.5.3",
	} {
		t.Run("official "+name, func(t *testing.T) {
			p := newProject(t, fleettest.StandIns)
			p.WriteFile("fleet.yaml", onlyAddon(name+": {helmOptions: {chart: '"+charttest.Official(t, name, version)+"'}}", "imageRegistry: mirror.example.com"))
			assert.Empty(t, p.JSON(0, "validate").Addon("a", name).Findings)
			assert.Contains(t, p.Text(0, "render", "a").Stdout, "mirror.example.com/")
		})
	}
}
