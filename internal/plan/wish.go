package plan

import (
	"time"

	"fleet/internal/record"
)

// Goal is what a command is for.
type Goal int

// The goals.
const (
	ToConverge Goal = iota // bring the add-ons to what the file says
	ToAdopt                // the same, but only for add-ons that are somebody else's
	ToRollBack
	ToDestroy
	ToPrune
)

// Wish is what the user asks of one cluster: by the command, its flags, and the file's rules for rollouts.
type Wish struct {
	Goal Goal
	// Scheduled honours maintenance windows and what `destroy` removed, and waits for no soak.
	Scheduled bool
	// Retry sets an earlier rejection aside.
	Retry bool
	// NoSoak counts a change as verified as soon as its probes pass.
	NoSoak bool

	// To and Run say what to roll back: to a revision, or what one run did. With neither, it is the last change.
	To, Run string
	// Hold is put on what is rolled back.
	Hold record.Hold
	// Losses are the findings that a destroy or a prune may ignore, by name, with the flag that says so.
	Losses map[string]Loss

	Paused bool
	Soak   time.Duration
	// Windows are the times at which a scheduled run may write. It may be nil.
	Windows Windows

	// Saved is the cluster's part of a saved plan, which the run must keep to.
	Saved *Saved
	// Agreed is the plan that this run made before it took the Lease, and that the user may have confirmed.
	Agreed *Cluster
	// Begun tells that this run has taken a step since, so the cluster no longer is as either plan found it.
	Begun bool
	// Turn tells that the rollout lets the cluster have its change now.
	Turn bool
	// Failed names the add-ons on which a step of this visit has failed. What is left for each is to make it work again.
	Failed []string
	// Halted tells that a failure leaves nothing to do for the other add-ons either.
	Halted bool
}

// Loss is something that a destroy or a prune would take with it.
type Loss struct {
	Flag     string
	Accepted bool
}

// Windows are maintenance windows.
type Windows interface {
	Open(time.Time) bool
	String() string
}
