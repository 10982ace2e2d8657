package adopt

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"

	"fleet/internal/kube"
	"fleet/internal/kube/helm"
	"fleet/internal/manifest"
	"fleet/internal/plan"
)

// currentRevision returns the revision that is deployed, or else the last one. It is nil
// where Helm's marks have outlived their release, as they do on kept CRDs.
func currentRevision(ctx context.Context, c *kube.Client, of helm.Release) (*release.Release, error) {
	if of.Name == "" || of.Namespace == "" {
		return nil, nil
	}
	revisions, err := helm.Revisions(ctx, c, of)
	if err != nil || len(revisions) == 0 {
		return nil, err
	}
	slices.Reverse(revisions)
	if revisions[0].Status == release.StatusUninstalled.String() {
		return nil, nil
	}
	deployed := slices.IndexFunc(revisions, func(r plan.HelmRevision) bool { return r.Status == release.StatusDeployed.String() })
	return helm.Stored(c, of, revisions[max(deployed, 0)].Number)
}

// DeployedRelease is the current revision of somebody else's release.
type DeployedRelease struct {
	// Values include the chart's defaults.
	Values  map[string]any
	Objects manifest.Set
}

func suggestRelease(stored *release.Release, s *Suggestion) error {
	if name := stored.Chart.Name(); name != s.kind.Chart {
		s.LeaveAlone(fmt.Sprintf("This is part of a release of the chart %q, which the chart %s would replace whole.", name, s.kind.Chart))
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
	s.Release, s.Version = helm.Release{Name: stored.Name, Namespace: stored.Namespace}, stored.Chart.Metadata.Version
	maps.Copy(s.Raw, stored.Config)
	if s.profile.ReadRelease != nil {
		s.profile.ReadRelease(DeployedRelease{values, objects}, s)
	}
	return nil
}
