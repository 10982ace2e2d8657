package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/diff"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/stacks/helmopts"
)

// Drift is one object that differs from its manifest.
type Drift struct {
	Object *manifest.Object
	// Wanted is the object as it should be created.
	Wanted map[string]any
	// Live is nil for an object that is gone. Of a CRD it may be only the metadata.
	Live  *unstructured.Unstructured
	Edits []diff.Edit

	rules diff.Rules
	known admission
	// pending marks an object that hasn't been written as it is wanted now, so the server has had no say yet.
	pending bool
	// excused are the differences that are the server's own doing. A repair starts those in resent
	// from their wanted values again, or a webhook that appends at each write would append once more.
	excused, resent []diff.Edit
}

// searchDrift compares every one of the deployed release's objects with the live one.
// With leftovers it also finds what fleet set earlier and no longer wants.
// It brings what the record knows of the live objects up to date, in memory.
func (r *Release) searchDrift(ctx context.Context, leftovers bool) ([]Drift, error) {
	objects, err := r.Manifest()
	if err != nil {
		return nil, err
	}
	if r.Target != nil && !r.differs() { // otherwise the change writes them
		objects = slices.Concat(objects, r.folder())
	}
	live, err := r.look.Client.Read(ctx, objects, r.Namespace)
	if err != nil {
		return nil, err
	}
	if objects, err = r.repairable(ctx, objects, live); err != nil {
		return nil, err
	}
	if err := r.completeCRDs(ctx, objects, live); err != nil {
		return nil, err
	}
	known := admission{&r.Entry.Admitted, r.look.Record}
	all := make([]Drift, len(objects))
	for i, object := range objects {
		settled := r.settled(live[object.Ref])
		if r.inFolder(object) {
			settled = time.Time{} // no rollback puts these back, so what fleet wrote may be a later chart's
		}
		if all[i], err = r.driftOf(object, live[object.Ref], leftovers && settled.IsZero()); err != nil {
			return nil, err
		}
		all[i].recall(known, settled)
		if r.repairedWithoutNotes() {
			all[i].excuse(func(e diff.Edit) bool { return e.AddedBefore(r.Latest().Created) })
		}
		if err := r.spareAutoscaled(ctx, &all[i]); err != nil {
			return nil, err
		}
	}
	all = slices.DeleteFunc(all, r.isAhead)
	if err := r.ask(ctx, known, all); err != nil {
		return nil, err
	}
	r.Live = live
	for _, drift := range all {
		if drift.Live != nil {
			r.learn(drift)
		}
	}
	return slices.DeleteFunc(all, func(d Drift) bool { return !d.differs() }), nil
}

// learn notes what a live object shows: its UID, and where it has no drift, that a CRD matches and where a Service is.
func (r *Release) learn(seen Drift) {
	if key := r.ownedKey(seen.Object.Ref); r.onlyIntends(key) && r.recordOwns(key, seen.Live) {
		r.own(key, string(seen.Live.GetUID()))
	}
	switch {
	case seen.differs():
	case seen.Object.IsCRD():
		r.stamp(seen.Object, seen.Live)
	case seen.Object.Kind == "Service" && r.Impl.KeepsAddress(seen.Live):
		if r.Entry.ServiceIPs == nil {
			r.Entry.ServiceIPs = map[string][]string{}
		}
		r.Entry.ServiceIPs[seen.Object.Name], _, _ = unstructured.NestedStringSlice(seen.Live.Object, "spec", "clusterIPs")
	}
}

// byFleet returns only what fleet's own writes left wrong.
func byFleet(all []Drift) (own []Drift) {
	for _, drift := range all {
		drift.Edits = slices.DeleteFunc(slices.Clone(drift.Edits), func(e diff.Edit) bool { return e.By != kube.Manager })
		if len(drift.Edits) > 0 {
			own = append(own, drift)
		}
	}
	return own
}

// settled returns the time up to which all that fleet wrote to a live object is what the latest revision
// wants. That holds once the revision has been repaired and probed, or if it is the install that made
// the object. Otherwise the time is zero: Helm or a failed revision may have left other values.
func (r *Release) settled(live *unstructured.Unstructured) time.Time {
	applied := r.Current
	if live == nil || applied == nil || applied.Before(*r.Entry.Last()) {
		return time.Time{}
	}
	installed := applied.Audit.Action == plan.Install && !live.GetCreationTimestamp().Time.Before(r.Latest().Created)
	if !installed && !applied.Probed && !applied.Verified {
		return time.Time{}
	}
	return slices.MaxFunc([]time.Time{applied.Deployed, r.Entry.Admitted.Settled}, time.Time.Compare)
}

func (d Drift) differs() bool { return len(d.Edits) > 0 || d.Live == nil && d.Wanted != nil }

