// Package translate holds what the add-ons share in turning typed settings into
// chart values: renaming, refusing, mirroring images and minding chart versions.
package translate

import (
	"fmt"
	"slices"
	"strings"

	"fleet/internal/values"
)

// Draft is a set of values under translation, and what was refused so far.
// Its methods take dotted paths.
type Draft struct {
	Values   *values.Node
	Problems []values.Problem
	// Chart is known only once the layers are merged.
	Chart values.Chart
}

// Layer starts on one layer's typed settings, and marks them as typed.
func Layer(typed *values.Node) *Draft { return &Draft{Values: Typed(typed)} }

// Typed returns a copy in which every value is marked as typed.
func Typed(n *values.Node) *values.Node {
	if n == nil {
		return nil
	}
	marked := *n
	marked.Typed = true
	if n.Fields != nil {
		marked.Fields = make(map[string]*values.Node, len(n.Fields))
		for key, field := range n.Fields {
			marked.Fields[key] = Typed(field)
		}
	}
	marked.Items = slices.Clone(n.Items)
	for i, item := range n.Items {
		marked.Items[i] = Typed(item)
	}
	return &marked
}

// Merged starts on the merged layers.
func Merged(merged *values.Node, chart values.Chart) *Draft {
	if !merged.Is(values.Map) {
		merged = &values.Node{Kind: values.Map}
	}
	return &Draft{Values: chart.ResolveAppends(merged), Chart: chart}
}

func steps(path string) []string { return strings.Split(path, ".") }

// Get returns what the layers say at path.
func (d *Draft) Get(path string) *values.Node { return d.Values.Get(steps(path)...) }

// Effective returns what the chart will see at path, its own default included.
func (d *Draft) Effective(path string) *values.Node {
	return d.Chart.Effective(d.Values, steps(path)...)
}

// Set puts a value at path.
func (d *Draft) Set(path string, value *values.Node) { d.Values = d.Values.With(steps(path), value) }

// Take removes and returns the typed value at path, with any maps that this leaves
// empty. A raw value is not fleet's to touch: it stays, and the result is nil.
func (d *Draft) Take(path string) *values.Node {
	at := steps(path)
	taken := d.Values.Get(at...)
	if taken == nil || !taken.Typed {
		return nil
	}
	for len(at) > 1 && len(d.Values.Get(at[:len(at)-1]...).Fields) == 1 {
		at = at[:len(at)-1]
	}
	d.Values = d.Values.Without(at)
	return taken
}

// Refuse records a problem with a value.
func (d *Draft) Refuse(value *values.Node, path, format string, args ...any) {
	d.Problems = append(d.Problems, values.Problem{Origin: value.Origin, Path: path, Message: fmt.Sprintf(format, args...)})
}

// RefuseSet refuses whatever is at path.
func (d *Draft) RefuseSet(path, message string) {
	if value := d.Take(path); value.IsSet() {
		d.Refuse(value, path, "%s", message)
	}
}

// RefuseOther refuses anything at path but the chart's default, which a pasted values.yaml holds.
func (d *Draft) RefuseOther(path string, harmless any, message string) {
	if value := d.Get(path); value.IsSet() && value.Value != harmless {
		d.Refuse(value, path, "%s", message)
	}
}

// Rename gives a value the chart's name for it.
func (d *Draft) Rename(from, to string) { d.Add(to, d.Take(from), from) }

// Add puts a value that was written as spelling at path. Where the layer has both
// spellings, maps and lists are joined, and scalars must agree.
func (d *Draft) Add(path string, value *values.Node, spelling string) {
	if value != nil {
		d.Set(path, d.join(d.Get(path), value, path, spelling))
	}
}

func (d *Draft) join(old, added *values.Node, path, spelling string) *values.Node {
	switch {
	case blank(old):
		return added
	case blank(added):
		return old
	case old.Is(values.Map) && added.Is(values.Map):
		for _, key := range added.Keys() {
			old = old.With([]string{key}, d.join(old.Get(key), added.Get(key), path+"."+key, spelling))
		}
	case old.Is(values.List) && added.Is(values.List):
		joined := *old
		joined.Items, joined.Append = slices.Concat(old.Items, added.Items), old.Append && added.Append
		return &joined
	case old.Kind != added.Kind || old.Value != added.Value:
		d.Refuse(added, spelling, "disagrees with %s, which it is another spelling of; keep only one of them", path)
	}
	return old
}

