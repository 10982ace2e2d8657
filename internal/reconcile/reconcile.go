// Package reconcile carries out the plan for one cluster, and knows of no other.
//
// [Reconciler.Look] only reads. [Reconciler.Visit] takes the cluster's Lease and then loops: plan,
// take the first step, read again what that step touched. Every intent is saved in the cluster's record
// before it is carried out, so the plan that follows a kill is the one that would have followed the step.
package reconcile

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"fleet/internal/plan"
	"fleet/internal/record"
)

// Reconciler works on one cluster.
type Reconciler struct {
	Cluster Cluster
	// MayBeOffline makes a cluster that can't be reached a skipped one.
	MayBeOffline bool

	// Run is the ID of the command, and Author says who runs it. Author is asked only before a write.
	Run    string
	Author func() record.Audit
	// Waiting ends the wait for another run's Lease. It never cuts a write short.
	Waiting context.Context
	// Say hears what is being done.
	Say func(step string)
	// Confirm is asked once, when the backend has been told of the change and nothing of it has been written.
	// It is the rollout's last word on whether the cluster has its turn.
	Confirm func(context.Context, plan.Standing) (bool, error)
}

// Result is how a look or a visit ended.
type Result struct {
	Result plan.Result
	Reason string
	// Seen is the latest observation and Plan the plan made of it. Both are nil if the cluster couldn't be read.
	Seen *plan.Observation
	Plan *plan.Cluster
	// Standing is the plan's, less the work that a failure rules out for the rest of the run.
	Standing plan.Standing
	Progress plan.Progress
	// Deferred tells that Confirm said no.
	Deferred bool

	// Details are a look's, and Audits describe what a visit wrote. Both are by add-on.
	Details map[string]Detail
	Audits  map[string]record.Audit
}

// Look reads the cluster and plans. It writes nothing, and calls reached once the cluster has answered.
func (r Reconciler) Look(ctx context.Context, wish plan.Wish, reached func()) (result Result) {
	defer r.contain(&result)
	if err := r.Cluster.Reach(ctx); err != nil {
		return r.unread(err)
	}
	reached()
	seen, err := r.Cluster.Observe(ctx)
	if err != nil {
		return r.unread(err)
	}
	planned := plan.ForCluster(seen, wish, time.Now())
	details, err := r.Cluster.Prepare(ctx, planned)
	result = Result{Result: planned.Result, Reason: planned.Reason, Seen: &seen, Plan: &planned, Standing: planned.Standing, Details: details}
	if err != nil {
		result.fail(r.resultOf(err), r.Cluster.Explain(err), record.Unchecked)
	}
	return result
}

// Visit takes the steps that the wish allows. However that ends, it leaves the state true to the cluster if it can.
func (r Reconciler) Visit(ctx context.Context, wish plan.Wish) (result Result) {
	defer r.contain(&result)
	ctx, session, err := r.Cluster.Lock(ctx, r.Waiting)
	if err != nil {
		return r.unread(err)
	}
	defer session.Unlock()
	seen, err := session.Observe(ctx)
	if err != nil {
		return r.unread(err)
	}
	v := &visit{Reconciler: r, session: session, wish: wish, seen: seen, taken: map[stepKey]bool{}, courses: map[string]*course{}, audits: map[string]record.Audit{}}
	v.run(ctx)
	return v.end(ctx)
}

func (r Reconciler) unread(err error) (result Result) {
	result.fail(r.resultOf(err), r.Cluster.Explain(err), outcomeOf(err))
	return result
}

// fail leaves the cluster nothing more to do in this run.
func (r *Result) fail(result plan.Result, reason string, outcome record.Outcome) {
	r.Result, r.Reason = result, reason
	if r.Standing.Outcome != record.Rejected {
		r.Standing.Outcome = outcome
	}
	r.Standing.Work, r.Standing.Edits, r.Standing.SoakUntil = false, nil, time.Time{}
}

// contain keeps a bug that one cluster meets from taking the others down in mid-change.
func (r Reconciler) contain(result *Result) {
	if cause := recover(); cause != nil {
		trace := make([]byte, 4096)
		*result = r.unread(fmt.Errorf("fleet has a bug: %v\n%s", cause, trace[:runtime.Stack(trace, false)]))
		result.Progress = plan.Faulted
	}
}
