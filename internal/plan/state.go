// Package plan holds what a run finds, decides and reports: states, actions,
// waves and results. It is data and pure functions, and reads nothing.
package plan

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
type Action string

// The actions. None is the zero value.
const (
	None      Action = ""
	Install   Action = "install"
	Upgrade   Action = "upgrade"
	Configure Action = "configure" // apply the objects that go beside the release, such as issuers
	Repair    Action = "repair"
	Verify    Action = "verify"
	Record    Action = "record" // mend the stack; the cluster is left alone
	Adopt     Action = "adopt"
	Rollback  Action = "rollback"
	Uninstall Action = "uninstall"
)

// RollsOut tells whether the action brings something new to a cluster, and so
// must wait for its wave.
func (a Action) RollsOut() bool {
	return a == Install || a == Upgrade || a == Configure || a == Adopt
}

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
