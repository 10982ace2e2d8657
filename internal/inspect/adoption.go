package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleet/internal/adopt"
	"fleet/internal/config"
	"fleet/internal/diff"
	"fleet/internal/kube/helm"
	"fleet/internal/manifest"
	"fleet/internal/values"
)

// Takeover is an object that the release needs, and that exists without being the release's.
type Takeover struct {
	Object *manifest.Object
	Live   *unstructured.Unstructured
	// Beside is set for one that goes beside the release, Hook for one that a hook replaces, and InFolder for one of crds/.
	Beside, Hook, InFolder bool
}

// JoinsRelease tells whether the object is to be in the release's manifest.
func (t Takeover) JoinsRelease() bool { return !t.Beside && !t.Hook && !t.InFolder }

// findTakeovers looks for the objects that the change would write, and that are somebody else's.
// Of fleet's own deployed revision the search for drift reads the objects anyway, so those are left to findLost.
func (r *Release) findTakeovers(ctx context.Context) error {
	objects := slices.DeleteFunc(slices.Clone(r.Target.Objects), func(o *manifest.Object) bool {
		return r.isDeployed() && r.counterpart(r.Deployed, o.Ref) != nil
	})
	live, err := r.look.Client.Read(ctx, objects, r.Namespace)
	if err != nil {
		return err
	}
	r.noneExist = !slices.ContainsFunc(objects, func(o *manifest.Object) bool { return live[o.Ref] != nil && !o.IsCRD() })
	for _, object := range objects {
		one, listed := live[object.Ref], r.counterpart(r.Deployed, object.Ref) != nil
		// Helm refuses to add an object to a release without its marks, whoever made it.
		if one != nil && (!r.owns(object, one, listed) || !r.Marked(one) && (!listed || !r.Owned)) {
			r.Takeover = append(r.Takeover, Takeover{Object: object, Live: one})
		}
	}

	hooks := r.Applying().hooks
	if r.Status == nil && len(r.Takeover) > 0 && !r.Spec.Helm.SkipsHooks() {
		hooks = r.Target.Hooks.Running("upgrade") // an adoption stores the objects as a revision, and upgrades that
	}
	if live, err = r.look.Client.Read(ctx, hooks, r.Namespace); err != nil {
		return err
	}
	for _, hook := range hooks {
		if one := live[hook.Ref]; one != nil {
			own, err := r.ownsHook(hook, one)
			if err != nil {
				return err
			}
			if !own {
				r.Takeover = append(r.Takeover, Takeover{Object: hook, Live: one, Hook: true})
			}
		}
	}
	return nil
}

// findLost adds the deployed objects that are still wanted, and that another release has taken. It reads nothing.
func (r *Release) findLost() {
	for _, object := range r.Deployed {
		if live := r.Live[object.Ref]; live != nil && r.Lost(live) && r.counterpart(r.Target.Objects, object.Ref) != nil {
			r.Takeover = append(r.Takeover, Takeover{Object: object, Live: live})
		}
	}
}

func (r *Release) conflict() string {
	if len(r.Takeover) == 0 {
		return ""
	}
	inTheWay := &InTheWayError{}
	for _, takeover := range r.Takeover {
		inTheWay.Objects = append(inTheWay.Objects, takeover.Object.String())
	}
	switch first := r.Takeover[0].Live; {
	case r.Takeover[0].Beside:
	case r.Takeover[0].InFolder:
		return fmt.Sprintf("%v (the chart's crds/ differ from them; helmOptions.skipCrds leaves them alone)", inTheWay)
	case r.Lost(first):
		return fmt.Sprintf("%v (Helm release %s)", inTheWay, helm.ReleaseOf(first))
	case r.Marked(first):
		return fmt.Sprintf("%v (marked as the Helm release %s, but fleet didn't make them)", inTheWay, r.Release)
	}
	return inTheWay.Error()
}

// BeginAdoption forgets the addresses of Services that were fleet's and are gone: the adopted ones have others.
func (r *Release) BeginAdoption() {
	maps.DeleteFunc(r.Entry.ServiceIPs, func(name string, _ []string) bool {
		return !r.Owned && r.Deployed.Find("Service", name) != nil ||
			slices.ContainsFunc(r.Takeover, func(t Takeover) bool { return t.Object.Kind == "Service" && t.Object.Name == name })
	})
}

// NoteAdopted makes the objects that were taken over fleet's. The caller saves the record.
func (r *Release) NoteAdopted() {
	for _, takeover := range r.Takeover {
		if !takeover.Beside {
			r.own(r.ownedKey(takeover.Object.Ref), string(takeover.Live.GetUID()))
		}
		r.Entry.Adopted = sets.List(sets.New(r.Entry.Adopted...).Insert(string(takeover.Live.GetUID())))
	}
}

