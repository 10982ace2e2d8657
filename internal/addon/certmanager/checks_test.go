package certmanager

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleet/internal/addon/addontest"
	"fleet/internal/check"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/probe"
)

const (
	letsEncrypt = `clusterIssuers: {public: {acme: {server: "https://acme.example/directory", email: {$env: EMAIL},
  privateKeySecretRef: {name: account}, solvers: [{http01: {ingress: {ingressClassName: nginx}}}]}}}`
	misspeltIssuer = "clusterIssuers: {private: {ca: {secretNmae: hunter2}}}"
	proxy          = "https_proxy: http://user:hunter2@proxy.example:3128\n"
	noCRDs         = "crds: {enabled: false}\n"
)

func certificate(name string) string {
	return fmt.Sprintf("{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: %s}, spec: {secretName: tls, issuerRef: {name: ca}}}", name)
}

func TestCertManagerSettings(t *testing.T) {
	addontest.OnBothCharts(t, Addon, func(t *testing.T, chart addontest.Chart) {
		for _, c := range []struct{ want, settings, says string }{
			{"", "webhook: {hostNetwork: true, securePort: 10260}", ""},
			{"", proxy + "no_proxy: [.svc, 10.96.0.0/12]", ""},
			{"", proxy + "no_proxy: {$env: NO_PROXY}", ""},
			{"", letsEncrypt, ""},
			{webhookOnKubeletPort, addontest.Raw("webhook: {hostNetwork: true}"), "10260"},
			{check.NoReplicas, "webhook: {replicaCount: 0}", "webhook.replicaCount"},
			{noProxyWithoutAddresses, proxy + "no_proxy: .svc", "no_proxy"},
			{crdsNotKept, "crds: {keep: false}", "crds.keep"},
			{invalidIssuer, misspeltIssuer, "spec.ca.secretName is required; spec.ca.secretNmae is not a known field"},
			{invalidIssuer, "clusterIssuers: {private: {ca: {secretName: [hunter2]}}}", "spec.ca.secretName must be of type string"},
		} {
			t.Run(c.want, func(t *testing.T) {
				findings := chart.Release(t, c.settings).Static()
				if c.want == "" {
					assert.Empty(t, findings)
					return
				}
				addontest.AssertFindings(t, findings, c.want)
				assert.Contains(t, fmt.Sprint(findings), c.says)
				assert.NotContains(t, fmt.Sprint(findings), "hunter2")
			})
		}
	})
}

func TestIssuerFormatsAllowForSecrets(t *testing.T) {
	const issuer = "clusterIssuers: {public: {acme: {server: s, privateKeySecretRef: {name: a}, caBundle: %s}}}"
	chart := addontest.Official(t, Addon)
	assert.Empty(t, chart.Release(t, fmt.Sprintf(issuer, "{$file: ca.b64}")).Static())
	findings := chart.Release(t, fmt.Sprintf(issuer, "hunter2!")).Static()
	addontest.AssertFindings(t, findings, invalidIssuer)
	assert.NotContains(t, fmt.Sprint(findings), "hunter2")
}

func TestVersions(t *testing.T) {
	for _, c := range []struct{ installed, wanted, kubernetes, want, fix string }{
		{"", "v1.21.1-standin", "v1.33.0-eks-1a2b3c", "", ""},
		{"v1.21.1", "v1.21.1-standin", "v1.36.2+k3s1", "", ""},
		{"v1.20.3", "v1.21.1", "v1.34.3", "", ""},
		{"v1.21.1", "v1.22.0", "v1.37.0", "", ""},
		{"v1.19.6", "v1.21.1", "v1.34.3", skippedMinor, "v1.20.3"},
		{"v1.16.2", "v1.21.1", "v1.34.3", skippedMinor, `"~1.17.0"`},
		{"v1.21.1", "v1.20.3", "v1.34.3", downgrade, "v1.21.1"},
		{"v1.21.1", "v1.21.0", "v1.34.3", patchDowngrade, "v1.21.1"},
		{"", "v1.21.1", "v1.31.9", kubernetesTooOld, "v1.19.6"},
		{"", "v1.22.0", "v1.24.0", kubernetesTooOld, "Upgrade Kubernetes."},
		{"", "v1.19.6", "v1.36.0", kubernetesUntested, "newer"},
	} {
		v, err := check.NewReview(check.Release{Addon: Addon, AppVersion: c.wanted, DeployedAppVersion: c.installed})
		require.NoError(t, err)
		v.KubeVersion = c.kubernetes
		require.NoError(t, checkVersions(t.Context(), v))
		if c.want == "" {
			assert.Empty(t, v.Findings, "%+v", c)
			continue
		}
		addontest.AssertFindings(t, v.Findings, c.want)
		assert.Contains(t, fmt.Sprint(v.Findings), c.fix)
	}
}

