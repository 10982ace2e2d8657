package rollout

import (
	"context"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/plan"
	"fleet/stacks/helmopts"
)

// Engine keeps the Pulumi stacks, one a cluster. Its methods that write need the cluster's Lease.
type Engine interface {
	// Stacks lists the fleet's stacks.
	Stacks(ctx context.Context) ([]string, error)
	Read(ctx context.Context, stack string) (plan.Stack, error)
	// Ready shows that the stack can be decrypted and written, before any cluster is changed.
	Ready(ctx context.Context, stack string) error
	// Mend makes the stack true without starting the engine, and clears what a dead run left.
	Mend(ctx context.Context, truth Truth) error
	Up(ctx context.Context, update Update) error
	// Preview returns the engine's own verdict on each release: create, update or same. It writes no state.
	Preview(ctx context.Context, update Update) (map[string]string, error)
	// Destroy uninstalls the releases of the update's steps.
	Destroy(ctx context.Context, update Update) error
	Remove(ctx context.Context, stack string) error

	Notes(ctx context.Context, stack string) (map[string]plan.Note, error)
	SaveNotes(ctx context.Context, stack string, notes map[string]plan.Note) error
}

// Truth is what a cluster was seen to hold.
type Truth struct {
	Stack, ClusterID string
	// Releases has nil for an add-on with no release. Add-ons that it leaves out stay as they are.
	Releases map[string]*plan.ReleaseStatus
}

// Update is one run of the engine. It leaves alone the add-ons that have no step.
type Update struct {
	Truth
	// Gate is the address at which the provider reaches the cluster.
	Gate  string
	Steps []Step
	Log   io.Writer
}

// Step installs or upgrades one add-on, and then applies the objects that go beside it.
type Step struct {
	Addon string
	// Release is nil to leave the release as it is. Its Chart is a file name for Archive.
	Release *helmopts.Options
	Archive []byte
	Extras  []*unstructured.Unstructured
	// Before and After are called around the release. An error from either ends the update.
	Before, After func() error
}
