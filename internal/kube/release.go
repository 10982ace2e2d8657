package kube

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"fleet/internal/plan"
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

// Revision is what the metadata of one of Helm's Secrets tells.
type Revision struct {
	Number  int
	Status  release.Status
	Created time.Time
	// Writer is the field manager that last wrote the revision, or made a superseded one: Manager, or "helm" for a hand.
	Writer string
}

// Revisions lists a release's revisions, oldest first, without downloading them.
func (c *Client) Revisions(ctx context.Context, of Release) ([]Revision, error) {
	list, err := c.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(of.Namespace).
		List(ctx, metav1.ListOptions{LabelSelector: labels.Set{"owner": "helm", "name": of.Name}.String()})
	if err != nil {
		return nil, fmt.Errorf("listing the revisions of release %s: %w", of, err)
	}
	revisions := make([]Revision, len(list.Items))
	for i, item := range list.Items {
		number, err := strconv.Atoi(item.Labels["version"])
		if err != nil {
			return nil, fmt.Errorf("the Secret %s/%s has no revision in its labels", item.Namespace, item.Name)
		}
		revisions[i] = Revision{Number: number, Status: release.Status(item.Labels["status"]), Created: item.CreationTimestamp.Time}
		field := `"f:release"`
		if revisions[i].Status == release.StatusSuperseded {
			field = `"f:type"` // whoever made the next revision rewrote this one, but for what never changes
		}
		for _, entry := range item.ManagedFields {
			if entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.Raw, []byte(field)) {
				revisions[i].Writer = entry.Manager
			}
		}
	}
	slices.SortFunc(revisions, func(a, b Revision) int { return a.Number - b.Number })
	return revisions, nil
}

// HelmStorage returns Helm's record of the releases in a namespace.
func (c *Client) HelmStorage(namespace string) *storage.Storage {
	return storage.Init(driver.NewSecrets(c.Typed().CoreV1().Secrets(namespace)))
}

// Stored downloads one revision whole, with what SetAsideUnserved has hidden from Helm.
func (c *Client) Stored(of Release, revision int) (*release.Release, error) {
	stored, err := c.HelmStorage(of.Namespace).Get(of.Name, revision)
	if err != nil {
		return nil, fmt.Errorf("reading revision %d of release %s: %w", revision, of, err)
	}
	if stored.Info == nil || stored.Chart == nil || stored.Chart.Metadata == nil {
		return nil, fmt.Errorf("revision %d of release %s is damaged: it names no chart", revision, of)
	}
	stored.Manifest = bringBack(stored.Manifest)
	return stored, nil
}

// StatusOf returns a stored revision's ReleaseStatus.
func StatusOf(stored *release.Release) plan.ReleaseStatus {
	chart := stored.Chart.Metadata
	return plan.ReleaseStatus{
		Name: stored.Name, Namespace: stored.Namespace, Revision: stored.Version, Status: stored.Info.Status.String(),
		Chart: chart.Name, Version: chart.Version, AppVersion: chart.AppVersion,
	}
}
