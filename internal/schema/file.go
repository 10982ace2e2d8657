package schema

import (
	"path"
	"reflect"
	"strings"

	"fleet/internal/addon/helmchart"
	"fleet/internal/addon/spec"
	"fleet/internal/config"
	"fleet/internal/secret"
	"fleet/stacks/helmopts"
)

// place says what config takes at a key, beyond what the key's type does.
type place struct {
	templates bool // ${{ }}
	secrets   bool // $env, $file and $exec
	layered   bool // $append, and no key is required
}

// suffix tells apart the definitions of one type at different places.
func (p place) suffix() string {
	switch {
	case p.layered && p.secrets:
		return ""
	case p.layered:
		return ".public"
	case p.templates:
		return ".templated"
	}
	return ".literal"
}

const templatePattern = `\$\{\{`

// orTemplate allows null, and ${{ }} where the place does. A pattern binds strings only.
func (p place) orTemplate(n *node) *node {
	n.Type = append(n.Type, "null")
	if p.templates {
		n.Type, n.Pattern = append(n.Type, "string"), templatePattern
	}
	return n
}

type fileWriter struct {
	*source
	definitions definitions
}

func fileSchema(src *source) *node {
	w := fileWriter{src, definitions{}}
	root := w.object(w.fields(reflect.TypeFor[config.File]()), place{})
	root.Schema, root.Title, root.Type, root.Definitions = draft, "fleet.yaml", kinds{"object"}, w.definitions
	root.PatternProperties = map[string]*node{"^x-": {Description: "Ignored by fleet: a home for YAML anchors."}}
	return root
}

func (w fileWriter) of(t reflect.Type, p place) *node {
	t = pointee(t)
	switch {
	case t == reflect.TypeFor[config.Addons]():
		return w.definitions.refer("addons", w.addons)
	case t == reflect.TypeFor[secret.Text]():
		return w.text(place{secrets: true})
	case forms(t) != nil:
		either := &node{}
		for _, form := range forms(t) {
			either.AnyOf = append(either.AnyOf, w.of(form, p))
		}
		return either
	}
	switch t.Kind() {
	case reflect.Interface:
		return &node{}
	case reflect.String:
		return w.text(p)
	case reflect.Struct:
		return w.definitions.refer(typeName(t)+p.suffix(), func() *node { return w.object(w.fields(t), p) })
	case reflect.Map:
		return p.orTemplate(&node{Type: kinds{"object"}, AdditionalProperties: w.of(t.Elem(), p)})
	case reflect.Slice:
		return w.list(t.Elem(), p)
	}
	return w.definitions.refer(jsonKind(t)+p.suffix(), func() *node { return numberOrBoolean(jsonKind(t), p) })
}

// numberOrBoolean takes one in quotes too.
func numberOrBoolean(kind string, p place) *node {
	pattern := `^[-+]?\.?[0-9][0-9a-fA-FoxX_.+-]*$`
	if kind == "boolean" {
		pattern = `^(true|True|TRUE|false|False|FALSE|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF|[yYnN])$`
	}
	if p.templates {
		pattern += "|" + templatePattern
	}
	return &node{Type: kinds{kind, "null", "string"}, Pattern: pattern}
}

// typeName is as in coredns.Image and core.v1.Volume.
func typeName(t reflect.Type) string {
	if isOwn(t) {
		return t.String()
	}
	return path.Base(path.Dir(t.PkgPath())) + "." + t.String()
}

// text takes any scalar, since fleet reads an unquoted 1.10 or true as it is typed.
func (w fileWriter) text(p place) *node {
	scalars := kinds{"string", "number", "boolean", "null"}
	if !p.secrets {
		return w.definitions.refer("text", func() *node { return &node{Type: scalars} })
	}
	return w.definitions.refer("textOrSecret", func() *node {
		reference := w.object(w.fields(reflect.TypeFor[config.Reference]()), place{})
		reference.Type, reference.MinProperties, reference.MaxProperties = append(scalars, "object"), 1, 1
		return reference
	})
}

func (w fileWriter) list(element reflect.Type, p place) *node {
	list := &node{Type: kinds{"array"}, Items: w.of(element, p)}
	if p.layered {
		added := p.orTemplate(&node{Description: "Items to add to the list of the layers below.", Type: kinds{"array"}, Items: list.Items})
		list.Type, list.Required = append(list.Type, "object"), []string{"$append"}
		list.Properties, list.AdditionalProperties = map[string]*node{"$append": added}, false
	}
	return p.orTemplate(list)
}

func (w fileWriter) object(fields []field, p place) *node {
	object := &node{Type: kinds{"object"}, Properties: map[string]*node{}, AdditionalProperties: false}
	for _, f := range fields {
		object.Properties[f.key] = w.property(f, p)
		if f.has("jsonschema", "required") && !p.layered {
			object.Required = append(object.Required, f.key)
		}
	}
	return p.orTemplate(object)
}

func (w fileWriter) property(f field, p place) *node {
	if f.refused() {
		return &node{Description: f.comment, DeprecationMessage: f.comment, Type: kinds{"null"}}
	}
	isLogin := f.owner == reflect.TypeFor[helmopts.RepositoryOpts]() && (f.key == "username" || f.key == "password")
	p.templates = p.templates || f.has("fleet", "templates")
	p.secrets = p.secrets || f.has("fleet", "secrets") || isLogin
	property := w.of(f.Type, p)
	if choices := choices(f); choices != nil {
		property = &node{AnyOf: []*node{{Enum: choices}, p.orTemplate(&node{})}}
		if f.has("jsonschema", "required") {
			property = property.AnyOf[0]
		}
	}
	property.Description = f.description()
	return property
}

func choices(f field) []any {
	var choices []any
	for option := range strings.SplitSeq(f.Tag.Get("jsonschema"), ",") {
		if choice, ok := strings.CutPrefix(option, "enum="); ok {
			choices = append(choices, choice)
		}
	}
	return choices
}

// addons joins each add-on's settings with the keys that every add-on has.
func (w fileWriter) addons() *node {
	addons := w.object(nil, place{})
	for _, a := range w.source.addons {
		addons.Properties[a.Key] = w.addon(a, "The settings of "+a.Chart+".")
	}
	addons.AdditionalProperties = w.addon(helmchart.Kind(""), "Any other chart. One of the layers must name it in helmOptions.chart.")
	return addons
}

func (w fileWriter) addon(kind *spec.Kind, description string) *node {
	entry := w.object(w.fields(kind.Settings), place{templates: true, secrets: true, layered: true})
	for _, f := range w.fields(reflect.TypeFor[config.AddonPolicy]()) {
		entry.Properties[f.key] = w.property(f, place{templates: true, layered: true})
	}
	entry.Description = description
	return entry
}
