package inspect

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/release"

	"fleet/internal/diff"
	"fleet/internal/survey"
	"fleet/internal/values"
)

// The run knows the secrets that the file names today. These find the others that a diff could show.

// hideStored hides a stored revision's secrets: those at the paths in the record,
// and in somebody else's revision all that isn't known to be harmless.
func (r *Release) hideStored(stored *release.Release) {
	old := values.FromAny(stored.Config, values.Origin{})
	for _, applied := range r.Entry.Revisions {
		if r.Applied == nil || applied == r.Applied {
			for _, path := range applied.SecretPaths {
				r.cluster.Secrets.Add(leaves(at(old, path).Any())...)
			}
		}
	}
	if r.Applied == nil || r.Applied.Fingerprint == "" {
		r.cluster.Secrets.Add(slices.DeleteFunc(survey.Unvouched(stored.Config), r.written)...)
	}
}

func at(node *values.Node, path []string) *values.Node {
	for _, step := range path {
		if index, err := strconv.Atoi(step); err == nil && index < len(node.Elements()) {
			node = node.Elements()[index]
		} else {
			node = node.Get(step)
		}
	}
	return node
}

// written tells whether the file itself holds a text, which then is no secret.
func (r *Release) written(text string) bool {
	return slices.ContainsFunc(leaves(r.plain), func(leaf string) bool { return strings.Contains(leaf, text) })
}

// hideDerived hides what a chart makes of a secret, such as a hash or a part of it:
// whatever differs from a render with placeholders.
func (a *Addon) hideDerived(ctx context.Context, masked *Wanted) {
	if len(a.Wanted.Settings.SecretPaths()) == 0 {
		return
	}
	plain, err := masked.Render(ctx, Capabilities{})
	resolved, resolvedErr := a.Wanted.Render(ctx, Capabilities{})
	if err != nil || resolvedErr != nil {
		return // the chart refuses a placeholder, so there is nothing to compare with
	}
	for _, object := range resolved.Objects {
		other := counterpart(plain.Objects, object.Ref)
		if other == nil || other.Digest == object.Digest {
			continue
		}
		edits, _ := diff.Between(other, object)
		for _, edit := range edits {
			known := leaves(edit.From)
			a.cluster.Secrets.Add(slices.DeleteFunc(leaves(edit.To), func(text string) bool {
				return slices.Contains(known, text) || a.cluster.Secrets.Redact(text) != text
			})...)
		}
	}
}

// hideLive hides the live side of an issuer's diff where the issuer has held a secret.
func (a *Addon) hideLive(drift Drift) {
	if !slices.Contains(a.Entry.SecretExtras, ExtraKey(drift.Object.Ref)) {
		return
	}
	wanted := leaves(drift.Wanted)
	for _, edit := range drift.Edits {
		a.cluster.Secrets.Add(slices.DeleteFunc(leaves(edit.From), func(text string) bool { return slices.Contains(wanted, text) })...)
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
