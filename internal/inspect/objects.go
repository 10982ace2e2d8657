package inspect

import (
	"context"
	"maps"
	"slices"
	"time"

	"fleet/internal/diff"
	"fleet/internal/kube"
	"fleet/internal/manifest"
)

// This file is about the objects that go beside a release, such as issuers.

// objectChanged tells whether the file wants an object otherwise than fleet last wrote it.
func (r *Release) objectChanged(object *manifest.Object) bool {
	return r.Entry.Objects[object.Key()] != r.look.Record.Fingerprint(object.Digest)
}

func (r *Release) objectsDiffer() bool { return slices.ContainsFunc(r.Spec.Beside, r.objectChanged) }

// objectsDrift returns the wanted objects that differ from the live ones, or that the file has changed.
// The latter are pending. In the others, a field that fleet set and no longer wants is drift as well.
func (r *Release) objectsDrift(ctx context.Context) ([]Drift, error) {
	if len(r.Spec.Beside) == 0 {
		return nil, nil
	}
	live, err := r.look.Client.Read(ctx, r.Spec.Beside, r.Namespace)
	if err != nil {
		return nil, err
	}
	known := admission{&r.Entry.AdmittedObjects, r.look.Record}
	all := make([]Drift, len(r.Spec.Beside))
	for i, object := range r.Spec.Beside {
		drift := Drift{Object: object, Live: live[object.Ref], rules: diff.Rules{Ignore: r.rules(object), Self: kube.Manager, Leftovers: true}}
		if drift.Wanted, err = diff.Canonical(object); err != nil {
			return nil, err
		}
		if drift.Live != nil {
			drift.Edits = diff.Drift(drift.Wanted, drift.Live, drift.rules)
		}
		settled := known.Settled
		if drift.pending = r.objectChanged(object); drift.pending {
			settled = time.Time{}
		}
		drift.recall(known, settled)
		all[i] = drift
	}
	if err := r.ask(ctx, known, all); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all, func(d Drift) bool { return !d.pending && !d.differs() }), nil
}

// compareObjects is objectsDrift, and notes the objects that exist without being fleet's.
func (r *Release) compareObjects(ctx context.Context) ([]Drift, error) {
	all, err := r.objectsDrift(ctx)
	for _, drift := range all {
		if drift.Live != nil && !r.ownsBeside(drift) {
			r.Takeover = append(r.Takeover, Takeover{Object: drift.Object, Live: drift.Live, Beside: true})
		}
	}
	return all, err
}

// ownsBeside tells whether an object that differs from the wanted one is fleet's. The record keeps a name for ever, and somebody
// may have taken it since. So where fleet hasn't been keeping the object as the file now has it, the object must show fleet's hand.
func (r *Release) ownsBeside(drift Drift) bool {
	fingerprint, named := r.Entry.Objects[drift.Object.Key()]
	kept := r.Status != nil && !drift.pending
	return named && (kept || fingerprint == "" || WrittenByFleet(drift.Live) || slices.Contains(r.Entry.Adopted, string(drift.Live.GetUID())))
}

// leftBehind names the objects that left the file and still exist. Absence never deletes them.
func (r *Release) leftBehind(ctx context.Context) (left []string, err error) {
	for _, key := range slices.Sorted(maps.Keys(r.Entry.Objects)) {
		ref, known := r.Impl.ObjectRef(key, r.Namespace, r.Spec.Beside)
		if !known || ref.Kind == "Secret" || r.Spec.Beside.Find(ref.Kind, ref.Name) != nil {
			continue
		}
		live, err := r.look.Client.Get(ctx, ref, r.Namespace)
		if err != nil {
			return nil, err
		}
		if live != nil {
			left = append(left, ref.Kind+" "+ref.Name)
		}
	}
	return left, nil
}

// IntendObjects notes, before the wanted objects are written, which of them hold a secret.
func (r *Release) IntendObjects() {
	r.Entry.AdmittedObjects.Settled = time.Time{} // a run that dies from here on may leave values that the file then takes back
	for _, object := range r.Spec.Beside {
		if key := object.Key(); r.look.Secrets.Redact(object.Text) != object.Text && !slices.Contains(r.Entry.SecretObjects, key) {
			r.Entry.SecretObjects = append(r.Entry.SecretObjects, key)
		}
	}
}
