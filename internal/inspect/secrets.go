package inspect

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"

	"fleet/internal/adopt"
	"fleet/internal/diff"
	"fleet/internal/manifest"
	"fleet/internal/record"
	"fleet/internal/secret"
	"fleet/internal/values"
)

// This file tells the resolver what it can't know from the references alone: which add-on has
// secrets, what its chart makes of them, which ones a cluster had before, and what is public.

// entrustRecorded has what pods and controllers say about an add-on made safe, if the record shows that it has had secrets, or made some up.
func (r *Release) entrustRecorded() {
	if len(r.Entry.SecretObjects) > 0 || r.Entry.Newest(func(noted record.Revision) bool { return len(noted.SecretPaths)+len(noted.Generated) > 0 }) != nil {
		r.look.Secrets.Entrust(r.Key())
	}
}

// forgetSecretAddresses keeps the record from holding a Service's name or address that the file gives
// as a secret. A Service that names its own address comes back at it without the record's help.
func (r *Release) forgetSecretAddresses() {
	isSecret := func(text string) bool { return r.look.Secrets.RedactWhole(text) == secret.Mask }
	last := r.Entry.Last()
	maps.DeleteFunc(r.Entry.ServiceIPs, func(name string, addresses []string) bool {
		return last != nil && len(last.SecretPaths) > 0 &&
			(isSecret(name) || slices.ContainsFunc(last.SecretPaths, namesAddress) && slices.ContainsFunc(addresses, isSecret))
	})
}

func namesAddress(path []string) bool {
	return slices.Contains(path, "clusterIP") || slices.Contains(path, "clusterIPs")
}

func (w *Wanted) hasSecrets() bool {
	return len(w.Settings.SecretPaths()) > 0 || secret.HasPlaceholder(w.Beside.String())
}

// entrust registers the secrets of a release that still has its placeholders, and the rest as public.
func (w *Wanted) entrust(ctx context.Context, secrets *secret.Resolver) {
	w.Settings.Fill(func(ref secret.Ref) string {
		text, _ := secrets.Resolve(ctx, secret.From(ref)) // it has been resolved before
		secrets.Entrust(w.Kind.Key, text)
		return ""
	})
	secrets.Vouch(fmt.Sprint(w.Values), w.Beside.String(), w.Chart.Name, w.Chart.Version, w.Helm.Postrender)
}

// withoutSecrets makes the error of a render safe. Where placeholders fail at the same
// spot, their error is the same one with nothing to hide.
func (w *Wanted) withoutSecrets(ctx context.Context, err error) error {
	if w.masked == nil {
		return err
	}
	spot := templateSpot.FindString(err.Error())
	_, plain := w.renderWith(ctx, w.masked.Values)
	if plain != nil && (plain.Error() == err.Error() || spot != "" && spot == templateSpot.FindString(plain.Error())) {
		return plain
	}
	if !strings.HasPrefix(spot, w.Chart.Name+"/") {
		spot = ""
	}
	w.secrets.Vouch(spot)
	return w.secrets.QuoteError(w.Kind.Key, err, "run `helm template` with the same values")
}

// hideStored hides a stored revision's secrets: those at the paths in the record,
// and in somebody else's revision all that isn't known to be harmless.
func (r *Release) hideStored(stored *release.Release, noted *record.Revision) {
	key := r.Key()
	for _, path := range r.secretPathsOf(noted) {
		for _, text := range leaves(values.At(stored.Config, path)) {
			_, hidden := r.alignStored(path, text)
			r.look.Secrets.Entrust(key, hidden...)
			r.look.Secrets.Suspect(key, hidden...) // masks the shortest ones too, where they stand alone
		}
	}
	if noted == nil || noted.Fingerprint == "" {
		r.look.Secrets.Suspect(key, slices.DeleteFunc(adopt.MaybeSecret(r.Impl, stored.Config), r.written)...)
	}
}

// secretPathsOf returns where a revision has secrets. A hand's revision may have kept those of any of fleet's.
func (r *Release) secretPathsOf(noted *record.Revision) (paths [][]string) {
	if noted != nil {
		return noted.SecretPaths
	}
	for _, earlier := range r.Entry.Revisions {
		paths = append(paths, earlier.SecretPaths...)
	}
	return paths
}

// plain returns the wanted values without their secrets, where the look has them.
func (r *Release) plain() map[string]any {
	if r.masked == nil {
		return nil
	}
	return r.masked.Values
}

// alignStored splits a stored value that had a secret in it. The record doesn't say
// which part that was, so only what the file has there now counts as public.
func (r *Release) alignStored(path []string, text string) (shown string, hidden []string) {
	return secret.Align(text, values.FromAny(values.At(r.plain(), path), values.Origin{}).Text())
}

// written tells whether the file itself holds a text, which then is no secret.
func (r *Release) written(text string) bool {
	return slices.ContainsFunc(leaves(r.plain()), func(leaf string) bool { return strings.Contains(leaf, text) })
}

