package inspect

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"fleet/internal/diff"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/plan"
)

// ExtraKey names an object that goes beside a release, in the record and in a stack.
func ExtraKey(ref manifest.Ref) string { return ref.Kind + "/" + ref.Name }

// ExtrasDrift compares the wanted extras with the live ones, once they have been applied.
// A field that fleet set and no longer wants is drift as well.
func (a *Addon) ExtrasDrift(ctx context.Context) ([]Drift, error) { return a.extrasDrift(ctx, true) }

func (a *Addon) extrasDrift(ctx context.Context, applied bool) ([]Drift, error) {
	if len(a.Wanted.Extras) == 0 {
		return nil, nil
	}
	live, err := a.cluster.Client.Read(ctx, a.Wanted.Extras, a.Namespace)
	if err != nil {
		return nil, err
	}
	known := admission{&a.Entry.AdmittedExtras, a.cluster.Record}
	all := make([]Drift, len(a.Wanted.Extras))
	for i, object := range a.Wanted.Extras {
		drift := Drift{Object: object, Live: live[object.Ref], rules: diff.Rules{Ignore: a.rules(object), Self: kube.Manager, Leftovers: true}}
		if drift.Wanted, err = diff.Canonical(object); err != nil {
			return nil, err
		}
		if drift.Live != nil {
			drift.Edits = diff.Drift(drift.Wanted, drift.Live, drift.rules)
		}
		settled := known.Settled
		if a.extraChanged(object) {
			settled, drift.pending = time.Time{}, !applied
		}
		drift.recall(known, settled)
		all[i] = drift
	}
	if err := a.ask(ctx, known, all); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all, func(d Drift) bool {
		_, ours := a.Entry.Extras[ExtraKey(d.Object.Ref)]
		return ours && !d.differs()
	}), nil
}

func (a *Addon) extraChanged(object *manifest.Object) bool {
	return a.Entry.Extras[ExtraKey(object.Ref)] != a.cluster.Record.Fingerprint(object.Digest)
}

func (a *Addon) compareExtras(ctx context.Context, facts *plan.Facts) ([]Drift, error) {
	differing, err := a.extrasDrift(ctx, false)
	if err != nil {
		return nil, err
	}
	for _, object := range a.Wanted.Extras {
		facts.ExtrasChanged = facts.ExtrasChanged || a.extraChanged(object)
		facts.ExtrasUnrecorded = facts.ExtrasUnrecorded || !a.cluster.Stack.Extras[ExtraKey(object.Ref)]
	}
	for _, drift := range differing {
		facts.ExtrasDrifted = !a.Addon.Drift.Warn
		if _, ours := a.Entry.Extras[ExtraKey(drift.Object.Ref)]; !ours && drift.Live != nil {
			a.Takeover = append(a.Takeover, Takeover{Object: drift.Object, Live: drift.Live, Extra: true})
			if facts.Conflict == "" {
				facts.Conflict = drift.Object.String() + " exists and is not this fleet's"
			}
		}
	}
	return differing, nil
}

// LeftExtras names the extras that left the file and still exist. Absence never deletes them.
func (a *Addon) LeftExtras(ctx context.Context) (left []string, err error) {
	for _, key := range slices.Sorted(maps.Keys(a.Entry.Extras)) {
		kind, name, _ := strings.Cut(key, "/")
		if kind == "Secret" || a.Wanted.Extras.Find(kind, name) != nil {
			continue
		}
		ref, known := a.Release.Impl.ObjectRef(key, a.Namespace, a.Wanted.Extras)
		if !known {
			continue
		}
		live, err := a.cluster.Client.Get(ctx, ref, "")
		if err != nil {
			return nil, err
		}
		if live != nil {
			left = append(left, kind+" "+name)
		}
	}
	return left, nil
}

// IntendExtras notes the wanted extras as this fleet's, before they are written.
func (a *Addon) IntendExtras() {
	a.Entry.AdmittedExtras.Settled = time.Time{} // a run that dies from here on may leave values that the file then takes back
	for _, object := range a.Wanted.Extras {
		key := ExtraKey(object.Ref)
		if a.Entry.Extras == nil {
			a.Entry.Extras = map[string]string{}
		}
		if _, noted := a.Entry.Extras[key]; !noted {
			a.Entry.Extras[key] = ""
		}
		if a.cluster.Secrets.Redact(object.Text) != object.Text && !slices.Contains(a.Entry.SecretExtras, key) {
			a.Entry.SecretExtras = append(a.Entry.SecretExtras, key)
		}
	}
}
