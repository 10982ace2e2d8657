package journeys

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	"k8s.io/client-go/rest"

	"fleet/internal/fleettest"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/record"
	"fleet/internal/report"
)

// drifted lists a cluster's drift as "Kind/name path", or "Kind/name gone".
func drifted(cluster report.Cluster) (all []string) {
	for _, addon := range cluster.Addons {
		for _, change := range addon.Drift {
			if change.Op == plan.Create {
				all = append(all, change.Kind+"/"+change.Name+" gone")
			}
			for _, field := range change.Fields {
				all = append(all, change.Kind+"/"+change.Name+" "+field.Path)
			}
		}
	}
	return all
}

func TestDriftIsFoundAndRepaired(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		proxy := fleettest.NewProxy(t, a.Config)
		p.Connect(map[string]*rest.Config{"a": proxy.Config})
		p.Configure("addons: {coredns: {service: {clusterIP: ''}, resources: {limits: {cpu: 0.5, memory: 0.25Gi}}}}")
		p.JSON(0, "up")
		address := a.Field(dnsService, "spec", "clusterIP")

		t.Log("what others rightly do is not drift")
		harmless := map[manifest.Ref]string{
			corefile:   `{metadata: {labels: {team: dns}, annotations: {note: mine}, finalizers: []}}`,
			dnsPods:    `{spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: "2027-01-01T00:00:00Z"}}}}}`,
			issuerCRD:  `{metadata: {labels: {backup: "true"}}}`,
			controller: `{spec: {replicas: 3}}`,
			webhook: `[{op: add, path: /webhooks/0/namespaceSelector/matchExpressions/-, value: {key: control-plane, operator: DoesNotExist}},
				{op: add, path: /webhooks/0/namespaceSelector/matchExpressions/-, value: {key: kubernetes.azure.com/managedby, operator: NotIn, values: [aks]}}]`,
		}
		a.Create(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: mine, namespace: cert-manager},
			spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: cert-manager}}}`)
		for ref, patch := range harmless {
			a.Edit(ref, strings.ReplaceAll(patch, "\t", " "))
		}
		proxy.Requests()
		p.JSON(0, "up").Requires("a unchanged")
		assert.Empty(t, proxy.Writes())

		t.Log("every kind of edit is found, by every command")
		original := a.Field(corefile, "data", "Corefile").(string)
		role, binding := fleettest.Ref("ClusterRole", "", "coredns"), fleettest.Ref("ClusterRoleBinding", "", "cert-manager-controller-issuers")
		a.Edit(corefile, `{data: {extra: x, Corefile: `+strconv.Quote(strings.Replace(original, "cache 30", "cache 1", 1))+`}}`)
		a.Edit(dnsPods, `[{op: add, path: /spec/template/spec/containers/-, value: {name: sidecar, image: busybox}},
 {op: add, path: /spec/template/spec/hostNetwork, value: true}, {op: replace, path: /spec/replicas, value: 1},
 {op: remove, path: /spec/template/spec/containers/0/securityContext/allowPrivilegeEscalation}]`)
		a.Edit(controller, `[{op: add, path: /spec/template/spec/containers/0/args/-, value: --v=6}]`)
		a.Edit(role, `[{op: add, path: /rules/-, value: {apiGroups: [""], resources: [secrets], verbs: [get]}}, {op: remove, path: /metadata/labels/app.kubernetes.io~1instance}]`)
		a.Edit(webhook, `[{op: replace, path: /webhooks/0/failurePolicy, value: Ignore}]`)
		a.Edit(issuerCRD, `{spec: {names: {shortNames: [mine]}}}`)
		a.Delete(dnsService)
		a.Delete(binding)
		a.Delete(fleettest.Ref("CustomResourceDefinition", "", "clusterissuers.cert-manager.io"))
		expected := []string{
			"ConfigMap/coredns data.Corefile", "ConfigMap/coredns data.extra",
			"Deployment/coredns spec.replicas", "Deployment/coredns spec.template.spec.containers[sidecar]", "Deployment/coredns spec.template.spec.hostNetwork",
			"Deployment/coredns spec.template.spec.containers[coredns].securityContext.allowPrivilegeEscalation",
			"Deployment/cert-manager spec.template.spec.containers[cert-manager-controller].args",
			"ClusterRole/coredns rules", `ClusterRole/coredns metadata.labels["app.kubernetes.io/instance"]`,
			"ValidatingWebhookConfiguration/cert-manager-webhook webhooks[webhook.cert-manager.io].failurePolicy",
			"CustomResourceDefinition/issuers.cert-manager.io spec.names.shortNames",
			"Service/coredns gone", "ClusterRoleBinding/cert-manager-controller-issuers gone", "CustomResourceDefinition/clusterissuers.cert-manager.io gone",
		}
		for _, command := range []string{"preview", "status", "up"} {
			result := p.JSON(0, command)
			assert.ElementsMatch(t, expected, drifted(result.Cluster("a")), command)
			assert.Equal(t, plan.Drifted, result.Addon("a", "coredns").State)
			edit := result.Addon("a", "coredns").Drift[0].Fields[0]
			assert.Equal(t, fleettest.Hand, edit.By)
			assert.Equal(t, []string{"-    cache 1", "+    cache 30"}, edit.Lines)
		}

		t.Log("the repair made no revision, and left the harmless edits")
		p.JSON(0, "up").Requires("a unchanged")
		a.RequireDNS()
		assert.Equal(t, []int{1, 1, 1}, []int{a.Revision("coredns"), a.Revision("certManager"), engineRuns(t, p)})
		assert.Equal(t, map[string]any{"Corefile": original}, a.Field(corefile, "data"))
		assert.Equal(t, address, a.Field(dnsService, "spec", "clusterIP"), "the Service is back at its address")
		assert.Equal(t, "dns", a.Field(corefile, "metadata", "labels", "team"))
		assert.NotNil(t, a.Field(dnsPods, "spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"))
		assert.EqualValues(t, 3, a.Field(controller, "spec", "replicas"))
		hook := a.Field(webhook, "webhooks").([]any)[0].(map[string]any)
		assert.Len(t, hook["namespaceSelector"].(map[string]any)["matchExpressions"], 3)
		assert.NotEmpty(t, hook["clientConfig"].(map[string]any)["caBundle"])

		t.Log("a Service that was made again elsewhere goes back too")
		again := a.Get(dnsService)
		a.Delete(dnsService)
		again.SetResourceVersion("")
		again.SetManagedFields(nil)
		text, err := again.MarshalJSON()
		require.NoError(t, err)
		a.Create(strings.ReplaceAll(string(text), address.(string), "10.96.0.99"))
		p.JSON(0, "up").Requires("a changed")
		assert.Equal(t, address, a.Field(dnsService, "spec", "clusterIP"))
	})
}

func TestHelmByHandIsUndone(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		p.Configure(dnsOnly("service: {clusterIP: ''}"))
		p.JSON(0, "up")
		address := a.Field(dnsService, "spec", "clusterIP")
		helm := a.Helm("kube-system")
		chart, err := loader.Load(p.Path("charts/coredns"))
		require.NoError(t, err)

		for _, hand := range []struct {
			name  string
			do    func() error
			state plan.State
		}{
			{"upgrade", func() error {
				_, err := action.NewUpgrade(helm).Run("coredns", chart, map[string]any{"replicaCount": 1, "priorityClassName": "system-node-critical"})
				return err
			}, plan.Outdated},
			{"rollback", func() error { return action.NewRollback(helm).Run("coredns") }, plan.Outdated},
			{"uninstall", func() error { _, err := action.NewUninstall(helm).Run("coredns"); return err }, plan.Absent},
			{"uninstall --keep-history", func() error {
				uninstall := action.NewUninstall(helm)
				uninstall.KeepHistory = true
				_, err := uninstall.Run("coredns")
				return err
			}, plan.Absent},
		} {
			require.NoError(t, hand.do(), hand.name)
			result := p.JSON(0, "reconcile").Requires("a changed")
			assert.Equal(t, hand.state, result.Addon("a", "coredns").State, hand.name)
			assert.Contains(t, result.Addon("a", "coredns").Reason, "by hand", hand.name)
			requireAgreement(t, p, result)
			assert.EqualValues(t, 2, a.Field(dnsPods, "spec", "replicas"), hand.name)
			assert.Nil(t, a.Field(dnsPods, "spec", "template", "spec", "priorityClassName"), hand.name)
			assert.Equal(t, address, a.Field(dnsService, "spec", "clusterIP"), hand.name)
		}
		p.JSON(0, "up").Requires("a unchanged")
	})
}

func TestDriftPolicies(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		p.Configure(dnsOnly(""))
		p.JSON(0, "up")
		a.Edit(dnsPods, `{spec: {replicas: 3, minReadySeconds: 1}}`)

		p.Configure(dnsOnly("drift: {mode: warn}"))
		assert.Len(t, drifted(p.JSON(0, "up").Requires("a skipped").Cluster("a")), 2)
		assert.EqualValues(t, 3, a.Field(dnsPods, "spec", "replicas"))

		p.Configure(dnsOnly("drift: {ignore: [{kind: Deployment, path: spec.replicas}]}"))
		assert.Equal(t, []string{"Deployment/coredns spec.minReadySeconds"}, drifted(p.JSON(0, "up").Requires("a changed").Cluster("a")))
		assert.EqualValues(t, 3, a.Field(dnsPods, "spec", "replicas"))
		assert.Nil(t, a.Field(dnsPods, "spec", "minReadySeconds"))

		t.Log("a fix that has been put in the file is not undone on the way")
		p.Configure(dnsOnly("replicaCount: 3"))
		generation := a.Get(dnsPods).GetGeneration()
		assert.Empty(t, drifted(p.JSON(0, "up").Requires("a changed").Cluster("a")))
		assert.Equal(t, generation, a.Get(dnsPods).GetGeneration())

		t.Log("kubectl can set a hold, and one that has run out is none")
		namespace := fleettest.Ref("Namespace", "", "fleet-system")
		a.Edit(dnsPods, `{spec: {replicas: 4}}`)
		a.Edit(namespace, `{metadata: {annotations: {fleet/hold.coredns: load test}}}`)
		assert.Equal(t, []record.Hold{{Addon: "coredns", Reason: "load test"}}, p.JSON(0, "up").Requires("a skipped").Cluster("a").Holds)
		a.Edit(namespace, `{metadata: {annotations: {fleet/hold.coredns: "until 2020-01-01T00:00:00Z: load test"}}}`)
		p.JSON(0, "up").Requires("a changed")
	})
}
