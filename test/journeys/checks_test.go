package journeys

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"fleet/internal/adopt/layouts"
	"fleet/internal/fleettest"
	"fleet/internal/manifest"
	"fleet/internal/plan"
)

// certsOnly is a file's addons with only cert-manager, which has these settings.
func certsOnly(settings string) string {
	return "addons: {coredns: {enabled: false}, certManager: {" + settings + "}}\n"
}

// withCheckedFeatures gives the stand-ins the templates of the official charts that these tests need.
func withCheckedFeatures(p *fleettest.Project, charts fleettest.Charts) {
	if charts != fleettest.StandIns {
		return
	}
	p.WriteFile("charts/coredns/values.yaml", p.ReadFile("charts/coredns/values.yaml")+"prometheus: {monitor: {enabled: false}}\n")
	p.WriteFile("charts/coredns/templates/monitor.yaml", `{{ if .Values.prometheus.monitor.enabled }}
{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: coredns}}
{{ end }}`)
	p.WriteFile("charts/cert-manager/templates/more.yaml", `
{apiVersion: v1, kind: ConfigMap, metadata: {name: annotated, annotations: {{ tpl (toJson (.Values.serviceAccount.annotations | default dict)) . }} }}`)
}

// requireStopped runs a command that one check must stop. It returns the finding, and the line of the file that it names.
func requireStopped(p *fleettest.Project, command, key, name string) (finding plan.Finding, line string) {
	p.T.Helper()
	findings := p.JSON(1, command).Requires("a blocked").Addon("a", key).Findings
	findings = slices.DeleteFunc(findings, func(f plan.Finding) bool { return !f.Blocks() })
	require.Len(p.T, findings, 1)
	require.Equal(p.T, name, findings[0].Name)
	_, after, _ := strings.Cut(findings[0].Source, "fleet.yaml:")
	number, err := strconv.Atoi(after)
	require.NoError(p.T, err, findings[0].Source)
	return findings[0], strings.Split(p.ReadFile("fleet.yaml"), "\n")[number-1]
}

func openCRD(group, kind string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: %[1]ss.%[2]s, annotations: {api-approved.kubernetes.io: "unapproved, for a test"}},
  spec: {group: %[2]s, scope: Namespaced, names: {kind: %[3]s, plural: %[1]ss},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		strings.ToLower(kind), group, kind)
}

// serveKind installs a CRD, and waits until discovery shows it.
func serveKind(t *testing.T, c *fleettest.Cluster, group, kind string) {
	c.Create(openCRD(group, kind))
	require.Eventually(t, func() bool {
		served, _ := c.Client.APIVersions()
		return slices.Contains(served, group+"/v1/"+kind)
	}, time.Minute, 20*time.Millisecond)
}

func TestTheFileAloneShowsWhatCannotWork(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts)
		withCheckedFeatures(p, charts)
		configure := func(addons string) { p.Configure(addons + "clusters: [{name: a, context: a}]") }
		zone := func(contents string) string {
			return dnsOnly("helmOptions: {values: {zoneFiles: [{filename: example.db, contents: " + strconv.Quote(contents) + "}]}}")
		}

		configure(zone(strings.Repeat("www 60 IN A 192.0.2.1\n", 50_000)))
		finding, line := requireStopped(p, "validate", "coredns", "too-large")
		assert.Contains(t, finding.Cause, "ConfigMap kube-system/coredns")
		assert.Contains(t, line, "contents:")

		t.Log("the record holds a value twice, so less is too much where it doesn't compress")
		configure(zone(strings.Repeat("www 60 IN A 192.0.2.1\n", 30_000)))
		p.JSON(0, "validate")
		noise := make([]byte, 450_000)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		configure(zone(base64.StdEncoding.EncodeToString(noise)))
		finding, _ = requireStopped(p, "validate", "coredns", "too-large")
		assert.Contains(t, finding.Cause, "Helm's compressed record")

		role := func(account string) string {
			return certsOnly(`serviceAccount: {annotations: {example.com/role: "arn:aws:iam::` + account + `:role/dns"}}`)
		}
		for _, path := range []string{"account", "aws.account"} {
			configure(role("{{ .Values." + path + " }}"))
			finding, line = requireStopped(p, "validate", "certManager", "unset-value")
			assert.Contains(t, finding.Fix, "${{ vars."+path+" }}")
			assert.Contains(t, line, "example.com/role")
		}
		configure(role("${{ vars.account }}{{ .Values.suffix | default 0 }}") + "vars: {account: '123'}\n")
		p.JSON(0, "validate")
		assert.Contains(t, p.Text(0, "render", "a").Stdout, "arn:aws:iam::1230:role/dns")
	})
}

