package journeys

import (
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"fleet/internal/fleettest"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/record"
	"fleet/internal/sandbox"
)

// crdOf is a CRD that takes any fields.
func crdOf(kind, group string) string {
	plural := strings.ToLower(kind) + "s"
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: ` + plural + `.` + group + `},
 spec: {group: ` + group + `, scope: Namespaced, names: {kind: ` + kind + `, plural: ` + plural + `},
 versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`
}

// installTheirs installs the project's CoreDNS chart as somebody else would, under fleet's release name and with a hosts block.
func installTheirs(t *testing.T, p *fleettest.Project, helm *action.Configuration) {
	t.Helper()
	chart, err := loader.Load(p.Path("charts/coredns"))
	require.NoError(t, err)
	values, err := chartutil.ReadValues([]byte(`{replicaCount: 3, service: {clusterIP: 10.96.0.10}, servers: [{port: 53, zones: [{zone: ., use_tcp: true}], plugins: [
 {name: health}, {name: ready}, {name: hosts, configBlock: "192.0.2.7 theirs.example\nfallthrough"},
 {name: kubernetes, parameters: cluster.local in-addr.arpa ip6.arpa}, {name: forward, parameters: . /etc/resolv.conf}]}]}`))
	require.NoError(t, err)
	install := action.NewInstall(helm)
	install.ReleaseName, install.Namespace = "coredns", "kube-system"
	_, err = install.Run(chart, values)
	require.NoError(t, err)
}

func uninstallByHand(t *testing.T, helm *action.Configuration) {
	t.Helper()
	_, err := action.NewUninstall(helm).Run("coredns")
	require.NoError(t, err)
}

// requireUnmanaged runs `fleet up`, and returns why it left CoreDNS alone.
func requireUnmanaged(t *testing.T, p *fleettest.Project) string {
	t.Helper()
	result := p.JSON(1, "up").Requires("a blocked")
	require.Equal(t, plan.Unmanaged, result.Addon("a", "coredns").State)
	require.Contains(t, result.Cluster("a").Reason, "fleet adopt")
	return result.Cluster("a").Reason
}

func TestHelmsMarksMakeNothingFleets(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		core := a.Client.Typed().CoreV1()
		usual, inConfigMaps, elsewhere := a.Helm("kube-system"), a.Helm("kube-system"), a.Helm("kube-system")
		inConfigMaps.Releases = storage.Init(driver.NewConfigMaps(core.ConfigMaps("kube-system")))
		elsewhere.Releases = storage.Init(driver.NewSecrets(core.Secrets("default")))
		requireTheirHosts := func() {
			t.Helper()
			require.Contains(t, a.Field(corefile, "data", "Corefile"), "192.0.2.7 theirs.example")
		}

		t.Log("a release that Helm keeps in ConfigMaps")
		p.Configure(dnsOnly(""))
		installTheirs(t, p, inConfigMaps)
		uid := a.Get(dnsService).GetUID()
		requireUnmanaged(t, p)
		requireTheirHosts()

		t.Log("is adopted with its hosts and its replicas")
		assert.Contains(t, p.JSON(1, "adopt", "--all", "--yes").Requires("a blocked").Cluster("a").Reason, "from 3 replicas to 2")
		paste(p, "coredns", noCertManager)
		a.EditAs("cluster-proportional-autoscaler", dnsPods, `{spec: {replicas: 4}}`)
		requireAgreement(t, p, p.JSON(0, "adopt", "--all", "--yes").Requires("a changed"))
		requireTheirHosts()
		assert.Equal(t, uid, a.Get(dnsService).GetUID())
		assert.EqualValues(t, 4, a.Field(dnsPods, "spec", "replicas"))
		p.JSON(0, "up").Requires("a unchanged")

		t.Log("somebody's install, after fleet's was uninstalled by hand, is neither overwritten nor destroyed")
		uninstallByHand(t, usual)
		installTheirs(t, p, usual)
		requireUnmanaged(t, p)
		assert.Equal(t, plan.Unmanaged, p.JSON(0, "destroy", "--all", "--yes", "--remove-dns").Addon("a", "coredns").State)
		assert.Equal(t, 1, a.Revision("coredns"))

		t.Log("nor is one with its record in another namespace")
		uninstallByHand(t, usual)
		installTheirs(t, p, elsewhere)
		requireUnmanaged(t, p)
		requireAgreement(t, p, p.JSON(0, "adopt", "--all", "--yes").Requires("a changed"))
		requireTheirHosts()
		p.JSON(0, "up").Requires("a unchanged")

		t.Log("objects that have lost Helm's record are fleet's only until somebody writes their own content")
		for revision := range a.Revision("coredns") {
			_, err := usual.Releases.Delete("coredns", revision+1)
			require.NoError(t, err)
		}
		assert.Equal(t, plan.Absent, p.JSON(0, "preview").Requires("a pending").Addon("a", "coredns").State)
		a.EditAs("helm-controller", corefile, `{data: {Corefile: ". { whoami }"}}`)
		requireUnmanaged(t, p)
	})
}

func TestObjectsInTheWayOfFleetsRelease(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		configMap := func(name, metadata, whose string) string {
			return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: kube-system, " + metadata + "}, data: {whose: " + whose + "}}\n"
		}
		ref := func(name string) manifest.Ref { return fleettest.Ref("ConfigMap", "kube-system", name) }
		whose := func(name string) any { return a.Field(ref(name), "data", "whose") }
		chartHas := func(documents ...string) {
			p.WriteFile("charts/coredns/templates/more.yaml", strings.Join(documents, "---\n"))
		}
		const marks = "labels: {app.kubernetes.io/managed-by: Helm}, annotations: {meta.helm.sh/release-name: coredns, meta.helm.sh/release-namespace: kube-system}"
		kept, dropped := configMap("kept", "annotations: {helm.sh/resource-policy: keep}", "fleet"), configMap("dropped", "labels: {}", "fleet")
		marked, hook := configMap("marked", "labels: {}", "fleet"), configMap("hook", "annotations: {helm.sh/hook: pre-upgrade}", "fleet")
		p.Configure(dnsOnly("helmOptions: {skipAwait: true}"))
		chartHas(kept, dropped)
		p.JSON(0, "up")
		chartHas()
		p.JSON(0, "up").Requires("a changed")

		t.Log("a rollback doesn't write over what has since been made under an old name")
		a.Create(configMap("dropped", marks, "theirs"))
		assert.Contains(t, p.JSON(1, "rollback", "-c", "a").Requires("a blocked").Cluster("a").Reason, "ConfigMap kube-system/dropped")
		assert.Equal(t, "theirs", whose("dropped"))

		t.Log("copied marks and a hook's namesake are in the way, and what fleet kept is not")
		a.Create(configMap("marked", marks, "theirs") + "---\n" + configMap("hook", "labels: {}", "theirs"))
		chartHas(kept, marked, hook)
		assert.Contains(t, requireUnmanaged(t, p), "fleet's: ConfigMap kube-system/hook, ConfigMap kube-system/marked (")
		assert.Equal(t, []any{"theirs", "theirs"}, []any{whose("marked"), whose("hook")})
		p.JSON(0, "adopt", "--all", "--yes").Requires("a changed")
		assert.Equal(t, []any{"fleet", "fleet"}, []any{whose("marked"), whose("hook")})

		t.Log("a later rollback of that adoption leaves what was there before")
		assert.Contains(t, p.JSON(0, "rollback", "-c", "a").Warnings, "a: ConfigMap kube-system/marked was kept: it was there before the adoption")
		p.JSON(0, "unhold", "-c", "a")
		p.JSON(0, "up", "--retry").Requires("a changed")

		t.Log("what another release has taken is neither repaired nor destroyed, while the rest is")
		a.Edit(ref("marked"), `{metadata: {annotations: {meta.helm.sh/release-name: other}}, data: {whose: other}}`)
		a.Edit(ref("kept"), `{data: {whose: edited}}`)
		assert.Contains(t, requireUnmanaged(t, p), "kube-system/other")
		assert.Equal(t, []any{"other", "fleet"}, []any{whose("marked"), whose("kept")})
		destroyed := p.JSON(0, "destroy", "--all", "--yes", "--remove-dns").Requires("a changed")
		assert.Equal(t, []string{"a: ConfigMap kube-system/marked was kept: it now belongs to the Helm release kube-system/other"}, destroyed.Warnings)
		assert.Equal(t, "other", whose("marked"))
		assert.Nil(t, a.Get(dnsPods))

		t.Log("somebody's install after the destroy is theirs")
		chartHas()
		theirs := a.Helm("kube-system")
		theirs.Releases = storage.Init(driver.NewMemory())
		installTheirs(t, p, theirs)
		requireUnmanaged(t, p)
	})
}

func TestAnAtomicInstallKeepsCertificates(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		proxy := fleettest.NewProxy(t, a.Config)
		p.Connect(map[string]*rest.Config{"a": proxy.Config})
		configure := func(more string) {
			p.Configure("addons: {coredns: {enabled: false}, certManager: {crds: {keep: false}, helmOptions: {atomic: true}, " + more + "}}")
		}
		certificate := fleettest.Ref("Certificate", "default", "shop")
		var once sync.Once
		proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/deployments") { // the CRDs are there, and the webhook not yet
				once.Do(func() {
					a.Create(`{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: shop, namespace: default},
 spec: {secretName: shop, dnsNames: [a.example.com], issuerRef: {name: any}}}`)
				})
			}
			return false
		})

		configure("startupapicheck: {image: {tag: " + sandbox.TagNoSuchImage + "}}")
		reason := p.JSON(1, "up").Requires("a failed").Cluster("a").Reason
		assert.Contains(t, reason, "the install was undone; CustomResourceDefinition certificates.cert-manager.io was kept")
		assert.Contains(t, reason, "default/shop")
		require.NotNil(t, a.Get(certificate))
		assert.Nil(t, a.Release("certManager"))
		assert.Nil(t, a.Get(controller))

		t.Log("the CRD is still fleet's, also by a record that lists no objects")
		configure("")
		assert.Equal(t, plan.Absent, p.JSON(0, "preview").Requires("a pending").Addon("a", "certManager").State)
		a.EditRecord("certManager", func(entry *record.Entry) { entry.Owned = nil })
		p.JSON(0, "up").Requires("a changed")
		require.NotNil(t, a.Get(certificate))

		t.Log("only consent deletes it")
		assert.Contains(t, p.JSON(1, "destroy", "--all", "--yes").Requires("a blocked").Cluster("a").Reason, "--delete-certificates")
		assert.Empty(t, p.JSON(0, "destroy", "--all", "--yes", "--delete-certificates").Requires("a changed").Warnings)
		require.Eventually(t, func() bool {
			return a.Get(fleettest.Ref("CustomResourceDefinition", "", "certificates.cert-manager.io")) == nil
		}, time.Minute, 50*time.Millisecond)
	})
}

func TestNoAutomaticStepDeletesTheDNSOrACRDInUse(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]

		t.Log("atomic leaves a first install that is serving by the time it fails")
		p.Configure(dnsOnly("replicaCount: 1, probe: {names: [nowhere.invalid]}, helmOptions: {atomic: true}"))
		assert.Contains(t, p.JSON(1, "up", "--timeout", "10s").Requires("a failed").Cluster("a").Reason, "kept: it already serves the cluster's DNS")
		a.RequireDNS()

		t.Log("a repair doesn't move the Service from where the kubelets send pods")
		moved := a.Get(dnsService)
		a.Delete(dnsService)
		moved.SetResourceVersion("")
		moved.SetManagedFields(nil)
		text, err := moved.MarshalJSON()
		require.NoError(t, err)
		a.Create(strings.ReplaceAll(string(text), "10.96.0.10", "10.96.0.99"))
		a.Create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: kubelet-config, namespace: kube-system}, data: {kubelet: "clusterDNS: [10.96.0.99]"}}`)
		assert.Contains(t, p.JSON(1, "up").Cluster("a").Reason, "it was kept: the kubelets send pods to its address")
		assert.Equal(t, "10.96.0.99", a.Field(dnsService, "spec", "clusterIP"))
		a.Delete(fleettest.Ref("ConfigMap", "kube-system", "kubelet-config"))

		const service, crds = "charts/coredns/templates/service.yaml", "charts/coredns/templates/crds.yaml"
		template := p.ReadFile(service)
		p.WriteFile(service, "")
		p.Configure(dnsOnly("allow: [removes-dns], helmOptions: {skipAwait: true}"))
		p.JSON(0, "up").Requires("a changed")
		require.Nil(t, a.Get(dnsService), "allow is consent")

		p.WriteFile(service, template)
		p.WriteFile(crds, crdOf("Thing", "example.com")+"\n---\n"+crdOf("Spare", "example.com"))
		p.Configure(dnsOnly(""))
		p.JSON(0, "up").Requires("a changed")
		thing := manifest.Ref{APIVersion: "example.com/v1", Kind: "Thing", Namespace: "default", Name: "mine"}
		a.Create("{apiVersion: example.com/v1, kind: Thing, metadata: {name: mine, namespace: default}}")

		t.Log("the preview blocks an upgrade that drops any chart's CRD while it has objects")
		require.NoError(t, os.Remove(p.Path(crds)))
		assert.Contains(t, p.JSON(1, "preview").Requires("a blocked").Cluster("a").Reason, "deletes-certificates")

		t.Log("a rollback to before the Service and the CRDs keeps what is in use")
		p.Configure(dnsOnly("helmOptions: {skipAwait: true}"))
		assert.Equal(t, []string{
			"a: CustomResourceDefinition things.example.com was kept: deleting it would delete all things (such as default/mine)",
			"a: Service kube-system/coredns was kept: it serves the cluster's DNS",
		}, p.JSON(0, "rollback", "-c", "a").Requires("a changed").Warnings)
		assert.NotNil(t, a.Get(thing))
		assert.NotNil(t, a.Get(dnsService))
		require.Eventually(t, func() bool {
			return a.Get(fleettest.Ref("CustomResourceDefinition", "", "spares.example.com")) == nil
		}, time.Minute, 50*time.Millisecond)
	})
}

