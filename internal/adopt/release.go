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

// Release returns what one Helm release runs, or nil. Reveal is as for Existing.
func Release(ctx context.Context, c *kube.Client, a Addon, of helm.Release, reveal bool) (*Found, error) {
	stored, err := currentRevision(ctx, c, of)
	if stored == nil {
		return nil, err
	}
	objects, err := manifest.Parse(stored.Manifest)
	if err != nil {
		return nil, fmt.Errorf("the manifest of release %s: %w", stored.Name, err)
	}
	live, err := c.Read(ctx, objects, of.Namespace)
	if err != nil {
		return nil, err
	}
	found, s := &Found{Release: of}, newSuggestion(a)
	for _, object := range objects {
		if one := live[object.Ref]; one != nil && !of.Lost(one) {
			found.Objects = append(found.Objects, one)
		}
	}
	if err := suggestRelease(stored, s); err != nil {
		return nil, err
	}
	found.Suggested, err = s.text(reveal)
	return found, err
}

// DeployedRelease is the current revision of somebody else's release.
type DeployedRelease struct {
	// Values include the chart's defaults.
	Values  map[string]any
	Objects manifest.Set
}

func suggestRelease(stored *release.Release, s *Suggestion) error {
	if name := stored.Chart.Name(); s.kind.IsBuiltIn() && name != s.kind.Chart {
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
