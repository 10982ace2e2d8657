package config

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"fleet/internal/values"
)

// decoder checks nodes against Go types, and turns them into values. What it
// refuses it leaves out, so that the rest can still be checked.
type decoder struct {
	*sources
	// scope fills in ${{ }}. Without one, only their syntax is checked and they are left out.
	scope    *scope
	problems []Problem
	// keepsSpelling has each value that comes out of a ${{ }} remember how it was written.
	keepsSpelling bool
	// expanding is the chain of vars being filled in, and expansions counts them all.
	expanding  []string
	expansions int
	// spent is the size of the settings so far, and lastSpentAt is where it last grew.
	spent       int
	lastSpentAt Origin
}

// place is where a node stands.
type place struct {
	// key names the place in messages.
	key   string
	addon string
	rules rules
}

func (p place) under(key string) place {
	p.key = key
	return p
}

func (p place) allows(r rules) bool { return p.rules&r != 0 }

// decoded is a node's value as one type at one place. The place has no key, which only messages use.
type decoded struct {
	typ   reflect.Type
	place place
	value *values.Node
}

func (d *decoder) fail(at Origin, format string, args ...any) *values.Node {
	d.problems = append(d.problems, Problem{at, fmt.Sprintf(format, args...)})
	return nil
}

// givenUp tells that there are more problems than will be shown. It repeats the last, since callers count them to see a failure.
func (d *decoder) givenUp() bool {
	if len(d.problems) <= maxProblems {
		return false
	}
	d.problems = append(d.problems, d.problems[len(d.problems)-1])
	return true
}

func (d *decoder) mismatch(n *node, want string, p place) *values.Node {
	advice := ""
	if len(n.entries) == 1 && strings.HasPrefix(n.entries[0].key.text, "$") {
		advice = hint(n.entries[0].key.text, directives)
	}
	return d.fail(n.at, "%s: want %s, found %s%s", p.key, want, n.describe(), advice)
}

func (d *decoder) decode(n *node, t reflect.Type, p place) *values.Node {
	if d.givenUp() {
		return nil
	}
	t = pointee(t)
	if n.templated || n.kind == values.Scalar {
		return d.dispatch(n, t, p)
	}
	if known := n.decoded.Load(); known != nil && known.typ == t && known.place == p.under("") {
		return known.value
	}
	before := len(d.problems)
	value := d.dispatch(n, t, p)
	if len(d.problems) == before {
		n.decoded.Store(&decoded{t, p.under(""), value})
	}
	return value
}

func (d *decoder) dispatch(n *node, t reflect.Type, p place) *values.Node {
	switch {
	case t == addonsType:
		return nil // each layer checks its own
	case n.kind == values.Null:
		return newValue(n, values.Null, p)
	case n.kind == values.Scalar && n.templated:
		return d.fillIn(n, t, p)
	case n.directive() != "":
		return d.directive(n, t, p)
	case n.tag != "" && (t != anyType || !p.allows(layered)): // among raw values, Helm drops the tag
		return d.fail(n.at, "%s: YAML reads a leading ! as a tag; put the value in quotes", p.key)
	case t == anyType:
		return d.raw(n, p)
	case t == textType:
		return d.scalar(n, stringType, p)
	}
	switch s := shapeOf(t); {
	case s.forms != nil:
		return d.oneOf(n, t, s, p)
	case n.kind != kindOf(t):
		return d.mismatch(n, wanted(t), p)
	case t.Kind() == reflect.Struct:
		return d.object(n, s, p)
	case t.Kind() == reflect.Map:
		return d.dictionary(n, t.Elem(), p)
	case t.Kind() == reflect.Slice:
		return d.list(n, t.Elem(), p)
	default:
		return d.scalar(n, t, p)
	}
}

func kindOf(t reflect.Type) values.Kind {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return values.Map
	case reflect.Slice:
		return values.List
	default:
		return values.Scalar
	}
}

func newValue(n *node, kind values.Kind, p place) *values.Node {
	return &values.Node{Kind: kind, Origin: n.at, Typed: p.allows(typed)}
}

