package adopt_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/adopt"
)

func TestManager(t *testing.T) {
	for _, test := range []struct{ metadata, name, step string }{
		{`labels: {helm.toolkit.fluxcd.io/name: dns, helm.toolkit.fluxcd.io/namespace: flux}`, "Flux (HelmRelease flux/dns)", "suspend"},
		{`labels: {kustomize.toolkit.fluxcd.io/name: all, kustomize.toolkit.fluxcd.io/namespace: flux}`, "Flux (Kustomization flux/all)", "reconcile=disabled"},
		{`labels: {kustomize.toolkit.fluxcd.io/name: all}, annotations: {kustomize.toolkit.fluxcd.io/reconcile: disabled}`, "", ""},
		{`annotations: {argocd.argoproj.io/tracking-id: "dns:apps/Deployment:kube-system/coredns"}`, `Argo CD (Application "dns")`, "--cascade=false"},
		{`labels: {argocd.argoproj.io/instance: dns}`, `Argo CD (Application "dns")`, "--cascade=false"},
		{`managedFields: [{manager: argocd-controller, operation: Update}]`, "Argo CD", "managedFields"},
		{`labels: {app.kubernetes.io/instance: dns, app.kubernetes.io/managed-by: Helm}`, "", ""},
		{`labels: {objectset.rio.cattle.io/hash: a}, annotations: {objectset.rio.cattle.io/id: default-dns}`, "Rancher Fleet", "keepResources"},
		{`labels: {objectset.rio.cattle.io/hash: a}, annotations: {objectset.rio.cattle.io/owner-gvk: "k3s.cattle.io/v1, Kind=Addon", objectset.rio.cattle.io/owner-name: coredns}`,
			"k3s or RKE2", "coredns.yaml.skip"},
		{`annotations: {meta.helm.sh/release-name: rke2-coredns, meta.helm.sh/release-namespace: kube-system}`, "RKE2", "enabled: false"},
		{`labels: {addonmanager.kubernetes.io/mode: Reconcile}`, "the platform's kube-addon-manager", "enabled: false"},
		{`labels: {addonmanager.kubernetes.io/mode: EnsureExists}`, "", ""},
		{`managedFields: [{manager: eks, operation: Apply}]`, "an EKS managed add-on", "--preserve"},
		{`labels: {eks.amazonaws.com/component: coredns}, managedFields: [{manager: eks, operation: Update}]`, "", ""},
		{`labels: {addon.kops.k8s.io/name: coredns.addons.k8s.io}`, "kOps", "kops update"},
		{`annotations: {config.k8s.io/owning-inventory: talos-bootstrap-manifests-inventory}`, "Talos", "cluster.coreDNS.disabled"},
		{`annotations: {config.k8s.io/owning-inventory: root}`, `the applier of the inventory "root" (such as kpt or Config Sync)`, "detach"},
		{`labels: {k0s.k0sproject.io/stack: coredns}`, "k0s", "/var/lib/k0s/manifests/coredns"},
		{`annotations: {resources.gardener.cloud/origin: shoot--a/shoot-core-coredns}`, "Gardener", "enabled: false"},
		{`labels: {resources.gardener.cloud/managed-by: gardener}`, "Gardener", "keepObjects"},
		{`ownerReferences: [{kind: DNS, name: default, controller: true}]`, `the controller of DNS "default"`, "--cascade=orphan"},
		{`ownerReferences: [{kind: DNS, name: default}]`, "", ""},
	} {
		manager, managed := adopt.Manager(coreDNS, &unstructured.Unstructured{Object: parseValues(t, "metadata: {"+test.metadata+"}")})
		assert.Equal(t, test.name != "", managed, test.metadata)
		assert.Equal(t, test.name, manager.Name, test.metadata)
		assert.Contains(t, manager.Release, test.step, test.metadata)
	}
}
