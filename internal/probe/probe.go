// Package probe tells whether a release works. [Watch] follows its pods while Helm runs, [Verify] waits
// for the rollout and then runs the add-on's own probe, and [Health] is for any time. An add-on's [Escort] spans a whole change.
package probe

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"fleet/internal/addon/spec"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/secret"
)

// Addon is what an add-on tells this package.
type Addon interface {
	// Kind says which add-on it is, and how its settings become a release.
	Kind() *spec.Kind
	// Probe asks the add-on to do its job, once its workloads are ready. An error rejects the change,
	// unless it is [Unchecked].
	Probe(ctx context.Context, c *kube.Client, t Target) error
	// Escort returns what goes with a change. It contacts nothing yet.
	Escort(c *kube.Client, t Target) Escort
	// Tries tells whether the way from t.Before to t.Objects is tried before it is written.
	Tries(t Target) bool
	// ProbeNeeds adds the permissions that Probe takes. An escort must do without those that it lacks.
	ProbeNeeds(t Target, needs *kube.Needs)
	// Health adds what needs attention, beyond missing replicas.
	Health(ctx context.Context, c *kube.Client, now time.Time, health *plan.Health) error
}

// Target is a release that is being applied, or has been.
type Target struct {
	Addon           Addon
	Name, Namespace string
	// Objects are the release's, and Beside are the wanted objects that fleet applies itself.
	Objects, Beside manifest.Set
	// Before are the objects that a change replaces: in an adoption, the live ones. It is nil where there is no change.
	Before manifest.Set
	// Since is when the latest revision was begun.
	Since time.Time
	// Written has the keys of those of Beside that this change wrote.
	Written []string
	// Ready, Names and Issue are the file's settings of those names under probe.
	Ready              []Condition
	Names              []string
	Issue, WaitForJobs bool
	// Recovering is for after a repair or a rollback: pods that are failing now may recover, so nothing fails early.
	Recovering bool

	// Allow names the findings that are waived, and Limit is the longest that any one thing is waited for.
	Allow []string
	Limit time.Duration
	// Warn tells the user what couldn't be tested.
	Warn func(warning string)
}

// Timeout returns how long a probe keeps trying: its usual time, or all that there is while recovering.
func (t Target) Timeout(usual time.Duration) time.Duration {
	if t.Recovering {
		return untilDeadline
	}
	return usual
}

// Quote makes text from the cluster safe to show, as it may repeat the add-on's secrets.
// how tells the user where to read it whole.
func (t Target) Quote(ctx context.Context, text, how string) string {
	return secret.In(ctx).Quote(t.Addon.Kind().Key, text, how)
}

// Needs adds the permissions that Watch and Verify take, beyond those to get the objects that run no pods.
func Needs(t Target, needs *kube.Needs) {
	for _, object := range slices.Concat(t.Objects, t.Beside) {
		namespace := cmp.Or(object.Namespace, t.Namespace)
		switch {
		case object.IsCustom():
		case object.Kind == "Deployment":
			needs.Add("apps", "replicasets", namespace, "list")
			fallthrough
		case slices.Contains([]string{"DaemonSet", "StatefulSet", "ReplicaSet", "Job"}, object.Kind):
			needs.Add(object.GVK().Group, strings.ToLower(object.Kind)+"s", namespace, "get")
			needs.Add("", "pods", namespace, "list")
		}
	}
	t.Addon.ProbeNeeds(t, needs)
}

// Verify waits, until ctx's deadline, for the whole rollout, and then probes the add-on and waits for the objects that were written.
// Its error says what it was waiting for, and is ErrUnchecked if it couldn't tell.
func Verify(ctx context.Context, c *kube.Client, t Target, escort Escort) error {
	return Watched(ctx, escort, func(ctx context.Context) error {
		if err := awaitReady(ctx, c, t, t.Objects); err != nil {
			return err
		}
		// A release of nothing but CRDs, such as an adoption makes of those that an uninstall has left, runs nothing to probe.
		runs := slices.ContainsFunc(t.Objects, func(o *manifest.Object) bool { return !o.IsCRD() })
		if runs {
			if err := t.Addon.Probe(ctx, c, t); err != nil {
				return err
			}
		}
		if err := awaitReady(ctx, c, t, t.WrittenObjects()); err != nil {
			return err
		}
		if err := awaitConditions(ctx, c, t); err != nil || !runs {
			return err
		}
		return escort.Confirm(ctx)
	})
}

// WrittenObjects returns those of Beside that this change wrote.
func (t Target) WrittenObjects() manifest.Set {
	return slices.DeleteFunc(slices.Clone(t.Beside), func(o *manifest.Object) bool { return !slices.Contains(t.Written, o.Key()) })
}
