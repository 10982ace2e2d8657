package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"fleet/internal/plan"
)

// keptHistory is how many updates of a stack stay in the backend. Pulumi itself prunes none.
const keptHistory = 10

// Stacks lists the clusters that have a stack or alerts. It goes by file names; Pulumi's own listing reads every stack.
func (e *Engine) Stacks(ctx context.Context) ([]string, error) {
	keys, err := e.list(ctx, e.stacksPrefix())
	var names []string
	for _, key := range keys {
		if name, ok := strings.CutSuffix(path.Base(key), ".json"); ok {
			names = append(names, name)
		}
	}
	alerts, alertsErr := e.firstAlerts() // which outlast a destroy
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(names, maps.Keys(alerts))))), cmp.Or(err, alertsErr)
}

// Read returns what a stack says, with nothing to decrypt.
func (e *Engine) Read(ctx context.Context, stack string) (plan.Stack, error) {
	locked, err := e.locked()
	if err != nil {
		return plan.Stack{}, err
	}
	state, err := e.load(ctx, stack)
	if err != nil {
		return plan.Stack{}, err
	}
	summary := state.summary()
	_, cleared := e.cleared.Load(stack)
	summary.Interrupted = summary.Interrupted || locked[stack] && !cleared
	summary.Alerts, err = e.alertsOf(stack)
	return summary, err
}

// lockedStacks asks once for the whole fleet.
func (e *Engine) lockedStacks(ctx context.Context) (map[string]bool, error) {
	keys, err := e.list(ctx, e.locksPrefix())
	locked := map[string]bool{}
	for _, key := range keys {
		locked[path.Base(path.Dir(key))] = true
	}
	return locked, err
}

func (e *Engine) load(ctx context.Context, stack string) (*checkpoint, error) {
	key := e.checkpointKey(stack)
	data, err := e.read(ctx, key)
	if err != nil {
		return nil, err
	}
	state, err := decodeCheckpoint(e.Options, stack, data)
	if errors.Is(err, errNewerCheckpoint) {
		return nil, fmt.Errorf("reading the checkpoint %s in %s: %w", key, e.shown(), err)
	}
	if err != nil {
		return nil, fmt.Errorf("the checkpoint %s in %s is corrupt (%w); restore it, or delete it and `fleet up` rebuilds it from the cluster",
			key, e.shown(), err)
	}
	if e.keyLost(ctx, state.SecretsProviders) {
		// Only the cluster's identity is kept, which is not encrypted.
		identity := Truth{ClusterID: state.summary().ClusterID}
		state.DeploymentV3 = apitype.DeploymentV3{}
		if identity.ClusterID != "" {
			_, err = state.agreeWith(identity)
		}
	}
	return state, err
}

func (e *Engine) save(ctx context.Context, state *checkpoint) error {
	data, err := state.encode()
	if err != nil {
		return err
	}
	return e.write(ctx, e.checkpointKey(state.stack), data)
}

// Correct makes a stack true to its cluster. Whoever holds the cluster's Lease knows
// that any lock on the stack was left by a dead run.
func (e *Engine) Correct(ctx context.Context, truth Truth) error {
	state, changed, err := e.corrected(ctx, truth)
	if err != nil || !changed {
		return err
	}
	return e.save(ctx, state)
}

func (e *Engine) corrected(ctx context.Context, truth Truth) (state *checkpoint, changed bool, err error) {
	chosen, err := e.prepare()
	if err != nil {
		return nil, false, err
	}
	if err := e.prune(ctx, e.locksPrefix()+truth.Stack+"/", 0); err != nil {
		return nil, false, err
	}
	e.cleared.Store(truth.Stack, true)
	if state, err = e.load(ctx, truth.Stack); err != nil {
		return nil, false, err
	}
	if state.SecretsProviders == nil {
		state.SecretsProviders = chosen
	}
	changed, err = state.agreeWith(truth)
	return state, changed, err
}

// DropObjects takes objects that have been deleted out of a stack. The Lease must be held.
func (e *Engine) DropObjects(ctx context.Context, stack, addon string, keys []string) error {
	state, err := e.load(ctx, stack)
	if err != nil {
		return err
	}
	before := len(state.Resources)
	state.Resources = slices.DeleteFunc(state.Resources, func(entry apitype.ResourceV3) bool {
		object := objectOf(entry)
		return entry.Custom && entry.Type != releaseType && object.Addon == addon && slices.Contains(keys, object.Key)
	})
	if len(state.Resources) == before {
		return nil
	}
	return e.save(ctx, state)
}

// Forget deletes all that the backend has of a cluster, so that what it has rejected no longer holds others back.
func (e *Engine) Forget(ctx context.Context, stack string) error {
	return errors.Join(e.Remove(ctx, stack), e.SaveAlerts(ctx, stack, nil))
}

// Remove deletes a stack and its history.
func (e *Engine) Remove(ctx context.Context, stack string) error {
	for _, prefix := range []string{e.historyPrefix(stack), e.locksPrefix() + stack + "/"} {
		if err := e.prune(ctx, prefix, 0); err != nil {
			return err
		}
	}
	key := e.checkpointKey(stack)
	return e.delete(ctx, e.notesKey(stack), key+".bak", strings.TrimSuffix(key, ".json")+".pulumi-tags", key)
}
