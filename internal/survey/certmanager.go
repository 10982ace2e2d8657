package survey

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/stacks/certmanager"
)

const (
	officialRegistry = "quay.io"
	imagePrefix      = "/jetstack/cert-manager-"
	controller       = "controller"
)

func likeCertManager(d metav1.Object) int {
	switch {
	case d.GetLabels()[componentLabel] != controller || d.GetLabels()[nameLabel] != certmanager.Chart && !madeBy(d, certmanager.Chart):
		return 0
	case d.GetNamespace() == certmanager.Namespace:
		return 2
	}
	return 1
}

func crdRef(resource string) manifest.Ref {
	return manifest.Ref{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: resource + ".cert-manager.io"}
}

// certManagerVersion returns the chart version that goes with the controller's Deployment or a CRD, or "".
// The image comes first, as `kubectl set image` leaves the labels behind.
func certManagerVersion(main *unstructured.Unstructured) string {
	var tag string
	if deployment, err := decode[appsv1.Deployment](main); err == nil && len(deployment.Spec.Template.Spec.Containers) > 0 {
		tag = imageOf(deployment.Spec.Template.Spec.Containers[0].Image).tag
	}
	release := regexp.MustCompile(`^v1\.\d+\.\d+(-(alpha|beta)\.\d+)?`)
	return cmp.Or(release.FindString(tag), release.FindString(main.GetLabels()[versionLabel]))
}

func readCertManager(r *reading, main *unstructured.Unstructured, s *suggestion) error {
	if s.version = certManagerVersion(main); s.version == "" {
		s.note("No image or label tells cert-manager's version. Set helmOptions.version to the one that is installed.")
	}
	if !manifest.RefOf(main).IsCRD() {
		if err := takeCertManager(r, main); err != nil {
			return err
		}
		if err := keepCertManager(r.objects, main, s); err != nil {
			return err
		}
	}
	for _, resource := range []string{"certificaterequests", "certificates", "challenges.acme", "clusterissuers", "issuers", "orders.acme"} {
		if _, err := r.take(crdRef(resource)); err != nil {
			return err
		}
	}
	return nil
}

// takeCertManager goes by the labels that the static manifest has from the chart.
func takeCertManager(r *reading, main *unstructured.Unstructured) error {
	const admission = "admissionregistration.k8s.io/v1"
	namespace, labels := main.GetNamespace(), main.GetLabels()
	selector := instanceLabel + "=" + labels[instanceLabel] + "," + nameLabel + " in (" + labels[nameLabel] + ",webhook,cainjector)"
	for _, kind := range []manifest.Ref{
		deploymentRef(namespace, ""),
		{APIVersion: "v1", Kind: "Service", Namespace: namespace},
		{APIVersion: "v1", Kind: "ServiceAccount", Namespace: namespace},
		{APIVersion: "v1", Kind: "ConfigMap", Namespace: namespace},
		{APIVersion: rbacVersion, Kind: "Role"}, // leader election's are in another namespace
		{APIVersion: rbacVersion, Kind: "RoleBinding"},
		{APIVersion: rbacVersion, Kind: "ClusterRole"},
		{APIVersion: rbacVersion, Kind: "ClusterRoleBinding"},
		{APIVersion: admission, Kind: "MutatingWebhookConfiguration"},
		{APIVersion: admission, Kind: "ValidatingWebhookConfiguration"},
	} {
		objects, err := r.list(kind, selector)
		if err != nil {
			return err
		}
		r.objects = append(r.objects, objects...)
	}
	if objectNamed(r.objects, "Deployment", main.GetName()) == nil {
		r.objects = append(r.objects, main)
	}
	return nil
}

func objectNamed(objects []*unstructured.Unstructured, kind, name string) *unstructured.Unstructured {
	if i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == kind && o.GetName() == name }); i >= 0 {
		return objects[i]
	}
	return nil
}

// plainCertManager is a cert-manager of plain objects, on its way to becoming settings.
type plainCertManager struct {
	*suggestion
	objects []*unstructured.Unstructured
	// name is the controller's, with which those of the other objects start.
	name string
	// images are by component.
	images map[string]image
}

func keepCertManager(objects []*unstructured.Unstructured, main *unstructured.Unstructured, s *suggestion) error {
	m := &plainCertManager{s, objects, main.GetName(), map[string]image{}}
	s.release = kube.Release{Name: main.GetLabels()[instanceLabel], Namespace: main.GetNamespace()}
	s.typed.setUnless("nameOverride", main.GetLabels()[nameLabel], certmanager.Chart)
	if m.name != certmanager.Release || s.release.Name != certmanager.Release {
		s.typed.set("fullnameOverride", m.name)
	}
	for _, component := range []string{controller, "webhook", "cainjector"} {
		object := objectNamed(objects, "Deployment", strings.TrimSuffix(m.name+"-"+component, "-"+controller))
		if object == nil {
			if component == "cainjector" {
				s.typed.set("cainjector.enabled", false)
			}
			continue
		}
		deployment, err := decode[appsv1.Deployment](object)
		if err != nil {
			return err
		}
		m.keepComponent(component, deployment)
	}
	m.keepImages()
	return nil
}

