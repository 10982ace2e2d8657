package mend

import (
	"context"
	"fmt"

	"helm.sh/helm/v3/pkg/action"
	helmkube "helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/release"

	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/manifest"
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

// Rollback is Helm's own rollback to a revision, without its wait.
func Rollback(ctx context.Context, c *kube.Client, r *inspect.Release, revision int) error {
	stored, err := c.Stored(r.Release, revision)
	if err != nil {
		return err
	}
	target, err := manifest.Parse(stored.Manifest)
	if err != nil {
		return err
	}
	if err := RestoreServices(ctx, c, r, target); err != nil {
		return err
	}
	gate, err := c.OpenGate(ctx)
	if err != nil {
		return err
	}
	defer gate.Close()
	gate.Expect(target)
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
		return fmt.Errorf("rolling back to revision %d: %w", revision, err)
	}
	return nil
}

// forgiving lets a rollback meet an object that the failed revision meant to delete and didn't.
// Helm stops there with "no ... with the name ... found".
type forgiving struct{ *helmkube.Client }

func (f forgiving) Update(original, target helmkube.ResourceList, force bool) (*helmkube.Result, error) {
	return f.Client.Update(append(original, target.Difference(original)...), target, force)
}
