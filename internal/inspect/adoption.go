package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleet/internal/adopt"
	"fleet/internal/config"
	"fleet/internal/diff"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/secret"
	"fleet/internal/values"
)

// PlainVersion is the chart version of a revision that was made of plain objects.
const PlainVersion = "0.0.0-adopted"

// Takeover is an object that the release needs, and that exists without being the release's.
type Takeover struct {
	Object *manifest.Object
	Live   *unstructured.Unstructured
	// Extra is set for one that goes beside the release, and Hook for one that a hook replaces.
	Extra, Hook bool
}

// findTakeovers looks for the objects that the change would write, and describes those that are somebody else's.
// Of fleet's own deployed revision the search for drift reads the objects anyway, so those are left to findLost.
func (a *Addon) findTakeovers(ctx context.Context) (conflict string, err error) {
	objects := slices.DeleteFunc(slices.Clone(a.Target.Objects), func(o *manifest.Object) bool {
		return a.Applied != nil && a.Latest().Status == release.StatusDeployed && counterpart(a.Deployed, o.Ref) != nil
	})
	live, err := a.cluster.Client.Read(ctx, objects, a.Namespace)
	if err != nil {
		return "", err
	}
	a.Fresh = !slices.ContainsFunc(objects, func(o *manifest.Object) bool { return live[o.Ref] != nil && !o.IsCRD() })
	for _, object := range objects {
		one, listed := live[object.Ref], counterpart(a.Deployed, object.Ref) != nil
		// Helm refuses to add an object to a release without its marks, whoever made it.
		if one != nil && (!a.owns(object, one, listed) || !a.Marked(one) && (!listed || !a.Owned())) {
			a.Takeover = append(a.Takeover, Takeover{Object: object, Live: one})
		}
	}

	hooks := a.Applying().hooks
	if a.Status == nil && len(a.Takeover) > 0 && !a.Wanted.Helm.SkipsHooks() {
		hooks = running(a.Target.Hooks, "upgrade") // an adoption stores the objects as a revision, and upgrades that
	}
	if live, err = a.cluster.Client.Read(ctx, hooks, a.Namespace); err != nil {
		return "", err
	}
	for _, hook := range hooks {
		if one := live[hook.Ref]; one != nil {
			own, err := a.ownsHook(hook, one)
			if err != nil {
				return "", err
			}
			if !own {
				a.Takeover = append(a.Takeover, Takeover{Object: hook, Live: one, Hook: true})
			}
		}
	}
	return a.conflict(), nil
}

// findLost adds the deployed objects that are still wanted, and that another release has taken. It reads nothing.
func (a *Addon) findLost() (conflict string) {
	for _, object := range a.Deployed {
		if live := a.Live[object.Ref]; live != nil && a.Lost(live) && counterpart(a.Target.Objects, object.Ref) != nil {
			a.Takeover = append(a.Takeover, Takeover{Object: object, Live: live})
		}
	}
	return a.conflict()
}

func (a *Addon) conflict() string {
	if len(a.Takeover) == 0 {
		return ""
	}
	inTheWay := &InTheWayError{}
	for _, takeover := range a.Takeover {
		inTheWay.Objects = append(inTheWay.Objects, takeover.Object.String())
	}
	switch first := a.Takeover[0].Live; {
	case a.Lost(first):
		return fmt.Sprintf("%v (Helm release %s)", inTheWay, kube.ReleaseOf(first))
	case a.Marked(first):
		return fmt.Sprintf("%v (marked as the Helm release %s, but fleet didn't make them)", inTheWay, a.Release.Release)
	}
	return inTheWay.Error()
}

// BeginAdoption forgets what the record says of a release of fleet's that is gone: the adopted one has other
// revisions under the same numbers, and its Services have other addresses. The caller saves the record.
func (a *Addon) BeginAdoption() {
	if a.Status == nil || !a.Owned() {
		a.Entry.Revisions, a.Entry.Repairs = nil, nil
	}
	maps.DeleteFunc(a.Entry.ServiceIPs, func(name string, _ []string) bool {
		return !a.Owned() && a.Deployed.Find("Service", name) != nil ||
			slices.ContainsFunc(a.Takeover, func(t Takeover) bool { return t.Object.Kind == "Service" && t.Object.Name == name })
	})
}

// NoteAdopted makes the objects that were taken over fleet's. The caller saves the record.
func (a *Addon) NoteAdopted() {
	a.adopted = sets.New[types.UID]()
	for _, takeover := range a.Takeover {
		if !takeover.Extra {
			a.Entry.Own(a.ObjectKey(takeover.Object.Ref), string(takeover.Live.GetUID()))
			a.adopted.Insert(takeover.Live.GetUID())
		}
	}
}

// TakenOver returns, as a manifest, the live objects that an adoption adds to the release.
func (a *Addon) TakenOver() (manifest.Set, error) {
	var contents []map[string]any
	for _, takeover := range a.Takeover {
		if takeover.Extra || takeover.Hook || counterpart(a.Deployed, takeover.Object.Ref) != nil {
			continue
		}
		live := takeover.Live
		object := &unstructured.Unstructured{Object: maps.Clone(live.Object)}
		delete(object.Object, "status")
		delete(object.Object, "metadata")
		object.SetName(live.GetName())
		object.SetNamespace(live.GetNamespace())
		object.SetLabels(live.GetLabels())
		for _, path := range a.Release.Impl.ForeignFields(takeover.Object.Ref) {
			object = object.DeepCopy()
			unstructured.RemoveNestedField(object.Object, path...)
		}
		// Other tools' annotations stay on the live object, and out of the manifest that an upgrade would remove them by.
		if takeover.Object.IsCRD() {
			object.SetAnnotations(map[string]string{kube.PolicyAnnotation: "keep"})
		}
		contents = append(contents, object.Object)
	}
	return manifest.From(contents...)
}

