package journeys

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"fleet/internal/fleettest"
	"fleet/internal/sandbox"
)

// These run on the sandbox, and show what fleet does. What clients see of it is for test/node to show.

// serving is the chart's server with only the plugins that the checks ask for, and some more.
func serving(more string) string {
	return "servers: [{zones: [{zone: .}], plugins: [{name: health}, {name: ready}, {name: kubernetes, parameters: cluster.local}, " + more + "]}]"
}

const forwards = "{name: forward, parameters: . /etc/resolv.conf}"

func podNames(t *testing.T, c *fleettest.Cluster) (names []string) {
	pods, err := c.Client.Typed().CoreV1().Pods("kube-system").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil {
			names = append(names, pod.Name)
		}
	}
	return names
}

func TestAFailedTrialWritesNothing(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a", "b")
		a := p.Clusters["a"]
		proxy := fleettest.NewProxy(t, a.Config)
		p.Connect(map[string]*rest.Config{"a": proxy.Config})
		p.Configure(dnsOnly(""))
		p.JSON(0, "up")
		pods := podNames(t, a)

		p.Configure(dnsOnly(breaksDNS))
		proxy.Requests()
		result := p.JSON(1, "up").Requires("a failed, b skipped")
		for _, says := range []string{"failed its trial", "NXDOMAIN for kubernetes.default.svc.cluster.local", "cluster-names-lost", "nothing was written"} {
			assert.Contains(t, result.Cluster("a").Reason, says)
		}
		assert.Empty(t, slices.DeleteFunc(proxy.Writes(), func(write string) bool {
			return !strings.Contains(write, "/deployments") && !strings.Contains(write, "/configmaps/coredns") && !strings.Contains(write, "sh.helm")
		}))
		assert.Equal(t, []int{1, 1}, revisions(p, "a", "b"))
		assert.Equal(t, pods, podNames(t, a))
		assert.Empty(t, a.TrialObjects())
		requireAgreement(t, p, result)

		t.Log("it is rejected, as any other change that fails")
		assert.Contains(t, p.JSON(1, "reconcile").Requires("a blocked, b skipped").Cluster("a").Reason, "--retry")
		p.JSON(1, "up", "-c", "b").Requires("b blocked")

		t.Log("a crash is quoted, without its secrets")
		p.Env = []string{"OPTION=hunter2-of-acme"}
		p.Configure(dnsOnly(serving(forwards + ", {name: cache, configBlock: {$env: OPTION}}")))
		result = p.JSON(1, "up").Requires("a failed, b skipped")
		assert.Contains(t, result.Cluster("a").Reason, "plugin/cache")
		assert.NotContains(t, result.Stdout+result.Stderr+a.Record().Addons["coredns"].Rejected.Reason, "hunter2")
		assert.Empty(t, a.TrialObjects())

		t.Log("a loss that is meant can be waived")
		p.Configure(dnsOnly(serving("{name: errors}")))
		assert.Contains(t, p.JSON(1, "up").Requires("a failed, b skipped").Cluster("a").Reason, "add upstream-lost to `allow`")
		p.Configure(dnsOnly(serving("{name: errors}") + ", allow: [upstream-lost]"))
		p.JSON(0, "up").Requires("a changed, b changed")
		assert.Empty(t, a.TrialObjects())
	})
}

func TestWhichChangesAreTried(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		for _, change := range []struct {
			settings string
			tried    bool
		}{
			{"", false}, // nothing serves yet
			{"replicaCount: 3", false},
			{"replicaCount: 3, upstreams: [192.0.2.53]", true},
			{"podLabels: {a: b}", true},
			{noTrial + "podLabels: {a: c}", false},
			{"helmOptions: {skipAwait: true}", false},
		} {
			p.Configure(dnsOnly(change.settings))
			ended := p.Text(0, "up")
			said := ended.Stdout + ended.Stderr
			assert.Equal(t, change.tried, strings.Contains(said, "trying the change"), "%s\n%s", change.settings, said)
			assert.NotContains(t, said, "without a trial")
			assert.NotContains(t, said, "loopback")
		}
	})
}

