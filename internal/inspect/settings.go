package inspect

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleet/internal/config"
	"fleet/internal/plan"
	"fleet/internal/record"
	"fleet/internal/secret"
	"fleet/internal/values"
	"fleet/stacks/helmopts"
)

// describeWanted says what the file wants, in the terms of the record.
func (r *Release) describeWanted(ctx context.Context, drift []Drift) (err error) {
	w, rec := r.Spec, r.look.Record
	wanted := &plan.Wanted{
		Revision: record.Revision{
			Status:      record.ReleaseStatus{Name: w.Helm.Name, Namespace: w.Helm.Namespace, Chart: w.Chart.Name, Version: w.Chart.Version, AppVersion: w.Chart.AppVersion},
			Fingerprint: rec.Fingerprint(r.digest), Manifest: rec.Fingerprint(r.Target.Digest), Audit: record.Audit{ChartDigest: w.Chart.Digest},
			Atomic: helmopts.On(w.Helm.Atomic) && r.noneExist,
		},
		Allow: r.Config.Allow, VersionChosen: w.VersionNamed || w.Chart.Locked, KeepsHistory: w.Helm.Replace != nil && !*w.Helm.Replace, WarnOnly: w.Drift.Warn, Awaited: r.Awaited(),
	}
	r.Wanted, wanted.EarlyObjects = wanted, len(w.Early(r.Target)) > 0
	if wanted.Revision.Generated = r.places; len(r.places) > 0 {
		wanted.Revision.Manifest = "" // Helm will render another
	}
	if len(w.Beside) > 0 {
		wanted.Objects, wanted.Revision.Objects = map[string]string{}, rec.Fingerprint(sha256.Sum256([]byte(w.Beside.String())))
		for _, object := range w.Beside {
			wanted.Objects[object.Key()] = rec.Fingerprint(object.Digest)
		}
	}
	if r.look.depth.Tokens {
		if wanted.Token, err = r.token(ctx, drift); err != nil {
			return err
		}
	}
	// Most clusters of most runs are in sync, and then the record has the settings already.
	if r.stateOnly || !r.differs() && !r.objectsDiffer() && r.Current.Verified && r.Current.Settings != nil && !r.look.depth.HashAll {
		if r.Current != nil {
			wanted.Revision.Change = r.Current.Change
		}
		return nil
	}
	if err := r.describeSettings(ctx, wanted); err != nil {
		return err
	}
	r.Found = plan.WithEdits(r.Found)
	r.Current = r.Found.Current()
	return nil
}

// setting is one of the file's settings, with the edit that stands for it in this cluster's record.
type setting struct {
	config.Setting
	edit record.Edit
	// secret is the value of a setting that is one.
	secret string
}

func (r *Release) describeSettings(ctx context.Context, wanted *plan.Wanted) error {
	w, next := r.Spec, &wanted.Revision
	next.Change, next.SecretPaths = r.masked.Change(), w.Settings.SecretPaths()
	wanted.Effect = record.NewEdit(r.Key(), "(the rendered objects)", hashOf(r.Changes))

	ofRelease, ofObjects := w.Settings.Spelled()
	ofRelease = append(ofRelease, config.Setting{Name: chartSetting, Hash: hashOf(w.Chart.Digest)}, config.Setting{Name: optionsSetting, Hash: hashOf(w.Options())})
	if w.postRenderer != "" {
		ofRelease = append(ofRelease, config.Setting{Name: postRendererSetting, Hash: hashOf(w.postRenderer)})
	}
	release, err := r.withEdits(ctx, ofRelease)
	if err != nil {
		return err
	}
	objects, err := r.withEdits(ctx, ofObjects)
	if err != nil {
		return err
	}
	next.Settings, next.ObjectSettings = editsOf(release, nil), editsOf(objects, nil)
	verified, err := r.recallSettings(release, objects)
	if err != nil {
		return err
	}

	wanted.Shared = map[record.Edit]record.Edit{}
	for _, s := range slices.Concat(release, objects) {
		if s.Secret == nil || slices.Contains(verified, s.edit) && !r.look.depth.HashAll {
			continue
		}
		key, err := r.look.depth.HashKey()
		if err != nil {
			return err
		}
		wanted.Shared[s.edit] = record.NewSecretEdit(r.Key(), s.Name, keyedHash(key, s.secret))
	}
	return nil
}

// The names of the settings that aren't values.
const (
	chartSetting        = "(the chart)"
	optionsSetting      = "helmOptions"
	postRendererSetting = "helmOptions.postrender"
)