func TestTheClusterShowsWhatCannotWork(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		withCheckedFeatures(p, charts)
		proxy := fleettest.NewProxy(t, a.Config)
		p.Connect(map[string]*rest.Config{"a": proxy.Config})

		p.Configure(dnsOnly("prometheus: {monitor: {enabled: true}}"))
		for _, command := range []string{"preview", "up"} {
			finding, line := requireStopped(p, command, "coredns", "kind-not-served")
			assert.Contains(t, finding.Cause, "ServiceMonitor")
			assert.Contains(t, finding.Fix, "prometheus.monitor.enabled")
			assert.Contains(t, line, "enabled: true")
		}
		assert.Empty(t, proxy.Writes())
		serveKind(t, a, "monitoring.coreos.com", "ServiceMonitor")
		p.JSON(0, "preview")

		gateway := "config: {enableGatewayAPI: true}"
		if charts == fleettest.StandIns {
			gateway = "extraArgs: [--enable-gateway-api]"
		}
		p.Configure(certsOnly(gateway))
		requireStopped(p, "preview", "certManager", "gateway-api-missing")
		serveKind(t, a, "gateway.networking.k8s.io", "Gateway")
		p.JSON(0, "preview")

		t.Log("EKS Fargate")
		nodes, err := a.Client.Typed().CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		computeType := func(value string) {
			a.Edit(fleettest.Ref("Node", "", nodes.Items[0].Name), "{metadata: {labels: {eks.amazonaws.com/compute-type: "+value+"}}}")
		}
		defer computeType("null")
		computeType("fargate")
		finding, _ := requireStopped(p, "preview", "certManager", "webhook-on-kubelet-port")
		assert.Contains(t, finding.Fix, "webhook.securePort")
		p.Configure(certsOnly("webhook: {securePort: 10260}"))
		p.JSON(0, "preview")

		t.Log("EKS Auto Mode")
		computeType("auto")
		p.Configure(dnsOnly(""))
		requireStopped(p, "preview", "coredns", "unused-dns")
		p.Text(0, "init", "-f", "new.yaml")
		assert.Contains(t, p.ReadFile("new.yaml"), "coredns: {enabled: false}")
		assert.Contains(t, p.ReadFile("new.yaml"), "EKS Auto Mode")
		computeType("null")

		t.Log("GKE Autopilot")
		serveKind(t, a, "auto.gke.io", "AllowlistedWorkload")
		p.Configure(certsOnly(""))
		finding, _ = requireStopped(p, "preview", "certManager", "managed-namespace")
		assert.Contains(t, finding.Fix, "global.leaderElection.namespace")
		p.Configure(certsOnly("global: {leaderElection: {namespace: cert-manager}}"))
		p.JSON(0, "preview")
	})
}

