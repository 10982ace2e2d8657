package store

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fleet/internal/kube"
	"fleet/internal/record"
)

// Holds are a cluster's holds.
type Holds struct {
	Client *kube.Client
	// AddonNamed returns the key of the add-on that a name stands for, or "".
	AddonNamed func(name string) string
}

// InForce returns the holds that haven't run out.
func (h Holds) InForce(ctx context.Context, now time.Time) (holds []record.Hold, err error) {
	all, err := h.read(ctx)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if all[key].InForce(now) {
			holds = append(holds, all[key])
		}
	}
	return holds, err
}

// read returns every hold, by its annotation.
func (h Holds) read(ctx context.Context) (map[string]record.Hold, error) {
	namespace, err := kube.OrNil(h.Client.Typed().CoreV1().Namespaces().Get(ctx, kube.Namespace, metav1.GetOptions{}))
	if err != nil {
		return nil, fmt.Errorf("looking for holds: %w", err)
	}
	if namespace == nil {
		return nil, nil
	}
	holds := map[string]record.Hold{}
	for key, value := range namespace.Annotations {
		if hold, ok := record.ParseHold(key, value, h.AddonNamed); ok {
			holds[key] = hold
		}
	}
	return holds, nil
}

// Set sets a hold, in place of any earlier one on the same thing.
func (h Holds) Set(ctx context.Context, hold record.Hold) error {
	if err := h.Client.EnsureNamespace(ctx, kube.Namespace); err != nil {
		return err
	}
	key, value := hold.Annotation()
	return h.annotate(ctx, map[string]*string{key: &value})
}

// Lift lifts the hold on one add-on, or all holds for "". It tells whether there was any.
func (h Holds) Lift(ctx context.Context, addon string) (bool, error) {
	all, err := h.read(ctx)
	lifted := map[string]*string{}
	for key, hold := range all {
		if addon == "" || hold.Addon == addon {
			lifted[key] = nil
		}
	}
	if len(lifted) == 0 {
		return false, err
	}
	return true, h.annotate(ctx, lifted)
}

func (h Holds) annotate(ctx context.Context, annotations map[string]*string) error {
	patch, err := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"annotations": annotations}})
	if err != nil {
		return err
	}
	_, err = h.Client.Typed().CoreV1().Namespaces().Patch(ctx, kube.Namespace, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
