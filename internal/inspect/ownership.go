package inspect

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/release"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/record"
)

// Whose a release and its objects are. The record decides: Helm's marks can be on anybody's objects.

// anyObject is the key that stands for all that an older fleet, which listed no objects, may have made.
const anyObject = "*"

// ownedKey names one of the release's objects in the record, whatever its API version. It is hashed, since a name may be a secret.
func (r *Release) ownedKey(ref manifest.Ref) string {
	name := ref.GVK().GroupKind().String() + "/" + cmp.Or(ref.Namespace, r.Namespace) + "/" + ref.Name
	return r.look.Record.Fingerprint(sha256.Sum256([]byte(name)))[:16]
}

// recordOwns tells whether the record shows a live object to be fleet's. A key alone doesn't, since
// somebody else may have used the name: the object must be the very one, or one that fleet wrote.
func (r *Release) recordOwns(key string, live metav1.Object) bool {
	uid := string(live.GetUID())
	if slices.Contains(slices.Collect(maps.Values(r.Entry.Owned)), uid) || strings.HasPrefix(r.Entry.CRDs[live.GetName()], uid+"/") {
		return true
	}
	_, noted := r.Entry.Owned[key]
	_, unlisted := r.Entry.Owned[anyObject]
	return (noted || unlisted || r.listsNoObjects()) && WrittenByFleet(live)
}

// onlyIntends tells whether fleet meant to make an object and has not seen it since.
func (r *Release) onlyIntends(key string) bool {
	uid, noted := r.Entry.Owned[key]
	return noted && uid == ""
}

// own notes an object as fleet's. The UID is "" for one that is yet to be made.
// It must come before the first revision is noted, or the entry is taken for an older fleet's.
func (r *Release) own(key, uid string) {
	if r.listsNoObjects() {
		r.Entry.Owned = map[string]string{anyObject: ""}
	} else if r.Entry.Owned == nil {
		r.Entry.Owned = map[string]string{}
	}
	r.Entry.Owned[key] = uid
}

// listsNoObjects tells an entry that has had a release of an older fleet's making.
func (r *Release) listsNoObjects() bool {
	e := r.Entry
	return len(e.Owned) == 0 && (e.Destroyed || e.Rejected != nil || e.Newest(func(noted record.Revision) bool { return !noted.Adopted }) != nil)
}

// WrittenByFleet tells whether the API server names fleet among an object's writers.
func WrittenByFleet(live metav1.Object) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == kube.Manager })
}

// continues tells somebody's upgrade or rollback of fleet's release from their own install
// under its name. Helm hands the time of the install down from revision to revision.
func continues(entry record.Entry, stored *release.Release) bool {
	return slices.ContainsFunc(entry.Revisions, func(applied record.Revision) bool {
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
	key := r.ownedKey(object.Ref)
	made := r.Current == nil || r.Latest().Status == release.StatusDeployed.String() || r.Entry.LastDeployed() != nil && !r.onlyIntends(key)
	return !r.Lost(live) && !r.takenUp(object, live) && (listed && made || r.recordOwns(key, live) || r.isReserved(live))
}

// ReservedFor is the annotation that names the add-on for which `fleet rbac` has made a namespace, since its Roles had to come first.
const ReservedFor = "fleet/reserved-for"

func (r *Release) isReserved(live *unstructured.Unstructured) bool {
	return live.GetKind() == "Namespace" && live.GetAnnotations()[ReservedFor] == r.Key()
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
	return r.owns(hook, live, r.counterpart(hooks, hook.Ref) != nil), err
}

func hooksOf(stored *release.Release) (manifest.Set, error) {
	var documents []string
	for _, hook := range stored.Hooks {
		documents = append(documents, hook.Manifest)
	}
	return manifest.Parse(strings.Join(documents, "\n---\n"))
}

// ownObjects returns the latest revision's objects, less those that are now somebody else's.
func (r *Release) ownObjects(ctx context.Context) (manifest.Set, error) {
	objects, err := r.Manifest()
	if err != nil {
		return nil, err
	}
	live, err := r.look.Client.Read(ctx, objects, r.Namespace)
	return slices.DeleteFunc(slices.Clone(objects), func(o *manifest.Object) bool {
		return live[o.Ref] != nil && !r.owns(o, live[o.Ref], true)
	}), err
}

// beyondRepair tells an object of the manifest that is no drift, since no repair may or can
// bring it back: another release has taken it, or the cluster no longer serves its kind.
func (r *Release) beyondRepair(ctx context.Context, object *manifest.Object, live *unstructured.Unstructured) (bool, error) {
	if live != nil {
		return r.Lost(live), nil
	}
	_, err := r.look.Client.Locate(ctx, object.Ref, r.Namespace)
	if errors.Is(err, kube.ErrNotServed) {
		return true, nil
	}
	return false, err
}

// repairable returns the objects that aren't beyondRepair, nor Jobs that have expired, nor somebody else's CRDs.
func (r *Release) repairable(ctx context.Context, objects manifest.Set, live kube.Live) (left manifest.Set, err error) {
	for _, object := range objects {
		beyond, err := r.beyondRepair(ctx, object, live[object.Ref])
		if err != nil {
			return nil, err
		}
		one := live[object.Ref]
		if !beyond && (one != nil || !object.Expires()) && (one == nil || !r.inFolder(object) || r.OwnsInFolder(object, one)) {
			left = append(left, object)
		}
	}
	return left, nil
}

// unserved returns the deployed objects that the file still wants, and whose kind the cluster no longer serves.
func (r *Release) unserved(ctx context.Context) (gone manifest.Set, err error) {
	for _, object := range r.Deployed {
		if r.Live == nil || r.Live[object.Ref] != nil || r.counterpart(r.Target.Objects, object.Ref) == nil {
			continue
		}
		unserved, err := r.beyondRepair(ctx, object, nil)
		if err != nil {
			return nil, err
		}
		if unserved {
			gone = append(gone, object)
		}
	}
	return gone, nil
}
