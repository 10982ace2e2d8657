package journeys

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"

	"fleet/internal/fleettest"
	"fleet/internal/kube/helm"
)

// The provider honours some options only on install and others only on upgrade.
func TestHelmOptionsMeanTheSameOnInstallAndUpgrade(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		configure := func(options string) {
			p.Configure(dnsOnly("helmOptions: {name: dns, namespace: dns, skipAwait: true, " + options + "}"))
		}
		hook, crd := fleettest.Ref("ConfigMap", "dns", "hook"), fleettest.Ref("CustomResourceDefinition", "", "things.example.com")
		p.WriteFile("charts/coredns/templates/hook.yaml",
			"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: hook, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}\n")
		p.WriteFile("charts/coredns/crds/things.yaml", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.example.com},
 spec: {group: example.com, scope: Cluster, names: {kind: Thing, plural: things},
 versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)

		configure("createNamespace: false, skipCrds: true")
		assert.Contains(t, p.JSON(1, "up").Cluster("a").Reason, `"dns" not found`)
		assert.Nil(t, a.Get(fleettest.Ref("Namespace", "", "dns")))

		configure("disableCRDHooks: true, skipCrds: true")
		p.JSON(0, "up").Requires("a changed")
		configure("disableWebhooks: true, skipCrds: true, description: second")
		p.JSON(0, "up").Requires("a changed")
		assert.Nil(t, a.Get(hook))
		assert.Nil(t, a.Get(crd))

		p.WriteFile("charts/coredns/templates/odd.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: odd}\nunknown: true\n")
		configure("disableOpenapiValidation: true, maxHistory: 2, description: third")
		p.JSON(0, "up").Requires("a changed")
		assert.NotNil(t, a.Get(hook))
		assert.NotNil(t, a.Get(crd))
		history, err := helm.Storage(a.Client, "dns").History("dns")
		require.NoError(t, err)
		require.Len(t, history, 2)
		assert.Contains(t, history[1].Info.Description, "third")
		p.JSON(0, "up").Requires("a unchanged")

		uninstall := action.NewUninstall(a.Helm("dns"))
		uninstall.KeepHistory = true
		_, err = uninstall.Run("dns")
		require.NoError(t, err)
		configure("replace: false")
		assert.Contains(t, p.JSON(1, "up").Requires("a blocked").Cluster("a").Reason, "replace is false")
	})
}
