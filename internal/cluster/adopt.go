package cluster

import (
	"context"
	"fmt"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	helmtime "helm.sh/helm/v3/pkg/time"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/kube/helm"
	"fleet/internal/plan"
)

// Adopt hands an add-on's existing objects to its Helm release, and changes nothing but their
// metadata. Where there is no release it first stores them as one, so that the upgrade that
// follows has something to roll back to.
func (s *session) Adopt(ctx context.Context, addon string) error {
	r := s.look.Release(addon)
	taken, err := r.TakenOver()
	if err != nil {
		return err
	}
	if r.Status == nil && len(taken) > 0 {
		if err := s.client.EnsureNamespace(ctx, r.Namespace); err != nil {
			return err
		}
		now := helmtime.Now()
		err := helm.Storage(s.client, r.Namespace).Create(&release.Release{
			Name: r.Name, Namespace: r.Namespace, Version: r.Latest().Number + 1, Manifest: taken.String(),
			Chart: &chart.Chart{Metadata: &chart.Metadata{
				APIVersion: chart.APIVersionV2, Name: r.Spec.Chart.Name, Version: plan.PlainVersion, AppVersion: inspect.AppVersionOf(taken),
			}},
			Info: &release.Info{FirstDeployed: now, LastDeployed: now, Status: release.StatusDeployed, Description: "The objects as fleet found them"},
		})
		if err != nil {
			return fmt.Errorf("storing the existing objects as a release: %w", err)
		}
	}
	for _, takeover := range r.Takeover {
		if !takeover.JoinsRelease() {
			continue
		}
		marks := &unstructured.Unstructured{}
		if takeover.Object.IsCRD() {
			marks.SetAnnotations(map[string]string{helm.PolicyAnnotation: "keep"})
		}
		r.Mark(marks)
		body, err := marks.MarshalJSON()
		if err != nil {
			return err
		}
		at, err := s.client.Locate(ctx, takeover.Object.Ref, r.Namespace)
		if err != nil {
			return err
		}
		if _, err := s.client.In(at).Patch(ctx, takeover.Object.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: kube.Manager}); err != nil {
			return fmt.Errorf("marking %s as Helm's: %w", takeover.Object, err)
		}
	}
	r.NoteAdopted()
	return nil
}
