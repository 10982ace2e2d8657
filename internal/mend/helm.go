package mend

import (
	"context"
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/action"
	helmkube "helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/release"

	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/secret"
)

// Unstick marks fleet's own unfinished revision as failed, which lets Helm go on from it.
func Unstick(ctx context.Context, c *kube.Client, r *inspect.Release) error {
	status := r.Latest().Status
	if r.Applied == nil || !status.IsPending() && status != release.StatusUninstalling {
		return nil
	}
	stored, err := r.Stored()
	if err != nil {
		return err
	}
	stored.SetStatus(release.StatusFailed, "Interrupted while "+status.String())
	if err := c.HelmStorage(r.Namespace).Update(stored); err != nil {
		return fmt.Errorf("clearing revision %d: %w", stored.Version, err)
	}
	return r.Refresh(ctx)
}

// SetAsideUnserved lets Helm carry out an operation on a release that has kinds which the cluster no longer serves.
func SetAsideUnserved(ctx context.Context, c *kube.Client, r *inspect.Release, op inspect.Operation) error {
	revisions := r.ReadByHelm()
	if to := op.Revision(); to != 0 && !slices.Contains(revisions, to) {
		revisions = append(revisions, to)
	}
	for _, revision := range revisions {
		if err := c.SetAsideUnserved(ctx, r.Release, revision); err != nil {
			return err
		}
	}
	return nil
}

// Rollback is Helm's own rollback, without its wait. The gate must have the operation's Protection.
func Rollback(ctx context.Context, c *kube.Client, gate *kube.Gate, r *inspect.Release, op inspect.Operation) error {
	revision := op.Revision()
	if err := RestoreServices(ctx, c, r, op.Objects()); err != nil {
		return err
	}
	gate.Expect(op.Objects())
	gate.Validate(false) // the cluster has taken these objects before
	helm, err := gate.Helm(r.Namespace)
	if err != nil {
		return err
	}
	helm.KubeClient = forgiving{helm.KubeClient.(*helmkube.Client)}

	rollback := action.NewRollback(helm)
	options := r.Addon.Helm
	rollback.Version, rollback.DisableHooks, rollback.Timeout = revision, options.SkipsHooks(), options.WaitLimit()
	if err := rollback.Run(r.Name); err != nil {
		return fmt.Errorf("rolling back to revision %d: %w", revision, secret.In(ctx).QuoteError(r.Addon.Kind.Key, err, "run `helm history` on the release"))
	}
	return nil
}

// forgiving lets a rollback meet an object that the failed revision meant to delete and didn't.
// Helm stops there with "no ... with the name ... found".
type forgiving struct{ *helmkube.Client }

func (f forgiving) Update(original, target helmkube.ResourceList, force bool) (*helmkube.Result, error) {
	return f.Client.Update(append(original, target.Difference(original)...), target, force)
}
