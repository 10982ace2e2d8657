package journeys

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"fleet/internal/fleettest"
	"fleet/internal/kube/helm"
	"fleet/internal/sandbox"
)

func TestWaves(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "rest", "canary", "staging")
		configure := func(settings, soak, more string) {
			p.Configure(dnsOnly(settings) + `
environments:
  prod: {after: staging, rollout: {waves: [{name: first, selector: name=canary, soak: ` + soak + `}]}}
  staging: {}
clusters: [{name: rest, env: prod, context: rest}, {name: canary, env: prod, context: canary}, {name: staging, env: staging, context: staging}]
` + more)
		}

		t.Log("up goes in order, and waits out the soak")
		configure("", "2s", "")
		result := p.JSON(0, "up", "--all").Requires("rest changed, canary changed, staging changed")
		at := func(cluster string) time.Time { return result.Addon(cluster, "coredns").Audit.At }
		assert.False(t, at("canary").Before(at("staging")))
		assert.False(t, at("rest").Before(at("canary").Add(2*time.Second)))
		require.Len(t, result.Waves, 3)
		assert.Equal(t, "first", result.Waves[1].Name)

		t.Log("one wave runs only when those before it have passed")
		configure("replicaCount: 3", "1h", "")
		assert.Contains(t, p.JSON(1, "up", "--env", "prod", "--wave", "rest").Requires("rest blocked").Cluster("rest").Reason, "wave first")
		p.Text(3, "up", "--wave", "frist")

		t.Log("a schedule leaves a soaking wave to a later run, and repairs behind it meanwhile")
		result = p.JSON(0, "reconcile").Requires("rest skipped, canary changed, staging changed")
		assert.Contains(t, result.Cluster("canary").Reason, "soaking until")
		p.Clusters["rest"].Edit(dnsPods, `{spec: {minReadySeconds: 1}}`)
		assert.Contains(t, p.JSON(0, "reconcile").Requires("rest skipped, canary skipped, staging unchanged").Cluster("canary").Reason, "soaking until")
		assert.Nil(t, p.Clusters["rest"].Field(dnsPods, "spec", "minReadySeconds"))
		assert.Equal(t, 1, p.Clusters["rest"].Revision("coredns"))

		t.Log("the soak counts from the deploy, and ends in another probe")
		configure("replicaCount: 3, probe: {names: [nowhere.invalid]}", "1s", "")
		p.JSON(1, "reconcile", "--timeout", "3s").Requires("rest skipped, canary rolledBack, staging unchanged")
		assert.EqualValues(t, 2, p.Clusters["canary"].Field(dnsPods, "spec", "replicas"))
		configure("replicaCount: 3", "1h", "")
		p.JSON(0, "up", "--wave", "first", "--retry", "--no-soak").Requires("canary changed")

		t.Log("a wave in which nothing could be checked hasn't passed")
		gone := rest.CopyConfig(p.Clusters["canary"].Config)
		gone.Host = "https://127.0.0.1:1"
		p.Connect(map[string]*rest.Config{"canary": gone})
		assert.Contains(t, p.JSON(1, "up", "--all").Requires("rest skipped, canary unreachable, staging unchanged").Cluster("rest").Reason, "could be checked")
		p.Connect(nil)

		t.Log("a schedule keeps to its windows, and up doesn't")
		later := time.Now().UTC().Add(72 * time.Hour).Weekday().String()[:3]
		p.WriteFile("fleet.yaml", strings.Replace(p.ReadFile("fleet.yaml"), "    after: staging\n", "    after: staging\n    windows: {days: "+later+"}\n", 1))
		assert.Contains(t, p.JSON(0, "reconcile").Requires("rest skipped, canary unchanged, staging unchanged").Cluster("rest").Reason, "maintenance window")
		p.JSON(0, "up", "--all").Requires("rest changed, canary unchanged, staging unchanged")

		t.Log("failures within the budget don't halt")
		p.Configure(dnsOnly("replicaCount: 4") + "rollout: {maxFailures: 1}\n" +
			"overrides: [{selector: name=canary, addons: {coredns: {image: {tag: " + sandbox.TagCrashLoop + "}}}}]")
		p.JSON(1, "up").Requires("rest changed, canary failed, staging changed")
	})
}

func TestShardsKeepTheOrderOfWaves(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a", "b", "c")
		p.Env = []string{"PULUMI_CONFIG_PASSPHRASE=shared", "FLEET_STATE_BACKEND=file://" + t.TempDir()}
		const waves = "rollout: {waves: [{name: one, selector: name=c}, {name: two, selector: name=b}]}\n"
		// Each shard has a machine of its own, with the credentials of its own cluster alone.
		shards := func(command string) *fleettest.Result {
			var group sync.WaitGroup
			var files []string
			for i, name := range []string{"a", "b", "c"} {
				machine := p.Copy(false)
				machine.Clusters = map[string]*fleettest.Cluster{name: p.Clusters[name]}
				machine.Connect(nil)
				files = append(files, machine.Path("shard.json"))
				group.Go(func() { machine.Run(command, "--shard", fmt.Sprintf("%d/3", i+1), "--report", "shard.json") })
			}
			group.Wait()
			assert.Contains(t, p.Text(1, "report", files[0], files[2]).Stderr, "2/3")
			return p.JSON(p.Run(append([]string{"report"}, files...)...).Code, append([]string{"report"}, files...)...)
		}

		p.Configure(dnsOnly("") + waves)
		merged := shards("up").Requires("a changed, b changed, c changed")
		require.Len(t, merged.Waves, 3)
		deployed := func(name string) time.Time {
			stored, err := helm.Storage(p.Clusters[name].Client, "kube-system").Last("coredns")
			require.NoError(t, err)
			return stored.Info.LastDeployed.Time
		}
		assert.True(t, deployed("c").Before(deployed("b")) && deployed("b").Before(deployed("a")))

		p.Configure(dnsOnly("image: {tag: "+sandbox.TagCrashLoop+"}") + waves)
		merged = shards("up").Requires("a skipped, b skipped, c failed")
		assert.Equal(t, 1, merged.Code)
		assert.Contains(t, merged.Cluster("a").Reason, "failed on c")
		shards("reconcile").Requires("a skipped, b skipped, c blocked")
	})
}
