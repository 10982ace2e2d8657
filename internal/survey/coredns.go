package survey

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/stacks/coredns"
)

const (
	appLabel    = "k8s-app"
	clusterDNS  = "kube-dns"
	metricsPort = 9153
)

// madeBy tells whether an object was rendered from a chart of that name.
func madeBy(object metav1.Object, chart string) bool {
	version, ok := strings.CutPrefix(object.GetLabels()[chartLabel], chart+"-")
	return ok && regexp.MustCompile(`^v?\d`).MatchString(version)
}

// likeCoreDNS prefers the cluster's own DNS to a CoreDNS that serves something else.
func likeCoreDNS(d metav1.Object) int {
	app, inSystem := d.GetLabels()[appLabel], d.GetNamespace() == metav1.NamespaceSystem
	switch {
	case strings.HasSuffix(d.GetName(), "-autoscaler"):
		return 0
	case inSystem && app == clusterDNS:
		return 4
	case inSystem && (app == coredns.Chart || d.GetName() == coredns.Chart || madeBy(d, coredns.Chart)):
		return 3
	case madeBy(d, coredns.Chart) && app != "":
		return 2
	case madeBy(d, coredns.Chart) || d.GetLabels()[nameLabel] == coredns.Chart:
		return 1
	}
	return 0
}

// plainDNS is a CoreDNS of plain objects, on its way to becoming settings.
type plainDNS struct {
	*suggestion
	deployment *appsv1.Deployment
	pod        corev1.PodSpec
	container  corev1.Container
	// config is the mount that holds the Corefile, and configMap is behind it.
	config    corev1.VolumeMount
	configMap *corev1.ConfigMap
}

