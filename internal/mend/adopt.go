package mend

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
)

// Adopt hands an add-on's existing objects to its Helm release, and changes nothing but their
// metadata. Where there is no release it first stores them as one, so that the upgrade that
// follows has something to roll back to.
func Adopt(ctx context.Context, c *kube.Client, a *inspect.Addon) error {
	taken, err := a.TakenOver()
	if err != nil {
		return err
	}
	if a.Status == nil && len(taken) > 0 {
		if err := c.EnsureNamespace(ctx, a.Namespace); err != nil {
			return err
		}
		now := helmtime.Now()
		err := c.HelmStorage(a.Namespace).Create(&release.Release{
			Name: a.Name, Namespace: a.Namespace, Version: a.Latest().Number + 1, Manifest: taken.String(),
			Chart: &chart.Chart{Metadata: &chart.Metadata{
				APIVersion: chart.APIVersionV2, Name: a.Wanted.Chart.Name, Version: inspect.PlainVersion, AppVersion: inspect.AppVersionOf(taken),
			}},
			Info: &release.Info{FirstDeployed: now, LastDeployed: now, Status: release.StatusDeployed, Description: "The objects as fleet found them"},
		})
		if err != nil {
			return fmt.Errorf("storing the existing objects as a release: %w", err)
		}
	}
	for _, takeover := range a.Takeover {
		if takeover.Extra || takeover.Hook {
			continue
		}
		marks := &unstructured.Unstructured{}
		if takeover.Object.IsCRD() {
			marks.SetAnnotations(map[string]string{kube.PolicyAnnotation: "keep"})
		}
		a.Mark(marks)
		body, err := marks.MarshalJSON()
		if err != nil {
			return err
		}
		at, err := c.Locate(ctx, takeover.Object.Ref, a.Namespace)
		if err != nil {
			return err
		}
		if _, err := c.In(at).Patch(ctx, takeover.Object.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: kube.Manager}); err != nil {
			return fmt.Errorf("marking %s as Helm's: %w", takeover.Object, err)
		}
	}
	return a.Refresh(ctx)
}
