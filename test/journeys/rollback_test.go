package journeys

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/kube/helm"
	"fleet/internal/plan"
	"fleet/internal/record"
	"fleet/internal/sandbox"
)

func TestAChangeThatBreaksDNSReachesOneCluster(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a", "b", "c", "d", "e")
		a := p.Clusters["a"]
		p.Configure(dnsOnly(""))
		p.JSON(0, "up")

		p.Configure(dnsOnly(noTrial + breaksDNS))
		p.Text(0, "validate")
		result := p.JSON(1, "up", "--timeout", "8s").Requires("a rolledBack, b skipped, c skipped, d skipped, e skipped")
		assert.Contains(t, result.Cluster("a").Reason, "kubernetes.default.svc.cluster.local")
		assert.Contains(t, result.Cluster("e").Reason, "failed on a")
		requireAgreement(t, p, result)
		for name, cluster := range p.Clusters {
			cluster.RequireDNS()
			assert.Equal(t, map[bool]int{true: 3, false: 1}[name == "a"], cluster.Revision("coredns"), name)
		}

		t.Log("no run tries it again, there or behind it, though drift is still repaired")
		p.Clusters["d"].Edit(dnsPods, `{spec: {replicas: 1}}`)
		a.Edit(dnsPods, `{spec: {replicas: 1}}`)
		for _, project := range []*fleettest.Project{p, p.Copy(false)} {
			assert.Contains(t, project.JSON(1, "reconcile").Requires("a blocked, b skipped, c skipped, d skipped, e skipped").Cluster("a").Reason, "--retry")
		}
		assert.Equal(t, 3, a.Revision("coredns"))
		assert.EqualValues(t, 2, a.Field(dnsPods, "spec", "replicas"))
		assert.EqualValues(t, 2, p.Clusters["d"].Field(dnsPods, "spec", "replicas"))

		t.Log("until the file changes")
		p.Configure(dnsOnly(""))
		p.JSON(0, "reconcile").Requires("a unchanged, b unchanged, c unchanged, d unchanged, e unchanged")
	})
}

func TestFailuresAreRolledBack(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]

		t.Log("a first install has nothing to go back to, and cert-manager waits for CoreDNS")
		p.Configure("addons: {coredns: {image: {tag: " + sandbox.TagNoSuchImage + "}}}")
		assert.Regexp(t, "ErrImagePull|ImagePullBackOff", p.JSON(1, "up").Requires("a failed").Cluster("a").Reason)
		assert.Equal(t, []int{1, 0}, []int{a.Revision("coredns"), a.Revision("certManager")})
		p.JSON(1, "status").Requires("a failed")

		t.Log("a hook that can't run fails early too, and atomic undoes an install that never served")
		p.Configure("addons: {certManager: {startupapicheck: {image: {tag: " + sandbox.TagNoSuchImage + "}}, helmOptions: {atomic: true}}}")
		assert.Contains(t, p.JSON(1, "up").Requires("a failed").Cluster("a").Reason, "the install was undone")
		assert.Equal(t, []int{2, 0}, []int{a.Revision("coredns"), a.Revision("certManager")})

		p.Configure("addons: {coredns: {probe: {names: [example.com]}}, certManager: {probe: {issue: true}}}")
		requireAgreement(t, p, p.JSON(0, "up").Requires("a changed"))

		for _, failure := range []struct{ settings, timeout, reason string }{
			{"coredns: {" + noTrial + "image: {tag: " + sandbox.TagCrashLoop + "}}", "3m", "CrashLoopBackOff"},
			{"coredns: {" + noTrial + "image: {tag: " + sandbox.TagNeverReady + "}}", "3s", "coredns"},
			{"coredns: {" + noTrial + "priorityClassName: Not_A_Name}", "3m", "priorityClassName"},
			{"certManager: {webhook: {image: {tag: " + sandbox.TagWebhookDown + "}}}", "8s", "webhook"},
		} {
			p.Configure("addons: {" + failure.settings + "}")
			result := p.JSON(1, "up", "--timeout", failure.timeout).Requires("a rolledBack")
			assert.Contains(t, result.Cluster("a").Reason, failure.reason)
			requireAgreement(t, p, result)
			p.Configure("")
			p.JSON(0, "up").Requires("a unchanged")
		}
		a.RequireDNS()

		t.Log("--retry tries again, and skipAwait asks no questions")
		p.Configure(dnsOnly("replicaCount: 3, probe: {names: [nowhere.invalid]}"))
		p.JSON(1, "up", "--timeout", "3s").Requires("a rolledBack")
		p.Configure(dnsOnly("replicaCount: 3, probe: {names: [nowhere.invalid]}, helmOptions: {skipAwait: true}"))
		p.JSON(1, "reconcile").Requires("a blocked")
		p.JSON(0, "reconcile", "--retry").Requires("a changed")
		p.JSON(0, "reconcile").Requires("a unchanged")
	})
}

