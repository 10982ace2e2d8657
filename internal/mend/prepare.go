package mend

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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

func portNumbers(service *unstructured.Unstructured) (numbers []int64) {
	ports, _, _ := unstructured.NestedSlice(service.Object, "spec", "ports")
	for _, port := range ports {
		fields, _ := port.(map[string]any)
		number, _ := fields["port"].(int64)
		numbers = append(numbers, number)
	}
	return numbers
}

// DNSAddresses adds to the recorded addresses, by name, those of the live Services that answer on port 53.
func DNSAddresses(live kube.Live, recorded map[string][]string) map[string][]string {
	addresses := map[string][]string{}
	maps.Copy(addresses, recorded)
	for ref, object := range live {
		if ref.Kind == "Service" && object != nil && slices.Contains(portNumbers(object), 53) {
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