func (r *Release) driftOf(object *manifest.Object, live *unstructured.Unstructured, leftovers bool) (Drift, error) {
	inFolder := r.inFolder(object)
	leftovers = leftovers || inFolder && (live == nil || live.Object["spec"] != nil)
	drift := Drift{Object: object, Live: live, rules: diff.Rules{
		Ignore: r.rules(object), Foreign: r.Impl.ForeignFields(object.Ref), SharedData: !r.Config.Kind.IsBuiltIn(), Self: kube.Manager, Leftovers: leftovers,
	}}
	if slices.ContainsFunc(drift.rules.Ignore, func(p diff.Pattern) bool { return len(p) == 0 }) {
		return drift, nil
	}
	wanted := &unstructured.Unstructured{Object: map[string]any{}}
	if object.IsCRD() && live != nil && live.Object["spec"] == nil {
		wanted.SetLabels(object.Labels)
		wanted.SetAnnotations(object.Annotations)
	} else {
		canonical := diff.Canonical
		if helmopts.On(r.Config.Helm.DisableOpenapiValidation) {
			canonical = diff.Known
		}
		content, err := canonical(object)
		if err != nil {
			return drift, err
		}
		wanted.Object = withOwn(content, "metadata")
	}
	if !inFolder {
		r.Mark(wanted)
	}
	if addresses := r.Entry.ServiceIPs[object.Name]; object.Kind == "Service" && len(addresses) > 0 {
		wanted.Object = withOwn(wanted.Object, "spec")
		PinService(wanted, addresses)
	}
	if drift.Wanted = wanted.Object; live != nil {
		drift.Edits = diff.Drift(wanted.Object, live, drift.rules)
	}
	if inFolder {
		drift.Edits = withoutCRDDefaults(drift.Edits)
	}
	return drift, nil
}

// withOwn returns a copy of shared content in which the map under key can be changed.
func withOwn(content map[string]any, key string) map[string]any {
	content = maps.Clone(content)
	if inner, ok := content[key].(map[string]any); ok {
		content[key] = maps.Clone(inner)
	}
	return content
}

// PinService gives a Service its recorded addresses, unless it names its own.
// One that no longer asks for dual stack gets only the first.
func PinService(service *unstructured.Unstructured, addresses []string) {
	spec, ok := service.Object["spec"].(map[string]any)
	if !ok || spec["clusterIP"] != nil || spec["clusterIPs"] != nil {
		return
	}
	if policy := spec["ipFamilyPolicy"]; policy != "PreferDualStack" && policy != "RequireDualStack" {
		addresses = addresses[:1]
	}
	spec["clusterIP"] = addresses[0]
	_ = unstructured.SetNestedStringSlice(spec, addresses, "clusterIPs")
}

// rules returns the user's patterns for one object.
func (r *Release) rules(object *manifest.Object) (patterns []diff.Pattern) {
	for _, rule := range r.Config.Drift.Ignore {
		if (rule.Kind == "" || strings.EqualFold(rule.Kind, object.Kind)) && (rule.Name == "" || rule.Name == object.Name) {
			pattern, _ := diff.ParsePattern(rule.Path) // CheckPolicies has seen it
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// spareAutoscaled leaves the replicas to a HorizontalPodAutoscaler that isn't part of the release.
func (r *Release) spareAutoscaled(ctx context.Context, drift *Drift) error {
	at := slices.IndexFunc(drift.Edits, func(e diff.Edit) bool { return e.Path.String() == "spec.replicas" && e.From != int64(0) })
	if at < 0 {
		return nil
	}
	autoscalers, err := r.look.Client.Typed().AutoscalingV2().HorizontalPodAutoscalers(drift.Live.GetNamespace()).List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		return nil // managedFields has already cleared the edits that an autoscaler made
	}
	if err != nil {
		return fmt.Errorf("looking for an autoscaler: %w", err)
	}
	if slices.ContainsFunc(autoscalers.Items, func(h autoscalingv2.HorizontalPodAutoscaler) bool {
		return h.Spec.ScaleTargetRef.Kind == drift.Object.Kind && h.Spec.ScaleTargetRef.Name == drift.Object.Name
	}) {
		drift.Edits = slices.Delete(drift.Edits, at, at+1)
	}
	return nil
}

// unlessWanted drops the drift that the pending change asks for anyway, so that
// a fix which was made by hand and then put in the file isn't undone in between.
func (r *Release) unlessWanted(all []Drift) (left []Drift, err error) {
	for _, drift := range all {
		target := r.counterpart(r.Target.Objects, drift.Object.Ref)
		if target == nil {
			continue
		}
		if drift.Live != nil {
			ahead, err := r.driftOf(target, drift.Live, false)
			if err != nil {
				return nil, err
			}
			drift.Edits = slices.DeleteFunc(slices.Clone(drift.Edits), func(e diff.Edit) bool { return !slices.ContainsFunc(ahead.Edits, e.Overlaps) })
		}
		if drift.differs() {
			left = append(left, drift)
		}
	}
	return left, nil
}

// counterpart finds the same object in another manifest of the release.
func (r *Release) counterpart(in manifest.Set, ref manifest.Ref) *manifest.Object {
	return in.Counterpart(ref, r.Namespace)
}
