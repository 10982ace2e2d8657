package config

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"fleet/internal/addon/spec"
	"fleet/internal/secret"
	"fleet/stacks/helmopts"
)

// rules say what may be written at a place, beyond what its type takes.
type rules uint8

const (
	templates rules = 1 << iota // ${{ }}
	secrets                     // $env, $file and $exec
	layered                     // $append, and no key is required, since another layer may give it
	typed                       // the value is one of an add-on's typed settings
)

var (
	anyType         = reflect.TypeFor[any]()
	stringType      = reflect.TypeFor[string]()
	textType        = reflect.TypeFor[secret.Text]()
	addonsType      = reflect.TypeFor[Addons]()
	unmarshalerType = reflect.TypeFor[json.Unmarshaler]()
)

// shape is what reflection tells of a type, worked out once.
type shape struct {
	// fields and keys are a struct's, with those of the structs that it embeds.
	fields map[string]field
	keys   []string
	// forms are the types that it may be written as, if it is not written as itself.
	forms       []reflect.Type
	unmarshaler bool
	// isChart marks the entry of an add-on that isn't built in.
	isChart bool
}

type field struct {
	typ      reflect.Type
	index    []int
	grants   rules
	required bool
	enum     []string
	// own is set for a key of `probe` that only some add-ons have.
	own bool
}

var shapes sync.Map // reflect.Type → *shape

func shapeOf(t reflect.Type) *shape {
	if known, ok := shapes.Load(t); ok {
		return known.(*shape)
	}
	s := &shape{unmarshaler: reflect.PointerTo(t).Implements(unmarshalerType)}
	if written, ok := reflect.New(t).Interface().(interface{ Forms() []any }); ok {
		for _, form := range written.Forms() {
			s.forms = append(s.forms, reflect.TypeOf(form))
		}
	} else if s.unmarshaler {
		// Kubernetes' quantities, ports, times and raw extensions.
		s.forms = []reflect.Type{reflect.TypeFor[float64](), stringType, reflect.TypeFor[map[string]any](), reflect.TypeFor[[]any]()}
	}
	if t.Kind() == reflect.Struct {
		s.fields = fieldsOf(t)
		s.keys = slices.Sorted(maps.Keys(s.fields))
	}
	shapes.Store(t, s)
	return s
}

func fieldsOf(t reflect.Type) map[string]field {
	fields := map[string]field{}
	for i := range t.NumField() {
		f := t.Field(i)
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case f.Anonymous && name == "" && pointee(f.Type).Kind() == reflect.Struct:
			for key, promoted := range fieldsOf(pointee(f.Type)) {
				if _, shadowed := fields[key]; !shadowed {
					promoted.index = append([]int{i}, promoted.index...)
					fields[key] = promoted
				}
			}
		case f.IsExported() && name != "" && name != "-":
			fields[name] = describeField(t, f)
		}
	}
	return fields
}

func describeField(owner reflect.Type, f reflect.StructField) field {
	described := field{typ: f.Type, index: f.Index, own: f.Tag.Get("addon") == "own"}
	for option := range strings.SplitSeq(f.Tag.Get("jsonschema")+","+f.Tag.Get("fleet"), ",") {
		switch name, value, _ := strings.Cut(option, "="); name {
		case "required":
			described.required = true
		case "enum":
			described.enum = append(described.enum, value)
		case "templates":
			described.grants |= templates
		case "secrets":
			described.grants |= secrets
		}
	}
	// Of Helm's options, fleet needs the text of all but these in order to plan.
	switch {
	case owner == reflect.TypeFor[helmopts.Options]() && f.Name == "Values",
		owner == reflect.TypeFor[helmopts.RepositoryOpts]() && (f.Name == "Username" || f.Name == "Password"):
		described.grants |= secrets
	}
	return described
}

// addonShape joins an add-on's settings with the keys that every add-on has.
func addonShape(kind *spec.Kind) *shape {
	fields := map[string]field{}
	for key, f := range shapeOf(kind.Settings).fields {
		f.grants |= secrets | typed
		fields[key] = f
	}
	maps.Copy(fields, shapeOf(reflect.TypeFor[AddonPolicy]()).fields)
	return &shape{fields: fields, keys: slices.Sorted(maps.Keys(fields)), isChart: !kind.IsBuiltIn()}
}

func pointee(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// isSection tells whether t is written as keys and values.
func isSection(t reflect.Type) bool {
	t = pointee(t)
	return (t.Kind() == reflect.Struct || t.Kind() == reflect.Map) && shapeOf(t).forms == nil && t != textType
}

// wanted says, for a message, how a type is written.
func wanted(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t == textType, t.Kind() == reflect.String:
		return "text"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case zero.CanInt(), zero.CanUint():
		return "a whole number"
	case zero.CanFloat():
		return "a number"
	case t.Kind() == reflect.Slice:
		return "a list"
	default:
		return "a map"
	}
}