func newScalar(n *node, value any, p place) *values.Node {
	scalar := newValue(n, values.Scalar, p)
	text, _ := value.(string)
	scalar.Value, scalar.Secret = value, strings.Contains(text, placeholderStart)
	return scalar
}

// raw takes a node as Helm's parser would.
func (d *decoder) raw(n *node, p place) *values.Node {
	switch n.kind {
	case values.Map:
		return d.dictionary(n, anyType, p)
	case values.List:
		return d.list(n, anyType, p)
	}
	if number, ok := n.value.(float64); ok && (math.IsInf(number, 0) || math.IsNaN(number)) {
		return d.fail(n.at, "%s: Helm takes no infinity or NaN; put it in quotes if it is text", p.key)
	}
	return newScalar(n, n.value, p)
}

func (d *decoder) scalar(n *node, t reflect.Type, p place) *values.Node {
	if n.kind != values.Scalar {
		return d.mismatch(n, wanted(t), p)
	}
	if t.Kind() == reflect.String {
		return newScalar(n, n.text, p)
	}
	// Only a number or a boolean fits here, so quotes around one can mean nothing else.
	switch value := plainValue(n.text).(type) {
	case bool:
		if t.Kind() == reflect.Bool {
			return newScalar(n, value, p)
		}
	case float64:
		if t.Kind() == reflect.Bool {
			break
		}
		if !holds(t, value) {
			return d.fail(n.at, "%s: want %s that fits in %s, found %s", p.key, wanted(t), t.Kind(), n.text)
		}
		return newScalar(n, value, p)
	}
	return d.mismatch(n, wanted(t), p)
}

// holds tells whether a numeric type can take the number exactly.
func holds(t reflect.Type, number float64) bool {
	zero := reflect.Zero(t)
	whole := number == math.Trunc(number) && math.Abs(number) < math.MaxInt64
	switch {
	case zero.CanInt():
		return whole && !zero.OverflowInt(int64(number))
	case zero.CanUint():
		return whole && number >= 0 && !zero.OverflowUint(uint64(number))
	default:
		return !math.IsInf(number, 0) && !math.IsNaN(number)
	}
}

func (d *decoder) object(n *node, s *shape, p place) *values.Node {
	object := newValue(n, values.Map, p)
	object.Fields = make(map[string]*values.Node, len(n.entries))
	for _, e := range n.entries {
		key := e.key.text
		f, known := s.fields[key]
		switch {
		case d.givenUp():
			return object
		case !known && s.isChart && (key == "values" || Nearest(key, s.keys) == ""):
			d.fail(e.key.at, "unknown key %q in %s; a chart's values go under helmOptions.values, and its version and namespace under helmOptions", key, p.key)
		case !known:
			d.fail(e.key.at, "unknown key %q in %s%s", key, p.key, hint(key, s.keys))
		case f.own && !slices.Contains(d.probedBy(key), p.addon):
			d.fail(e.key.at, "%s.%s is for %s only", p.key, key, cmp.Or(strings.Join(d.probedBy(key), " and "), "another add-on"))
		case e.value.isBlank() && isSection(f.typ):
			// A section whose lines are all commented out removes nothing.
		default:
			if value := d.field(e.value, f, place{key, p.addon, p.rules | f.grants}); value != nil {
				object.Fields[key] = value
			}
		}
	}
	if !p.allows(layered) {
		for _, key := range s.keys {
			if s.fields[key].required && n.lacks(key, s.keys) {
				d.fail(n.originOf(key), "%s: %s is required", p.key, key)
			}
		}
	}
	return object
}

func (d *decoder) field(n *node, f field, p place) *values.Node {
	value := d.decode(n, f.typ, p)
	if f.enum != nil && value.Is(values.Scalar) && !value.Secret && !slices.Contains(f.enum, value.Text()) {
		return d.fail(n.at, "%s: unknown value %q%s", p.key, value.Text(), hint(value.Text(), f.enum))
	}
	return value
}

