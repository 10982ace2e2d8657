// Package addon is the one interface between fleet and an add-on. Each add-on is a package that
// implements it, and the program's main passes the [List] of them in.
package addon

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/addon/spec"
	"fleet/internal/adopt"
	"fleet/internal/check"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/probe"
)

// Addon is all that fleet knows of one add-on. Embed [Default], and write only the methods that differ.
type Addon interface {
	check.Addon // Checks and InUse: before a change
	probe.Addon // Kind, Tries, Escort, Probe, ProbeNeeds and Health: around it and after it
	adopt.Addon // Adoption: an install that fleet didn't make

	// KeepsAddress tells whether clients know a live Service by its address. Fleet then
	// records the address, and brings the Service back at it if somebody deletes it.
	KeepsAddress(service *unstructured.Unstructured) bool
	// MayRecreate returns why a repair must not delete a live object to create it again, or nil.
	MayRecreate(ctx context.Context, c *kube.Client, live *unstructured.Unstructured) error
	// ForeignFields are the paths in one of the release's objects that something else rightly adds.
	// They are not drift, and an adoption leaves them out of its revision so that no upgrade removes them.
	ForeignFields(ref manifest.Ref) [][]string
	// ObjectRef turns the key ("Kind/name") of an object that one of its typed settings made back into a reference, for a
	// record that has only the key. It is given the release's namespace and the wanted objects, and is false for any other key.
	ObjectRef(key, namespace string, wanted manifest.Set) (manifest.Ref, bool)
	// Rights adds the permissions that its own code uses beyond ProbeNeeds, with those that it can do without: to read, and to write.
	Rights(t probe.Target, read, write *kube.Needs)
}

// List holds the built-in add-ons in the order in which they are installed.
type List []Addon

// Kinds returns each add-on's Kind.
func (l List) Kinds() spec.Kinds {
	kinds := make(spec.Kinds, len(l))
	for i, a := range l {
		kinds[i] = a.Kind()
	}
	return kinds
}

// Of returns the add-on of a kind, which is one of Kinds unless the file has brought it.
func (l List) Of(kind *spec.Kind) Addon {
	if i := slices.IndexFunc(l, func(a Addon) bool { return a.Kind() == kind }); i >= 0 {
		return l[i]
	}
	return chart{Default{Spec: kind}}
}
