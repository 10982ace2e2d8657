package inspect

import (
	"cmp"
	"context"
	"fmt"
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
	for _, crd := range r.Spec.Beside.OfKind("CustomResourceDefinition") {
		if err == nil && live[crd.Ref] != nil {
			live[crd.Ref], err = r.look.Client.Get(ctx, crd.Ref, "") // Read has only its metadata
		}
	}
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
		if drift.Live == nil && object.Expires() && !r.objectChanged(object) {
			drift.Wanted = nil
		}
		if drift.Live != nil {
			drift.Edits = diff.Drift(drift.Wanted, drift.Live, drift.rules)
		}
		settled := known.Settled
		if drift.pending = r.objectChanged(object); drift.pending {
			settled = time.Time{}
		}
		drift.recall(known, settled)
		if err := r.spareAutoscaled(ctx, &drift); err != nil {
			return nil, err
		}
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
		if drift.Live == nil {
			continue
		}
		if other := r.keptByAnother(ctx, drift.Live); other != "" {
			r.Clash = cmp.Or(r.Clash, r.look.Secrets.Redact(fmt.Sprintf("%s and %s both have %s; take it out of one of them", other, r.Key(), drift.Object)))
		}
		if !r.ownsBeside(drift) {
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
	if WrittenByFleet(drift.Live) && (named || r.isPlacedByAny(drift.Live) || drift.Object.Kind == "Namespace" && drift.Object.Name == r.Namespace) {
		return true
	}
	return r.isReserved(drift.Live) || named && (kept || fingerprint == "" || slices.Contains(r.Entry.Adopted, string(drift.Live.GetUID())))
}

// IntendObjects notes some of the wanted objects before they are written, and which of them hold a secret.
func (r *Release) IntendObjects(objects manifest.Set) {
	if len(objects) == 0 {
		return
	}
	r.place(objects)
	r.Entry.AdmittedObjects.Settled = time.Time{} // a run that dies from here on may leave values that the file then takes back
	for _, object := range objects {
		if key := object.Key(); r.look.Secrets.Redact(object.Text) != object.Text && !slices.Contains(r.Entry.SecretObjects, key) {
			r.Entry.SecretObjects = append(r.Entry.SecretObjects, key)
		}
	}
}
