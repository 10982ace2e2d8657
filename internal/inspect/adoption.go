package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/secret"
	"fleet/internal/survey"
)

// PlainVersion is the chart version of a revision that was made of plain objects.
const PlainVersion = "0.0.0-adopted"

// Takeover is an object that the release needs, and that exists without being the release's.
type Takeover struct {
	Object *manifest.Object
	Live   *unstructured.Unstructured
	// Extra is set for one that goes beside the release.
	Extra bool
}

// findTakeovers looks for the objects that the change would create, and describes those that are somebody else's.
func (a *Addon) findTakeovers(ctx context.Context) (conflict string, err error) {
	unknown := slices.DeleteFunc(slices.Clone(a.Target.Objects), func(o *manifest.Object) bool {
		return a.Owned() && counterpart(a.Deployed, o.Ref) != nil
	})
	live, err := a.cluster.Client.Read(ctx, unknown, a.Namespace)
	if err != nil {
		return "", err
	}
	a.Fresh = !slices.ContainsFunc(unknown, func(o *manifest.Object) bool { return live[o.Ref] != nil && !o.IsCRD() })
	var names []string
	for _, object := range unknown {
		one := live[object.Ref]
		if one == nil || kube.ReleaseOf(one) == a.Release.Release && one.GetLabels()[kube.ManagedByLabel] == "Helm" {
			continue
		}
		a.Takeover = append(a.Takeover, Takeover{Object: object, Live: one})
		names = append(names, object.String())
	}
	if len(names) == 0 {
		return "", nil
	}
	conflict = "objects that it needs exist and are not this fleet's: " + plan.Some(names)
	if other := kube.ReleaseOf(a.Takeover[0].Live); other.Name != "" && other != a.Release.Release {
		conflict += " (Helm release " + other.String() + ")"
	}
	return conflict, nil
}

// TakenOver returns, as a manifest, the live objects that an adoption adds to the release.
func (a *Addon) TakenOver() (manifest.Set, error) {
	var contents []map[string]any
	for _, takeover := range a.Takeover {
		if takeover.Extra || counterpart(a.Deployed, takeover.Object.Ref) != nil {
			continue
		}
		live := takeover.Live
		object := &unstructured.Unstructured{Object: maps.Clone(live.Object)}
		delete(object.Object, "status")
		delete(object.Object, "metadata")
		object.SetName(live.GetName())
		object.SetNamespace(live.GetNamespace())
		object.SetLabels(live.GetLabels())
		if object.GetKind() == "ConfigMap" { // k3s goes on writing this key, so an upgrade must not remove it
			object.Object = withOwn(object.Object, "data")
			unstructured.RemoveNestedField(object.Object, "data", survey.NodeHosts)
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
	found, err := survey.Existing(ctx, a.cluster.Client, a.Addon.Kind, reveal)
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
	for _, object := range objects {
		if controller, managed := survey.Manager(object); managed {
			a.refuse(fmt.Sprintf("%s is reconciling %s, and would undo fleet's writes; first %s", controller.Name, manifest.RefOf(object), controller.Release))
			return nil
		}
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
	return nil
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