func readCoreDNS(r *reading, main *unstructured.Unstructured, s *suggestion) error {
	r.objects = append(r.objects, main)
	deployment, err := decode[appsv1.Deployment](main)
	if err != nil {
		return err
	}
	d := &plainDNS{suggestion: s, deployment: deployment, pod: deployment.Spec.Template.Spec}
	if err := d.findCorefile(r); err != nil {
		return err
	}
	if d.configMap == nil {
		s.leaveAlone("This cluster's DNS reads no Corefile from a ConfigMap, so the CoreDNS chart can't take its place.")
		return nil
	}
	service, err := takeFirst(r, d.ref("v1", "Service", ""), func(service *corev1.Service) bool {
		return d.isSelectedBy(service.Spec.Selector) && service.Spec.ClusterIP != corev1.ClusterIPNone &&
			slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == 53 })
	})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(main.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == "kubeadm" }) {
		s.note("`kubeadm upgrade` writes CoreDNS again, unless its ClusterConfiguration has dns: {disabled: true}.")
	}
	if main.GetLabels()[addonModeLabel] == "Reconcile" {
		s.note("If Kubespray installed this CoreDNS, its playbooks write it again, unless dns_mode is manual.")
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

func (d *plainDNS) findCorefile(r *reading) error {
	for _, container := range d.pod.Containers {
		for _, mount := range container.VolumeMounts {
			source := d.volume(mount.Name).ConfigMap
			isCorefile := func(arg string) bool { return strings.HasSuffix(arg, path.Join(mount.MountPath, corefileKey)) }
			if source == nil || !slices.ContainsFunc(slices.Concat(container.Command, container.Args), isCorefile) {
				continue
			}
			object, err := r.take(d.ref("v1", "ConfigMap", source.Name))
			if object == nil {
				return err
			}
			d.container, d.config = container, mount
			d.configMap, err = decode[corev1.ConfigMap](object)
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
	d.release = kube.Release{Name: podLabels[instanceLabel], Namespace: d.deployment.Namespace}
	d.typed.set("fullnameOverride", d.configMap.Name)
	d.typed.setUnless("deployment.name", d.deployment.Name, d.configMap.Name)
	d.typed.set("deployment.selector", d.deployment.Spec.Selector)
	d.typed.setUnless("nameOverride", podLabels[nameLabel], coredns.Chart)
	d.typed.setUnless("k8sAppLabelOverride", podLabels[appLabel], coredns.Chart)
	others := labels.Merge(chosen(podLabels), d.deployment.Spec.Selector.MatchLabels)
	for _, key := range []string{appLabel, nameLabel, instanceLabel} {
		delete(others, key)
	}
	d.typed.set("podLabels", others)
}

func (d *plainDNS) keepPod() {
	s, spec := d.typed, d.deployment.Spec
	from := imageOf(d.container.Image)
	s.set("image.repository", from.repository)
	if tag := cmp.Or(from.tag, "latest"); from.digest == "" {
		s.set("image.tag", tag)
	} else {
		s.set("image.tag", tag+"@"+from.digest)
	}
	s.setUnless("image.pullPolicy", string(d.container.ImagePullPolicy), string(corev1.PullIfNotPresent))
	s.set("image.pullSecrets", d.pod.ImagePullSecrets)

	s.set("replicaCount", spec.Replicas)
	if *spec.Replicas == 1 {
		s.set("rollingUpdate.maxUnavailable", 0)
		d.note("With one replica, maxUnavailable: 0 keeps the old pod until the new one is ready.")
	} else {
		s.set("rollingUpdate", spec.Strategy.RollingUpdate)
	}
	for name, list := range map[string]corev1.ResourceList{"limits": d.container.Resources.Limits, "requests": d.container.Resources.Requests} {
		// A null takes away the chart's default, which would throttle a pod that has no limit.
		amounts := map[corev1.ResourceName]any{corev1.ResourceCPU: nil, corev1.ResourceMemory: nil}
		for resource, amount := range list {
			amounts[resource] = amount
		}
		s.set("resources."+name, amounts)
	}

	keepScheduling(s, "", d.pod)
	s.set("nodeSelector", d.pod.NodeSelector)
	s.set("priorityClassName", d.pod.PriorityClassName)
	s.set("podAnnotations", chosen(spec.Template.Annotations, "scheduler.alpha.kubernetes.io/"))
	s.set("podSecurityContext", d.pod.SecurityContext)
	s.setUnless("deployment.dnsPolicy", string(d.pod.DNSPolicy), string(corev1.DNSDefault))
	s.set("deployment.dnsConfig", d.pod.DNSConfig)
	s.set("env", d.container.Env)
	s.set("initContainers", d.pod.InitContainers)
	s.set("extraContainers", slices.DeleteFunc(slices.Clone(d.pod.Containers), func(c corev1.Container) bool { return c.Name == d.container.Name }))
	if d.pod.HostNetwork {
		d.note("The pods use the host's network, for which the chart has no setting.")
	}
}

func (d *plainDNS) keepService(service *corev1.Service) {
	if service == nil {
		return
	}
	s, spec := d.typed, service.Spec
	s.setUnless("service.name", service.Name, d.configMap.Name)
	s.set("service.selector", spec.Selector)
	s.set("service.clusterIP", spec.ClusterIP)
	if len(spec.ClusterIPs) > 1 {
		s.set("service.clusterIPs", spec.ClusterIPs)
	}
	if policy := spec.IPFamilyPolicy; policy != nil && *policy != corev1.IPFamilyPolicySingleStack {
		s.set("service.ipFamilyPolicy", policy)
	}
	s.setUnless("serviceType", string(spec.Type), string(corev1.ServiceTypeClusterIP))
	s.set("service.externalIPs", spec.ExternalIPs)
	s.set("service.externalTrafficPolicy", spec.ExternalTrafficPolicy)
	s.set("service.loadBalancerIP", spec.LoadBalancerIP)
	s.set("service.loadBalancerClass", spec.LoadBalancerClass)
	s.set("service.trafficDistribution", spec.TrafficDistribution)

	annotations := chosen(service.Annotations)
	if slices.ContainsFunc(spec.Ports, func(p corev1.ServicePort) bool { return p.Port == metricsPort }) {
		annotations = chosen(annotations, "prometheus.io/") // the chart puts them on the new Service
		s.set("prometheus.service.enabled", true)
		d.note("The chart serves metrics from a Service of their own, so port 9153 moves to " + d.configMap.Name + "-metrics.")
	}
	s.set("service.annotations", annotations)
}

func (d *plainDNS) keepAccount(r *reading) error {
	name := cmp.Or(d.pod.ServiceAccountName, "default")
	if name != "default" {
		account, err := r.take(d.ref("v1", "ServiceAccount", name))
		if err != nil {
			return err
		}
		d.typed.set("serviceAccount.create", true)
		d.typed.set("serviceAccount.name", name)
		if account != nil {
			d.typed.set("serviceAccount.annotations", chosen(account.GetAnnotations()))
		}
	}

	// The chart gives its role and binding one name, and would drop any other subject.
	binding, err := takeFirst(r, d.ref(rbacVersion, "ClusterRoleBinding", ""), func(b *rbacv1.ClusterRoleBinding) bool {
		return b.Name == b.RoleRef.Name && strings.Contains(b.Name, "dns") &&
			slices.Equal(b.Subjects, []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: name, Namespace: d.deployment.Namespace}})
	})
	if err != nil {
		return err
	}
	if binding == nil {
		d.typed.set("rbac.create", false)
		d.note("The pods' permissions are not laid out as the chart's are, so rbac.create leaves them as they are.")
		return nil
	}
	d.typed.setUnless("clusterRole.nameOverride", binding.Name, d.configMap.Name)
	_, err = r.take(d.ref(rbacVersion, "ClusterRole", binding.Name))
	return err
}

// keepBudget takes only a budget that has the chart's name. Another stays as it is, and goes on matching.
func (d *plainDNS) keepBudget(r *reading) error {
	object, err := r.take(d.ref("policy/v1", "PodDisruptionBudget", d.configMap.Name))
	if object == nil {
		return err
	}
	budget, err := decode[policyv1.PodDisruptionBudget](object)
	if err == nil {
		d.typed.set("podDisruptionBudget", budget.Spec)
	}
	return err
}

// otherFiles lists the ConfigMap's keys beside the Corefile.
func (d *plainDNS) otherFiles() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d.configMap.Data)), func(key string) bool { return key == corefileKey })
}
