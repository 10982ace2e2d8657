package certmanager

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleet/internal/addon/addontest"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/probe"
	"fleet/internal/sandbox/sandboxtest"
	"fleet/internal/secret"
)

func TestMain(m *testing.M) { os.Exit(sandboxtest.Main(m)) }

func TestVerifyCertManager(t *testing.T) {
	t.Parallel()
	addontest.OnBothCharts(t, Addon, func(t *testing.T, chart addontest.Chart) {
		c, r := addontest.NewCluster(t), chart.Release(t, "")
		c.AssertFails(t, probe.Target{Addon: Addon, Objects: r.Objects.OfKind(crdKind)}, "to be established")
		target := c.Install(t, r).Target()
		assertCleanedUp := func() {
			t.Helper()
			for _, resource := range []schema.GroupVersionResource{certificates, issuers, corev1.SchemeGroupVersion.WithResource("secrets")} {
				_, err := c.Metadata.Resource(resource).Namespace(kube.Namespace).Get(t.Context(), probeName, metav1.GetOptions{})
				assert.True(t, apierrors.IsNotFound(err), "%s: %v", resource.Resource, err)
			}
		}
		require.NoError(t, addontest.Verify(c.Client, target, time.Minute))
		assert.ErrorIs(t, addontest.Verify(c.Reader(), target, time.Minute), probe.ErrUnchecked)

		leftover := addontest.Parse(t, "{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: fleet-probe}, spec: {ca: {secretName: none}}}")
		c.Apply(t, kube.Namespace, leftover)
		require.NoError(t, addontest.Verify(c.Client, target, time.Minute))
		assertCleanedUp()

		c.Apply(t, kube.Namespace, leftover)
		target.Issue = true
		require.NoError(t, addontest.Verify(c.LeastAccount(t, target), target, time.Minute))
		assertCleanedUp()

		c.Apply(t, r.Namespace, chart.Release(t, "replicaCount: 0").Objects.OfKind("Deployment"))
		c.AssertFails(t, target, "waiting for a self-signed Certificate to be issued")
		assertCleanedUp()

		c.Apply(t, r.Namespace, chart.Release(t, "webhook: {image: {tag: webhook-down}}").Objects.OfKind("Deployment"))
		c.AssertFails(t, target, "waiting for the webhook to admit a Certificate")
	})
}

func TestTheProbeWaitsForTheIssuersThatAChangeTouched(t *testing.T) {
	t.Parallel()
	c, chart := addontest.NewCluster(t), addontest.StandIn(t, Addon)
	target := c.Install(t, chart.Release(t, "")).Target()
	write := func(secretName string, written ...string) {
		target.Beside = chart.Release(t, "issuerSecrets: {root: {a: b}}\nclusterIssuers: {private: {ca: {secretName: "+secretName+"}}}").Beside
		target.Written = written
		c.Apply(t, target.Namespace, target.Beside)
	}
	write("root", "Secret/root", "ClusterIssuer/private")
	require.NoError(t, addontest.Verify(c.LeastAccount(t, target), target, time.Minute))

	write("typo", "ClusterIssuer/private")
	c.AssertFails(t, target, `ClusterIssuer private is not ready: Error getting keypair for CA issuer: secrets "typo" not found`)
	target.Written = []string{"Secret/root"}
	assert.NoError(t, addontest.Verify(c.Client, target, time.Minute), "the change touched neither the issuer nor its Secret")

	write("root", "ClusterIssuer/private")
	require.NoError(t, addontest.Verify(c.Client, target, time.Minute))
	c.Remove(t, target.Namespace, target.Beside.OfKind("Secret"))
	target.Written = []string{"Secret/root"}
	assert.ErrorContains(t, addontest.Verify(c.Client, target, secretSettling+3*time.Second), `secrets "root" not found`)
}

func TestWhenAnUnreadyIssuerIsAVerdict(t *testing.T) {
	secrets := secret.NewResolver()
	secrets.Entrust("certManager", "hunter2hunter2")
	ctx, watch, start := secret.NewContext(t.Context(), secrets), issuerWatch{target: probe.Target{Addon: Addon}}, time.Now()
	look := func(seconds time.Duration, status string, observed int64) error {
		return watch.judge(ctx, &unstructured.Unstructured{Object: map[string]any{
			"metadata": map[string]any{"name": "private", "generation": int64(2)},
			"status": map[string]any{"conditions": []any{
				map[string]any{"type": "Ready", "status": status, "observedGeneration": observed, "message": "bad token: hunter2hunter2"},
			}},
		}}, start.Add(seconds*time.Second))
	}
	assert.ErrorContains(t, look(0, "True", 1), "waiting", "that was the last spec's status")
	assert.False(t, probe.IsFinal(look(0, "False", 1)))
	assert.False(t, probe.IsFinal(look(30, "False", 2)))
	assert.False(t, probe.IsFinal(look(49, "False", 2)))
	verdict := look(50, "False", 2)
	assert.True(t, probe.IsFinal(verdict))
	assert.NotContains(t, verdict.Error(), "hunter2")
	watch.target.Recovering = true
	assert.False(t, probe.IsFinal(look(60, "False", 2)))
	assert.NoError(t, look(61, "True", 2))
}

func TestAnIssuersSecretsAreFoundAtAnyDepth(t *testing.T) {
	content, err := addontest.Parse(t, `{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, spec: {ca: {secretName: root},
  acme: {privateKeySecretRef: {name: account}, solvers: [{dns01: {cloudflare: {apiTokenSecretRef: {name: token, key: k}}}}]},
  vault: {auth: {kubernetes: {serviceAccountRef: {name: vault}}}}}}`)[0].Content()
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"root", "account", "token"}, secretsOf(content["spec"]))
}

func TestObjectRef(t *testing.T) {
	wanted := addontest.StandIn(t, Addon).Release(t, "clusterResourceNamespace: pki\nissuerSecrets: {root: {a: b}}").Beside
	for key, want := range map[string]manifest.Ref{
		"Secret/root":        {APIVersion: "v1", Kind: "Secret", Namespace: "pki", Name: "root"},
		"Secret/gone":        {APIVersion: "v1", Kind: "Secret", Namespace: "pki", Name: "gone"},
		"ClusterIssuer/gone": {APIVersion: "cert-manager.io/v1", Kind: "ClusterIssuer", Name: "gone"},
		"Widget/a":           {},
	} {
		ref, known := Addon.ObjectRef(key, "cert-manager", wanted)
		assert.Equal(t, want, ref)
		assert.Equal(t, want.Kind != "", known, key)
	}
}
