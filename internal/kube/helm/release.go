// Package helm reads what Helm keeps in a cluster: the revisions of a release, and the marks on its objects.
package helm

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// The marks by which Helm knows a release's objects.
const (
	ManagedByLabel             = "app.kubernetes.io/managed-by"
	ReleaseNameAnnotation      = "meta.helm.sh/release-name"
	ReleaseNamespaceAnnotation = "meta.helm.sh/release-namespace"
	// PolicyAnnotation, set to "keep", keeps Helm from deleting an object.
	PolicyAnnotation = "helm.sh/resource-policy"
)

// Release names a Helm release.
type Release struct{ Name, Namespace string }

func (r Release) String() string { return r.Namespace + "/" + r.Name }

// ReleaseOf returns the release that an object is marked as belonging to, or the zero Release.
func ReleaseOf(object metav1.Object) Release {
	annotations := object.GetAnnotations()
	return Release{annotations[ReleaseNameAnnotation], annotations[ReleaseNamespaceAnnotation]}
}

// Mark labels an object as the release's, as Helm does with all that it applies.
func (r Release) Mark(object metav1.Object) {
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{ManagedByLabel: "Helm"}))
	object.SetAnnotations(labels.Merge(object.GetAnnotations(),
		labels.Set{ReleaseNameAnnotation: r.Name, ReleaseNamespaceAnnotation: r.Namespace}))
}

// Lost tells whether a live object is marked as another release's. Marks never
// make an object fleet's, but they are all that shows when somebody has taken one.
func (r Release) Lost(live metav1.Object) bool {
	other := ReleaseOf(live)
	return other.Name != "" && other.Namespace != "" && other != r
}

// Marked tells whether Helm would accept a live object as this release's.
func (r Release) Marked(live metav1.Object) bool {
	return ReleaseOf(live) == r && live.GetLabels()[ManagedByLabel] == "Helm"
}
