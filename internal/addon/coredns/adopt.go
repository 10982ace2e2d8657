package coredns

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"fleet/internal/adopt"
	"fleet/internal/kube/helm"
	"fleet/internal/manifest"
	"fleet/stacks/coredns"
)

const (
	appLabel = "k8s-app"
	kubeDNS  = "kube-dns"
)

// Adoption says how to recognise and read a CoreDNS that fleet didn't install.
func (coreDNS) Adoption() adopt.Profile {
	const disable = "set coredns: {enabled: false} for this cluster"
	return adopt.Profile{
		Likeness: likeCoreDNS, ReadPlain: readCoreDNS, ReadRelease: holdReplicas, Manager: rke2, Advise: advise,
		Handover: map[string]string{
			adopt.EKS: "For CoreDNS that is `kubectl get -n kube-system deploy,svc,cm,sa,pdb,clusterrole,clusterrolebinding " +
				"-l 'eks.amazonaws.com/component in (coredns,kube-dns)' -o name | xargs kubectl -n kube-system " + adopt.ClearFieldManagers + "`",
			adopt.KOps:     "kOps keeps applying its own CoreDNS whatever the spec says, so " + disable,
			adopt.Talos:    "For CoreDNS the setting is cluster.coreDNS.disabled: true",
			adopt.K0s:      "For CoreDNS, start k0s with --disable-components=coredns",
			adopt.Gardener: "Gardener can't be made to let go of a shoot's CoreDNS, so " + disable,
		},
		Unseen:      "Where the platform manages DNS, add addons: {coredns: {enabled: false}}.",
		Components:  []string{"autoscaler"},
		Harmless:    []string{"{k8sAppLabelOverride,servers/zones/{zone,scheme},servers/plugins/name,zoneFiles/{filename,domain}}"},
		WellKnown:   []string{kubeDNS},
		SecretParts: corefileSecrets,
	}
}

// advise turns CoreDNS off where the platform keeps DNS to itself.
func advise(cluster adopt.Cluster, usual adopt.Advice) adopt.Advice {
	provider := map[string]string{
		"gke": "GKE", "aks": "AKS", "doks": "DigitalOcean", "openshift": "OpenShift", "rke2": "RKE2", "k0s": "k0s", "kops": "kOps",
	}[cluster.Distribution]
	switch {
	case provider != "":
		return adopt.Advice{Comment: provider + " manages this cluster's DNS, and would undo any change to it.", Off: true}
	case cluster.AutoMode:
		return adopt.Advice{Comment: "EKS Auto Mode answers DNS on each node, so no pod would ask a CoreDNS.", Off: true}
	}
	return usual
}

// rke2 recognises RKE2's fork of the chart. It is installed through a HelmChart, which leaves only Helm's marks.
func rke2(object metav1.Object) (adopt.Controller, bool) {
	return adopt.Controller{
		Name: "RKE2",
		Release: "RKE2 can't hand over its chart while it runs, and `disable: rke2-coredns` uninstalls it; " +
			"set coredns: {enabled: false} for this cluster, or disable it in a maintenance window and run `fleet up`",
	}, helm.ReleaseOf(object) == helm.Release{Name: "rke2-coredns", Namespace: metav1.NamespaceSystem}
}

// likeCoreDNS prefers the cluster's own DNS to a CoreDNS that serves something else.
func likeCoreDNS(d metav1.Object) int {
	app, inSystem := d.GetLabels()[appLabel], d.GetNamespace() == metav1.NamespaceSystem
	switch {
	case strings.HasSuffix(d.GetName(), "-autoscaler"):
		return 0
	case inSystem && app == kubeDNS:
		return 4
	case inSystem && (app == coredns.Chart || d.GetName() == coredns.Chart || adopt.MadeBy(d, coredns.Chart)):
		return 3
	case adopt.MadeBy(d, coredns.Chart) && app != "":
		return 2
	case adopt.MadeBy(d, coredns.Chart) || d.GetLabels()[adopt.NameLabel] == coredns.Chart:
		return 1
	}
	return 0
}

// plainDNS is a CoreDNS of plain objects, on its way to becoming settings.
type plainDNS struct {
	*adopt.Suggestion
	deployment *appsv1.Deployment
	pod        corev1.PodSpec
	container  corev1.Container
	// config is the mount that holds the Corefile, and configMap is behind it.
	config    corev1.VolumeMount
	configMap *corev1.ConfigMap
}