func TestRollbackByHandAndHistory(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		p.Configure(dnsOnly(""))
		p.JSON(0, "up")
		p.JSON(1, "rollback", "-c", "a").Requires("a blocked")

		t.Log("a check blocks, with its place, until it is waived")
		const udpOnly = "servers: [{zones: [{zone: ., use_tcp: false}], plugins: [{name: health}, {name: ready}, {name: kubernetes, parameters: cluster.local}, {name: forward, parameters: . /etc/resolv.conf}]}]"
		p.Configure(dnsOnly(udpOnly))
		var stopped plan.Finding
		for _, finding := range p.JSON(1, "up").Requires("a blocked").Addon("a", "coredns").Findings {
			if finding.Blocks() {
				stopped = finding
			}
		}
		assert.Regexp(t, `^fleet.yaml:\d+$`, stopped.Source)
		p.Configure(dnsOnly(udpOnly + ", allow: [" + stopped.Name + "]"))
		p.Env = []string{"GITHUB_ACTOR=release-bot", "GITHUB_SHA=0123abc", "GITHUB_SERVER_URL=https://git.example.com", "GITHUB_REPOSITORY=acme/fleet", "GITHUB_RUN_ID=7"}
		audit := p.JSON(0, "up").Requires("a changed").Addon("a", "coredns").Audit
		require.NotNil(t, audit)
		assert.Equal(t, record.Audit{
			Action: plan.Upgrade, At: audit.At, By: "release-bot", Commit: "0123abc", RunURL: "https://git.example.com/acme/fleet/actions/runs/7",
			ChartDigest: audit.ChartDigest, Waivers: []string{stopped.Name},
		}, *audit)
		stored, err := helm.Storage(a.Client, "kube-system").Last("coredns")
		require.NoError(t, err)
		assert.Contains(t, stored.Info.Description, "commit 0123abc")
		assert.Contains(t, stored.Info.Description, audit.ChartDigest)
		assert.Len(t, a.Field(dnsService, "spec", "ports"), 1)
		assert.EqualValues(t, 2, a.Get(dnsPods).GetGeneration(), "the pods' ports were right at the first go")
		p.Env = nil
		p.JSON(0, "up").Requires("a unchanged") // the audit is outside the fingerprint

		requireAgreement(t, p, p.JSON(0, "rollback", "-c", "a").Requires("a changed"))
		var protocols []any
		for _, port := range a.Field(dnsService, "spec", "ports").([]any) {
			protocols = append(protocols, port.(map[string]any)["protocol"])
		}
		assert.ElementsMatch(t, []any{"UDP", "TCP"}, protocols, "TCP 53 is back beside UDP 53")
		p.JSON(0, "rollback", "-c", "a").Requires("a unchanged")
		assert.Len(t, p.JSON(1, "reconcile").Requires("a blocked").Cluster("a").Holds, 1)
		p.JSON(0, "unhold", "-c", "a")
		p.JSON(1, "reconcile").Requires("a blocked")

		history := p.JSON(0, "history", "a").Addon("a", "coredns").History
		require.Len(t, history, 3)
		assert.Equal(t, audit, history[1].Audit)
		assert.Equal(t, plan.Rollback, history[2].Audit.Action)
	})
}