func (d *decoder) dictionary(n *node, element reflect.Type, p place) *values.Node {
	dictionary := newValue(n, values.Map, p)
	dictionary.Fields = make(map[string]*values.Node, len(n.entries))
	for _, e := range n.entries {
		key, written := e.key.text, e.value
		if element == anyType && !p.allows(typed) {
			key, written = helmKey(e.key), e.helmValue()
		}
		value := d.decode(written, element, p.under(key))
		if e.key.templated {
			filled := d.decode(e.key, stringType, place{key: p.key, rules: p.rules & templates})
			if filled == nil {
				continue
			}
			if key = filled.Text(); dictionary.Fields[key] != nil || n.get(key) != nil {
				d.fail(e.key.at, "duplicate key %q, once this one is filled in", key)
			}
			if d.keepsSpelling {
				value = value.UnderKey(filled)
			}
		}
		if value != nil {
			dictionary.Fields[key] = value
		}
	}
	return dictionary
}

// helmKey spells a key as Helm does on its way through JSON: on is "true", and 0x10 is "16".
func helmKey(key *node) string {
	switch value := key.value.(type) {
	case bool:
		return strconv.FormatBool(value)
	case float64:
		if whole, err := strconv.ParseInt(strings.ReplaceAll(key.text, "_", ""), 0, 64); err == nil {
			return strconv.FormatInt(whole, 10)
		}
		return strconv.FormatFloat(value, 'g', -1, 32)
	}
	return key.text
}

// list keeps a null for each item that it refuses, so that items and nodes stay in step.
func (d *decoder) list(n *node, element reflect.Type, p place) *values.Node {
	list := newValue(n, values.List, p)
	list.Items = make([]*values.Node, len(n.items))
	for i, item := range n.items {
		if !item.isSet() && element != anyType {
			d.fail(item.at, "%s: this item is empty; fill it in or remove it", p.key)
		}
		if list.Items[i] = d.decode(item, element, p); list.Items[i] == nil {
			list.Items[i] = newValue(item, values.Null, p)
		}
	}
	return list
}

// oneOf takes the first form of t that fits, and lets t have the last word.
func (d *decoder) oneOf(n *node, t reflect.Type, s *shape, p place) *values.Node {
	forms := fittingForms(n, s.forms)
	if len(forms) == 0 {
		var want []string
		for _, form := range s.forms {
			want = append(want, wanted(pointee(form)))
		}
		return d.mismatch(n, strings.Join(slices.Compact(want), " or "), p)
	}
	before := len(d.problems)
	var fewest []Problem
	for _, form := range forms {
		value := d.decode(n, form, p)
		if len(d.problems) == before && s.unmarshaler && (d.scope != nil || !n.templated) {
			if err := unmarshal(value, reflect.New(t).Interface()); err != nil {
				d.fail(n.at, "%s: %s", p.key, d.references.mask(err.Error()))
			}
		}
		if len(d.problems) == before {
			return value
		}
		if fewest == nil || len(d.problems)-before < len(fewest) {
			fewest = slices.Clone(d.problems[before:])
		}
		d.problems = d.problems[:before]
	}
	d.problems = append(d.problems, fewest...)
	return nil
}

// fittingForms lists the forms that a node could be. A number or a boolean is
// tried as one before it is tried as text, unless that would lose digits.
func fittingForms(n *node, forms []reflect.Type) []reflect.Type {
	var fitting, texts []reflect.Type
	for _, form := range forms {
		switch form = pointee(form); {
		case kindOf(form) != n.kind:
		case form.Kind() == reflect.String:
			texts = append(texts, form)
		default:
			fitting = append(fitting, form)
		}
	}
	if _, isText := n.meant().(string); isText && texts != nil {
		return texts
	}
	if losesDigits(n.text, n.meant()) {
		return append(texts, fitting...)
	}
	return append(fitting, texts...)
}

// probedBy names the add-ons that have a key under `probe`.
func (d *decoder) probedBy(key string) (addons []string) {
	for _, kind := range d.kinds {
		if slices.Contains(kind.ProbeKeys, key) {
			addons = append(addons, kind.Key)
		}
	}
	return addons
}
