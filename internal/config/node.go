package config

import (
	"slices"
	"strconv"
	"sync/atomic"

	"fleet/internal/values"
)

// node is a value as it is written, once aliases and merge keys are followed.
// It keeps a scalar's text, since only the type that is wanted there tells
// whether 1.10 is a number. The methods that look things up take a nil node.
type node struct {
	kind values.Kind
	at   Origin
	// text is a scalar as typed, and value is what Helm would make of it.
	text  string
	value any
	// tag is a YAML tag that means nothing here, such as !canary.
	tag    string
	quoted bool
	// filled marks a scalar that came out of a ${{ }}.
	filled bool
	// templated tells that there is a ${{ }} at or below the node.
	templated bool

	entries []entry
	items   []*node

	// size and height count what aliases expand to.
	size, height int
	// decoded spares every cluster from checking the parts that they all share.
	decoded atomic.Pointer[decoded]
}

type entry struct {
	key, value *node
	// overruled is what a merge key that follows the entry offers for it. YAML
	// says that it loses, but in Helm's parser it wins.
	overruled *node
}

func (n *node) isSet() bool { return n != nil && n.kind != values.Null }

// isBlank tells whether the node's key has nothing at all after it.
func (n *node) isBlank() bool { return n.kind == values.Null && n.text == "" }

func (n *node) origin() Origin {
	if n == nil {
		return Origin{}
	}
	return n.at
}

func (n *node) fields() []entry {
	if n == nil {
		return nil
	}
	return n.entries
}

func (n *node) get(key string) *node {
	for _, e := range n.fields() {
		if e.key.text == key {
			return e.value
		}
	}
	return nil
}

// item returns a list's element, or the node itself where one value stands for a list.
func (n *node) item(i int) *node {
	if n == nil || i >= len(n.items) {
		return n
	}
	return n.items[i]
}

// originOf returns the place of the value at path, or of the last thing on the way to it.
func (n *node) originOf(path ...string) Origin {
	for _, key := range path {
		next := n.get(key)
		if next == nil {
			break
		}
		n = next
	}
	return n.origin()
}

// lacks tells whether a key is missing or empty. One that is misspelled is reported as that, and not again.
func (n *node) lacks(key string, valid []string) bool {
	if value := n.get(key); value != nil {
		return !value.isSet() || value.kind == values.Scalar && value.text == "" && value.tag == ""
	}
	return !slices.ContainsFunc(n.fields(), func(e entry) bool {
		return !slices.Contains(valid, e.key.text) && Nearest(e.key.text, valid) == key
	})
}

// mapOf builds a map from entries of others.
func mapOf(at Origin, entries []entry) *node {
	n := &node{kind: values.Map, at: at, entries: entries, size: 1}
	for _, e := range entries {
		n.templated = n.templated || e.key.templated || e.value.templated
		n.size += e.key.size + e.value.size
	}
	return n
}

// keeping returns the map with only the keys that keep accepts.
func (n *node) keeping(keep func(key string) bool) *node {
	return mapOf(n.at, slices.DeleteFunc(slices.Clone(n.entries), func(e entry) bool { return !keep(e.key.text) }))
}

// meant is a scalar's value where a number or a boolean is wanted. Filled-in text is read as if it were typed there.
func (n *node) meant() any {
	if n.filled {
		return plainValue(n.text)
	}
	return n.value
}

// losesDigits tells whether the number would not print as it was typed, as with 1.10 and 012345.
func losesDigits(text string, value any) bool {
	number, ok := value.(float64)
	return ok && strconv.FormatFloat(number, 'f', -1, 64) != text
}

// describe says what was found without quoting it, since it might be a password.
func (n *node) describe() string {
	switch n.kind {
	case values.Map:
		return "a map"
	case values.List:
		return "a list"
	case values.Null:
		return "nothing"
	}
	switch n.meant().(type) {
	case bool:
		return "true or false"
	case float64:
		return "a number"
	}
	if n.quoted {
		return "text in quotes"
	}
	return "text"
}
