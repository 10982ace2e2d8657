package values

import "slices"

// Merge lays upper over lower as Helm merges values files: maps deeply, and
// anything else is replaced. A null is kept, so that it removes a chart default.
// An Append list adds to the list below it, and stays Append while there is none.
func Merge(lower, upper *Node) *Node {
	switch {
	case upper == nil:
		return lower
	case lower == nil:
		return upper
	case upper.Kind == Map && lower.Kind == Map:
		merged := lower.copyMap()
		merged.Origin, merged.Typed = upper.Origin, upper.Typed
		for key, field := range upper.Fields {
			merged.Fields[key] = Merge(lower.Fields[key], field)
		}
		return merged
	case upper.Append:
		below := lower.Items
		if lower.Kind == Scalar { // a setting such as no_proxy may be one string or a list
			below = []*Node{lower}
		}
		merged := *upper
		merged.Items, merged.Append = slices.Concat(below, upper.Items), lower.Append
		return &merged
	}
	return upper
}

// Chart is what fleet knows of a chart when it finishes the values for it.
type Chart struct {
	Version string
	// Defaults is the chart's values.yaml, over those of its subcharts.
	Defaults map[string]any
	// Mentions tells whether the templates have a word. It may be nil.
	Mentions func(word string) bool
	// Namespace is the release's.
	Namespace string
}

// ChartDefault is the origin of a value that was copied from the chart's values.yaml.
var ChartDefault = Origin{File: "the chart's default"}

// Default returns the chart's own value at path, or nil.
func (c Chart) Default(path ...string) *Node {
	var value any = c.Defaults
	for _, key := range path {
		fields, _ := value.(map[string]any)
		if value = fields[key]; value == nil {
			return nil
		}
	}
	return FromAny(value, ChartDefault)
}

// Effective returns what the chart's templates will see at path, given these values.
func (c Chart) Effective(n *Node, path ...string) *Node {
	for _, key := range path {
		if n != nil && n.Kind != Map {
			return nil
		}
		n = n.Get(key)
	}
	if n != nil && n.Kind != Map && !n.Append {
		return n
	}
	return Merge(c.Default(path...), n)
}

// ResolveAppends adds each list that is still Append to the chart's default list.
func (c Chart) ResolveAppends(n *Node) *Node {
	return c.resolveAppends(n, make([]string, 0, 8))
}

func (c Chart) resolveAppends(n *Node, path []string) *Node {
	if n == nil {
		return nil
	}
	if n.Append {
		below := c.Default(path...)
		if below == nil {
			below = &Node{}
		}
		return Merge(below, n)
	}
	resolved := n
	for key, field := range n.Fields {
		if field.Kind == Map || field.Append {
			resolved = resolved.With([]string{key}, c.resolveAppends(field, append(path, key)))
		}
	}
	return resolved
}
