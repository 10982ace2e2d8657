package cluster

import (
	"context"
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/action"
	helmkube "helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/release"

	"fleet/internal/inspect"
	"fleet/internal/kube/helm"
	"fleet/internal/kube/proxy"
)

func (s *session) Clear(_ context.Context, addon string) error {
	r := s.look.Release(addon)
	stored, err := r.Stored()
	if err != nil {
		return err
	}
	stored.SetStatus(release.StatusFailed, "Interrupted while "+r.Latest().Status)
	if err := helm.Storage(s.client, r.Namespace).Update(stored); err != nil {
		return fmt.Errorf("clearing revision %d: %w", stored.Version, err)
	}
	return nil
}

// setAsideUnserved lets Helm carry out the operation on a release that has kinds which the cluster no longer serves.
func (s *session) setAsideUnserved(ctx context.Context, r *inspect.Release) error {
	revisions := r.ReadByHelm()
	if to := s.operation.Revision(); to != 0 && !slices.Contains(revisions, to) {
		revisions = append(revisions, to)
	}
	for _, revision := range revisions {
		if err := helm.SetAsideUnserved(ctx, s.client, r.Release, revision); err != nil {
			return err
		}
	}
	return nil
}

// RollBack is Helm's own rollback, without its wait.
func (s *session) RollBack(ctx context.Context, addon string, revision int) error {
	r := s.look.Release(addon)
	_ = s.endUpdate() // whatever became of the engine, the cluster comes first
	defer s.closeEscort(ctx, addon)
	if err := restoreServices(ctx, s.client, r, s.operation.Objects()); err != nil {
		return err
	}
	through, err := proxy.Open(ctx, s.client)
	if err != nil {
		return err
	}
	defer through.Close()
	defer s.warnOfKept(through)
	through.Protect(s.protection)
	through.Expect(s.operation.Objects())
	through.Validate(false) // the cluster has taken these objects before
	configuration, err := through.Helm(r.Namespace)
	if err != nil {
		return err
	}
	configuration.KubeClient = forgiving{configuration.KubeClient.(*helmkube.Client)}

	rollback := action.NewRollback(configuration)
	rollback.Version, rollback.DisableHooks, rollback.Timeout = revision, r.Config.Helm.SkipsHooks(), r.Config.Helm.WaitLimit()
	if err := rollback.Run(r.Name); err != nil {
		return fmt.Errorf("rolling back to revision %d: %w", revision, s.secrets.QuoteError(addon, err, helmsAccount))
	}
	return nil
}

// forgiving lets a rollback meet an object that the failed revision meant to delete and didn't.
// Helm stops there with "no ... with the name ... found".
type forgiving struct{ *helmkube.Client }

func (f forgiving) Update(original, target helmkube.ResourceList, force bool) (*helmkube.Result, error) {
	return f.Client.Update(append(original, target.Difference(original)...), target, force)
}