func readCoreDNS(r *adopt.Reading, main *unstructured.Unstructured, s *adopt.Suggestion) error {
	r.Objects = append(r.Objects, main)
	deployment, err := adopt.Decode[appsv1.Deployment](main)
	if err != nil {
		return err
	}
	d := &plainDNS{Suggestion: s, deployment: deployment, pod: deployment.Spec.Template.Spec}
	if err := d.findCorefile(r); err != nil {
		return err
	}
	if d.configMap == nil {
		s.LeaveAlone("This cluster's DNS reads no Corefile from a ConfigMap, so the CoreDNS chart can't take its place.")
		return nil
	}
	service, err := adopt.TakeFirst(r, d.ref("v1", "Service", ""), func(service *corev1.Service) bool {
		return d.isSelectedBy(service.Spec.Selector) && service.Spec.ClusterIP != corev1.ClusterIPNone &&
			slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == 53 })
	})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(main.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == "kubeadm" }) {
		s.Note("`kubeadm upgrade` writes CoreDNS again, unless its ClusterConfiguration has dns: {disabled: true}.")
	}
	if main.GetLabels()[adopt.AddonModeLabel] == "Reconcile" {
		s.Note("If Kubespray installed this CoreDNS, its playbooks write it again, unless dns_mode is manual.")
	}
	d.keepNames()
	d.keepPod()
	d.keepService(service)
	d.keepCorefile(service)
	if err := d.keepAccount(r); err != nil {
		return err
	}
	return d.keepBudget(r)
}

func (d *plainDNS) ref(apiVersion, kind, name string) manifest.Ref {
	return manifest.Ref{APIVersion: apiVersion, Kind: kind, Namespace: d.deployment.Namespace, Name: name}
}

func (d *plainDNS) isSelectedBy(selector labels.Set) bool {
	return len(selector) > 0 && selector.AsSelector().Matches(labels.Set(d.deployment.Spec.Template.Labels))
}

func (d *plainDNS) findCorefile(r *adopt.Reading) error {
	for _, container := range d.pod.Containers {
		for _, mount := range container.VolumeMounts {
			source := d.volume(mount.Name).ConfigMap
			isCorefile := func(arg string) bool { return strings.HasSuffix(arg, path.Join(mount.MountPath, corefileKey)) }
			if source == nil || !slices.ContainsFunc(slices.Concat(container.Command, container.Args), isCorefile) {
				continue
			}
			object, err := r.Take(d.ref("v1", "ConfigMap", source.Name))
			if object == nil {
				return err
			}
			d.container, d.config = container, mount
			d.configMap, err = adopt.Decode[corev1.ConfigMap](object)
			return err
		}
	}
	return nil
}

// volume returns the volume behind a mount, which the API server has checked to exist.
func (d *plainDNS) volume(name string) corev1.Volume {
	return d.pod.Volumes[slices.IndexFunc(d.pod.Volumes, func(v corev1.Volume) bool { return v.Name == name })]
}

// keepNames also gives the new pods every label of the old ones, so whatever selects those selects both.
func (d *plainDNS) keepNames() {
	podLabels := d.deployment.Spec.Template.Labels
	d.Release = helm.Release{Name: podLabels[adopt.InstanceLabel], Namespace: d.deployment.Namespace}
	d.Typed.Set("fullnameOverride", d.configMap.Name)
	d.Typed.SetUnless("deployment.name", d.deployment.Name, d.configMap.Name)
	d.Typed.Set("deployment.selector", d.deployment.Spec.Selector)
	d.Typed.SetUnless("nameOverride", podLabels[adopt.NameLabel], coredns.Chart)
	d.Typed.SetUnless("k8sAppLabelOverride", podLabels[appLabel], coredns.Chart)
	others := labels.Merge(adopt.Chosen(podLabels), d.deployment.Spec.Selector.MatchLabels)
	for _, key := range []string{appLabel, adopt.NameLabel, adopt.InstanceLabel} {
		delete(others, key)
	}
	d.Typed.Set("podLabels", others)
}

func (d *plainDNS) keepPod() {
	s, spec := d.Typed, d.deployment.Spec
	from := adopt.ImageOf(d.container.Image)
	s.Set("image.repository", from.Repository)
	if tag := cmp.Or(from.Tag, "latest"); from.Digest == "" {
		s.Set("image.tag", tag)
	} else {
		s.Set("image.tag", tag+"@"+from.Digest)
	}
	s.SetUnless("image.pullPolicy", string(d.container.ImagePullPolicy), string(corev1.PullIfNotPresent))
	s.Set("image.pullSecrets", d.pod.ImagePullSecrets)

	s.Set("replicaCount", spec.Replicas)
	if *spec.Replicas == 1 {
		s.Set("rollingUpdate.maxUnavailable", 0)
		d.Note("With one replica, maxUnavailable: 0 keeps the old pod until the new one is ready.")
	} else {
		s.Set("rollingUpdate", spec.Strategy.RollingUpdate)
	}
	for name, list := range map[string]corev1.ResourceList{"limits": d.container.Resources.Limits, "requests": d.container.Resources.Requests} {
		// A null takes away the chart's default, which would throttle a pod that has no limit.
		amounts := map[corev1.ResourceName]any{corev1.ResourceCPU: nil, corev1.ResourceMemory: nil}
		for resource, amount := range list {
			amounts[resource] = amount
		}
		s.Set("resources."+name, amounts)
	}

	adopt.KeepScheduling(s, "", d.pod)
	s.Set("nodeSelector", d.pod.NodeSelector)
	s.Set("priorityClassName", d.pod.PriorityClassName)
	s.Set("podAnnotations", adopt.Chosen(spec.Template.Annotations, "scheduler.alpha.kubernetes.io/"))
	s.Set("podSecurityContext", d.pod.SecurityContext)
	s.SetUnless("deployment.dnsPolicy", string(d.pod.DNSPolicy), string(corev1.DNSDefault))
	s.Set("deployment.dnsConfig", d.pod.DNSConfig)
	s.Set("env", d.container.Env)
	s.Set("initContainers", d.pod.InitContainers)
	s.Set("extraContainers", slices.DeleteFunc(slices.Clone(d.pod.Containers), func(c corev1.Container) bool { return c.Name == d.container.Name }))
	if d.pod.HostNetwork {
		d.Note("The pods use the host's network, for which the chart has no setting.")
	}
}