func (r *Release) withEdits(ctx context.Context, spelled []config.Setting) (all []setting, err error) {
	for _, one := range spelled {
		s := setting{Setting: one, edit: record.NewEdit(r.Key(), one.Name, one.Hash)}
		if one.Secret != nil {
			if s.secret, err = r.look.Secrets.Resolve(ctx, secret.From(*one.Secret)); err != nil {
				return nil, err
			}
			s.edit = record.NewSecretEdit(r.Key(), one.Name, keyedHash(r.look.Record.Key, s.secret))
		}
		all = append(all, s)
	}
	return all, nil
}

// editsOf returns the edits of the settings that fit, or with a nil function of all.
func editsOf(settings []setting, fits func(setting) bool) record.Edits {
	edits := record.Edits{}
	for _, s := range settings {
		if fits == nil || fits(s) {
			edits = append(edits, s.edit)
		}
	}
	return edits
}

// recallSettings returns the settings of the last verified revision. Where its record doesn't have
// them, it notes those of today's settings that the values in Helm's record bear out.
func (r *Release) recallSettings(release, objects []setting) (record.Edits, error) {
	verified := r.Entry.LastVerified()
	switch {
	case verified == nil:
		return nil, nil
	case verified.Settings != nil || verified.Fingerprint == "":
	case verified.Fingerprint == r.Wanted.Revision.Fingerprint:
		verified.Settings = editsOf(release, nil)
	case slices.ContainsFunc(r.Helm, func(h plan.HelmRevision) bool { return h.Own && h.Number == verified.Status.Revision }):
		stored, err := r.storedAt(verified.Status.Revision)
		if err != nil {
			return nil, err
		}
		verified.Settings = r.settingsIn(stored.Config, verified.Audit.ChartDigest, release)
	}
	if verified.Change == "" && verified.ObjectSettings == nil {
		verified.ObjectSettings = editsOf(objects, func(s setting) bool {
			key, _, _ := strings.Cut(s.Name, " ")
			return r.Entry.Objects[key] == r.Wanted.Objects[key]
		})
	}
	r.Entry = r.Entry.With(*verified)
	return slices.Concat(verified.Settings, verified.ObjectSettings), nil
}

// settingsIn returns the settings that stored values had already, and one for each of those values that has since been removed.
func (r *Release) settingsIn(stored map[string]any, chartDigest string, settings []setting) record.Edits {
	old, wanted := values.FromAny(stored, values.Origin{}), values.FromAny(r.Spec.Values, values.Origin{})
	had := editsOf(settings, func(s setting) bool {
		if s.Path == nil {
			return s.Name != chartSetting || chartDigest == r.Spec.Chart.Digest
		}
		// A setting that is no chart value by itself, such as a stub domain, may be behind any difference.
		return wanted.Get(s.Path...) != nil && reflect.DeepEqual(old.Get(s.Path...).Any(), wanted.Get(s.Path...).Any())
	})
	removed := map[record.Edit]bool{}
	old.Walk(func(path values.Path, _ *values.Node) {
		if i := slices.IndexFunc(path, func(step string) bool { return strings.HasPrefix(step, "[") }); i >= 0 {
			path = path[:i]
		}
		if wanted.Get(path...) == nil && !slices.ContainsFunc(settings, func(s setting) bool { return s.Name == path.String() }) {
			removed[record.NewEdit(r.Key(), r.look.Secrets.Redact(path.String()), "unknown")] = true
		}
	})
	return append(had, slices.Sorted(maps.Keys(removed))...)
}

func hashOf(value any) string {
	text, _ := json.Marshal(value) // it is plain data
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:6])
}

func keyedHash(key, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// token stands for what is wanted and for what is live, in a saved plan. A cluster with no record has
// no key yet, so the key is the UID of its default namespace, which is in no plan, report or state.
func (r *Release) token(ctx context.Context, drift []Drift) (plan.Token, error) {
	namespace, err := r.look.Client.Typed().CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
	if err != nil {
		return plan.Token{}, err
	}
	live := fmt.Sprintln(r.Status)
	for _, object := range drift {
		live += object.Object.String() + "\n"
		for _, edit := range object.Edits {
			live += edit.Path.String() + "\n"
		}
	}
	key := string(namespace.UID)
	return plan.Token{Wanted: keyedHash(key, string(r.digest[:])+r.Spec.Beside.String()), Live: keyedHash(key, live)}, nil
}
