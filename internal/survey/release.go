package survey

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/kube"
	"fleet/internal/manifest"
)

// currentRevision returns the revision that is deployed, or else the last one. It is nil
// where Helm's marks have outlived their release, as they do on kept CRDs.
func currentRevision(ctx context.Context, c *kube.Client, of kube.Release) (*release.Release, error) {
	if of.Name == "" || of.Namespace == "" {
		return nil, nil
	}
	revisions, err := c.Revisions(ctx, of)
	if err != nil || len(revisions) == 0 {
		return nil, err
	}
	slices.Reverse(revisions)
	if revisions[0].Status == release.StatusUninstalled {
		return nil, nil
	}
	deployed := slices.IndexFunc(revisions, func(r kube.Revision) bool { return r.Status == release.StatusDeployed })
	return c.Stored(of, revisions[max(deployed, 0)].Number)
}

// deployedRelease is what a revision came to.
type deployedRelease struct {
	// values include the chart's defaults.
	values  map[string]any
	objects manifest.Set
}

func suggestRelease(stored *release.Release, s *suggestion) error {
	if name := stored.Chart.Name(); name != s.kind.Chart {
		s.leaveAlone(fmt.Sprintf("This is part of a release of the chart %q, which the chart %s would replace whole.", name, s.kind.Chart))
		return nil
	}
	values, err := chartutil.CoalesceValues(stored.Chart, stored.Config)
	if err != nil {
		return fmt.Errorf("the values of release %s: %w", stored.Name, err)
	}
	objects, err := manifest.Parse(stored.Manifest)
	if err != nil {
		return fmt.Errorf("the manifest of release %s: %w", stored.Name, err)
	}
	s.release, s.version = kube.Release{Name: stored.Name, Namespace: stored.Namespace}, stored.Chart.Metadata.Version
	maps.Copy(s.raw, stored.Config)
	profileOf(s.kind).holdDefaults(deployedRelease{values, objects}, s)
	return nil
}

// holdReplicas matters where a second pod has no place, as with a host port on a single node.
func holdReplicas(r deployedRelease, s *suggestion) {
	hpa, _, _ := unstructured.NestedBool(r.values, "hpa", "enabled")
	proportional, _, _ := unstructured.NestedBool(r.values, "autoscaler", "enabled")
	if _, chosen := s.raw["replicaCount"]; !chosen && !hpa && !proportional {
		s.raw.set("replicaCount", r.values["replicaCount"])
		s.note("replicaCount is the chart's default. Remove it to get fleet's, which is 2.")
	}
}

func holdCRDs(r deployedRelease, s *suggestion) {
	if !slices.ContainsFunc(r.objects, (*manifest.Object).IsCRD) {
		s.raw.set("crds.enabled", false)
		s.note("The CRDs are not part of this release, and crds.enabled leaves them to whatever installed them.")
	}
}
