package journeys

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"fleet/internal/fleettest"
	"fleet/internal/kube/helm"
	"fleet/internal/plan"
	"fleet/internal/record"
	"fleet/internal/report"
)

// requireAgreement holds the report and the stack's outputs to Helm's own record.
func requireAgreement(t *testing.T, p *fleettest.Project, report *fleettest.Result) {
	t.Helper()
	outputs := p.JSON(0, "outputs")
	for _, cluster := range report.Clusters {
		for key, addon := range cluster.Addons {
			helm := p.Clusters[cluster.Name].Release(key)
			require.Equal(t, helm, addon.Status, "the report on %s of %s", key, cluster.Name)
			require.Equal(t, helm, outputs.Addon(cluster.Name, key).Status, "the output %s of %s", key, cluster.Name)
		}
	}
}

// engineRuns counts the updates that Pulumi itself has recorded.
func engineRuns(t *testing.T, p *fleettest.Project) int {
	updates, err := filepath.Glob(p.Path(".fleet/state/.pulumi/history/test/*/*.history.json"))
	require.NoError(t, err)
	return len(updates)
}

func TestInstallChangeAndDestroy(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a", "b", "c")
		a, b := p.Clusters["a"], p.Clusters["b"]
		proxy := fleettest.NewProxy(t, a.Config)
		p.Connect(map[string]*rest.Config{"a": proxy.Config})

		p.JSON(0, "preview").Requires("a pending, b pending, c pending")
		assert.Empty(t, proxy.Writes(), "a preview writes to no cluster")
		assert.NoDirExists(t, p.Path(".fleet"), "and to no state")

		installed := p.JSON(0, "up").Requires("a changed, b changed, c changed")
		assert.Equal(t, plan.Absent, installed.Addon("a", "coredns").State)
		status := *installed.Addon("a", "certManager").Status
		assert.True(t, strings.HasPrefix(status.Version, "v1.21.1"), status.Version)
		assert.Equal(t, record.ReleaseStatus{
			Name: "cert-manager", Namespace: "cert-manager", Chart: "cert-manager", Version: status.Version, AppVersion: "v1.21.1", Revision: 1, Status: "deployed",
		}, status)
		requireAgreement(t, p, installed)
		assert.Equal(t, 3, engineRuns(t, p), "one engine process a cluster")
		leftovers, err := os.ReadDir(p.Temp)
		require.NoError(t, err)
		assert.Empty(t, leftovers)

		t.Log("no change, no write, also from a copy with an empty cache")
		for _, project := range []*fleettest.Project{p, p.Copy(true)} {
			proxy.Requests()
			requireAgreement(t, p, project.JSON(0, "up").Requires("a unchanged, b unchanged, c unchanged"))
			assert.Empty(t, proxy.Writes())
			assert.Equal(t, 3, engineRuns(t, project))
		}
		p.JSON(0, "up")
		assert.LessOrEqual(t, len(proxy.Requests()), 24, "requests for an unchanged cluster")

		t.Log("a changed value upgrades only that add-on, only there")
		p.Configure("overrides: [{selector: name=b, addons: {coredns: {podLabels: {x: y1}}, certManager: {podLabels: {x: y1}}}}]")
		requireAgreement(t, p, p.JSON(0, "up", "--addon", "coredns").Requires("a unchanged, b changed, c unchanged"))
		assert.Equal(t, []int{1, 2, 1}, []int{a.Revision("coredns"), b.Revision("coredns"), b.Revision("certManager")})
		assert.Equal(t, b.Release("certManager"), p.JSON(0, "outputs").Addon("b", "certManager").Status, "the other's output stays")
		requireAgreement(t, p, p.JSON(0, "up").Requires("a unchanged, b changed, c unchanged"))
		assert.Equal(t, []int{2, 2}, []int{b.Revision("coredns"), b.Revision("certManager")})

		t.Log("destroy")
		refused := p.JSON(1, "destroy", "-c", "a", "--yes").Requires("a blocked")
		assert.Contains(t, refused.Cluster("a").Reason, "--remove-dns")
		p.JSON(0, "destroy", "-c", "a", "--remove-dns", "--yes").Requires("a changed")
		assert.Nil(t, a.Release("coredns"))
		assert.Nil(t, a.Release("certManager"))
		assert.Nil(t, a.Get(controller))
		assert.NotNil(t, a.Get(issuerCRD))
		assert.NoFileExists(t, p.Path(".fleet/state/.pulumi/stacks/test/a.json"))
		p.JSON(0, "destroy", "-c", "b", "--addon", "cert-manager", "--yes").Requires("b changed")
		assert.Equal(t, b.Release("coredns"), p.JSON(0, "outputs").Addon("b", "coredns").Status)

		t.Log("a schedule doesn't bring it back; up does")
		p.JSON(0, "reconcile").Requires("a skipped, b skipped, c unchanged")
		requireAgreement(t, p, p.JSON(0, "up", "-c", "b").Requires("b changed"))
	})
}

