// Package probe tells whether a release works. [Watch] follows its pods while Helm runs, [Verify] waits
// for the rollout and then runs the add-on's own probe, and [Health] is for any time.
package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"fleet/internal/addon/spec"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/secret"
	"fleet/internal/workload"
)

// Addon is what an add-on tells this package.
type Addon interface {
	// Kind says which add-on it is, and how its settings become a release.
	Kind() *spec.Kind
	// Probe asks the add-on to do its job, once its workloads are ready. An error rejects the change,
	// unless it is [Unchecked].
	Probe(ctx context.Context, c *kube.Client, t Target) error
	// ProbeNeeds adds the permissions that Probe takes.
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
	// Written has the keys ("Kind/name") of those of Beside that this change wrote.
	Written []string
	// Names and Issue are the file's probe.names and probe.issue.
	Names              []string
	Issue, WaitForJobs bool
	// Recovering is for after a repair or a rollback: pods that are failing now may recover, so nothing fails early.
	Recovering bool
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

// Needs adds the permissions that Watch and Verify take.
func Needs(t Target, needs *kube.Needs) {
	needs.Add("apps", "deployments", t.Namespace, "get")
	needs.Add("apps", "replicasets", t.Namespace, "list")
	needs.Add("", "pods", t.Namespace, "list")
	for _, object := range t.otherWorkloads() {
		needs.Add(object.GVK().Group, strings.ToLower(object.Kind)+"s", t.Namespace, "get")
	}
	t.Addon.ProbeNeeds(t, needs)
}

// Verify waits, until ctx's deadline, for the whole rollout, and then probes the add-on.
// Its error says what it was waiting for, and is ErrUnchecked if it couldn't tell.
func Verify(ctx context.Context, c *kube.Client, t Target) error {
	if err := awaitRollout(ctx, c, t); err != nil {
		return err
	}
	return t.Addon.Probe(ctx, c, t)
}

func (t Target) otherWorkloads() manifest.Set {
	others := slices.Concat(t.Objects.OfKind("DaemonSet"), t.Objects.OfKind("StatefulSet"))
	if t.WaitForJobs {
		others = append(others, t.Objects.OfKind("Job")...)
	}
	return others
}

func awaitRollout(ctx context.Context, c *kube.Client, t Target) error {
	w, err := workload.Of(t.Objects, t.Namespace)
	if err != nil {
		return Unchecked(err)
	}
	var checks []func(context.Context) error
	for _, d := range w.Deployments {
		checks = append(checks, func(ctx context.Context) error { return checkRolledOut(ctx, c, d, t) })
	}
	for _, object := range t.otherWorkloads() {
		checks = append(checks, func(ctx context.Context) error { return checkCurrent(ctx, c, object, t) })
	}
	pendingCRDs := map[string][]string{}
	for _, crd := range t.Objects.OfKind("CustomResourceDefinition") {
		plural, group, _ := strings.Cut(crd.Name, ".")
		pendingCRDs[group] = append(pendingCRDs[group], plural)
	}
	checks = append(checks, func(ctx context.Context) error { return checkEstablished(ctx, c, pendingCRDs) })

	return Retry(ctx, untilDeadline, func(ctx context.Context) error {
		return All(checks, func(check func(context.Context) error) error { return check(ctx) })
	})
}

// checkRolledOut is stricter than Helm, whose wait can end with no new pod running.
func checkRolledOut(ctx context.Context, c *kube.Client, wanted *appsv1.Deployment, t Target) error {
	waiting := "waiting for Deployment " + workload.NameOf(wanted)
	live, err := c.Typed().AppsV1().Deployments(wanted.Namespace).Get(ctx, wanted.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return errors.New(waiting + " to exist")
	}
	if err != nil {
		return Unchecked(fmt.Errorf("%s: %w", waiting, err))
	}
	if live.Status.ObservedGeneration < live.Generation {
		return errors.New(waiting + " to be seen by its controller")
	}
	replicas, now := ptr.Deref(live.Spec.Replicas, 1), live.Status
	if now.UpdatedReplicas == replicas && now.Replicas == replicas && now.AvailableReplicas == replicas {
		return nil
	}

	pods, err := newestPods(ctx, c, live)
	if err != nil {
		return Unchecked(fmt.Errorf("%s: %w", waiting, err))
	}
	ready, why := 0, workload.First(now.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == appsv1.DeploymentReplicaFailure }).Message
	why = t.Quote(ctx, why, describing("deployment", live.Namespace, live.Name))
	for _, pod := range pods {
		pod = t.quotePod(ctx, pod)
		failure := podFailure(pod)
		switch {
		case failure != nil && !t.Recovering:
			return final{failure}
		case failure != nil:
			why = failure.Error()
		case isReady(pod):
			ready++
		case why == "":
			why = whyNotReady(pod)
		}
	}
	progress := fmt.Sprintf("%s: %d of %d updated and ready, %d old", waiting, ready, replicas, now.Replicas-now.UpdatedReplicas)
	return errors.New(strings.TrimSuffix(progress+"; "+why, "; "))
}

func checkCurrent(ctx context.Context, c *kube.Client, object *manifest.Object, t Target) error {
	live, err := c.Get(ctx, object.Ref, t.Namespace)
	switch {
	case err != nil:
		return Unchecked(err)
	case live == nil && object.Kind == "Job":
		return nil // it ended, and its time to live has passed
	case live == nil:
		return fmt.Errorf("waiting for %s to exist", object.Ref)
	}
	result, err := status.Compute(live)
	if err != nil {
		return Unchecked(fmt.Errorf("%s: %w", object.Ref, err))
	}
	said := t.Quote(ctx, result.Message, describing(object.Kind, live.GetNamespace(), object.Name))
	switch {
	case result.Status == status.FailedStatus:
		return final{fmt.Errorf("%s failed: %s", object.Ref, said)}
	// To kstatus, a Job is current as soon as it runs.
	case result.Status != status.CurrentStatus || object.Kind == "Job" && !workload.ConditionOf(live, "Complete").Holds():
		return fmt.Errorf("waiting for %s: %s", object.Ref, said)
	}
	return nil
}

// checkEstablished takes CRDs' plural names by group, and removes the groups that are done.
// It asks discovery, which lists only established CRDs, in a thousandth of their size.
func checkEstablished(ctx context.Context, c *kube.Client, pending map[string][]string) error {
	get := func(into runtime.Object, path ...string) error {
		err := c.Typed().Discovery().RESTClient().Get().AbsPath(path...).Do(ctx).Into(into)
		if apierrors.IsNotFound(err) {
			return nil
		}
		return Unchecked(err)
	}
	for name, plurals := range pending {
		var group metav1.APIGroup
		if err := get(&group, "apis", name); err != nil {
			return err
		}
		for _, version := range group.Versions {
			var served metav1.APIResourceList
			if err := get(&served, "apis", version.GroupVersion); err != nil {
				return err
			}
			for _, resource := range served.APIResources {
				plurals = slices.DeleteFunc(plurals, func(plural string) bool { return plural == resource.Name })
			}
		}
		if pending[name] = plurals; len(plurals) > 0 {
			return fmt.Errorf("waiting for CRD %s.%s to be established", plurals[0], name)
		}
		delete(pending, name)
	}
	return nil
}
