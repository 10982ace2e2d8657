package sandbox_test

import (
	"crypto/tls"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"fleet/internal/sandbox"
)

const (
	selfSignedIssuer = `{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: root}, spec: {selfSigned: {}}}`
	certificateChain = `
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: team}, spec: {ca: {secretName: team-ca}}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: web}
spec: {secretName: web-tls, dnsNames: [web.test], duration: 48h, issuerRef: {name: team}}
`
	teamCA = `
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: team-ca}
spec: {secretName: team-ca, commonName: team, isCA: true, issuerRef: {name: root, kind: ClusterIssuer}}
`
)

func certManagerResource(cluster *sandbox.Cluster, resource string) dynamic.NamespaceableResourceInterface {
	return dynamic.NewForConfigOrDie(cluster.Config).Resource(schema.GroupVersionResource{Group: "cert-manager.io", Version: "v1", Resource: resource})
}

// awaitReady waits for an object's Ready condition to be "True" or "False", and returns its status.
func awaitReady(t *testing.T, cluster *sandbox.Cluster, resource, name, want string) (status map[string]any) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		object, err := certManagerResource(cluster, resource).Namespace("default").Get(t.Context(), name, metav1.GetOptions{})
		require.NoError(c, err)
		status, _, _ = unstructured.NestedMap(object.Object, "status")
		conditions, _, _ := unstructured.NestedSlice(status, "conditions")
		require.Len(c, conditions, 1)
		assert.Subset(c, conditions[0], map[string]any{"type": "Ready", "status": want})
	})
	return status
}

func TestSimulatedCertManager(t *testing.T) {
	onBothCharts(t, "cert-manager", func(t *testing.T, chart string) {
		cluster, client := lease(t)
		install(t, cluster, chart, "cert-manager", "crds: {enabled: true}")
		eventually(t, func(c *assert.CollectT) { assert.NoError(c, tryCreate(t, cluster, selfSignedIssuer)) })

		webhooks, err := client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(t.Context(), "cert-manager-webhook", metav1.GetOptions{})
		require.NoError(t, err)
		assert.Contains(t, fmt.Sprint(webhooks.ManagedFields), "cert-manager-cainjector")

		create(t, cluster, certificateChain)
		awaitReady(t, cluster, "issuers", "team", "False")
		awaitReady(t, cluster, "certificates", "web", "False")
		create(t, cluster, teamCA)
		awaitReady(t, cluster, "issuers", "team", "True")
		status := awaitReady(t, cluster, "certificates", "web", "True")

		secret, err := client.CoreV1().Secrets("default").Get(t.Context(), "web-tls", metav1.GetOptions{})
		require.NoError(t, err)
		pair, err := tls.X509KeyPair(secret.Data["tls.crt"], secret.Data["tls.key"])
		require.NoError(t, err)
		assert.NoError(t, pair.Leaf.VerifyHostname("web.test"))
		assert.Equal(t, 48*time.Hour, pair.Leaf.NotAfter.Sub(pair.Leaf.NotBefore))
		assert.Equal(t, pair.Leaf.NotAfter.Format(time.RFC3339), status["notAfter"])

		patchWebhook := func(path, value string) {
			patch := fmt.Appendf(nil, `[{"op": "replace", "path": %q, "value": %s}]`, path, value)
			_, err := client.AppsV1().Deployments("cert-manager").Patch(t.Context(), "cert-manager-webhook", types.JSONPatchType, patch, metav1.PatchOptions{})
			require.NoError(t, err)
		}
		dryRun := func() error {
			_, err := certManagerResource(cluster, "clusterissuers").Patch(t.Context(), "root", types.MergePatchType,
				[]byte(`{"metadata": {"labels": {"a": "b"}}}`), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
			return err
		}
		refused := func(c *assert.CollectT) { assert.ErrorContains(c, dryRun(), "connection refused") }
		patchWebhook("/spec/replicas", "0")
		eventually(t, refused)
		patchWebhook("/spec/replicas", "1")
		eventually(t, func(c *assert.CollectT) { assert.NoError(c, dryRun()) })
		patchWebhook("/spec/template/spec/containers/0/image", `"webhook:v1-`+sandbox.TagWebhookDown+`"`)
		eventually(t, refused)
		awaitPod(t, client, "app=webhook", isReady)
	})
}