func (d *plainDNS) keepService(service *corev1.Service) {
	if service == nil {
		return
	}
	s, spec := d.Typed, service.Spec
	s.SetUnless("service.name", service.Name, d.configMap.Name)
	s.Set("service.selector", spec.Selector)
	s.Set("service.clusterIP", spec.ClusterIP)
	if len(spec.ClusterIPs) > 1 {
		s.Set("service.clusterIPs", spec.ClusterIPs)
	}
	if policy := spec.IPFamilyPolicy; policy != nil && *policy != corev1.IPFamilyPolicySingleStack {
		s.Set("service.ipFamilyPolicy", policy)
	}
	s.SetUnless("serviceType", string(spec.Type), string(corev1.ServiceTypeClusterIP))
	s.Set("service.externalIPs", spec.ExternalIPs)
	s.Set("service.externalTrafficPolicy", spec.ExternalTrafficPolicy)
	s.Set("service.loadBalancerIP", spec.LoadBalancerIP)
	s.Set("service.loadBalancerClass", spec.LoadBalancerClass)
	s.Set("service.trafficDistribution", spec.TrafficDistribution)

	annotations := adopt.Chosen(service.Annotations)
	if slices.ContainsFunc(spec.Ports, func(p corev1.ServicePort) bool { return p.Port == metricsPort }) {
		annotations = adopt.Chosen(annotations, "prometheus.io/") // the chart puts them on the new Service
		s.Set("prometheus.service.enabled", true)
		d.Note("The chart serves metrics from a Service of their own, so port 9153 moves to " + d.configMap.Name + "-metrics.")
	}
	s.Set("service.annotations", annotations)
}

func (d *plainDNS) keepAccount(r *adopt.Reading) error {
	name := cmp.Or(d.pod.ServiceAccountName, "default")
	if name != "default" {
		account, err := r.Take(d.ref("v1", "ServiceAccount", name))
		if err != nil {
			return err
		}
		d.Typed.Set("serviceAccount.create", true)
		d.Typed.Set("serviceAccount.name", name)
		if account != nil {
			d.Typed.Set("serviceAccount.annotations", adopt.Chosen(account.GetAnnotations()))
		}
	}

	// The chart gives its role and binding one name, and would drop any other subject.
	binding, err := adopt.TakeFirst(r, d.ref(adopt.RBACVersion, "ClusterRoleBinding", ""), func(b *rbacv1.ClusterRoleBinding) bool {
		return b.Name == b.RoleRef.Name && strings.Contains(b.Name, "dns") &&
			slices.Equal(b.Subjects, []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: name, Namespace: d.deployment.Namespace}})
	})
	if err != nil {
		return err
	}
	if binding == nil {
		d.Typed.Set("rbac.create", false)
		d.Note("The pods' permissions are not laid out as the chart's are, so rbac.create leaves them as they are.")
		return nil
	}
	d.Typed.SetUnless("clusterRole.nameOverride", binding.Name, d.configMap.Name)
	_, err = r.Take(d.ref(adopt.RBACVersion, "ClusterRole", binding.Name))
	return err
}

// keepBudget takes only a budget that has the chart's name. Another stays as it is, and goes on matching.
func (d *plainDNS) keepBudget(r *adopt.Reading) error {
	object, err := r.Take(d.ref("policy/v1", "PodDisruptionBudget", d.configMap.Name))
	if object == nil {
		return err
	}
	budget, err := adopt.Decode[policyv1.PodDisruptionBudget](object)
	if err == nil {
		d.Typed.Set("podDisruptionBudget", budget.Spec)
	}
	return err
}

// otherFiles lists the ConfigMap's keys beside the Corefile.
func (d *plainDNS) otherFiles() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d.configMap.Data)), func(key string) bool { return key == corefileKey })
}

// holdReplicas keeps the chart's single replica, since a second pod may have no place, as with a host port on a single node.
func holdReplicas(r adopt.DeployedRelease, s *adopt.Suggestion) {
	hpa, _, _ := unstructured.NestedBool(r.Values, "hpa", "enabled")
	proportional, _, _ := unstructured.NestedBool(r.Values, "autoscaler", "enabled")
	if _, chosen := s.Raw["replicaCount"]; !chosen && !hpa && !proportional {
		s.Raw.Set("replicaCount", r.Values["replicaCount"])
		s.Note("replicaCount is the chart's default. Remove it to get fleet's, which is 2.")
	}
}