// TakenOver returns, as a manifest, the live objects that an adoption adds to the release.
func (r *Release) TakenOver() (manifest.Set, error) {
	var contents []map[string]any
	for _, takeover := range r.Takeover {
		if !takeover.JoinsRelease() || r.counterpart(r.Deployed, takeover.Object.Ref) != nil {
			continue
		}
		live := takeover.Live
		object := &unstructured.Unstructured{Object: maps.Clone(live.Object)}
		delete(object.Object, "status")
		delete(object.Object, "metadata")
		object.SetName(live.GetName())
		object.SetNamespace(live.GetNamespace())
		object.SetLabels(live.GetLabels())
		for _, path := range r.Impl.ForeignFields(takeover.Object.Ref) {
			object = object.DeepCopy()
			unstructured.RemoveNestedField(object.Object, path...)
		}
		// Other tools' annotations stay on the live object, and out of the manifest that an upgrade would remove them by.
		if takeover.Object.IsCRD() {
			object.SetAnnotations(map[string]string{helm.PolicyAnnotation: "keep"})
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
func (r *Release) completeTakeovers(ctx context.Context) error {
	for i, takeover := range r.Takeover {
		if !takeover.Object.IsCRD() {
			continue
		}
		whole, err := r.look.Client.Get(ctx, takeover.Object.Ref, r.Namespace)
		if err != nil {
			return err
		}
		if whole != nil {
			r.Takeover[i].Live = whole
		}
	}
	return nil
}

// considerAdoption finds what the cluster runs under any name, offers the settings
// that keep it, and refuses what something else would fight over.
func (r *Release) considerAdoption(ctx context.Context) error {
	found, err := r.existing(ctx)
	if err != nil {
		return err
	}
	var objects []*unstructured.Unstructured
	for _, takeover := range r.Takeover {
		objects = append(objects, takeover.Live)
	}
	if found != nil {
		objects = append(objects, found.Objects...)
		r.Suggested = r.look.Secrets.Redact(found.Suggested)
	}
	if refused, err := r.refuseManaged(ctx, objects); refused || err != nil {
		return err
	}
	for _, object := range objects {
		other := helm.ReleaseOf(object)
		if other.Name == "" || other == r.Release {
			continue
		}
		revisions, err := helm.Revisions(ctx, r.look.Client, other)
		if err != nil {
			return err
		}
		if len(revisions) > 0 {
			r.refuse(fmt.Sprintf("%s belongs to the Helm release %s; to adopt that release, put the suggested settings in the file", manifest.RefOf(object), other))
			return nil
		}
	}
	if r.Status != nil && !r.Config.Kind.IsBuiltIn() && r.Status.Chart != r.Spec.Chart.Name {
		r.refuse(fmt.Sprintf("the release %s is of the chart %q, which %q would replace whole; give the add-on another helmOptions.name", r.Release, r.Status.Chart, r.Spec.Chart.Name))
		return nil
	}
	if found != nil && r.Status == nil {
		for _, object := range found.Objects {
			if object.GetKind() == "Deployment" && r.counterpart(r.Target.Objects, manifest.RefOf(object)) == nil {
				r.refuse(fmt.Sprintf("the file's settings would leave %s running beside a new one; put the suggested settings in the file", manifest.RefOf(object)))
				return nil
			}
		}
	}
	return r.refuseShrinking(ctx)
}

// existing looks for a built-in add-on under any name. Any other chart may rightly run several times, so only the release that the file names counts.
func (r *Release) existing(ctx context.Context) (*adopt.Found, error) {
	if r.Config.Kind.IsBuiltIn() {
		return adopt.Existing(ctx, r.look.Client, r.Impl, r.look.depth.Reveal)
	}
	return adopt.Release(ctx, r.look.Client, r.Impl, r.Release, r.look.depth.Reveal)
}

// refuseShrinking stops an adoption that would scale a workload down to a count that is only a default.
func (r *Release) refuseShrinking(ctx context.Context) error {
	workloads := slices.DeleteFunc(slices.Clone(r.Target.Objects), func(o *manifest.Object) bool {
		count, counted := replicasOf(o)
		return !counted || r.asksFor(count) || r.Owned && r.Status != nil && r.counterpart(r.Deployed, o.Ref) != nil && !r.Entry.HalfAdopted()
	})
	live, err := r.look.Client.Read(ctx, workloads, r.Namespace)
	if err != nil {
		return err
	}
	for _, object := range workloads {
		drift, err := r.driftOf(object, live[object.Ref], false)
		if err == nil {
			err = r.spareAutoscaled(ctx, &drift) // an autoscaler's count stays as it is
		}
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(drift.Edits, func(e diff.Edit) bool { return e.Path.String() == "spec.replicas" }) {
			continue
		}
		have, _, _ := unstructured.NestedInt64(drift.Live.Object, "spec", "replicas")
		if want, _ := replicasOf(object); want < have {
			r.refuse(fmt.Sprintf("%s would go from %d replicas to %d, which is only a default; set the count that you want in the file", object, have, want))
		}
	}
	return nil
}

// asksFor tells whether the file itself gives a replica count of that number.
func (r *Release) asksFor(count int64) bool {
	return slices.ContainsFunc(r.Spec.Settings.Explain(), func(value config.Explained) bool {
		return strings.Contains(strings.ToLower(value.Path), "replica") && strings.Trim(value.Value, `"`) == strconv.FormatInt(count, 10) &&
			value.Source != values.Origin{}.String()
	})
}

func (r *Release) refuse(reason string) { r.Unadoptable = r.look.Secrets.Redact(reason) }
