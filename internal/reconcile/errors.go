package reconcile

import (
	"errors"

	"fleet/internal/plan"
	"fleet/internal/record"
)

// The kinds of error that make a difference to what happens next. Any other is a plain failure.
var (
	// ErrUnreachable says that the API server gave no answer at first contact.
	ErrUnreachable = errors.New("unreachable")
	// ErrRefused says that fleet won't write: it is the wrong cluster, or the account lacks a permission.
	ErrRefused = errors.New("refused")
	// ErrLeaseHeld says that another run didn't finish in time.
	ErrLeaseHeld = errors.New("the Lease is held")
	// ErrStopped says that the run was told to stop before anything was written.
	ErrStopped = errors.New("the run was stopped before it got here")
	// ErrUnhealthy is a verdict: the pods, Helm or a probe say that the add-on doesn't work. An outage is never one.
	ErrUnhealthy = errors.New("not healthy")
	// ErrIrreparable says that the cluster refused a repair, or undid it.
	ErrIrreparable = errors.New("irreparable")
)

// Mark gives an error a kind, and keeps its text.
func Mark(kind, err error) error { return marked{err, kind} }

type marked struct {
	error
	kind error
}

func (m marked) Unwrap() []error { return []error{m.error, m.kind} }

// ResultOf is the result of a cluster that ended with err.
func ResultOf(err error, mayBeOffline bool) plan.Result {
	switch {
	case errors.Is(err, ErrStopped), errors.Is(err, ErrUnreachable) && mayBeOffline:
		return plan.ResultSkipped
	case errors.Is(err, ErrUnreachable):
		return plan.ResultUnreachable
	case errors.Is(err, ErrRefused), errors.Is(err, ErrLeaseHeld):
		return plan.ResultBlocked
	}
	return plan.ResultFailed
}

func (r Reconciler) resultOf(err error) plan.Result { return ResultOf(err, r.MayBeOffline) }

// outcomeOf is what a cluster that ended with err means for its wave, if its change didn't fail.
func outcomeOf(err error) record.Outcome {
	if errors.Is(err, ErrStopped) || errors.Is(err, ErrLeaseHeld) || errors.Is(err, ErrUnhealthy) {
		return record.Waiting
	}
	return record.Unchecked
}