// AppVersionOf reads the version of plain objects from their labels.
func AppVersionOf(objects manifest.Set) string {
	for _, object := range slices.Concat(objects.OfKind("Deployment"), objects) {
		if version := object.Labels["app.kubernetes.io/version"]; version != "" {
			return version
		}
	}
	return ""
}

// completeTakeovers downloads the CRDs, of which only the metadata has been read.
func (a *Addon) completeTakeovers(ctx context.Context) error {
	for i, takeover := range a.Takeover {
		if !takeover.Object.IsCRD() {
			continue
		}
		whole, err := a.cluster.Client.Get(ctx, takeover.Object.Ref, a.Namespace)
		if err != nil {
			return err
		}
		if whole != nil {
			a.Takeover[i].Live = whole
		}
	}
	return nil
}

// planAdoption finds what the cluster runs under any name, offers the settings
// that keep it, and refuses what something else would fight over.
func (a *Addon) planAdoption(ctx context.Context, secrets *secret.Resolver, reveal bool) error {
	found, err := adopt.Existing(ctx, a.cluster.Client, a.Release.Impl, reveal)
	if err != nil {
		return err
	}
	var objects []*unstructured.Unstructured
	for _, takeover := range a.Takeover {
		objects = append(objects, takeover.Live)
	}
	if found != nil {
		objects = append(objects, found.Objects...)
		a.Report.Suggested = secrets.Redact(found.Suggested)
	}
	if refused, err := a.refuseManaged(ctx, objects); refused || err != nil {
		return err
	}
	for _, object := range objects {
		other := kube.ReleaseOf(object)
		if other.Name == "" || other == a.Release.Release {
			continue
		}
		revisions, err := a.cluster.Client.Revisions(ctx, other)
		if err != nil {
			return err
		}
		if len(revisions) > 0 {
			a.refuse(fmt.Sprintf("%s belongs to the Helm release %s; to adopt that release, put the suggested settings in the file", manifest.RefOf(object), other))
			return nil
		}
	}
	if found != nil && a.Status == nil {
		for _, object := range found.Objects {
			if object.GetKind() == "Deployment" && counterpart(a.Target.Objects, manifest.RefOf(object)) == nil {
				a.refuse(fmt.Sprintf("the file's settings would leave %s running beside a new one; put the suggested settings in the file", manifest.RefOf(object)))
				return nil
			}
		}
	}
	return a.refuseShrinking(ctx)
}

// refuseShrinking stops an adoption that would scale a workload down to a count that is only a default.
func (a *Addon) refuseShrinking(ctx context.Context) error {
	workloads := slices.DeleteFunc(slices.Clone(a.Target.Objects), func(o *manifest.Object) bool {
		count, counted := replicasOf(o)
		return !counted || a.asksFor(count) || a.Owned() && a.Status != nil && counterpart(a.Deployed, o.Ref) != nil && !a.HalfAdopted()
	})
	live, err := a.cluster.Client.Read(ctx, workloads, a.Namespace)
	if err != nil {
		return err
	}
	for _, object := range workloads {
		drift, err := a.driftOf(object, live[object.Ref], false)
		if err == nil {
			err = a.spareAutoscaled(ctx, &drift) // an autoscaler's count stays as it is
		}
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(drift.Edits, func(e diff.Edit) bool { return e.Path.String() == "spec.replicas" }) {
			continue
		}
		have, _, _ := unstructured.NestedInt64(drift.Live.Object, "spec", "replicas")
		if want, _ := replicasOf(object); want < have {
			a.refuse(fmt.Sprintf("%s would go from %d replicas to %d, which is only a default; set the count that you want in the file", object, have, want))
		}
	}
	return nil
}

// asksFor tells whether the file itself gives a replica count of that number.
func (a *Addon) asksFor(count int64) bool {
	return slices.ContainsFunc(a.Wanted.Settings.Explain(), func(value config.Explained) bool {
		return strings.Contains(strings.ToLower(value.Path), "replica") && strings.Trim(value.Value, `"`) == strconv.FormatInt(count, 10) &&
			value.Source != values.Origin{}.String()
	})
}

func (a *Addon) refuse(reason string) {
	if a.Blocked = reason; a.State == plan.Absent {
		a.Decision = plan.Decision{State: plan.Unmanaged, Reason: "it runs under other names"}
	}
}

// HalfAdopted tells whether the release was taken over, and no revision from the file has been verified since.
func (r *Release) HalfAdopted() bool {
	return slices.ContainsFunc(r.Entry.Revisions, func(a *kube.Applied) bool { return a.Adopted }) &&
		!slices.ContainsFunc(r.Entry.Revisions, func(a *kube.Applied) bool { return a.Verified && a.Fingerprint != "" })
}
