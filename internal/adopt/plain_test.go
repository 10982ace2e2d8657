package adopt_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"fleet/internal/addon/builtin"
	"fleet/internal/addon/coredns/corefile"
	"fleet/internal/adopt"
	"fleet/internal/adopt/layouts"
	"fleet/internal/charttest"
	"fleet/internal/manifest"
	"fleet/internal/sandbox/sandboxtest"
)

func TestAnEmptyClusterRunsNothing(t *testing.T) {
	c := newCluster(t)
	for _, kind := range builtin.List() {
		found, err := adopt.Existing(t.Context(), c, kind, false)
		require.NoError(t, err)
		assert.Nil(t, found)
	}
}

// serverBlocks parses a Corefile. The chart writes imports first, which CoreDNS doesn't mind.
func serverBlocks(t *testing.T, text string) []corefile.Server {
	blocks, err := corefile.Parse(text)
	require.NoError(t, err)
	slices.SortStableFunc(blocks, func(a, b corefile.Server) int { return min(len(a.Zones), 1) - min(len(b.Zones), 1) })
	return blocks
}

func TestPlainCoreDNSKeepsItsNamesAddressesAndCorefile(t *testing.T) {
	for _, test := range []struct {
		name, manager string
		layout        layouts.Layout
	}{
		{"kubeadm", "", layouts.Kubeadm(t)},
		{"EKS", "an EKS managed add-on", layouts.EKS(t)},
		{"k3s", "k3s or RKE2", layouts.K3s(t)},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := newCluster(t)
			test.layout.Apply(t, c.Config)
			managed := existing(t, c, coreDNS, false)
			test.layout.Release(t, c.Config)
			found := existing(t, c, coreDNS, false)
			assert.Zero(t, found.Release)
			assert.Equal(t, managed.Suggested, found.Suggested)
			assert.NotContains(t, found.Suggested, "$env", "a distribution's own layout has no secrets")
			for i, object := range found.Objects {
				before, ok := adopt.Manager(coreDNS, managed.Objects[i])
				assert.Equal(t, test.manager != "", ok, manifest.RefOf(object))
				assert.Equal(t, test.manager, before.Name)
				_, ok = adopt.Manager(coreDNS, object)
				assert.False(t, ok, "%s is released", manifest.RefOf(object))
			}

			onBothCharts(t, coreDNS, func(t *testing.T, chartPath string) {
				assertKeepsCoreDNS(t, found, render(t, coreDNS, found.Suggested, chartPath).Objects)
			})
		})
	}
}

func assertKeepsCoreDNS(t *testing.T, found *adopt.Found, rendered manifest.Set) {
	live, wanted := pair[appsv1.Deployment](t, found, rendered, "Deployment", "coredns")
	assert.Equal(t, live.Spec.Selector, wanted.Spec.Selector)
	assert.Subset(t, wanted.Spec.Template.Labels, live.Spec.Template.Labels)
	assert.Equal(t, live.Spec.Replicas, wanted.Spec.Replicas)
	assert.Less(t, wanted.Spec.Strategy.RollingUpdate.MaxUnavailable.IntVal, *wanted.Spec.Replicas)
	before, after := live.Spec.Template.Spec, wanted.Spec.Template.Spec
	essence := func(p corev1.PodSpec) []any {
		return []any{p.ServiceAccountName, p.PriorityClassName, p.Tolerations, p.Affinity, p.NodeSelector, p.DNSPolicy, p.Containers[0].Image, p.Containers[0].Resources}
	}
	assert.Equal(t, essence(before), essence(after))
	assert.Subset(t, after.Volumes, before.Volumes[1:])
	assert.Subset(t, after.Containers[0].VolumeMounts, before.Containers[0].VolumeMounts[1:])

	liveService, service := pair[corev1.Service](t, found, rendered, "Service", "kube-dns")
	assert.Equal(t, layouts.DNSAddress, service.Spec.ClusterIP)
	assert.Equal(t, liveService.Spec.Selector, service.Spec.Selector)
	var protocols []corev1.Protocol
	for _, port := range service.Spec.Ports {
		if port.Port == 53 {
			protocols = append(protocols, port.Protocol)
		}
	}
	assert.ElementsMatch(t, []corev1.Protocol{"UDP", "TCP"}, protocols)

	pair[corev1.ServiceAccount](t, found, rendered, "ServiceAccount", "coredns")
	liveBinding, binding := pair[rbacv1.ClusterRoleBinding](t, found, rendered, "ClusterRoleBinding", "system:coredns")
	assert.Equal(t, liveBinding.RoleRef, binding.RoleRef)
	assert.Equal(t, liveBinding.Subjects, binding.Subjects)

	liveConfig, config := pair[corev1.ConfigMap](t, found, rendered, "ConfigMap", "coredns")
	text := liveConfig.Data["Corefile"]
	if _, isK3s := liveConfig.Data["NodeHosts"]; isK3s {
		text = strings.Replace(text, "/etc/coredns/NodeHosts", "/etc/coredns/nodes/NodeHosts", 1)
		assert.NotContains(t, config.Data, "NodeHosts", "it stays k3s's to write")
		assert.Contains(t, after.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "node-hosts", MountPath: "/etc/coredns/nodes", ReadOnly: true})
	}
	assert.Equal(t, serverBlocks(t, text), serverBlocks(t, config.Data["Corefile"]))
	assert.Equal(t, liveConfig.Data["corp.db"], config.Data["corp.db"])
}