// prefixOf is what a component's settings start with.
func prefixOf(component string) string { return strings.TrimPrefix(component+".", controller+".") }

func (m *plainCertManager) keepComponent(component string, deployment *appsv1.Deployment) {
	s, prefix, template := m.typed, prefixOf(component), deployment.Spec.Template
	pod, container := template.Spec, template.Spec.Containers[0]
	m.images[component] = imageOf(container.Image)
	if *deployment.Spec.Replicas != 1 {
		s.set(prefix+"replicaCount", deployment.Spec.Replicas)
	}
	s.set(prefix+"extraArgs", slices.DeleteFunc(slices.Clone(container.Args), func(arg string) bool { return m.absorb(component, arg) }))
	s.set(prefix+"extraEnv", slices.DeleteFunc(slices.Clone(container.Env), func(v corev1.EnvVar) bool { return v.Name == "POD_NAMESPACE" }))
	s.set(prefix+"resources", &container.Resources)
	s.set(prefix+"volumes", pod.Volumes)
	s.set(prefix+"volumeMounts", container.VolumeMounts)
	s.set(prefix+"podAnnotations", chosen(template.Annotations, "prometheus.io/"))
	podLabels := chosen(template.Labels, "app.kubernetes.io/")
	delete(podLabels, "app")
	s.set(prefix+"podLabels", podLabels)
	keepScheduling(s, prefix, pod)
	if !maps.Equal(pod.NodeSelector, map[string]string{corev1.LabelOSStable: "linux"}) {
		s.set(prefix+"nodeSelector", pod.NodeSelector)
	}
	s.setUnless(prefix+"serviceAccount.name", pod.ServiceAccountName, deployment.Name)
	if account := objectNamed(m.objects, "ServiceAccount", pod.ServiceAccountName); account != nil {
		s.set(prefix+"serviceAccount.annotations", chosen(account.GetAnnotations()))
	} else {
		s.set(prefix+"serviceAccount.create", false)
	}

	switch {
	case component == controller:
		s.set("global.priorityClassName", pod.PriorityClassName)
		s.set("global.imagePullSecrets", pod.ImagePullSecrets)
		s.setUnless("podDnsPolicy", string(pod.DNSPolicy), string(corev1.DNSClusterFirst))
		s.set("podDnsConfig", pod.DNSConfig)
	case component == "webhook" && pod.HostNetwork:
		s.set("webhook.hostNetwork", true)
	}
}

// absorb tells whether the chart writes an argument itself, and sets what makes it do so.
func (m *plainCertManager) absorb(component, arg string) bool {
	const ownNamespace = "$(POD_NAMESPACE)"
	flag, value, hasValue := strings.Cut(arg, "=")
	number := func(setting string, usual, most int) bool {
		n, err := strconv.Atoi(value)
		fits := err == nil && n >= 0 && n <= most
		if fits && n != usual {
			m.typed.set(setting, n)
		}
		return fits
	}
	if !hasValue {
		return false
	}
	switch webhook := m.name + "-webhook"; flag {
	case "--v":
		if component == controller {
			return number("global.logLevel", 2, 6)
		}
		return value == "2" // the chart has one level for all
	case "--secure-port":
		return number("webhook.securePort", 10250, 65535)
	case "--max-concurrent-challenges":
		return number("maxConcurrentChallenges", 60, 1<<20)
	case "--cluster-resource-namespace":
		m.typed.setUnless("clusterResourceNamespace", value, ownNamespace)
	case "--leader-election-namespace":
		m.typed.setUnless("global.leaderElection.namespace", value, metav1.NamespaceSystem)
	case "--acme-http01-solver-image":
		m.images["acmesolver"] = imageOf(value)
	case "--dynamic-serving-ca-secret-namespace":
		return value == ownNamespace
	case "--dynamic-serving-ca-secret-name":
		return value == webhook+"-ca"
	case "--dynamic-serving-dns-names":
		return slices.Contains([]string{webhook, webhook + "." + ownNamespace, webhook + "." + ownNamespace + ".svc"}, value)
	default:
		return false
	}
	return true
}

// keepImages names a mirror once where it holds all the images, and else each image that isn't the official one.
func (m *plainCertManager) keepImages() {
	registry := strings.TrimSuffix(m.images[controller].repository, imagePrefix+controller)
	for component, image := range m.images {
		if image.repository != registry+imagePrefix+component {
			registry = officialRegistry
			break
		}
	}
	m.typed.setUnless("imageRegistry", registry, officialRegistry)
	for component, image := range m.images {
		prefix := prefixOf(component) + "image."
		m.typed.setUnless(prefix+"repository", image.repository, registry+imagePrefix+component)
		m.typed.setUnless(prefix+"tag", image.tag, m.version)
		m.typed.set(prefix+"digest", image.digest)
	}
}
