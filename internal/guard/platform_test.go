package guard

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func node(name, labels string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}}", name, labels)
}

// computedBy gives every node an EKS compute type for the length of a test.
func (c cluster) computedBy(t *testing.T, compute string, test func(*testing.T)) {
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
	c := newCluster(t)
	certs, dns := standIn(t, "cert-manager"), standIn(t, "coredns")
	defaults := certs.release(t, "")
	const moved = "global: {leaderElection: {namespace: cert-manager}}\n"

	for name, sign := range map[string]string{
		"Autopilot by its nodes": node("gk3-shop-pool-1", ""),
		"Autopilot by its webhook": `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration,
  metadata: {name: workload-defaulter.config.common-webhooks.networking.gke.io}}`,
	} {
		c.with(t, name, sign, func(t *testing.T) {
			assert.Equal(t, "Set global.leaderElection.namespace to cert-manager.", c.assertLive(t, defaults, managedNamespace)[0].Fix)
			c.assertLive(t, certs.release(t, moved))
			assert.Contains(t, c.assertLive(t, certs.release(t, moved+"extraArgs: [--leader-election-namespace=kube-system]"), managedNamespace)[0].Fix, "extraArgs")
			c.assertLive(t, certs.release(t, "extraArgs: [--leader-elect=false]\ncainjector: {enabled: false}"))
			c.assertLive(t, dns.release(t, "isClusterService: false"), managedNamespace)
		})
	}
	c.with(t, "GKE Standard with some Autopilot nodes", node("gk3-a", "")+"\n---\n"+node("gke-a", ""), func(t *testing.T) { c.assertLive(t, defaults) })

	c.computedBy(t, "fargate", func(t *testing.T) {
		assert.Contains(t, c.assertLive(t, defaults, webhookOnKubeletPort)[0].Fix, "webhook.securePort")
		c.assertLive(t, certs.release(t, "webhook: {securePort: 10260}"))
		c.with(t, "beside other nodes", node("ec2", ""), func(t *testing.T) {
			assert.False(t, c.assertLive(t, defaults, fargateUnconfirmed)[0].Blocks())
			c.assertLive(t, certs.release(t, "webhook: {podLabels: {eks.amazonaws.com/fargate-profile: certs}}"), webhookOnKubeletPort)
		})
		t.Run("with an account that may not list nodes", func(t *testing.T) {
			narrow := c.account(t, "narrow", rbacv1.PolicyRule{APIGroups: []string{"", "apps"}, Resources: []string{"services", "deployments"}, Verbs: []string{"get"}})
			findings, err := Live(t.Context(), narrow, defaults, sandboxKubernetes)
			require.NoError(t, err)
			assert.Empty(t, findings)
		})
	})
	c.computedBy(t, "auto", func(t *testing.T) {
		c.assertLive(t, dns.release(t, pinned), unusedDNS)
		c.assertLive(t, dns.release(t, "isClusterService: false"))
		c.with(t, "beside other nodes", node("ec2", ""), func(t *testing.T) { c.assertLive(t, dns.release(t, pinned)) })
	})
}