func TestAnEditedCorefileIsKeptAndItsCredentialsAreHidden(t *testing.T) {
	c := newCluster(t)
	layout := layouts.Kubeadm(t)
	layout.YAML = strings.Replace(layout.YAML, "  Corefile: |\n", `  corp.db: "@ TXT canary"
  Corefile: |
    import /etc/coredns/a/*
    import /etc/coredns/b/*
    corp.example:5353 lab.example:5353 {
        file /etc/coredns/corp.db
        log . "{remote} ${{ x }}"
        etcd {
            credentials root canary
        }
    }
`, 1)
	layout.YAML = strings.Replace(layout.YAML, "        ready\n", "", 1)
	layout.Apply(t, c.Config)

	assert.NotContains(t, existing(t, c, coreDNS, false).Suggested, "canary")
	found := existing(t, c, coreDNS, true)
	onBothCharts(t, coreDNS, func(t *testing.T, chartPath string) {
		rendered := render(t, coreDNS, found.Suggested, chartPath).Objects
		assertKeepsCoreDNS(t, found, rendered)
		_, wanted := pair[appsv1.Deployment](t, found, rendered, "Deployment", "coredns")
		assert.Nil(t, wanted.Spec.Template.Spec.Containers[0].ReadinessProbe, "no plugin would answer it")
	})
}

func TestADNSWithoutACorefileIsLeftAlone(t *testing.T) {
	c := newCluster(t)
	layout := layouts.Kubeadm(t)
	layout.YAML = strings.Replace(layout.YAML, "[-conf, /etc/coredns/Corefile]", "[--domain=cluster.local.]", 1)
	layout.Apply(t, c.Config)
	assert.False(t, paste(t, coreDNS, existing(t, c, coreDNS, false).Suggested).Enabled)
}

func TestPlainCertManagerIsRenderedAsItRuns(t *testing.T) {
	const edits = `
replicaCount: 2
extraArgs: [--dns01-recursive-nameservers-only, --token=canary]
global: {leaderElection: {namespace: pki}}
serviceAccount: {annotations: {eks.amazonaws.com/role-arn: canary}}
webhook: {securePort: 10260, hostNetwork: true, resources: {requests: {cpu: 10m}}}
`
	for _, test := range []struct{ name, version, values string }{
		{"stand-in", "v1.21.1", edits + "image: {repository: images.example/controller, tag: v1.21.1-fips}"},
		{"official", "v1.20.3", edits + "imageRegistry: mirror.example/quay"},
	} {
		t.Run(test.name, func(t *testing.T) {
			chartPath := sandboxtest.Chart(t, "cert-manager")
			if test.name == "official" {
				chartPath = charttest.Official(t, "cert-manager", test.version)
			}
			c := newCluster(t)
			layouts.CertManager(t, chartPath, "pki", parseValues(t, test.values)).Apply(t, c.Config)
			assert.NotContains(t, existing(t, c, certManager, false).Suggested, "canary")

			found := existing(t, c, certManager, true)
			assert.Zero(t, found.Release)
			assert.Equal(t, test.version, paste(t, certManager, found.Suggested).Helm.Version)
			rendered := render(t, certManager, found.Suggested, chartPath).Objects
			var liveRefs, wantedRefs []manifest.Ref
			for _, object := range found.Objects {
				liveRefs = append(liveRefs, manifest.RefOf(object))
			}
			for _, object := range rendered {
				wantedRefs = append(wantedRefs, object.Ref)
			}
			assert.ElementsMatch(t, wantedRefs, liveRefs)

			essence := func(d *appsv1.Deployment) []any {
				pod := d.Spec.Template.Spec
				return []any{d.Spec.Selector, d.Spec.Replicas, pod.HostNetwork, pod.Containers[0].Image, pod.Containers[0].Args, pod.Containers[0].Resources}
			}
			for _, object := range rendered.OfKind("Deployment") {
				live, wanted := pair[appsv1.Deployment](t, found, rendered, "Deployment", object.Name)
				assert.Equal(t, essence(live), essence(wanted))
			}
			live, wanted := pair[corev1.ServiceAccount](t, found, rendered, "ServiceAccount", "cert-manager")
			assert.Equal(t, live.Annotations, wanted.Annotations)
		})
	}
}

func TestCRDsAloneGiveTheirVersion(t *testing.T) {
	c := newCluster(t)
	layouts.CertManagerCRDs(t, sandboxtest.Chart(t, "cert-manager")).Apply(t, c.Config)
	found := existing(t, c, certManager, false)
	assert.Len(t, found.Objects, 3)
	assert.Equal(t, "addons:\n  certManager:\n    helmOptions: {version: v1.21.1}\n", found.Suggested)
}
