package config

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"fleet/internal/addon/spec"
	"fleet/internal/addon/translate"
	"fleet/internal/secret"
	"fleet/internal/values"
)

// Values are an add-on's final chart values on one cluster, and the
// objects that go beside its release. Their secrets are not resolved yet.
type Values struct {
	// Warnings name the raw keys that the chart doesn't know.
	Warnings []string
	// Objects are in the order in which they are written, and in which Masked, Resolve and Fill return them.
	Objects []Object

	final, registry *values.Node
	origin          Origin
	references      *references
	// addon, chart and mirrored are what the values were made from.
	addon    *Addon
	chart    values.Chart
	mirrored bool
}

// Values merges the add-on's layers for a chart. The error is Problems. Nothing
// is kept between calls, and they may run concurrently.
func (a *Addon) Values(chart values.Chart) (*Values, error) { return a.values(chart, true) }

// Unmirrored is Values as they would be with no imageRegistry.
func (a *Addon) Unmirrored(chart values.Chart) (*Values, error) { return a.values(chart, false) }

func (a *Addon) values(chart values.Chart, mirrored bool) (*Values, error) {
	if chart.Namespace == "" {
		chart.Namespace = a.Helm.Namespace
	}
	d := &decoder{sources: a.sources, scope: a.scope}
	v := &Values{origin: a.Origin, references: a.sources.references, addon: a, chart: chart, mirrored: mirrored}
	merged, declared := a.merge(d, mirrored)
	if len(d.problems) == 0 {
		v.final, v.Objects = a.finish(d, merged, declared, chart)
		v.registry = registryOf(merged)
	}
	var found findings
	for _, p := range d.problems {
		found.addFor("", p)
	}
	if err := found.err(); err != nil {
		return nil, err
	}
	v.Warnings = unknownKeys(merged, a.Kind, chart)
	return v, nil
}

// merge lays the add-on's layers over its defaults. Declared is what they have under `objects`.
func (a *Addon) merge(d *decoder, mirrored bool) (merged, declared *values.Node) {
	merged = a.Kind.Defaults
	for _, layer := range a.layers {
		part := layer.on(d)
		for _, upper := range part.values {
			merged = values.Merge(merged, upper)
		}
		declared = values.Merge(declared, part.objects)
	}
	for _, key := range registryKeys {
		if !mirrored && merged.Get(key).IsTyped() {
			merged = merged.Without([]string{key})
		}
	}
	return merged, declared
}

// registryKeys are the places at which an add-on's merged values may have imageRegistry.
var registryKeys = []string{"imageRegistry", spec.RegistryKey}

// registryOf returns nil where there is none. The add-on reports one that is misspelt.
func registryOf(merged *values.Node) *values.Node {
	d := translate.Draft{Values: merged}
	return cmp.Or(d.RegistryAt(registryKeys[0]), d.RegistryAt(registryKeys[1]))
}

// finish makes the release's values and its objects of the merged layers.
func (a *Addon) finish(d *decoder, merged, declared *values.Node, chart values.Chart) (*values.Node, []Object) {
	final, typed, problems := a.Kind.ValuesToRelease(merged, chart)
	d.refuse(problems, a.Origin)
	return final, a.objects(d, typed, declared, registryOf(merged))
}

// Masked returns a fresh copy with a word such as (secret:env:TOKEN) for each secret.
func (v *Values) Masked() (chartValues map[string]any, objects []map[string]any) {
	return v.export(v.references.mask)
}

