package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/check"
	"fleet/internal/diff"
	"fleet/internal/kube"
	"fleet/internal/manifest"
)

// CRDs are large, so one that is known to match is not downloaded. And those in a chart's crds/ folder are
// no part of Helm's release: Helm only ever creates them. Fleet writes those itself, and never deletes one.

// completeCRDs downloads each CRD whose spec isn't known to match. The API server
// raises the generation at every edit of a spec, so an equal stamp is proof.
func (r *Release) completeCRDs(ctx context.Context, objects manifest.Set, live kube.Live) error {
	var mu sync.Mutex
	whole := kube.Live{}
	group, ctx := errgroup.WithContext(ctx)
	for _, object := range objects {
		if head := live[object.Ref]; head != nil && object.IsCRD() && r.Entry.CRDs[object.Name] != r.stampOf(object, head) {
			group.Go(func() error {
				one, err := r.look.Client.Get(ctx, object.Ref, r.Namespace)
				mu.Lock()
				defer mu.Unlock()
				whole[object.Ref] = one
				return err
			})
		}
	}
	err := group.Wait()
	maps.Copy(live, whole)
	return err
}

// crdFields are those of a CRD's spec. Rules on other kinds' fields leave a stamp as it is.
var crdFields = []string{"group", "names", "scope", "versions", "conversion", "preserveUnknownFields"}

func (r *Release) stampOf(crd *manifest.Object, live *unstructured.Unstructured) string {
	stamp := fmt.Sprintf("%s/%d/%s", live.GetUID(), live.GetGeneration(), r.look.Record.Fingerprint(crd.Digest))
	// A match under one set of rules says nothing of another.
	for _, pattern := range r.rules(crd) {
		if len(pattern) < 2 || pattern[0] == "*" || pattern[0] == "spec" && (pattern[1] == "*" || slices.Contains(crdFields, pattern[1])) {
			stamp += fmt.Sprintf(" %q", pattern)
		}
	}
	return stamp
}

// stamp notes a CRD that matches. The note lasts if the record is saved for some other reason.
func (r *Release) stamp(crd *manifest.Object, live *unstructured.Unstructured) {
	if r.Entry.CRDs == nil {
		r.Entry.CRDs = map[string]string{}
	}
	r.Entry.CRDs[crd.Name] = r.stampOf(crd, live)
}

// folder returns the wanted chart's crds/, where the look has that.
func (r *Release) folder() manifest.Set {
	if r.Target == nil {
		return nil
	}
	return r.Spec.CRDs(r.Target)
}

func (r *Release) inFolder(object *manifest.Object) bool { return slices.Contains(r.folder(), object) }

// OwnsInFolder tells whether fleet has made or adopted a live object of crds/.
func (r *Release) OwnsInFolder(object *manifest.Object, live *unstructured.Unstructured) bool {
	return !r.Lost(live) && (WrittenByFleet(live) || r.recordOwns(r.ownedKey(object.Ref), live) || r.Owned && r.Entry.CRDs[object.Name] != "")
}

// withoutCRDDefaults drops the edits that would only take a default out of a CRD.
func withoutCRDDefaults(edits []diff.Edit) []diff.Edit {
	return slices.DeleteFunc(edits, func(e diff.Edit) bool {
		switch path := e.Path.String(); {
		case e.To != nil:
			return false
		case path == "spec.conversion":
			conversion, _ := e.From.(map[string]any)
			return conversion["strategy"] == "None"
		default:
			return slices.Contains([]string{"spec.names.listKind", "spec.names.singular", "spec.conversion.webhook.clientConfig.service.port"}, path)
		}
	})
}

// FolderChanges returns the objects of crds/ that differ from the live ones, and apart from them the others' that are the same already.
func (r *Release) FolderChanges(ctx context.Context) (changes, same []Drift, err error) {
	live, err := r.look.Client.Read(ctx, r.folder(), r.Namespace)
	if err == nil {
		err = r.completeCRDs(ctx, r.folder(), live)
	}
	for _, object := range r.folder() {
		var drift Drift
		if err == nil {
			drift, err = r.driftOf(object, live[object.Ref], false)
		}
		if drift.pending = true; drift.differs() {
			drift.known = admission{&r.Entry.Admitted, r.look.Record}
			changes = append(changes, drift)
		} else if drift.Live != nil && !r.OwnsInFolder(object, drift.Live) {
			same = append(same, drift)
		}
	}
	return changes, same, err
}

// compareFolder is FolderChanges, and notes those that are somebody else's. One that needs no write is in nobody's way, but an adoption takes it.
func (r *Release) compareFolder(ctx context.Context) ([]Drift, error) {
	changes, same, err := r.FolderChanges(ctx)
	if adopts := r.look.depth.Adopt && (r.Status != nil && !r.Owned || len(r.Takeover) > 0); !adopts {
		same = nil
	}
	for _, drift := range slices.Concat(changes, same) {
		if drift.Live != nil && !r.OwnsInFolder(drift.Object, drift.Live) {
			r.Takeover = append(r.Takeover, Takeover{Object: drift.Object, Live: drift.Live, InFolder: true})
		}
	}
	return changes, err
}

// isAhead tells a CRD that can't be put back, since a later chart has had objects stored in a version that this one lacks.
func (r *Release) isAhead(drift Drift) bool {
	if !drift.differs() || drift.Live == nil || !r.inFolder(drift.Object) {
		return false
	}
	dropped := check.DroppedVersions(drift.Live, drift.Object)
	warning := fmt.Sprintf("%s: %s is left as it is: it has stored objects as %s, which the chart's crds/ lacks", r.look.Name, drift.Object, strings.Join(dropped, " and "))
	if len(dropped) > 0 && !slices.Contains(r.Warnings, warning) {
		r.Warnings = append(r.Warnings, warning)
	}
	return len(dropped) > 0
}
