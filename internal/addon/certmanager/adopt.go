package certmanager

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/adopt"
	"fleet/internal/kube/helm"
	"fleet/internal/manifest"
	"fleet/stacks/certmanager"
)

const (
	officialRegistry = "quay.io"
	imagePrefix      = "/jetstack/cert-manager-"
	controller       = "controller"
)

// Adoption says how to recognise and read a cert-manager that fleet didn't install.
func (certManager) Adoption() adopt.Profile {
	return adopt.Profile{
		Likeness: likeCertManager, Remnant: crdRef("certificates"), ReadPlain: readCertManager, ReadRelease: holdCRDs, Advise: advise,
		Handover:   map[string]string{adopt.KOps: "For cert-manager the setting is spec.certManager.managed: false"},
		Components: []string{"webhook", "cainjector", "startupapicheck", "acmesolver"},
		Harmless:   []string{"{clusterResourceNamespace,approveSignerNames,dns01RecursiveNameservers}", "ingressShim/defaultIssuer{Name,Kind,Group}"},
	}
}

// advise pins the version that is installed, or else the newest that the cluster's Kubernetes can run.
func advise(cluster adopt.Cluster, advice adopt.Advice) adopt.Advice {
	if cluster.Main != nil {
		if installed := certManagerVersion(cluster.Main); installed != certmanager.Version {
			advice.Version = installed
		}
		return advice
	}
	if cluster.Kubernetes == nil {
		return advice
	}
	switch fitting, _ := certmanager.NewestFor(cluster.Kubernetes.Minor()); fitting.Release {
	case certmanager.Version:
		return advice
	case "":
		return adopt.Advice{Comment: fmt.Sprintf("Kubernetes %s is too old for every cert-manager that fleet knows.", cluster.Kubernetes), Off: true}
	default:
		return adopt.Advice{Comment: fmt.Sprintf("Kubernetes %s is too old for cert-manager %s.", cluster.Kubernetes, certmanager.Version), Version: fitting.Release}
	}
}

