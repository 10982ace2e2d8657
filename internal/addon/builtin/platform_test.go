package builtin

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fleet/internal/addon/addontest"
	"fleet/internal/addon/certmanager"
	"fleet/internal/addon/coredns"
	"fleet/internal/check"
)

func node(name, labels string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}}", name, labels)
}

// computedBy gives every node an EKS compute type for the length of a test.
func computedBy(t *testing.T, c addontest.Cluster, compute string, test func(*testing.T)) {
	nodes := c.Typed().CoreV1().Nodes()
	label := func(value string) {
		list, err := nodes.List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		for _, node := range list.Items {
			_, err := nodes.Patch(t.Context(), node.Name, types.MergePatchType,
				[]byte(`{"metadata": {"labels": {"eks.amazonaws.com/compute-type": `+value+`}}}`), metav1.PatchOptions{})
			require.NoError(t, err)
		}
	}
	label(`"` + compute + `"`)
	defer label("null")
	t.Run(compute, test)
}

func TestPlatforms(t *testing.T) {
	t.Parallel()
	c := addontest.NewCluster(t)
	certs, dns := addontest.StandIn(t, certmanager.Addon), addontest.StandIn(t, coredns.Addon)
	defaults := certs.Release(t, "")
	const moved = "global: {leaderElection: {namespace: cert-manager}}\n"

	for name, sign := range map[string]string{
		"Autopilot by its nodes": node("gk3-shop-pool-1", ""),
		"Autopilot by its webhook": `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration,
  metadata: {name: workload-defaulter.config.common-webhooks.networking.gke.io}}`,
	} {
		c.With(t, name, sign, func(t *testing.T) {
			assert.Equal(t, "Set global.leaderElection.namespace to cert-manager.", c.AssertLive(t, defaults, check.ManagedNamespace)[0].Fix)
			c.AssertLive(t, certs.Release(t, moved))
			assert.Contains(t, c.AssertLive(t, certs.Release(t, moved+"extraArgs: [--leader-election-namespace=kube-system]"), check.ManagedNamespace)[0].Fix, "extraArgs")
			c.AssertLive(t, certs.Release(t, "extraArgs: [--leader-elect=false]\ncainjector: {enabled: false}"))
			c.AssertLive(t, dns.Release(t, "isClusterService: false"), check.ManagedNamespace)
		})
	}
	c.With(t, "GKE Standard with some Autopilot nodes", node("gk3-a", "")+"\n---\n"+node("gke-a", ""), func(t *testing.T) { c.AssertLive(t, defaults) })

	computedBy(t, c, "fargate", func(t *testing.T) {
		assert.Contains(t, c.AssertLive(t, defaults, "webhook-on-kubelet-port")[0].Fix, "webhook.securePort")
		c.AssertLive(t, certs.Release(t, "webhook: {securePort: 10260}"))
		c.With(t, "beside other nodes", node("ec2", ""), func(t *testing.T) {
			assert.False(t, c.AssertLive(t, defaults, "fargate-unconfirmed")[0].Blocks())
			c.AssertLive(t, certs.Release(t, "webhook: {podLabels: {eks.amazonaws.com/fargate-profile: certs}}"), "webhook-on-kubelet-port")
		})
		t.Run("with an account that may not list nodes", func(t *testing.T) {
			narrow := c.Account(t, "narrow", rbacv1.PolicyRule{APIGroups: []string{"", "apps"}, Resources: []string{"services", "deployments"}, Verbs: []string{"get"}})
			findings, err := check.Live(t.Context(), narrow, defaults.Release, addontest.Kubernetes)
			require.NoError(t, err)
			assert.Empty(t, findings)
		})
	})
	computedBy(t, c, "auto", func(t *testing.T) {
		c.AssertLive(t, dns.Release(t, "service: {clusterIP: 10.96.0.10}"), "unused-dns")
		c.AssertLive(t, dns.Release(t, "isClusterService: false"))
		c.With(t, "beside other nodes", node("ec2", ""), func(t *testing.T) { c.AssertLive(t, dns.Release(t, "service: {clusterIP: 10.96.0.10}")) })
	})
}
