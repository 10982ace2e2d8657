// Package values holds raw chart values together with the place where each was
// written, and merges them as Helm does.
package values

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// Origin is where a value was written. The zero Origin is a default of fleet's.
type Origin struct {
	File         string
	Line, Column int
}

// String gives file:line.
func (o Origin) String() string {
	switch {
	case o.File == "":
		return "fleet's default"
	case o.Line == 0:
		return o.File
	}
	return fmt.Sprintf("%s:%d", o.File, o.Line)
}

// Kind is a node's shape.
type Kind uint8

// The shapes of a node.
const (
	Null Kind = iota
	Scalar
	Map
	List
)

// Node is one value. Nodes are shared between clusters, so a node is never
// changed once it is built. A nil *Node is an absent value, and every method takes it.
type Node struct {
	Kind Kind
	// Secret marks a string that holds a placeholder, alone or within other text, until it is resolved.
	Secret bool
	// Append marks a list that adds to the list below it.
	Append bool
	// Typed marks a value that came from typed settings, which fleet translates and checks.
	Typed bool
	// Value is a Scalar's string, float64 or bool.
	Value any
	// Fields are a Map's entries.
	Fields map[string]*Node
	// Items are a List's elements.
	Items  []*Node
	Origin Origin
	// Spelling is set only where a ${{ }} was filled in, and only for a reader that asked for it.
	Spelling *Spelling
}

// FromAny builds nodes from decoded JSON or YAML. A *Node within v is kept as it is.
// It panics on any other type; Encode takes those.
func FromAny(v any, origin Origin) *Node {
	switch v := v.(type) {
	case nil:
		return &Node{Origin: origin}
	case *Node:
		return v
	case string, bool, float64:
		return &Node{Kind: Scalar, Value: v, Origin: origin}
	case int:
		return FromAny(float64(v), origin)
	case int64:
		return FromAny(float64(v), origin)
	case uint64:
		return FromAny(float64(v), origin)
	case map[string]any:
		fields := make(map[string]*Node, len(v))
		for key, field := range v {
			if node := FromAny(field, origin); node != nil {
				fields[key] = node
			}
		}
		return &Node{Kind: Map, Fields: fields, Origin: origin}
	case []any:
		items := make([]*Node, len(v))
		for i, item := range v {
			items[i] = FromAny(item, origin)
		}
		return &Node{Kind: List, Items: items, Origin: origin}
	}
	panic(fmt.Sprintf("values.FromAny: %T is not a decoded JSON value", v))
}

// Encode builds nodes from a Go value's JSON form.
func Encode(v any, origin Origin) (*Node, error) {
	text, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	var decoded any
	if err := json.Unmarshal(text, &decoded); err != nil {
		return nil, err
	}
	return FromAny(decoded, origin), nil
}

// Any returns a fresh copy in the form of Helm's values: numbers are float64, and nulls are kept.
func (n *Node) Any() any {
	switch {
	case n.Is(Scalar):
		return n.Value
	case n.Is(Map):
		fields := make(map[string]any, len(n.Fields))
		for key, field := range n.Fields {
			fields[key] = field.Any()
		}
		return fields
	case n.Is(List):
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = item.Any()
		}
		return items
	}
	return nil
}

// Is tells whether the node is present and of that kind.
func (n *Node) Is(kind Kind) bool { return n != nil && n.Kind == kind }

// IsSet tells whether the node is present and not null.
func (n *Node) IsSet() bool { return n != nil && n.Kind != Null }

// IsTyped tells whether the node is set, and came from typed settings.
func (n *Node) IsTyped() bool { return n.IsSet() && n.Typed }

// Truthy tells whether a chart's `if` would take the value: it is not null, false, 0 or empty.
func (n *Node) Truthy() bool {
	if n.Is(Scalar) {
		return n.Value != false && n.Value != "" && n.Value != 0.0
	}
	return n != nil && len(n.Fields)+len(n.Items) > 0
}

// Text returns a scalar as text, and "" for anything else.
func (n *Node) Text() string {
	if !n.Is(Scalar) {
		return ""
	}
	switch value := n.Value.(type) {
	case string:
		return value
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return fmt.Sprint(n.Value)
}

// Keys returns a map's keys in order.
func (n *Node) Keys() []string {
	if !n.Is(Map) {
		return nil
	}
	return slices.Sorted(maps.Keys(n.Fields))
}

// Elements returns a list's items, and nothing for anything else.
func (n *Node) Elements() []*Node {
	if !n.Is(List) {
		return nil
	}
	return n.Items
}

// Get returns the node at a path of map keys, or nil.
func (n *Node) Get(path ...string) *Node {
	for _, key := range path {
		if n == nil {
			return nil
		}
		n = n.Fields[key]
	}
	return n
}

// With returns a copy with value at path, making maps on the way. A nil value removes the key.
func (n *Node) With(path []string, value *Node) *Node {
	if len(path) == 0 {
		return value
	}
	if value == nil {
		return n.Without(path)
	}
	if !n.Is(Map) {
		n = &Node{Kind: Map, Origin: value.Origin, Typed: value.Typed}
	}
	old := n.Fields[path[0]]
	field := old.With(path[1:], value)
	if field == old {
		return n
	}
	changed := n.copyMap()
	changed.Fields[path[0]] = field
	return changed
}

// Without returns a copy that lacks path.
func (n *Node) Without(path []string) *Node {
	if len(path) == 0 {
		return nil
	}
	if n.Get(path...) == nil {
		return n
	}
	changed := n.copyMap()
	if field := n.Fields[path[0]].Without(path[1:]); field != nil {
		changed.Fields[path[0]] = field
	} else {
		delete(changed.Fields, path[0])
	}
	return changed
}

func (n *Node) copyMap() *Node {
	changed := *n
	changed.Fields = make(map[string]*Node, len(n.Fields)+1)
	maps.Copy(changed.Fields, n.Fields)
	return &changed
}