// hideDerived finds what the chart makes of secrets, such as a hash or a part of one, on both
// sides of the diff. It is whatever differs from a twin: the same render without the secrets.
func (r *Release) hideDerived(ctx context.Context) {
	w, masked, secrets, key := r.Spec, r.masked, r.look.Secrets, r.Key()
	if !secrets.Entrusted(key) {
		return
	}
	twin, found := w.twin(ctx, masked.Values, w.Settings.SecretPaths())
	derived := secrets.Trace(contents(slices.Concat(r.Target.Objects, r.Target.Hooks, w.Beside), slices.Concat(twin, masked.Beside)))
	if found {
		secrets.Entrust(key, derived...)
	}
	for _, object := range twin {
		if !object.IsCRD() {
			secrets.Vouch(object.Text)
		}
	}
	if r.stored != nil && r.Deployed != nil { // otherwise what is deployed is what is wanted
		r.traceStored(ctx, w, r.stored, r.Current, r.Deployed)
	}
}

// traceStored is hideDerived for a stored revision and its objects. With no chart, which w may lack, no value counts as public.
func (r *Release) traceStored(ctx context.Context, w *Wanted, stored *release.Release, noted *record.Revision, objects manifest.Set) {
	paths, secrets := r.secretPathsOf(noted), r.look.Secrets
	plain, _ := values.Rewrite(stored.Config, nil, func(path []string, text string) any {
		if hasPath(paths, path) {
			text, _ = r.alignStored(path, text)
			return text
		}
		return secrets.RedactWhole(text)
	}).(map[string]any)
	if reflect.DeepEqual(plain, stored.Config) {
		secrets.Trace(contents(objects, objects))
		return
	}
	var twin manifest.Set
	if w != nil {
		// The wanted chart renders both, so that only the secrets set them apart.
		if rendered, err := w.renderWith(ctx, stored.Config); err == nil {
			objects = rendered.Objects
		}
		twin, _ = w.twin(ctx, plain, paths)
	}
	secrets.Trace(contents(objects, twin))
}

// hideRollback hides the secrets on both sides of a rollback's diff. It resolves none, and needs the chart only if there are some.
func (r *Release) hideRollback(ctx context.Context, to record.Revision, stored *release.Release, earlier, beside manifest.Set) {
	secrets := r.look.Secrets
	if secrets.Entrusted(r.Key()) || to.Fingerprint == "" {
		r.masked, _ = r.look.want(ctx, r.Config)
	}
	if r.hideStored(stored, &to); secrets.Entrusted(r.Key()) {
		r.traceStored(ctx, r.masked, r.stored, r.Current, r.Deployed)
		r.traceStored(ctx, r.masked, stored, &to, earlier)
	}
	for _, object := range beside {
		if content, _ := object.Content(); slices.Contains(r.Entry.SecretObjects, object.Key()) {
			public := ""
			if r.masked != nil {
				public = r.masked.Beside.String()
			}
			public += object.APIVersion + " " + object.String()
			secrets.Suspect(r.Key(), slices.DeleteFunc(leaves(content), func(text string) bool { return strings.Contains(public, text) })...)
		}
	}
}

// twin renders values that have placeholders at paths. If the chart refuses those, it is given
// a digit for each, and then nothing. With no twin at all, no value counts as public.
func (w *Wanted) twin(ctx context.Context, masked map[string]any, paths [][]string) (objects manifest.Set, found bool) {
	for _, standIn := range []func(string) any{
		func(placeholder string) any { return placeholder },
		func(string) any { return "1" },
		func(string) any { return nil },
	} {
		plain, _ := values.Rewrite(masked, nil, func(path []string, text string) any {
			if hasPath(paths, path) {
				return standIn(text)
			}
			return text
		}).(map[string]any)
		if rendered := w.renderDisguised(ctx, w.release(plain)); rendered != nil {
			return slices.Concat(rendered.Objects, rendered.Hooks), true
		}
	}
	return nil, false
}

func hasPath(paths [][]string, path []string) bool {
	return slices.ContainsFunc(paths, func(one []string) bool { return slices.Equal(one, path) })
}

// contents decodes objects and their twins, both as written and as a diff spells them.
// It passes over the CRDs that the two share, which are large.
func contents(objects, twins manifest.Set) (ours, theirs []map[string]any) {
	decode := func(set, others manifest.Set) (all []map[string]any) {
		for _, object := range set {
			if other := others.Counterpart(object.Ref, ""); object.IsCRD() && other != nil && other.Digest == object.Digest {
				continue
			}
			written, _ := object.Content() // an object that doesn't decode has no diff either
			canonical, _ := diff.Canonical(object)
			all = append(all, written, canonical)
		}
		return all
	}
	return decode(objects, twins), decode(twins, objects)
}

// hideLive hides the live side of the diff of an object beside the release, where that has held a secret.
func (r *Release) hideLive(drift Drift) {
	if !slices.Contains(r.Entry.SecretObjects, drift.Object.Key()) {
		return
	}
	wanted := leaves(drift.Wanted)
	for _, edit := range drift.Edits {
		r.look.Secrets.Suspect(r.Key(), slices.DeleteFunc(leaves(edit.From), func(text string) bool { return slices.Contains(wanted, text) })...)
	}
}

// leaves lists the strings in a value.
func leaves(value any) (texts []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case map[string]any:
		for _, field := range value {
			texts = append(texts, leaves(field)...)
		}
	case []any:
		for _, item := range value {
			texts = append(texts, leaves(item)...)
		}
	}
	return texts
}