func TestAChartThatIsRightPasses(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		version, err := a.Client.Typed().Discovery().ServerVersion()
		require.NoError(t, err)
		metadata := p.ReadFile("charts/coredns/Chart.yaml")
		needs := func(kubernetes string) {
			p.WriteFile("charts/coredns/Chart.yaml", metadata+"\nkubeVersion: '"+kubernetes+"'\n")
		}
		p.Configure(dnsOnly(""))
		needs("<1." + version.Minor + ".0-0")
		p.JSON(0, "validate")
		assert.Contains(t, p.JSON(1, "preview").Cluster("a").Reason, "not "+version.GitVersion)

		needs("~1." + version.Minor + ".0-0")
		p.WriteFile("charts/coredns/templates/a-services.yaml", `
{apiVersion: v1, kind: Service, metadata: {name: a-external}, spec: {ports: [{port: 53, protocol: UDP}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: a-headless}, spec: {clusterIP: None, selector: {k8s-app: coredns}, ports: [{port: 53, protocol: UDP}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: a-metrics}, spec: {selector: {k8s-app: coredns}, ports: [{port: 9153}]}}`)
		t.Log("a kind may come from crds/, or for a later hook from the templates")
		p.WriteFile("charts/coredns/crds/widgets.yaml", openCRD("example.com", "Widget"))
		p.WriteFile("charts/coredns/templates/own.yaml", openCRD("example.com", "Gadget")+`
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}
---
{apiVersion: example.com/v1, kind: Gadget, metadata: {name: g, annotations: {helm.sh/hook: post-install}}}`)
		p.JSON(0, "validate")
		p.Text(0, "render", "a")
		p.JSON(0, "preview", "--pulumi")
		assert.Empty(t, p.JSON(0, "up").Requires("a changed").Addon("a", "coredns").Findings)
		a.RequireDNS()

		proxy := fleettest.NewProxy(t, a.Config)
		p.Connect(map[string]*rest.Config{"a": proxy.Config})
		p.JSON(0, "up").Requires("a unchanged")
		assert.Empty(t, slices.DeleteFunc(proxy.Requests(), func(request string) bool {
			return !regexp.MustCompile(`^GET /(version|api|apis|api/v1/nodes)(\?|$)`).MatchString(request)
		}), "a cluster that is in sync is asked nothing for the checks")

		t.Log("Helm can't take a kind from the templates for an object beside them")
		p.WriteFile("charts/coredns/templates/a-services.yaml", openCRD("example.com", "Gizmo")+"\n---\n{apiVersion: example.com/v1, kind: Gizmo, metadata: {name: g}}")
		requireStopped(p, "preview", "coredns", "kind-not-served")
		p.Configure(dnsOnly("allow: [kind-not-served]"))
		assert.Contains(t, p.JSON(1, "up").Cluster("a").Reason, `no matches for kind "Gizmo"`)
	})
}

func TestAdoptionKnowsWhoManagesCoreDNS(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		p.Configure(dnsOnly(""))
		layouts.Kubeadm(t).Apply(t, a.Config)
		paste(p, "coredns", noCertManager)
		mark := func(ref manifest.Ref, field, key, value string) {
			a.Edit(ref, fmt.Sprintf("{metadata: {%s: {%s: %s}}}", field, key, value))
		}
		refusal := func() string { return p.JSON(1, "adopt", "--all", "--yes").Requires("a blocked").Cluster("a").Reason }

		for _, c := range []struct{ field, key, value, manager, step string }{
			{"annotations", "config.k8s.io/owning-inventory", "talos-bootstrap-manifests-inventory", "Talos", "cluster.coreDNS.disabled"},
			{"labels", "k0s.k0sproject.io/stack", "coredns", "k0s", "--disable-components=coredns"},
			{"annotations", "resources.gardener.cloud/origin", "shoot--a/shoot-core-coredns", "Gardener", "enabled: false"},
		} {
			mark(dnsPods, c.field, c.key, c.value)
			reason := refusal()
			assert.Contains(t, reason, c.manager+" is reconciling")
			assert.Contains(t, reason, c.step)
			mark(dnsPods, c.field, c.key, "null")
		}

		t.Log("the add-on manager's label counts on AKS, and not on Kubespray's clusters, where none runs")
		for _, ref := range []manifest.Ref{dnsPods, fleettest.Ref("Service", "kube-system", "kube-dns")} {
			mark(ref, "labels", "addonmanager.kubernetes.io/mode", "Reconcile")
		}
		a.Create("{apiVersion: v1, kind: Node, metadata: {name: aks-1, labels: {kubernetes.azure.com/cluster: shop}}}")
		assert.Contains(t, refusal(), "kube-addon-manager")
		a.Delete(fleettest.Ref("Node", "", "aks-1"))
		assert.Nil(t, a.Release("coredns"))
		p.JSON(0, "adopt", "--all", "--yes").Requires("a changed")
		a.RequireDNS()
	})
}
