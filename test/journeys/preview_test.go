package journeys

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/plan"
)

func TestOneDiffAndSavedPlans(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a", "b", "c")
		configure := func(settings string) {
			p.Configure(dnsOnly(`podLabels: {cluster: "${{ cluster.name }}"}, podAnnotations: {token: {$env: TOKEN}}, `+settings) +
				"overrides: [{selector: name=c, addons: {coredns: {image: {tag: 1.11.0}, upstreams: [192.0.2.3]}}}]")
		}
		p.Env = []string{"TOKEN=first-secret"}
		configure("image: {tag: 1.12.4}")
		requireEngineAgrees(t, p.JSON(0, "preview", "--pulumi"), "create", "create", "create")
		assert.NoDirExists(t, p.Path(".fleet"), "the engine's preview ran on scratch state")
		p.JSON(0, "up")

		configure("image: {tag: 1.13.1}")
		requireEngineAgrees(t, p.JSON(0, "preview", "--pulumi"), "update", "update", "same")
		assert.Equal(t, 3, engineRuns(t, p))

		t.Log("clusters with the same change are one group, whatever else differs, and the odd one comes first")
		p.Env = []string{"TOKEN=second-secret"}
		configure("image: {tag: 1.13.1}, stubDomains: {corp.example: [192.0.2.53]}")
		text := p.Text(2, "preview", "--detailed-exitcode", "--out", "plan.json").Stdout
		assert.Regexp(t, `2 clusters: .*image 1\.12\.4 → 1\.13\.1`, text)
		assert.Equal(t, 2, strings.Count(text, "forward . 192.0.2.53"))
		assert.Less(t, strings.Index(text, "  c:"), strings.Index(text, "2 clusters"))
		for _, shown := range []string{text, p.ReadFile("plan.json"), p.Text(0, "preview", "--full").Stdout} {
			assert.NotContains(t, shown, "-secret")
			assert.NotRegexp(t, `[0-9a-f]{64}`, shown, "the Corefile's checksum")
		}

		t.Log("a plan is refused where the values or the live objects have moved")
		p.Env = []string{"TOKEN=third-secret"}
		assert.Contains(t, p.JSON(1, "up", "--plan", "plan.json").Requires("a blocked, b blocked, c blocked").Cluster("a").Reason, "chart or values")
		p.Env = []string{"TOKEN=second-secret"}
		p.Clusters["b"].Edit(dnsPods, `{spec: {replicas: 3}}`)
		assert.Contains(t, p.JSON(1, "up", "--plan", "plan.json").Requires("a changed, b blocked, c changed").Cluster("b").Reason, "live revision or objects")
		assert.Equal(t, 1, p.Clusters["b"].Revision("coredns"))

		p.Text(0, "preview", "-c", "b", "--out", "b.json")
		p.JSON(0, "up", "--plan", "b.json").Requires("b changed")
		p.JSON(0, "up", "--plan", "b.json").Requires("b unchanged")

		t.Log("or the live revision has")
		configure("replicaCount: 3")
		p.Text(0, "preview", "-c", "a", "--out", "a.json")
		configure("replicaCount: 4")
		p.JSON(0, "up", "-c", "a")
		configure("replicaCount: 3")
		p.JSON(1, "up", "--plan", "a.json").Requires("a blocked")
	})
}

func requireEngineAgrees(t *testing.T, preview *fleettest.Result, verdicts ...string) {
	t.Helper()
	actions := map[string]plan.Action{"create": plan.Install, "update": plan.Upgrade, "same": plan.None}
	for i, cluster := range preview.Clusters {
		require.Equal(t, verdicts[i], cluster.Addons["coredns"].Pulumi, cluster.Name)
		require.Equal(t, actions[verdicts[i]], cluster.Addons["coredns"].Action, cluster.Name)
	}
}
