package addon

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/addon/spec"
	"fleet/internal/adopt"
	"fleet/internal/check"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/probe"
)

// Default is an add-on that gets only what fleet does for any chart.
type Default struct{ Spec *spec.Kind }

// Kind returns Spec.
func (d Default) Kind() *spec.Kind { return d.Spec }

// Checks adds none.
func (Default) Checks() check.Checks { return check.Checks{} }

// InUse lets every object be deleted.
func (Default) InUse(context.Context, *check.Review, *unstructured.Unstructured) (string, error) {
	return "", nil
}

// Probe passes: ready workloads are enough.
func (Default) Probe(context.Context, *kube.Client, probe.Target) error { return nil }

// Escort does nothing.
func (Default) Escort(*kube.Client, probe.Target) probe.Escort { return probe.NoEscort{} }

// Tries has no trial.
func (Default) Tries(probe.Target) bool { return false }

// ProbeNeeds adds no permission.
func (Default) ProbeNeeds(probe.Target, *kube.Needs) {}

// Health adds nothing.
func (Default) Health(context.Context, *kube.Client, time.Time, *plan.Health) error { return nil }

// Adoption recognises the add-on by its chart's label.
func (Default) Adoption() adopt.Profile { return adopt.Profile{} }

// KeepsAddress lets every Service move.
func (Default) KeepsAddress(*unstructured.Unstructured) bool { return false }

// MayRecreate always allows it.
func (Default) MayRecreate(context.Context, *kube.Client, *unstructured.Unstructured) error {
	return nil
}

// ForeignFields has none.
func (Default) ForeignFields(manifest.Ref) [][]string { return nil }

// ObjectRef knows no key.
func (Default) ObjectRef(string, string, manifest.Set) (manifest.Ref, bool) {
	return manifest.Ref{}, false
}

// Rights adds none.
func (Default) Rights(_ probe.Target, _, _ *kube.Needs) {}
