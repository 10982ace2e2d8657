package kube

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleet/internal/manifest"
)

// anyObject is the key that stands for all that an older fleet, which listed no objects, may have made.
const anyObject = "*"

// ObjectKey names one of the release's objects in Entry.Objects, whatever its API version.
func (r Release) ObjectKey(ref manifest.Ref) string {
	key := ref.GVK().GroupKind().String() + "/"
	if ref.Namespace != "" && ref.Namespace != r.Namespace {
		key += ref.Namespace + "/"
	}
	return key + ref.Name
}

// Owns tells whether the record shows a live object to be fleet's. A key alone doesn't, since
// somebody else may have used the name: the object must be the very one, or one that fleet wrote.
func (e *Entry) Owns(key string, live metav1.Object) bool {
	uid := string(live.GetUID())
	if slices.Contains(slices.Collect(maps.Values(e.Objects)), uid) || strings.HasPrefix(e.CRDs[live.GetName()], uid+"/") {
		return true
	}
	_, noted := e.Objects[key]
	_, unlisted := e.Objects[anyObject]
	return (noted || unlisted || e.predatesObjects()) && WrittenByFleet(live)
}

// OnlyIntends tells whether fleet meant to make an object and has not seen it since.
func (e *Entry) OnlyIntends(key string) bool {
	uid, noted := e.Objects[key]
	return noted && uid == ""
}

// Own notes an object as fleet's. The UID is "" for one that is yet to be made.
// It must come before the first Intend, or the entry is taken for an older fleet's.
func (e *Entry) Own(key, uid string) {
	if e.predatesObjects() {
		e.Objects = map[string]string{anyObject: ""}
	} else if e.Objects == nil {
		e.Objects = map[string]string{}
	}
	e.Objects[key] = uid
}

// predatesObjects tells an entry that has had a release of fleet's making, and lists no objects.
func (e *Entry) predatesObjects() bool {
	return len(e.Objects) == 0 &&
		(e.Destroyed || e.Rejected != nil || slices.ContainsFunc(e.Revisions, func(a *Applied) bool { return !a.Adopted }))
}

// WrittenByFleet tells whether the API server names fleet among an object's writers.
func WrittenByFleet(live metav1.Object) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == Manager })
}

// Lost tells whether a live object is marked as another release's. Marks never
// make an object fleet's, but they are all that shows when somebody has taken one.
func (r Release) Lost(live metav1.Object) bool {
	other := ReleaseOf(live)
	return other.Name != "" && other.Namespace != "" && other != r
}

// Marked tells whether Helm would accept a live object as this release's.
func (r Release) Marked(live metav1.Object) bool {
	return ReleaseOf(live) == r && live.GetLabels()[ManagedByLabel] == "Helm"
}
