//go:build node

package node

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleet/internal/fleettest"
)

func TestAnAdoptionAndKills(t *testing.T) {
	n := start(t)
	n.configure("")
	suggested := n.JSON(n.Run("adopt", "--all", "--dry-run").Code, "adopt", "--all", "--dry-run").Addon("a", "coredns").Suggested
	configure := func(more string) {
		n.Configure(suggested + "\nclusters: [{name: a, context: a, addons: {certManager: {enabled: false}, coredns: {" + more + "}}}]")
	}

	t.Run("an adoption with a dead upstream", func(t *testing.T) {
		configure("upstreams: [10.200.0.99]")
		o := n.run(t, "", "adopt", "--all", "--yes")
		require.Equal(t, 1, o.code, o.output)
		assert.Contains(t, o.output, "upstream-lost")
		assert.Empty(t, o.lost)
		assert.Nil(t, n.a.Release("coredns"))
	})
	t.Run("adopting kubeadm's CoreDNS", func(t *testing.T) {
		configure("")
		defer n.delayEndpoints(t)()
		o := n.run(t, "", "adopt", "--all", "--yes")
		n.isGood(t, o)
		assert.NotContains(t, o.output, "without a trial")
	})
	t.Run("kill -9 in a trial", func(t *testing.T) {
		configure("podLabels: {step: one}")
		assert.LessOrEqual(t, len(n.run(t, "trying the change", "up").lost), 2)
		left := n.a.TrialObjects()
		require.NotEmpty(t, left)
		pod := fleettest.Ref("Pod", "kube-system", strings.TrimPrefix(left[0], "Pod "))
		assert.EqualValues(t, 180, n.a.Field(pod, "spec", "activeDeadlineSeconds"))
		n.a.Edit(pod, "{spec: {activeDeadlineSeconds: 5}}") // so as not to wait for those
		require.Eventually(t, func() bool { return n.a.Field(pod, "status", "phase") == "Failed" }, 2*time.Minute, 200*time.Millisecond)

		configure("")
		n.isGood(t, n.run(t, "", "up"))
	})
	t.Run("kill -9 in mid-change", func(t *testing.T) {
		configure("podLabels: {step: two}")
		assert.LessOrEqual(t, len(n.run(t, "waiting for the rollout", "up").lost), 2)
		n.isGood(t, n.run(t, "", "up"))
		n.JSON(0, "up").Requires("a unchanged")
	})
}

// delayEndpoints has the controller's EndpointSlices follow 2 s after the Service's ports are renamed, as they may on a busy cluster.
func (n *node) delayEndpoints(t *testing.T) (stop func()) {
	n.a.Create(`
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: late}, spec: {validations: [{expression: "false"}],
  matchConstraints: {resourceRules: [{apiGroups: [discovery.k8s.io], apiVersions: [v1], resources: [endpointslices], operations: [CREATE, UPDATE, DELETE]}]},
  matchConditions: [{name: controller, expression: "request.userInfo.username.endsWith('endpointslice-controller')"}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: late}, spec: {policyName: late, validationActions: [Deny]}}`)
	return meanwhile(t, func(ctx context.Context) {
		service, err := n.a.Client.Typed().CoreV1().Services("kube-system").Get(ctx, "kube-dns", metav1.GetOptions{})
		if err == nil && service.Spec.Ports[0].Name != "dns" {
			time.Sleep(time.Second) // the API server takes another to drop the policy
			_ = n.a.Client.Typed().AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().Delete(ctx, "late", metav1.DeleteOptions{})
		}
	})
}

func TestRepairsAndRollbacks(t *testing.T) {
	n := installed(t, quickly+", "+servers("-reload"))
	// breakByHand has the pods serve a Corefile with one more line.
	breakByHand := func(t *testing.T, line string, broken func() bool) {
		text := strings.Replace(n.a.Field(corefile, "data", "Corefile").(string), "errors", "errors\n"+line, 1)
		n.a.Edit(corefile, `{"data": {"Corefile": `+strconv.Quote(text)+`}}`)
		n.a.Edit(dnsPods, `{spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: "`+time.Now().String()+`"}}}}}`)
		require.Eventually(t, func() bool { return n.always(broken) }, time.Minute, 200*time.Millisecond)
	}
	answers := func(address string) func() bool {
		return func() bool { got, _ := n.resolve("udp", "www.example.test"); return got == address }
	}

	t.Run("a repair of an edited Corefile", func(t *testing.T) {
		breakByHand(t, "hosts {\n192.0.2.66 www.example.test\nfallthrough\n}", answers("192.0.2.66"))
		n.isGood(t, n.change(t, ""))
		assert.True(t, n.always(answers("203.0.113.53")))
		n.JSON(0, "up").Requires("a unchanged")
	})
	t.Run("an acl, with no trial", func(t *testing.T) {
		o := n.change(t, "probe: {trial: false}, "+servers("-reload", shutsPodsOut))
		require.Equal(t, 1, o.code, o.output)
		assert.Contains(t, o.output, "rolled back")
		assert.Contains(t, o.output, "REFUSED")
		assert.True(t, n.always(answers("203.0.113.53")))
	})
	t.Run("8Mi, with no trial", func(t *testing.T) {
		o := n.change(t, "probe: {trial: false}, "+tooLittle)
		require.Equal(t, 1, o.code, o.output)
		assert.Contains(t, o.output, "rolled back")
		assert.True(t, n.always(answers("203.0.113.53")))
	})
	t.Run("a repair of the only pod, whose strategy would end it first", func(t *testing.T) {
		const alone = "replicaCount: 1, rollingUpdate: {maxUnavailable: 1}"
		require.Equal(t, 0, n.change(t, alone).code)
		n.a.Edit(corefile, `{data: {Corefile: ".:53 {}"}}`)
		n.isGood(t, n.change(t, alone))
		n.JSON(0, "up").Requires("a unchanged")
	})
	t.Run("the fix for DNS that is broken", func(t *testing.T) {
		n.configure("helmOptions: {skipAwait: true}, " + servers("bind 127.0.0.1"))
		n.Text(0, "up")
		require.Eventually(t, func() bool { return n.always(answers("")) }, time.Minute, 200*time.Millisecond)
		o := n.change(t, "podLabels: {step: fixed}")
		require.Equal(t, 0, o.code, o.output)
		assert.True(t, n.always(answers("203.0.113.53")))
	})
}

// always tells whether something holds for more questions than there are pods to pick from.
func (n *node) always(holds func() bool) bool {
	for range 20 {
		if !holds() {
			return false
		}
	}
	return true
}

// With the chart's own readiness probe, a new pod gets no client for 30 s.
func TestTheChartsOwnDelays(t *testing.T) {
	n := installed(t, "replicaCount: 1")
	t.Run("an ordinary change at one replica", func(t *testing.T) { n.isGood(t, n.change(t, "upstreams: [10.200.0.56]")) })
	t.Run("bind 127.0.0.1, with no trial", func(t *testing.T) {
		o := n.change(t, "probe: {trial: false}, "+servers("bind 127.0.0.1"))
		require.Equal(t, 1, o.code, o.output)
		assert.Contains(t, o.output, "answers got worse")
		assert.LessOrEqual(t, len(o.lost), 2, "%v", o.lost)
	})
}
