package cluster

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/addon"
	"fleet/internal/diff"
	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/manifest"
)

// restoreServices brings a Service that is gone back at its recorded address, just
// before Helm runs, which would put it at any.
func restoreServices(ctx context.Context, c *kube.Client, r *inspect.Release, target manifest.Set) error {
	for _, service := range target.OfKind("Service") {
		if err := restoreService(ctx, c, r, service); err != nil {
			return fmt.Errorf("restoring %s: %w", service, err)
		}
	}
	return nil
}

func restoreService(ctx context.Context, c *kube.Client, r *inspect.Release, service *manifest.Object) error {
	addresses := r.Entry.ServiceIPs[service.Name]
	if len(addresses) == 0 {
		return nil
	}
	if live, err := c.Get(ctx, service.Ref, r.Namespace); err != nil || live != nil {
		return err
	}
	content, err := diff.Canonical(service)
	if err != nil {
		return err
	}
	at, err := c.Locate(ctx, service.Ref, r.Namespace)
	if err != nil {
		return err
	}
	wanted := (&unstructured.Unstructured{Object: content}).DeepCopy()
	r.Mark(wanted)
	inspect.PinService(wanted, addresses)
	_, err = create(ctx, c, at, wanted.Object)
	return err
}

// mayMakeAnew fails unless a repair can delete an object and create it again with no loss:
// the add-on can do without it for a moment, and the API server would take the new one.
func mayMakeAnew(ctx context.Context, c *kube.Client, a addon.Addon, at kube.Collection, drift inspect.Drift) error {
	if err := a.MayRecreate(ctx, c, drift.Live); err != nil {
		return err
	}
	if err := addressFree(ctx, c, at, drift.Wanted); err != nil {
		return err
	}
	wanted := (&unstructured.Unstructured{Object: drift.Wanted}).DeepCopy()
	wanted.SetNamespace(at.Namespace)
	// Admission comes before the look for a namesake, so "already exists" means that it passed.
	_, err := c.In(at).Create(ctx, wanted, metav1.CreateOptions{FieldManager: kube.Manager, DryRun: []string{metav1.DryRunAll}})
	if err != nil && !apierrors.IsAlreadyExists(err) && !holdsItsNodePort(err) {
		return fmt.Errorf("it was kept, since it couldn't be made again: %w", err)
	}
	return nil
}

// holdsItsNodePort tells a dry run that failed on a node port, which the Service that is to go still has.
func holdsItsNodePort(err error) bool {
	cause, invalid := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	return invalid && strings.HasSuffix(cause.Field, ".nodePort")
}
