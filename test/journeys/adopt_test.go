package journeys

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"

	"fleet/internal/adopt/layouts"
	"fleet/internal/fleettest"
	"fleet/internal/plan"
	"fleet/internal/sandbox"
)

// paste makes the suggestion the file's settings, with more as a layer above them.
func paste(p *fleettest.Project, key, more string) {
	p.T.Helper()
	suggested := p.Run("adopt", "--all", "--dry-run", "--show-values", "--addon", key, "-o", "json")
	text := p.JSON(suggested.Code, "adopt", "--all", "--dry-run", "--show-values", "--addon", key).Addon("a", key).Suggested
	require.NotEmpty(p.T, text, suggested.Stdout)
	p.Configure(text + "\noverrides: [{selector: name=a, addons: {" + more + "}}]")
}

const noCertManager = "certManager: {enabled: false}"

func TestAdoptPlainCoreDNS(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		for name, layout := range map[string]layouts.Layout{"kubeadm": layouts.Kubeadm(t), "eks": layouts.EKS(t), "k3s": layouts.K3s(t)} {
			t.Run(name, func(t *testing.T) {
				p := fleettest.New(t, charts, "a")
				a := p.Clusters["a"]
				p.Configure(dnsOnly(""))
				layout.Apply(t, a.Config)
				service := fleettest.Ref("Service", "kube-system", "kube-dns")
				serviceUID, deploymentUID := a.Get(service).GetUID(), a.Get(dnsPods).GetUID()

				refused := p.JSON(1, "up").Requires("a blocked")
				assert.Equal(t, plan.Unmanaged, refused.Addon("a", "coredns").State)
				assert.Contains(t, refused.Cluster("a").Reason, "fleet adopt")
				reason := p.JSON(1, "adopt", "--all", "--yes").Requires("a blocked").Cluster("a").Reason
				if name != "kubeadm" {
					assert.Contains(t, strings.ToLower(reason), name, "the refusal names the manager")
					layout.Release(t, a.Config)
				}
				assert.Nil(t, a.Release("coredns"))

				if name == "kubeadm" {
					t.Log("an adoption that fails goes back to the objects as they were")
					before := a.Field(corefile, "data", "Corefile")
					paste(p, "coredns", noCertManager+", coredns: {"+noTrial+"image: {tag: "+sandbox.TagCrashLoop+"}}")
					p.JSON(1, "adopt", "--all", "--yes").Requires("a rolledBack")
					assert.Equal(t, before, a.Field(corefile, "data", "Corefile"))
					a.RequireDNS()
					p.WriteFile("fleet.yaml", strings.Replace(p.ReadFile("fleet.yaml"), sandbox.TagCrashLoop, "v1.12.1", 1))
				} else {
					paste(p, "coredns", noCertManager)
				}
				assert.Contains(t, p.Text(0, "adopt", "--all", "--dry-run").Stdout, "Deployment kube-system/coredns")
				requireAgreement(t, p, p.JSON(0, "adopt", "--all", "--yes").Requires("a changed"))
				assert.Equal(t, serviceUID, a.Get(service).GetUID())
				assert.Equal(t, deploymentUID, a.Get(dnsPods).GetUID())
				assert.Equal(t, layouts.DNSAddress, a.Field(service, "spec", "clusterIP"))
				a.RequireDNS()
				if name == "k3s" {
					assert.NotNil(t, a.Field(corefile, "data", "NodeHosts"))
					a.EditAs("k3s", corefile, `{data: {NodeHosts: "192.0.2.9 new-node"}}`)
				}
				p.JSON(0, "up").Requires("a unchanged")
				p.JSON(0, "adopt", "--all", "--yes").Requires("a unchanged")
			})
		}
	})
}

