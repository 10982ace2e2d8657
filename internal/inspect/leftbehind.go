package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/check"
	"fleet/internal/config"
	"fleet/internal/kube"
	"fleet/internal/kube/helm"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/record"
	"fleet/internal/secret"
)

// Placed is an object that fleet has written beside a release.
type Placed struct {
	Key string
	manifest.Ref
	// Live is nil where it hasn't been read.
	Live *unstructured.Unstructured
}

func placedFrom(p record.Placed) Placed {
	return Placed{Key: p.Key, Ref: manifest.Ref{APIVersion: p.APIVersion, Kind: p.Kind, Namespace: p.Namespace, Name: p.Name}}
}

// Placed returns all that the record has of them.
func (r *Release) Placed() (all []Placed) {
	for _, p := range r.Entry.Placed {
		all = append(all, placedFrom(p))
	}
	var wanted manifest.Set
	if r.masked != nil {
		wanted = r.masked.Beside
	}
	for _, key := range slices.Sorted(maps.Keys(r.Entry.Objects)) {
		if slices.ContainsFunc(all, func(p Placed) bool { return p.Key == key }) {
			continue
		}
		if ref, known := r.Impl.ObjectRef(key, r.Namespace, wanted); known && !secret.HasPlaceholder(ref.Namespace) {
			all = append(all, Placed{Key: key, Ref: ref})
		}
	}
	return all
}

// place notes wanted objects before they are written. One whose namespace is a secret goes by its key alone.
func (r *Release) place(objects manifest.Set) {
	for i, object := range r.Spec.Beside {
		if slices.Contains(objects, object) && !secret.HasPlaceholder(r.masked.Beside[i].Namespace) {
			r.Unplace(object.Ref)
			r.Entry.Placed = append(r.Entry.Placed, record.Placed{
				Key: object.Key(), APIVersion: object.APIVersion, Kind: object.Kind, Namespace: cmp.Or(object.Namespace, r.Namespace), Name: object.Name,
			})
		}
	}
}

// Unplace forgets an object. The caller saves the record.
func (r *Release) Unplace(ref manifest.Ref) {
	r.Entry.Placed = slices.DeleteFunc(r.Entry.Placed, func(p record.Placed) bool { return placedFrom(p).Same(ref, r.Namespace) })
}

// isPlacedByAny tells whether the record has a live object beside any add-on, as it does of one that the file has moved to another.
func (r *Release) isPlacedByAny(live *unstructured.Unstructured) bool {
	for _, entry := range r.look.Record.Addons {
		if isAmong(entry.Placed, live) {
			return true
		}
	}
	return isAmong(r.Entry.Placed, live)
}

// keptByAnother names the add-on, selected or not, that has written a live object and still has it in the file. It may be "".
func (r *Release) keptByAnother(ctx context.Context, live *unstructured.Unstructured) string {
	for _, a := range r.look.Config.Addons {
		if a == r.Config || !a.Enabled || !isAmong(r.look.Record.Addons[a.Kind.Key].Placed, live) {
			continue
		}
		if w, err := r.look.want(ctx, a); err == nil && slices.ContainsFunc(w.Beside, func(o *manifest.Object) bool { return isLive(o.Ref, a.Helm.Namespace, live) }) {
			return a.Kind.Key
		}
	}
	return ""
}

func isAmong(placed []record.Placed, live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(placed, func(p record.Placed) bool { return isLive(placedFrom(p).Ref, p.Namespace, live) })
}

// isLive tells whether a reference, of a release in namespace, names a live object.
func isLive(ref manifest.Ref, namespace string, live *unstructured.Unstructured) bool {
	if live.GetNamespace() == "" || secret.HasPlaceholder(ref.Namespace) {
		ref.Namespace, namespace = live.GetNamespace(), ""
	}
	return ref.Same(manifest.RefOf(live), namespace)
}

// strays returns the objects that fleet has written, that still exist, and that the file names nowhere, the last one first.
// Absence never deletes them. One that the account may not read is taken to exist.
func (r *Release) strays(ctx context.Context) (strays []Placed, err error) {
	if r.masked == nil && !r.Config.Dropped {
		return nil, nil // it is disabled, and the file names its objects all the same
	}
	for _, p := range slices.Backward(r.Placed()) {
		if r.masked != nil && r.masked.Beside.Counterpart(p.Ref, r.Namespace) != nil {
			continue
		}
		p.Live, err = r.look.Client.Get(ctx, p.Ref, r.Namespace)
		if apierrors.IsForbidden(err) && !r.look.depth.Prune {
			strays = append(strays, p)
			continue
		}
		if err != nil {
			return nil, err
		}
		if p.Live == nil {
			r.Unplace(p.Ref)
			continue
		}
		ours := WrittenByFleet(p.Live) || slices.Contains(r.Entry.Adopted, string(p.Live.GetUID()))
		if !ours || helm.ReleaseOf(p.Live).Name != "" || p.Live.GetDeletionTimestamp() != nil {
			continue
		}
		if named, err := r.look.isNamed(ctx, p.Live); err != nil {
			return nil, err
		} else if p.Ref = manifest.RefOf(p.Live); !named {
			strays = append(strays, p)
		}
	}
	return strays, nil
}

// isNamed tells whether any of the cluster's add-ons, selected or not, has a live object beside it or in its crds/, or lives in it.
func (l *Look) isNamed(ctx context.Context, live *unstructured.Unstructured) (bool, error) {
	for _, a := range l.Config.Addons {
		named, err := l.names(ctx, a, live)
		if named || err != nil && l.depth.Prune { // a report can do with less
			return named, err
		}
	}
	return false, nil
}

func (l *Look) names(ctx context.Context, a *config.Addon, live *unstructured.Unstructured) (bool, error) {
	isNamespace := live.GetKind() == "Namespace" && live.GetAPIVersion() == "v1"
	if isNamespace && (live.GetName() == a.Helm.Namespace || live.GetName() == kube.Namespace) {
		return true, nil
	}
	if !a.Enabled {
		return isAmong(l.Record.Addons[a.Kind.Key].Placed, live), nil
	}
	w, err := l.want(ctx, a)
	if err != nil {
		return false, fmt.Errorf("%s may name the same objects: %w", a.Kind.Key, err)
	}
	return slices.ContainsFunc(slices.Concat(w.Beside, w.Chart.CRDs()), func(o *manifest.Object) bool {
		return isLive(o.Ref, a.Helm.Namespace, live) || isNamespace && o.Namespace == live.GetName()
	}), nil
}

// describeStrays puts them in the observation. For a prune it adds what would be lost with them.
func (r *Release) describeStrays(ctx context.Context) (err error) {
	r.Strays, err = r.strays(ctx)
	var findings []plan.Finding
	for _, stray := range r.Strays {
		r.LeftBehind = append(r.LeftBehind, r.describer().Deleted(stray.Ref))
		if !r.look.depth.Prune {
			continue
		}
		finding, lost, err := check.Loss(ctx, r.look.Client, r.Impl, stray.Live)
		if err != nil {
			return err
		}
		if finding != "" {
			findings = append(findings, plan.Finding{Name: finding, Severity: plan.Block, Cause: fmt.Sprintf("%s would be deleted, and with it %s", stray.Ref, lost)})
		}
	}
	if r.look.depth.Prune {
		r.report(findings)
	}
	return err
}