func TestTheFixForPodsThatAreDownGoesThrough(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		p.Configure(dnsOnly("helmOptions: {skipAwait: true}, " + crashes))
		p.JSON(0, "up")
		p.Configure(dnsOnly(""))
		p.JSON(0, "up").Requires("a changed")
		p.Clusters["a"].RequireDNS()
	})
}

func TestOneReplicaKeepsItsPodUntilTheNextIsReady(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		unavailable := func() any { return a.Field(dnsPods, "spec", "strategy", "rollingUpdate", "maxUnavailable") }
		p.Configure(dnsOnly("replicaCount: 1, rollingUpdate: {maxUnavailable: 1}"))
		p.JSON(0, "up")
		require.EqualValues(t, 1, unavailable())
		pods := podNames(t, a)

		p.Configure(dnsOnly("replicaCount: 1"))
		p.JSON(0, "up").Requires("a changed")
		assert.EqualValues(t, 0, unavailable())
		assert.Equal(t, pods, podNames(t, a), "the default alone restarts no pod")
	})
}

func TestPodsAreRestartedOnlyIfTheyMayHaveOtherFiles(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		p.Configure(dnsOnly(""))
		p.JSON(0, "up")
		restarts := func(code int, args ...string) bool {
			before := podNames(t, a)
			p.JSON(code, args...)
			return !slices.ContainsFunc(podNames(t, a), func(name string) bool { return slices.Contains(before, name) })
		}

		a.Edit(dnsPods, `{spec: {minReadySeconds: 1}}`)
		assert.False(t, restarts(0, "up"), "a repair of something else")
		a.Edit(corefile, `{data: {Corefile: ".:53 {\n  health\n  ready\n  whoami\n}"}}`)
		assert.True(t, restarts(0, "up"), "a repair of the Corefile")
		p.JSON(0, "up").Requires("a unchanged")

		// The old pods outlive new ones that crash, and have had the new Corefile in their volume meanwhile.
		p.Configure(dnsOnly(noTrial + "upstreams: [192.0.2.53], " + crashes))
		assert.True(t, restarts(1, "up"), "a rollback of the Corefile")
		p.Configure(dnsOnly(""))
		p.JSON(0, "up").Requires("a unchanged")
		assert.Empty(t, a.Record().Addons["coredns"].Restart)
	})
}

func TestAnInstallDoesNotWaitForALeaderThatIsGone(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		holders := map[string]string{
			"cert-manager-controller":                 "cert-manager-5c8b9d7f6-x2k4p-external-cert-manager-controller",
			"cert-manager-cainjector-leader-election": "another-cainjector-6f7d9-b7ne2_0123",
		}
		for name, holder := range holders {
			a.Create(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: ` + name + `, namespace: kube-system},
  spec: {holderIdentity: ` + holder + `, leaseDurationSeconds: 60, renewTime: "` + time.Now().UTC().Format(metav1.RFC3339Micro) + `"}}`)
		}
		p.Configure("addons: {coredns: {enabled: false}}")
		p.JSON(0, "up").Requires("a changed")
		assert.Nil(t, a.Get(fleettest.Ref("Lease", "kube-system", "cert-manager-controller")))
		assert.NotNil(t, a.Get(fleettest.Ref("Lease", "kube-system", "cert-manager-cainjector-leader-election")), "its holder is not of this release")

		t.Log("a controller that crashes after it has become ready is caught")
		p.Configure("addons: {coredns: {enabled: false}, certManager: {image: {tag: " + sandbox.TagCrashLater + "}}}")
		assert.Contains(t, p.JSON(1, "up").Requires("a rolledBack").Cluster("a").Reason, "CrashLoopBackOff")
	})
}