// Resolve returns a fresh copy with the secrets in it. The error names every reference that failed.
func (v *Values) Resolve(ctx context.Context, resolver *secret.Resolver) (chartValues map[string]any, objects []map[string]any, err error) {
	var failures []error
	chartValues, objects = v.Fill(func(ref secret.Ref) string {
		resolved, err := resolver.Resolve(ctx, secret.From(ref))
		if err != nil && !slices.ContainsFunc(failures, func(known error) bool { return known.Error() == err.Error() }) {
			failures = append(failures, err)
		}
		return resolved
	})
	if len(failures) > 0 {
		slices.SortFunc(failures, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
		return nil, nil, errors.Join(failures...)
	}
	return chartValues, objects, nil
}

// Fill returns a fresh copy with the caller's text in the place of each secret.
func (v *Values) Fill(with func(secret.Ref) string) (chartValues map[string]any, objects []map[string]any) {
	return v.export(func(text string) string { return v.references.replace(text, with) })
}

func (v *Values) export(fill func(string) string) (chartValues map[string]any, objects []map[string]any) {
	asMap := func(n *values.Node) map[string]any {
		if object, ok := fillStrings(n.Any(), fill).(map[string]any); ok {
			return object
		}
		return map[string]any{}
	}
	for _, object := range v.Objects {
		objects = append(objects, asMap(object.node))
	}
	return asMap(v.final), objects
}

// fillStrings changes value in place.
func fillStrings(value any, fill func(string) string) any {
	switch typed := value.(type) {
	case string:
		if strings.Contains(typed, placeholderStart) {
			return fill(typed)
		}
	case map[string]any:
		for key, field := range typed {
			typed[key] = fillStrings(field, fill)
		}
	case []any:
		for i, item := range typed {
			typed[i] = fillStrings(item, fill)
		}
	}
	return value
}

// HasRegistry tells whether an imageRegistry applies.
func (v *Values) HasRegistry() bool { return v.registry != nil }

// IsMirrored tells whether an image is in the imageRegistry. With none, or one that is a secret, every image counts.
func (v *Values) IsMirrored(image string) bool {
	return v.registry == nil || v.registry.Secret || strings.HasPrefix(image, v.registry.Text()+"/")
}

// SecretPaths lists the chart values that hold a secret. A list's index is written in decimal.
func (v *Values) SecretPaths() [][]string { return secretPaths(v.final, nil) }

func secretPaths(n *values.Node, path []string) [][]string {
	if strings.Contains(n.Text(), placeholderStart) {
		return [][]string{slices.Clone(path)}
	}
	var paths [][]string
	for _, key := range n.Keys() {
		paths = append(paths, secretPaths(n.Fields[key], append(path, key))...)
	}
	for i, item := range n.Elements() {
		paths = append(paths, secretPaths(item, append(path, strconv.Itoa(i)))...)
	}
	return paths
}

// Source returns the file:line that set the chart value at path. For a value that
// no file sets, it is that of the nearest map or list around it, or else the add-on's.
func (v *Values) Source(path ...string) string {
	source, n := v.origin, v.final
	for _, step := range path {
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(n.Elements()) {
			n = n.Items[i]
		} else {
			n = n.Get(step)
		}
		if n != nil && n.Origin.Line > 0 {
			source = n.Origin
		}
	}
	return source.String()
}

// Explained is one value and where it was set.
type Explained struct {
	// Path is written as in servers[0].port.
	Path string `json:"path"`
	// Value is one line of JSON, with its secrets masked.
	Value  string `json:"value"`
	Source string `json:"source"`
}

// Explain lists every chart value in order, and then those of each object under its key.
func (v *Values) Explain() []Explained {
	var all []Explained
	explain := func(prefix string, n *values.Node) {
		n.Walk(func(path values.Path, leaf *values.Node) {
			var text strings.Builder
			encoder := json.NewEncoder(&text)
			encoder.SetEscapeHTML(false)
			_ = encoder.Encode(fillStrings(leaf.Any(), v.references.mask)) // every decoded value encodes
			all = append(all, Explained{prefix + path.String(), strings.TrimSpace(text.String()), leaf.Origin.String()})
		})
	}
	explain("", v.final)
	for _, object := range v.Objects {
		explain(object.Key+" ", object.node)
	}
	return all
}