func likeCertManager(d metav1.Object) int {
	switch {
	case d.GetLabels()[adopt.ComponentLabel] != controller || d.GetLabels()[adopt.NameLabel] != certmanager.Chart && !adopt.MadeBy(d, certmanager.Chart):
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
	if deployment, err := adopt.Decode[appsv1.Deployment](main); err == nil && len(deployment.Spec.Template.Spec.Containers) > 0 {
		tag = adopt.ImageOf(deployment.Spec.Template.Spec.Containers[0].Image).Tag
	}
	release := regexp.MustCompile(`^v1\.\d+\.\d+(-(alpha|beta)\.\d+)?`)
	return cmp.Or(release.FindString(tag), release.FindString(main.GetLabels()[adopt.VersionLabel]))
}

func readCertManager(r *adopt.Reading, main *unstructured.Unstructured, s *adopt.Suggestion) error {
	if s.Version = certManagerVersion(main); s.Version == "" {
		s.Note("No image or label tells cert-manager's version. Set helmOptions.version to the one that is installed.")
	}
	if !manifest.RefOf(main).IsCRD() {
		if err := takeCertManager(r, main); err != nil {
			return err
		}
		if err := keepCertManager(r.Objects, main, s); err != nil {
			return err
		}
	}
	for _, resource := range []string{"certificaterequests", "certificates", "challenges.acme", "clusterissuers", "issuers", "orders.acme"} {
		if _, err := r.Take(crdRef(resource)); err != nil {
			return err
		}
	}
	return nil
}

// takeCertManager goes by the labels that the static manifest has from the chart.
func takeCertManager(r *adopt.Reading, main *unstructured.Unstructured) error {
	const admission = "admissionregistration.k8s.io/v1"
	namespace, labels := main.GetNamespace(), main.GetLabels()
	selector := adopt.InstanceLabel + "=" + labels[adopt.InstanceLabel] + "," + adopt.NameLabel + " in (" + labels[adopt.NameLabel] + ",webhook,cainjector)"
	for _, kind := range []manifest.Ref{
		adopt.DeploymentRef(namespace, ""),
		{APIVersion: "v1", Kind: "Service", Namespace: namespace},
		{APIVersion: "v1", Kind: "ServiceAccount", Namespace: namespace},
		{APIVersion: "v1", Kind: "ConfigMap", Namespace: namespace},
		{APIVersion: adopt.RBACVersion, Kind: "Role"}, // leader election's are in another namespace
		{APIVersion: adopt.RBACVersion, Kind: "RoleBinding"},
		{APIVersion: adopt.RBACVersion, Kind: "ClusterRole"},
		{APIVersion: adopt.RBACVersion, Kind: "ClusterRoleBinding"},
		{APIVersion: admission, Kind: "MutatingWebhookConfiguration"},
		{APIVersion: admission, Kind: "ValidatingWebhookConfiguration"},
	} {
		objects, err := r.List(kind, selector)
		if err != nil {
			return err
		}
		r.Objects = append(r.Objects, objects...)
	}
	if objectNamed(r.Objects, "Deployment", main.GetName()) == nil {
		r.Objects = append(r.Objects, main)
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
	*adopt.Suggestion
	objects []*unstructured.Unstructured
	// name is the controller's, with which those of the other objects start.
	name string
	// images are by component.
	images map[string]adopt.Image
}

func keepCertManager(objects []*unstructured.Unstructured, main *unstructured.Unstructured, s *adopt.Suggestion) error {
	m := &plainCertManager{s, objects, main.GetName(), map[string]adopt.Image{}}
	s.Release = helm.Release{Name: main.GetLabels()[adopt.InstanceLabel], Namespace: main.GetNamespace()}
	s.Typed.SetUnless("nameOverride", main.GetLabels()[adopt.NameLabel], certmanager.Chart)
	if m.name != certmanager.Release || s.Release.Name != certmanager.Release {
		s.Typed.Set("fullnameOverride", m.name)
	}
	for _, component := range []string{controller, "webhook", "cainjector"} {
		object := objectNamed(objects, "Deployment", strings.TrimSuffix(m.name+"-"+component, "-"+controller))
		if object == nil {
			if component == "cainjector" {
				s.Typed.Set("cainjector.enabled", false)
			}
			continue
		}
		deployment, err := adopt.Decode[appsv1.Deployment](object)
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
	s, prefix, template := m.Typed, prefixOf(component), deployment.Spec.Template
	pod, container := template.Spec, template.Spec.Containers[0]
	m.images[component] = adopt.ImageOf(container.Image)
	if *deployment.Spec.Replicas != 1 {
		s.Set(prefix+"replicaCount", deployment.Spec.Replicas)
	}
	s.Set(prefix+"extraArgs", slices.DeleteFunc(slices.Clone(container.Args), func(arg string) bool { return m.absorb(component, arg) }))
	s.Set(prefix+"extraEnv", slices.DeleteFunc(slices.Clone(container.Env), func(v corev1.EnvVar) bool { return v.Name == "POD_NAMESPACE" }))
	s.Set(prefix+"resources", &container.Resources)
	s.Set(prefix+"volumes", pod.Volumes)
	s.Set(prefix+"volumeMounts", container.VolumeMounts)
	s.Set(prefix+"podAnnotations", adopt.Chosen(template.Annotations, "prometheus.io/"))
	podLabels := adopt.Chosen(template.Labels, "app.kubernetes.io/")
	delete(podLabels, "app")
	s.Set(prefix+"podLabels", podLabels)
	adopt.KeepScheduling(s, prefix, pod)
	if !maps.Equal(pod.NodeSelector, map[string]string{corev1.LabelOSStable: "linux"}) {
		s.Set(prefix+"nodeSelector", pod.NodeSelector)
	}
	s.SetUnless(prefix+"serviceAccount.name", pod.ServiceAccountName, deployment.Name)
	if account := objectNamed(m.objects, "ServiceAccount", pod.ServiceAccountName); account != nil {
		s.Set(prefix+"serviceAccount.annotations", adopt.Chosen(account.GetAnnotations()))
	} else {
		s.Set(prefix+"serviceAccount.create", false)
	}

	switch {
	case component == controller:
		s.Set("global.priorityClassName", pod.PriorityClassName)
		s.Set("global.imagePullSecrets", pod.ImagePullSecrets)
		s.SetUnless("podDnsPolicy", string(pod.DNSPolicy), string(corev1.DNSClusterFirst))
		s.Set("podDnsConfig", pod.DNSConfig)
	case component == "webhook" && pod.HostNetwork:
		s.Set("webhook.hostNetwork", true)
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
			m.Typed.Set(setting, n)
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
		m.Typed.SetUnless("clusterResourceNamespace", value, ownNamespace)
	case "--leader-election-namespace":
		m.Typed.SetUnless("global.leaderElection.namespace", value, metav1.NamespaceSystem)
	case "--acme-http01-solver-image":
		m.images["acmesolver"] = adopt.ImageOf(value)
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
	registry := strings.TrimSuffix(m.images[controller].Repository, imagePrefix+controller)
	for component, image := range m.images {
		if image.Repository != registry+imagePrefix+component {
			registry = officialRegistry
			break
		}
	}
	m.Typed.SetUnless("imageRegistry", registry, officialRegistry)
	for component, image := range m.images {
		prefix := prefixOf(component) + "image."
		m.Typed.SetUnless(prefix+"repository", image.Repository, registry+imagePrefix+component)
		m.Typed.SetUnless(prefix+"tag", image.Tag, m.Version)
		m.Typed.Set(prefix+"digest", image.Digest)
	}
}

// holdCRDs keeps the CRDs out of a release that doesn't have them.
func holdCRDs(r adopt.DeployedRelease, s *adopt.Suggestion) {
	if !slices.ContainsFunc(r.Objects, (*manifest.Object).IsCRD) {
		s.Raw.Set("crds.enabled", false)
		s.Note("The CRDs are not part of this release, and crds.enabled leaves them to whatever installed them.")
	}
}