func TestCertManagerAgainstTheCluster(t *testing.T) {
	t.Parallel()
	addontest.OnBothCharts(t, Addon, func(t *testing.T, chart addontest.Chart) {
		c := addontest.NewCluster(t)
		kept, unkept, without := chart.Release(t, ""), chart.Release(t, "crds: {keep: false}"), chart.Release(t, noCRDs)
		c.AssertLive(t, kept)
		c.AssertLive(t, kept.Over(addontest.Release{Release: check.Release{AppVersion: "v1.19.6"}}), skippedMinor)
		c.AssertLive(t, without, crdsMissing)
		c.AssertLive(t, chart.Release(t, proxy+"no_proxy: [.svc, 10.96.0.0/12]"))
		assert.Contains(t, c.AssertLive(t, chart.Release(t, proxy+"no_proxy: 172.20.0.0/16"), proxiedAPIServer)[0].Fix, "10.96.0.1")
		c.AssertRemoval(t, unkept)

		c.Apply(t, unkept.Namespace, unkept.Objects.OfKind(crdKind))
		c.AssertLive(t, chart.Release(t, noCRDs+letsEncrypt))
		c.AssertLive(t, chart.Release(t, noCRDs+misspeltIssuer), invalidIssuer)
		c.AssertRemoval(t, unkept)

		c.With(t, "with a Certificate", certificate("shop"), func(t *testing.T) {
			c.AssertRemoval(t, kept)
			c.AssertRemoval(t, unkept, check.DeletesCertificates)
			c.AssertLive(t, kept.Over(unkept))
			c.AssertLive(t, without.Over(kept), check.DeletesCertificates, crdsMissing) // an upgrade heeds the live annotation

			c.Apply(t, kept.Namespace, kept.Objects.OfKind(crdKind))
			c.AssertLive(t, without.Over(unkept))
			c.AssertRemoval(t, unkept, check.DeletesCertificates) // an uninstall doesn't
		})
	})
}

func TestHealth(t *testing.T) {
	t.Parallel()
	c := addontest.NewCluster(t)
	r := addontest.StandIn(t, Addon).Release(t, "")
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	health := func() *plan.Health {
		deployments := r.Objects.OfKind("Deployment")
		live := map[manifest.Ref]*unstructured.Unstructured{}
		for i, ready := range []int64{3, 1} {
			live[deployments[i].Ref] = &unstructured.Unstructured{Object: map[string]any{
				"spec": map[string]any{"replicas": int64(2)}, "status": map[string]any{"readyReplicas": ready},
			}}
		}
		health, err := probe.Health(t.Context(), c.Reader(), r.Target(), live, now)
		require.NoError(t, err)
		return health
	}
	before := health() // there are no CRDs yet
	assert.Equal(t, [2]int{3, 4}, [2]int{before.Ready, before.Replicas})
	require.Len(t, before.Problems, 2)
	assert.Contains(t, before.Problems[0], "1 of 2 replicas ready")
	assert.Contains(t, before.Problems[1], "is missing")

	c.Apply(t, r.Namespace, r.Objects.OfKind(crdKind))
	c.Apply(t, "default", addontest.Parse(t, "{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: ca}, spec: {selfSigned: {}}}"))
	issue := func(name, ready, notAfter string) {
		c.Apply(t, "default", addontest.Parse(t, certificate(name)))
		status := fmt.Sprintf(`{"status": {"notAfter": "%sT00:00:00Z", "conditions": [{"type": "Ready", "status": %q, "message": "revoked"}]}}`, notAfter, ready)
		_, err := c.Dynamic.Resource(certificates).Namespace("default").Patch(t.Context(), name, types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status")
		require.NoError(t, err)
	}
	issue("later", "True", "2027-06-01")
	issue("next", "True", "2027-03-01")
	assert.Equal(t, []plan.Certificate{{Namespace: "default", Name: "next", Ready: true, NotAfter: now.AddDate(0, 2, 0)}}, health().Certificates)

	issue("soon", "True", "2027-01-10")
	issue("broken", "False", "2027-05-01")
	assert.Equal(t, []string{
		"ClusterIssuer ca is not ready: cert-manager has given no reason",
		"Certificate default/soon expires on 2027-01-10",
		"Certificate default/broken is not ready: revoked",
	}, health().Problems[2:])

	for i := range probe.MaxListed {
		c.Apply(t, "default", addontest.Parse(t, certificate(fmt.Sprint("pending-", i))))
	}
	crowded := health()
	assert.Equal(t, []string{"and 5 more"}, crowded.Problems[probe.MaxListed:])
	assert.Len(t, crowded.Certificates, probe.MaxListed+1)
	assert.Equal(t, "soon", crowded.Certificates[probe.MaxListed].Name)
}

func TestACertificatePastItsRenewalNeedsAttention(t *testing.T) {
	object := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{
		"notAfter": "2027-03-01T00:00:00Z", "renewalTime": "2027-02-01T00:00:00Z",
		"conditions": []any{map[string]any{"type": "Ready", "status": "True"}},
	}}}
	at := func(month time.Month) string {
		return judgeCertificate(object, time.Date(2027, month, 2, 0, 0, 0, 0, time.UTC)).problem
	}
	assert.Empty(t, at(time.January))
	assert.Contains(t, at(time.February), "past its renewal time")
	assert.Contains(t, at(time.March), "expired")
}
