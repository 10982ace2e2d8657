package mend

import (
	"context"
	"fmt"
	"maps"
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

// RestoreServices brings a Service that is gone back at its recorded address, just
// before Helm runs, which would put it at any.
func RestoreServices(ctx context.Context, c *kube.Client, r *inspect.Release, target manifest.Set) error {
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
	return create(ctx, c, at, wanted.Object)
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

// KeptAddresses adds to the recorded addresses, by name, those of the live Services whose address the add-on keeps.
func KeptAddresses(a addon.Addon, live kube.Live, recorded map[string][]string) map[string][]string {
	addresses := map[string][]string{}
	maps.Copy(addresses, recorded)
	for ref, object := range live {
		if ref.Kind == "Service" && object != nil && a.KeepsAddress(object) {
			addresses[ref.Name], _, _ = unstructured.NestedStringSlice(object.Object, "spec", "clusterIPs")
		}
	}
	return addresses
}

// InstallCRDs creates what a chart's crds/ folder holds and the cluster lacks. Helm does so only on install.
func InstallCRDs(ctx context.Context, c *kube.Client, crds manifest.Set) error {
	for _, crd := range crds {
		at, err := c.Locate(ctx, crd.Ref, "")
		if err != nil {
			return err
		}
		content, err := crd.Content()
		if err == nil {
			err = create(ctx, c, at, content)
		}
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("creating %s: %w", crd, err)
		}
	}
	return nil
}
