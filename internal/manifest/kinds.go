package manifest

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// Rank is a kind's place in the order in which Helm installs. All that it doesn't know share the last.
func Rank(kind string) int {
	if i := slices.Index(releaseutil.InstallOrder, kind); i >= 0 {
		return i
	}
	return len(releaseutil.InstallOrder)
}

// IsCustom tells whether the kind is not one of Kubernetes' own.
func (r Ref) IsCustom() bool {
	group := r.GVK().Group
	return !scheme.Scheme.IsGroupRegistered(group) && group != "apiextensions.k8s.io" && group != "apiregistration.k8s.io"
}

// clusterWide are those of Kubernetes' own kinds that have no namespace.
var clusterWide = strings.Fields(`APIService CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle CSIDriver CSINode
	CustomResourceDefinition DeviceClass FlowSchema IngressClass IPAddress MutatingAdmissionPolicy MutatingAdmissionPolicyBinding
	MutatingWebhookConfiguration Namespace Node PersistentVolume PodSecurityPolicy PriorityClass PriorityLevelConfiguration ResourceSlice
	RuntimeClass ServiceCIDR StorageClass ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration
	VolumeAttachment VolumeAttributesClass`)

// IsClusterWide tells whether the kind is one of Kubernetes' own that has no namespace.
func (r Ref) IsClusterWide() bool { return slices.Contains(clusterWide, r.Kind) && !r.IsCustom() }

// Same tells whether two references name one object of a release in namespace, whatever their API versions.
func (r Ref) Same(other Ref, namespace string) bool {
	return r.Name == other.Name && r.Kind == other.Kind && r.GVK().Group == other.GVK().Group &&
		(cmp.Or(r.Namespace, namespace) == cmp.Or(other.Namespace, namespace) || r.IsClusterWide())
}

// Counterpart finds the same object in the manifest of a release in namespace, or returns nil.
func (s Set) Counterpart(ref Ref, namespace string) *Object {
	if i := slices.IndexFunc(s, func(o *Object) bool { return o.Same(ref, namespace) }); i >= 0 {
		return s[i]
	}
	return nil
}

// Without returns the objects that have no counterpart among others.
func (s Set) Without(others Set, namespace string) Set {
	return slices.DeleteFunc(slices.Clone(s), func(o *Object) bool { return others.Counterpart(o.Ref, namespace) != nil })
}

// Definition is what a CRD says of its kind.
type Definition struct {
	Kind       schema.GroupKind
	Plural     string
	Namespaced bool
	// Versions are all that it lists, and Served those that it serves.
	Versions, Served []string
}

// Definition reads a CRD. It is the zero one for a CRD that doesn't decode.
func (o *Object) Definition() (d Definition) {
	content, _ := o.Content()
	text := func(path ...string) string { found, _, _ := unstructured.NestedString(content, path...); return found }
	d.Kind = schema.GroupKind{Group: text("spec", "group"), Kind: text("spec", "names", "kind")}
	d.Plural, d.Namespaced = text("spec", "names", "plural"), text("spec", "scope") == "Namespaced"
	listed, _, _ := unstructured.NestedFieldNoCopy(content, "spec", "versions")
	versions, _ := listed.([]any)
	for _, version := range versions {
		fields, _ := version.(map[string]any)
		name, _ := fields["name"].(string)
		if d.Versions = append(d.Versions, name); fields["served"] == true {
			d.Served = append(d.Served, name)
		}
	}
	return d
}

// Defining returns what one of the set's CRDs says of a kind. It decodes only those of the kind's group.
func (s Set) Defining(kind schema.GroupKind) (Definition, bool) {
	for _, object := range s {
		if _, group, _ := strings.Cut(object.Name, "."); object.IsCRD() && group == kind.Group {
			if d := object.Definition(); d.Kind == kind {
				return d, true
			}
		}
	}
	return Definition{}, false
}

// Serves tells whether one of the set's CRDs serves a kind at a version.
func (s Set) Serves(kind schema.GroupVersionKind) bool {
	d, _ := s.Defining(kind.GroupKind())
	return slices.Contains(d.Served, kind.Version)
}

// APIs returns what the set's CRDs add to a chart's .Capabilities.APIVersions, as in example.com/v1 and example.com/v1/Widget.
func (s Set) APIs() (apis []string) {
	for _, crd := range s.OfKind("CustomResourceDefinition") {
		d := crd.Definition()
		for _, version := range d.Served {
			apis = append(apis, path.Join(d.Kind.Group, version), path.Join(d.Kind.Group, version, d.Kind.Kind))
		}
	}
	return apis
}