func TestValuesReachTheClusterAsHelmRendersThem(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		const raw = `
replicaCount: 2
service: {clusterIP: 10.96.0.10}
resources: {limits: {cpu: null}}
securityContext: {capabilities: {drop: []}}
podAnnotations: {example.com/Mixed.Case: "Yes", UPPER: "1.10"}
terminationGracePeriodSeconds: 45
`
		p.WriteFile("values.yaml", raw)
		p.Configure(dnsOnly("helmOptions: {valueYamlFiles: [values.yaml]}"))
		p.JSON(0, "up")

		values, err := chartutil.ReadValues([]byte(raw))
		require.NoError(t, err)
		chart, err := loader.Load(p.Path("charts/coredns"))
		require.NoError(t, err)
		template := action.NewInstall(&action.Configuration{})
		template.ReleaseName, template.Namespace, template.DryRun, template.ClientOnly = "coredns", "kube-system", true, true
		rendered, err := template.Run(chart, values)
		require.NoError(t, err)
		stored, err := helm.Storage(a.Client, "kube-system").Last("coredns")
		require.NoError(t, err)
		assert.Equal(t, rendered.Manifest, stored.Manifest)
		container := a.Field(dnsPods, "spec", "template", "spec", "containers").([]any)[0].(map[string]any)
		assert.Equal(t, map[string]any{"memory": "128Mi"}, container["resources"].(map[string]any)["limits"])
		p.JSON(0, "up").Requires("a unchanged")

		t.Log("removing the last values takes effect")
		p.Configure(dnsOnly(""))
		p.JSON(0, "up").Requires("a changed")
		assert.Nil(t, a.Field(dnsPods, "spec", "template", "metadata", "annotations", "UPPER"))

		t.Log("so does an edit of a local chart that keeps its version")
		p.WriteFile("charts/coredns/templates/extra.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: extra}\ndata: {a: b}\n")
		p.JSON(0, "up").Requires("a changed")
		assert.Equal(t, "b", a.Field(fleettest.Ref("ConfigMap", "kube-system", "extra"), "data", "a"))

		t.Log("a field that the API server doesn't know fails, where Helm would drop it in silence")
		p.WriteFile("charts/coredns/templates/extra.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: extra}\ndata: {a: c}\nimutable: false\n")
		assert.Contains(t, p.JSON(1, "up").Cluster("a").Reason, "imutable")
		assert.Equal(t, "b", a.Field(fleettest.Ref("ConfigMap", "kube-system", "extra"), "data", "a"))
	})
}

