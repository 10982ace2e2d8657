package reconcile

import (
	"context"

	"fleet/internal/plan"
	"fleet/internal/record"
)

// Cluster is a cluster and its stack. Package cluster has the real one, and package simulation a fake.
// One contract test runs on both.
type Cluster interface {
	// Reach makes first contact. It returns ErrUnreachable if there is no answer.
	Reach(context.Context) error
	Observe(context.Context) (plan.Observation, error)
	// Prepare follows Observe with the plan that was made of it, while the objects behind it are still at hand.
	// It works out which permissions the steps take, and returns by add-on what more there is to show of them.
	Prepare(context.Context, plan.Cluster) (map[string]Detail, error)
	// Lock makes sure that the state and the account can bear the prepared steps, and takes the Lease.
	// It waits for another holder until waiting ends. The context that it returns ends if the Lease is lost.
	Lock(ctx, waiting context.Context) (context.Context, Session, error)
	// Explain returns the text of an error, made safe to show and to store.
	Explain(error) string
}

// Detail is what can be shown of an add-on's steps only once they are planned.
type Detail struct {
	// Changes are what a rollback would change.
	Changes []plan.Change
	// Pulumi is the step that the engine's own preview names.
	Pulumi string
}

// Session is the right to write to a cluster and its stack. Once the Lease is lost or given up, every method fails.
type Session interface {
	Observe(context.Context) (plan.Observation, error)
	// Reread looks again at one add-on, whose entry in the record is the one that was saved last.
	Reread(ctx context.Context, addon string) (plan.Found, error)
	Writer
	Engine
	Unlock()
}

// Writer makes the writes that Pulumi can't. Each can be made again after a kill.
type Writer interface {
	// Save stores the record. Each entry's Live part is the session's to fill in, with what it has learned.
	Save(context.Context, record.Record) error
	Hold(context.Context, record.Hold) error
	// Try runs the wanted release where no client meets it. It returns ErrUnhealthy if it could tell, and the answer is no.
	Try(ctx context.Context, addon string) error
	// Ready comes before a step that writes or removes a revision, and before its intent is saved. It makes sure
	// that nothing of somebody else's is in the way, and keeps a copy of the objects for the revision's Undo.
	Ready(context.Context, plan.Step) error
	// Clear marks the release's unfinished revision as failed.
	Clear(ctx context.Context, addon string) error
	// Adopt hands the existing objects to the release. Where there is none, it first stores them as one.
	Adopt(ctx context.Context, addon string) error
	// Repair undoes drift until there is none. It returns ErrIrreparable if the cluster refuses or undoes that.
	Repair(ctx context.Context, addon string, scope plan.Scope) error
	// Probe waits for the add-on and tests it. It returns ErrUnhealthy if it could tell, and the answer is no.
	Probe(ctx context.Context, addon string, probe Probe) error
	// RollBack makes a new Helm revision out of an earlier one.
	RollBack(ctx context.Context, addon string, revision int) error
	// RestoreObjects puts the objects back as the oldest of the copies has each, and deletes one that didn't exist then.
	// It waits for the release, which may have to admit them, and returns ErrUnhealthy if that is in vain.
	RestoreObjects(ctx context.Context, addon string, copies []record.Undo) error
	// Prune deletes the objects that are left behind, and returns the keys that the record can forget, also after a failure.
	Prune(ctx context.Context, addon string) (keys []string, err error)
}

// Probe says how an add-on is tested.
type Probe struct {
	// Recovering waits for pods that are failing now. They may recover after a repair or a rollback.
	Recovering bool
	// Rollback leaves out the file's own probes, which may ask for what only the undone change gave.
	Rollback bool
	// BeforeObjects waits although the file says not to, since the release may have to admit the objects.
	BeforeObjects bool
	// Objects are the keys of the objects beside the release that must be ready too.
	Objects []string
}

// Engine drives the cluster's Pulumi stack.
type Engine interface {
	// ApplyRelease installs or upgrades to the wanted release, and ApplyObjects writes the wanted objects.
	// Each is given the steps that are still to come, its own first, so that one engine process can take them all.
	// Where there are early objects, ApplyObjects writes those, waits for the release, and then writes the rest.
	// They return ErrUnhealthy if the change itself is to blame for a failure.
	ApplyRelease(ctx context.Context, audit record.Audit, steps []plan.Step) error
	ApplyObjects(ctx context.Context, steps []plan.Step) error
	// Uninstall removes a release. It leaves what the user hasn't agreed to lose, and returns a sentence on each such object.
	Uninstall(ctx context.Context, addon string) (kept []string, err error)
	// UpdateStack ends any update, makes the stack say these releases, and returns what it says then.
	UpdateStack(ctx context.Context, releases map[string]*record.ReleaseStatus) (plan.Stack, error)
	RemoveStack(context.Context) error
	SaveAlerts(context.Context, record.Alerts) error
}