func TestAdoptAHelmRelease(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		p.Configure(dnsOnly(""))
		chart, err := loader.Load(p.Path("charts/coredns"))
		require.NoError(t, err)
		install := action.NewInstall(a.Helm("kube-system"))
		install.ReleaseName, install.Namespace = "dns", "kube-system"
		_, err = install.Run(chart, map[string]any{
			"replicaCount": 3, "service": map[string]any{"clusterIP": "10.96.0.10"}, "podAnnotations": map[string]any{"note": "their-secret"},
		})
		require.NoError(t, err)
		deployment := fleettest.Ref("Deployment", "kube-system", "dns-coredns")
		generation := a.Get(deployment).GetGeneration()

		p.JSON(1, "up").Requires("a blocked")
		offer := p.JSON(1, "adopt", "--all", "--dry-run").Requires("a blocked")
		assert.Contains(t, offer.Addon("a", "coredns").Suggested, "replicaCount: 3")
		assert.NotContains(t, offer.Stdout, "their-secret")

		t.Log("what Flux reconciles is refused")
		paste(p, "coredns", noCertManager)
		a.Edit(deployment, `{metadata: {labels: {helm.toolkit.fluxcd.io/name: dns, helm.toolkit.fluxcd.io/namespace: flux-system}}}`)
		assert.Contains(t, p.JSON(1, "adopt", "--all", "--yes").Requires("a blocked").Cluster("a").Reason, "Flux")
		a.Edit(deployment, `{metadata: {labels: {helm.toolkit.fluxcd.io/name: null, helm.toolkit.fluxcd.io/namespace: null}}}`)

		adopted := p.JSON(0, "adopt", "--all", "--yes").Requires("a changed").Addon("a", "coredns")
		assert.Empty(t, adopted.Changes)
		assert.Equal(t, []any{"dns", 2}, []any{adopted.Status.Name, adopted.Status.Revision})
		assert.Equal(t, generation, a.Get(deployment).GetGeneration(), "no pod was restarted")
		assert.NotContains(t, p.ReadFile(".fleet/state/.pulumi/stacks/test/a.json"), "their-secret")
		p.JSON(0, "up").Requires("a unchanged")

		t.Log("forget lets go and leaves it running, and adopt takes it back")
		p.JSON(0, "forget", "-c", "a", "--yes").Requires("a changed")
		p.JSON(1, "up").Requires("a blocked")
		p.JSON(0, "adopt", "--all", "--yes").Requires("a changed")
		assert.Equal(t, generation, a.Get(deployment).GetGeneration())

		t.Log("an edit by hand is not first put back to the old owner's manifest")
		p.JSON(0, "forget", "-c", "a", "--yes")
		a.Edit(deployment, "{spec: {replicas: 4}}")
		p.WriteFile("fleet.yaml", strings.Replace(p.ReadFile("fleet.yaml"), "replicaCount: 3", "replicaCount: 5", 1))
		p.JSON(0, "adopt", "--all", "--yes").Requires("a changed")
		assert.Equal(t, generation+2, a.Get(deployment).GetGeneration(), "the replicas went from 4 straight to 5")
	})
}

func TestAdoptPlainCertManager(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		for _, name := range []string{"manifests", "crds"} {
			t.Run(name, func(t *testing.T) {
				p := fleettest.New(t, charts, "a")
				a := p.Clusters["a"]
				const noCoreDNS = "coredns: {enabled: false}"
				p.Configure("addons: {" + noCoreDNS + "}")
				layouts.CertManagerCRDs(t, p.Path("charts/cert-manager")).Apply(t, a.Config)
				a.Create(`{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: kept, namespace: default},
 spec: {secretName: kept, dnsNames: [a.example.com], issuerRef: {name: any}}}`)
				if name == "manifests" {
					layouts.CertManager(t, p.Path("charts/cert-manager"), "cert-manager", nil).Apply(t, a.Config)
				}
				certificate := fleettest.Ref("Certificate", "default", "kept")
				crdUID, certificateUID := a.Get(issuerCRD).GetUID(), a.Get(certificate).GetUID()
				p.JSON(1, "up").Requires("a blocked")

				paste(p, "certManager", noCoreDNS+", certManager: {image: {tag: "+sandbox.TagCrashLoop+"}}")
				p.JSON(1, "adopt", "--all", "--yes").Requires("a rolledBack")
				p.WriteFile("fleet.yaml", strings.Replace(p.ReadFile("fleet.yaml"), sandbox.TagCrashLoop, "v1.21.1", 1))
				requireAgreement(t, p, p.JSON(0, "adopt", "--all", "--yes").Requires("a changed"))
				p.JSON(0, "up").Requires("a unchanged")
				assert.Equal(t, crdUID, a.Get(issuerCRD).GetUID())
				assert.Equal(t, certificateUID, a.Get(certificate).GetUID())
			})
		}
	})
}
