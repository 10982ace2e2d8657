// Package plan makes every decision that fleet makes. It does no I/O and reads no clock.
//
// [ForCluster] turns an [Observation] of one cluster and the user's [Wish] into each add-on's
// state and steps. [ForFleet] turns the clusters' standings into who may start, and why each of
// the others waits. A preview and a run call the same two functions, so they can't disagree.
package plan

import "fleet/internal/record"

// State is the condition in which an add-on was found on a cluster.
type State string

// The states of an add-on.
const (
	InSync     State = "inSync"     // the release, its objects and its stack are as wanted
	Absent     State = "absent"     // no release
	Outdated   State = "outdated"   // chart, values or options differ, or a revision was made by hand
	Drifted    State = "drifted"    // a live object was edited or deleted
	Unverified State = "unverified" // applied, but its probes or its soak haven't passed
	Unrecorded State = "unrecorded" // the cluster is right, but the stack is missing, stale or locked
	Failed     State = "failed"     // the last revision failed
	Stuck      State = "stuck"      // a dead run of fleet left a revision pending
	Busy       State = "busy"       // someone else's operation is under way
	Unmanaged  State = "unmanaged"  // a release or objects that are not this fleet's
	Unknown    State = "unknown"    // it could not be read
)

// Action is what a run does, or would do, to an add-on.
type Action = record.Action

// The actions that records and reports have.
const (
	None        = record.None
	Install     = record.Install
	Upgrade     = record.Upgrade
	Configure   = record.Configure
	Repair      = record.Repair
	Verify      = record.Verify
	UpdateState = record.UpdateState
	Adopt       = record.Adopt
	Rollback    = record.Rollback
	Uninstall   = record.Uninstall
	Prune       = record.Prune
)

// The actions that are only ever a step on the way to one of the above.
const (
	Try     Action = "try"     // run a change where no client meets it
	Clear   Action = "clear"   // mark a dead run's pending revision as failed, so that Helm can go on
	Restore Action = "restore" // put back the objects that a rolled-back change wrote
	Hold    Action = "hold"
)

// Result is how a run ended for one cluster.
type Result string

// The results of a cluster.
const (
	ResultUnchanged   Result = "unchanged"
	ResultPending     Result = "pending" // a preview's change
	ResultChanged     Result = "changed"
	ResultFailed      Result = "failed"
	ResultRolledBack  Result = "rolledBack"
	ResultUnreachable Result = "unreachable"
	ResultBlocked     Result = "blocked"
	ResultSkipped     Result = "skipped"
)

// IsFailure tells whether the result makes the run exit 1.
func (r Result) IsFailure() bool {
	return r == ResultFailed || r == ResultRolledBack || r == ResultUnreachable || r == ResultBlocked
}