// blank tells whether a value says nothing, as the placeholders in a chart's values.yaml do.
func blank(n *values.Node) bool {
	return !n.Truthy() && (!n.Is(values.Scalar) || n.Value == "")
}

// DropIdleNulls removes the typed nulls that have no chart default to remove. They have
// done their work on the layers below, and a chart's schema or hasKey would trip on them.
func (d *Draft) DropIdleNulls() { d.Values = dropIdleNulls(d.Values, d.Chart.Defaults) }

func dropIdleNulls(n *values.Node, defaults map[string]any) *values.Node {
	kept := n
	for key, field := range n.Fields {
		switch {
		case field.Kind == values.Map:
			below, _ := defaults[key].(map[string]any)
			kept = kept.With([]string{key}, dropIdleNulls(field, below))
		case field.Kind == values.Null && field.Typed && defaults[key] == nil:
			kept = kept.Without([]string{key})
		}
	}
	return kept
}

// From builds a value that stands where source was written.
func From(source *values.Node, value any) *values.Node {
	return Typed(values.FromAny(value, source.Origin))
}

// Text builds a string out of sources. It stands where the first was written, and is secret if any is.
func Text(text string, sources ...*values.Node) *values.Node {
	node := From(sources[0], text)
	node.Secret = slices.ContainsFunc(sources, func(n *values.Node) bool { return n != nil && n.Secret })
	return node
}

// Join builds one string of prefix and a list's items. Empty items are left out.
func Join(prefix string, list *values.Node, separator string) *values.Node {
	var texts []string
	for _, item := range list.Items {
		if text := item.Text(); text != "" {
			texts = append(texts, text)
		}
	}
	return Text(prefix+strings.Join(texts, separator), append([]*values.Node{list}, list.Items...)...)
}

// WithItems returns a copy of a list with other items.
func WithItems(list *values.Node, items []*values.Node) *values.Node {
	changed := *list
	changed.Items = items
	return &changed
}

// Each returns a list with every item passed through change. Anything but a list is returned as it is.
func Each(list *values.Node, change func(i int, item *values.Node) *values.Node) *values.Node {
	if !list.Is(values.List) {
		return list
	}
	items := make([]*values.Node, len(list.Items))
	for i, item := range list.Items {
		items[i] = change(i, item)
	}
	return WithItems(list, items)
}

// PullSecrets turns the bare names in the list at path into {name: ...}.
func (d *Draft) PullSecrets(path string) {
	d.Set(path, Each(d.Get(path), func(_ int, secret *values.Node) *values.Node {
		if secret.Is(values.Scalar) {
			return From(secret, map[string]any{"name": secret})
		}
		return secret
	}))
}

// FixedProbes refuses the parts of each probe that the charts don't read.
func (d *Draft) FixedProbes(paths ...string) {
	for _, path := range paths {
		if d.Get(path) == nil {
			continue
		}
		for _, part := range []string{"exec", "grpc", "httpGet", "tcpSocket", "terminationGracePeriodSeconds"} {
			d.RefuseSet(path+"."+part, "the chart fixes this part of the probe; remove it, and set only "+
				"initialDelaySeconds, periodSeconds, timeoutSeconds, successThreshold and failureThreshold")
		}
	}
}

// Verbatim is the translator of an add-on whose settings are spelled as its chart's values are.
type Verbatim struct{}

// SettingsToValues changes no setting.
func (Verbatim) SettingsToValues(typed *values.Node) (*values.Node, []values.Problem) {
	return Typed(typed), nil
}

// ValuesToRelease changes no value, and has no objects.
func (Verbatim) ValuesToRelease(merged *values.Node, chart values.Chart) (*values.Node, []*values.Node, []values.Problem) {
	return Merged(merged, chart).Values, nil, nil
}
