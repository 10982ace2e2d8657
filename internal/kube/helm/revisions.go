package helm

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"fleet/internal/kube"
	"fleet/internal/plan"
	"fleet/internal/record"
)

// Revisions lists a release's revisions, oldest first, without downloading them.
// Each has as its Writer the field manager that last wrote it, or that made a superseded one.
func Revisions(ctx context.Context, c *kube.Client, of Release) ([]plan.HelmRevision, error) {
	list, err := c.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(of.Namespace).
		List(ctx, metav1.ListOptions{LabelSelector: labels.Set{"owner": "helm", "name": of.Name}.String()})
	if err != nil {
		return nil, fmt.Errorf("listing the revisions of release %s: %w", of, err)
	}
	revisions := make([]plan.HelmRevision, len(list.Items))
	for i, item := range list.Items {
		number, err := strconv.Atoi(item.Labels["version"])
		if err != nil {
			return nil, fmt.Errorf("the Secret %s/%s has no revision in its labels", item.Namespace, item.Name)
		}
		revisions[i] = plan.HelmRevision{Number: number, Status: item.Labels["status"], UID: string(item.UID), Created: item.CreationTimestamp.Time}
		field := `"f:release"`
		if revisions[i].Status == release.StatusSuperseded.String() {
			field = `"f:type"` // whoever made the next revision rewrote this one, but for what never changes
		}
		for _, entry := range item.ManagedFields {
			if entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.Raw, []byte(field)) {
				revisions[i].Writer = entry.Manager
			}
		}
	}
	slices.SortFunc(revisions, func(a, b plan.HelmRevision) int { return a.Number - b.Number })
	return revisions, nil
}

// Storage returns Helm's record of the releases in a namespace.
func Storage(c *kube.Client, namespace string) *storage.Storage {
	return storage.Init(driver.NewSecrets(c.Typed().CoreV1().Secrets(namespace)))
}

// Stored downloads one revision whole, with what SetAsideUnserved has hidden from Helm.
func Stored(c *kube.Client, of Release, revision int) (*release.Release, error) {
	stored, err := Storage(c, of.Namespace).Get(of.Name, revision)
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
func StatusOf(stored *release.Release) record.ReleaseStatus {
	chart := stored.Chart.Metadata
	return record.ReleaseStatus{
		Name: stored.Name, Namespace: stored.Namespace, Revision: stored.Version, Status: stored.Info.Status.String(),
		Chart: chart.Name, Version: chart.Version, AppVersion: chart.AppVersion,
	}
}