func TestAbsenceNeverDeletes(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a", "b")
		a, b := p.Clusters["a"], p.Clusters["b"]
		p.Configure("overrides: [{selector: name=b, addons: {certManager: {enabled: false}}}]")
		p.JSON(0, "up")
		uid := a.Get(dnsPods).GetUID()

		t.Log("a dropped cluster and a disabled add-on stay, while the other add-on changes, at a new address with a new token")
		a.Create(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: rotated, namespace: default}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: rotated},
 roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: rotated, namespace: default}]}`)
		token, err := a.Client.Typed().CoreV1().ServiceAccounts("default").CreateToken(t.Context(), "rotated", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
		require.NoError(t, err)
		moved := fleettest.NewProxy(t, a.Config).Config
		moved.BearerToken = token.Status.Token
		p.Connect(map[string]*rest.Config{"a": moved})
		const onlyA = "clusters: [{name: a, context: a}]\n"
		p.Configure(onlyA + dnsOnly("replicaCount: 3"))
		result := p.JSON(0, "up").Requires("a changed")
		assert.Equal(t, []report.LeftBehind{{Cluster: "a", Addon: "certManager"}, {Cluster: "b"}}, result.LeftBehind)
		assert.Equal(t, []int{2, 1, 1}, []int{a.Revision("coredns"), a.Revision("certManager"), b.Revision("coredns")})
		assert.Equal(t, uid, a.Get(dnsPods).GetUID())
		assert.Equal(t, a.Release("certManager"), p.JSON(0, "outputs").Addon("a", "certManager").Status)

		for _, options := range []string{"name: dns", "namespace: dns"} {
			p.Configure(onlyA + dnsOnly("helmOptions: {"+options+"}"))
			assert.Contains(t, p.JSON(1, "up").Requires("a blocked").Cluster("a").Reason, "the release is kube-system/coredns")
		}

		t.Log("a context that points at another cluster is refused, with the state and without")
		p.Configure(onlyA + dnsOnly("replicaCount: 4"))
		p.Connect(map[string]*rest.Config{"a": b.Config})
		assert.Contains(t, p.JSON(1, "up").Requires("a blocked").Cluster("a").Reason, "not the cluster that the stack belongs to")
		assert.Contains(t, p.Copy(false).JSON(1, "up").Requires("a blocked").Cluster("a").Reason, `recorded as "b"`)
		p.Configure("name: other\nclusters: [{name: b, context: b}]\n" + dnsOnly(""))
		assert.Contains(t, p.JSON(1, "up").Requires("b blocked").Cluster("b").Reason, `another fleet, "test"`)
		assert.Equal(t, []int{2, 1}, []int{a.Revision("coredns"), b.Revision("coredns")})
	})
}

func TestUnreachableAndPausedClusters(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a", "paused")
		silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0") // takes a connection and says nothing
		require.NoError(t, err)
		defer func() { _ = silent.Close() }()
		closed, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		require.NoError(t, closed.Close())
		at := func(listener net.Listener) *rest.Config {
			config := rest.CopyConfig(p.Clusters["a"].Config)
			config.Host = "https://" + listener.Addr().String()
			return config
		}
		p.Connect(map[string]*rest.Config{"silent": at(silent), "closed": at(closed)})

		p.Configure(dnsOnly("") + "clusters: [{name: silent, context: silent}, {name: a, context: a}, {name: paused, context: paused, paused: true}]")
		result := p.JSON(1, "up").Requires("silent unreachable, a changed, paused skipped")
		assert.Contains(t, result.Cluster("silent").Reason, "no answer within 5s")
		assert.Equal(t, plan.Unknown, result.Addon("silent", "coredns").State)
		assert.Equal(t, plan.Absent, result.Addon("paused", "coredns").State)
		assert.Nil(t, p.Clusters["paused"].Get(fleettest.Ref("Namespace", "", "fleet-system")))

		p.Configure(dnsOnly("") + "clusters: [{name: edge, context: closed, unreachable: warn}, {name: a, context: a}]")
		p.JSON(0, "reconcile").Requires("edge skipped, a unchanged")
	})
}