func TestNoChangeTakesReplicasAway(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		up := func(settings, options string, replicas int) {
			t.Helper()
			p.Configure(dnsOnly(settings + ", helmOptions: {skipAwait: true, " + options + "}"))
			p.JSON(0, "up").Requires("a changed")
			require.EqualValues(t, replicas, a.Field(dnsPods, "spec", "replicas"), settings)
		}
		up("replicaCount: 4", "", 4)
		up("hpa: {enabled: true, maxReplicas: 8}", "", 4)
		p.JSON(0, "up").Requires("a unchanged")
		a.EditAs("kube-controller-manager", dnsPods, `{spec: {replicas: 5}}`)
		up("hpa: {enabled: true, maxReplicas: 8}", "forceUpdate: true", 5)

		t.Log("a count that the file changes does lower them")
		up("replicaCount: 2", "", 2)
		if charts == fleettest.Official { // the stand-in has no cluster-proportional autoscaler
			up("autoscaler: {enabled: true}", "", 2)
		}
		up("replicaCount: 1", "", 1)

		t.Log("somebody else's autoscaler")
		a.Create(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: theirs, namespace: kube-system},
 spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: coredns}}}`)
		a.EditAs("kube-controller-manager", dnsPods, `{spec: {replicas: 3}}`)
		up("replicaCount: 1, podAnnotations: {a: b}", "", 3)
		p.JSON(0, "rollback", "-c", "a").Requires("a changed")
		assert.EqualValues(t, 3, a.Field(dnsPods, "spec", "replicas"))
	})
}

func TestAKindThatIsNoLongerServed(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		if charts == fleettest.StandIns {
			p.WriteFile("charts/coredns/templates/servicemonitor.yaml",
				"{{ if .Values.prometheus.monitor.enabled }}\n{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: coredns}}\n{{ end }}\n")
		}
		monitor := manifest.Ref{APIVersion: "monitoring.coreos.com/v1", Kind: "ServiceMonitor", Namespace: "kube-system", Name: "coredns"}
		serve := func(served bool) {
			if served {
				a.Create(crdOf("ServiceMonitor", "monitoring.coreos.com"))
			} else {
				a.Delete(fleettest.Ref("CustomResourceDefinition", "", "servicemonitors.monitoring.coreos.com"))
			}
			require.Eventually(t, func() bool {
				list, err := a.Client.Typed().Discovery().ServerResourcesForGroupVersion(monitor.APIVersion)
				return (err == nil || apierrors.IsNotFound(err)) && served == (err == nil && len(list.APIResources) > 0)
			}, time.Minute, 50*time.Millisecond)
		}
		configure := func(enabled string) {
			p.Configure(dnsOnly("prometheus: {monitor: {enabled: " + enabled + "}}, helmOptions: {skipAwait: true}"))
		}
		serve(true)
		configure("true")
		p.JSON(0, "up").Requires("a changed")
		require.NotNil(t, a.Get(monitor))

		serve(false)
		assert.Contains(t, strings.Join(p.JSON(0, "up").Requires("a unchanged").Warnings, "\n"), "no longer serves monitoring.coreos.com/v1")
		configure("false")
		requireAgreement(t, p, p.JSON(0, "up").Requires("a changed"))

		t.Log("a rollback goes to the revision that has it, and it is back once its kind is")
		p.JSON(0, "rollback", "-c", "a").Requires("a changed")
		p.JSON(0, "unhold", "-c", "a")
		configure("true")
		serve(true)
		assert.Equal(t, []string{"ServiceMonitor/coredns gone"}, drifted(p.JSON(0, "up").Requires("a changed").Cluster("a")))
		assert.NotNil(t, a.Get(monitor))

		t.Log("destroy")
		configure("true, interval: 1m")
		p.JSON(0, "up").Requires("a changed")
		serve(false)
		p.JSON(0, "destroy", "--all", "--yes", "--remove-dns").Requires("a changed")
		assert.Nil(t, a.Get(dnsPods))
	})
}
