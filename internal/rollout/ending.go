package rollout

import (
	"errors"
	"fmt"
	"runtime"

	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/plan"
)

// contained keeps a bug that one cluster meets from taking the others down in mid-change.
func contained(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			trace := make([]byte, 4096)
			err = fmt.Errorf("fleet has a bug: %v\n%s", cause, trace[:runtime.Stack(trace, false)])
		}
	}()
	return work()
}

// ending is an error that says which result it makes.
type ending struct {
	result  plan.Result
	outcome plan.Outcome
	cause   error
}

func (e *ending) Error() string { return e.cause.Error() }
func (e *ending) Unwrap() error { return e.cause }

var (
	errStopped = skipped(plan.Waiting, "the run was stopped before it got here")
	errPaused  = skipped(plan.Unchecked, "paused in the file")
)

func skipped(outcome plan.Outcome, reason string) error {
	return &ending{plan.ResultSkipped, outcome, errors.New(reason)}
}

func blocked(reason string) error {
	return &ending{plan.ResultBlocked, plan.Unchecked, errors.New(reason)}
}

// end gives the cluster the result that err stands for, and leaves it no more work.
func (t *task) end(err error) {
	result, outcome := plan.ResultFailed, plan.Unchecked
	_, offline := errors.AsType[*kube.UnreachableError](err)
	_, wrong := errors.AsType[*inspect.WrongClusterError](err)
	_, lacking := errors.AsType[*kube.MissingError](err)
	switch known, ok := errors.AsType[*ending](err); {
	case ok:
		result, outcome = known.result, known.outcome
	case offline && (t.WarnUnreachable || t.Paused):
		result = plan.ResultSkipped
	case offline:
		result = plan.ResultUnreachable
	case wrong, lacking:
		result = plan.ResultBlocked
	}
	t.dropWork()
	if result == plan.ResultSkipped && t.row.Result.IsFailure() {
		return // an earlier failure says more
	}
	t.row.Result, t.row.Reason = result, t.subject.Secrets.Explain(err)
	if t.outcome != plan.Rejected {
		t.outcome = outcome
	}
}
