package mend

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"fleet/internal/diff"
	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/manifest"
)

// PrepareServices does for a release's Services what Helm would get wrong, just before it runs.
// One that is gone comes back at its recorded address. One whose ports change gets them here:
// Helm merges ports by number, and so turns UDP 53 into TCP 53 where it means to add that.
func PrepareServices(ctx context.Context, c *kube.Client, r *inspect.Release, target manifest.Set) error {
	for _, service := range target.OfKind("Service") {
		if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return prepareService(ctx, c, r, service) }); err != nil {
			return fmt.Errorf("preparing %s: %w", service, err)
		}
	}
	return nil
}

func prepareService(ctx context.Context, c *kube.Client, r *inspect.Release, service *manifest.Object) error {
	content, err := diff.Canonical(service)
	if err != nil {
		return err
	}
	wanted := (&unstructured.Unstructured{Object: content}).DeepCopy()
	addresses := r.Entry.ServiceIPs[service.Name]
	if len(addresses) == 0 && !sharesPortNumber(wanted) {
		return nil
	}
	at, err := c.Locate(ctx, service.Ref, r.Namespace)
	if err != nil {
		return err
	}
	live, err := c.Get(ctx, service.Ref, r.Namespace)
	if err != nil || live == nil && len(addresses) == 0 {
		return err
	}
	if live == nil {
		r.Mark(wanted)
		inspect.PinService(wanted, addresses)
		return create(ctx, c, at, wanted.Object)
	}
	edits := slices.DeleteFunc(diff.Drift(wanted.Object, live, diff.Rules{}), func(e diff.Edit) bool {
		return len(e.Path) < 2 || e.Path[1].Key != "ports"
	})
	if len(edits) == 0 {
		return nil
	}
	return patch(ctx, c, at, live, diff.Apply(live.Object, edits))
}

func sharesPortNumber(service *unstructured.Unstructured) bool {
	numbers := portNumbers(service)
	slices.Sort(numbers)
	return len(slices.Compact(slices.Clone(numbers))) < len(numbers)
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
