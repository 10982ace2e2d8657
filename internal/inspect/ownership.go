package inspect

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/release"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/kube"
	"fleet/internal/manifest"
)

// Whose a release and its objects are. The record decides: Helm's marks can be on anybody's objects.

// Owned tells whether this fleet installed or adopted the release. An intent alone doesn't make it so.
func (r *Release) Owned() bool {
	return r.Applied != nil || r.Entry.LastDeployed() != nil && !r.replaced
}

// noteOn returns the record's note on a revision, or nil. An adopted revision is noted
// by its number alone, which somebody's later install under the same name uses again.
func (r *Release) noteOn(revision kube.Revision) *kube.Applied {
	applied := r.Entry.Find(revision)
	if applied != nil && applied.Adopted && revision.Created.After(applied.Deployed) {
		return nil
	}
	return applied
}

// continues tells somebody's upgrade or rollback of fleet's release from their own install
// under its name. Helm hands the time of the install down from revision to revision.
func continues(entry *kube.Entry, stored *release.Release) bool {
	return slices.ContainsFunc(entry.Revisions, func(applied *kube.Applied) bool {
		known := applied.Deployed
		if applied.Adopted {
			known = known.Add(time.Second) // the API server rounds down
		}
		return !applied.Deployed.IsZero() && !stored.Info.FirstDeployed.Time.After(known)
	})
}

// owns tells whether a live object is the release's. Listed says that the release's manifest
// has it. Then whatever has its name is the release's, as when a hand has made it again,
// unless fleet never got as far as making it.
func (r *Release) owns(object *manifest.Object, live *unstructured.Unstructured, listed bool) bool {
	key := r.ObjectKey(object.Ref)
	made := r.Applied == nil || r.Latest().Status == release.StatusDeployed || r.Entry.LastDeployed() != nil && !r.Entry.OnlyIntends(key)
	return !r.Lost(live) && !r.takenUp(object, live) && (listed && made || r.Entry.Owns(key, live))
}

// takenUp tells an object that outlived Helm's record of the release, and that somebody has given their own
// content since. That is all that shows when a release is moved to a Helm which keeps its record elsewhere.
func (r *Release) takenUp(object *manifest.Object, live *unstructured.Unstructured) bool {
	last := r.Entry.LastDeployed()
	if r.Status != nil || last == nil || object.Kept() || object.Annotations[release.HookAnnotation] != "" {
		return false
	}
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != kube.Manager && entry.FieldsV1 != nil && entry.Time != nil && !entry.Time.Time.Before(last.Deployed.Truncate(time.Second)) &&
			(bytes.Contains(entry.FieldsV1.Raw, []byte(`"f:data"`)) || bytes.Contains(entry.FieldsV1.Raw, []byte(`"f:template"`)))
	})
}

// ownsHook is owns for the object of a hook, which Helm deletes to make room for the hook's next run.
func (r *Release) ownsHook(hook *manifest.Object, live *unstructured.Unstructured) (bool, error) {
	if r.owns(hook, live, false) {
		return true, nil
	}
	if r.Status == nil || live.GetAnnotations()[release.HookAnnotation] == "" {
		return false, nil
	}
	stored, err := r.Stored() // a revision that was adopted or made by hand may have left it
	if err != nil {
		return false, err
	}
	hooks, err := hooksOf(stored)
	return r.owns(hook, live, counterpart(hooks, hook.Ref) != nil), err
}

func hooksOf(stored *release.Release) (manifest.Set, error) {
	var documents []string
	for _, hook := range stored.Hooks {
		documents = append(documents, hook.Manifest)
	}
	return manifest.Parse(strings.Join(documents, "\n---\n"))
}

// running returns the hooks that Helm runs before or after an operation: install, upgrade, rollback or delete.
func running(hooks manifest.Set, operation string) manifest.Set {
	return slices.DeleteFunc(slices.Clone(hooks), func(hook *manifest.Object) bool {
		return !slices.ContainsFunc(strings.Split(hook.Annotations[release.HookAnnotation], ","), func(event string) bool {
			_, around, _ := strings.Cut(strings.ToLower(strings.TrimSpace(event)), "-")
			return around == operation
		})
	})
}

// OwnObjects returns the latest revision's objects, less those that are now somebody else's.
func (r *Release) OwnObjects(ctx context.Context) (manifest.Set, error) {
	objects, err := r.Manifest(nil)
	if err != nil {
		return nil, err
	}
	live, err := r.cluster.Client.Read(ctx, objects, r.Namespace)
	return slices.DeleteFunc(slices.Clone(objects), func(o *manifest.Object) bool {
		return live[o.Ref] != nil && !r.owns(o, live[o.Ref], true)
	}), err
}

// NoteMade gives the objects that were only intended their UIDs, once Helm has made them. The caller saves the record.
func (r *Release) NoteMade(ctx context.Context, op Operation) error {
	intended := slices.DeleteFunc(slices.Concat(op.objects, op.hooks), func(o *manifest.Object) bool { return !r.Entry.OnlyIntends(r.ObjectKey(o.Ref)) })
	live, err := r.cluster.Client.Read(ctx, intended, r.Namespace)
	for ref, one := range live {
		if key := r.ObjectKey(ref); r.Entry.Owns(key, one) {
			r.Entry.Own(key, string(one.GetUID()))
		}
	}
	return err
}

// beyondRepair tells an object of the manifest that is no drift, since no repair may or can
// bring it back: another release has taken it, or the cluster no longer serves its kind.
func (r *Release) beyondRepair(ctx context.Context, object *manifest.Object, live *unstructured.Unstructured) (bool, error) {
	if live != nil {
		return r.Lost(live), nil
	}
	_, err := r.cluster.Client.Locate(ctx, object.Ref, r.Namespace)
	if errors.Is(err, kube.ErrNotServed) {
		return true, nil
	}
	return false, err
}

// repairable returns the objects that aren't beyondRepair.
func (r *Release) repairable(ctx context.Context, objects manifest.Set, live kube.Live) (left manifest.Set, err error) {
	for _, object := range objects {
		beyond, err := r.beyondRepair(ctx, object, live[object.Ref])
		if err != nil {
			return nil, err
		}
		if !beyond {
			left = append(left, object)
		}
	}
	return left, nil
}

// Unserved returns the deployed objects that the file still wants, and whose kind the cluster no longer serves.
func (a *Addon) Unserved(ctx context.Context) (gone manifest.Set, err error) {
	for _, object := range a.Deployed {
		if a.Live == nil || a.Live[object.Ref] != nil || counterpart(a.Target.Objects, object.Ref) == nil {
			continue
		}
		unserved, err := a.beyondRepair(ctx, object, nil)
		if err != nil {
			return nil, err
		}
		if unserved {
			gone = append(gone, object)
		}
	}
	return gone, nil
}
