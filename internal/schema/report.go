package schema

import (
	"reflect"
	"time"

	"fleet/internal/report"
)

type reportWriter struct {
	*source
	definitions definitions
	// named has the type that each definition's bare name stands for.
	named map[string]reflect.Type
}

// reportSchema leaves its objects open, as a later fleet may add keys to them.
func reportSchema(src *source) *node {
	w := reportWriter{src, definitions{}, map[string]reflect.Type{}}
	root := w.object(reflect.TypeFor[report.Report]())
	root.Schema, root.Title, root.Definitions = draft, "fleet's report", w.definitions
	root.Properties["apiVersion"].Enum = []any{report.APIVersion}
	return root
}

func (w reportWriter) of(t reflect.Type) *node {
	switch t = pointee(t); {
	case t == reflect.TypeFor[time.Time]():
		return &node{Type: kinds{"string"}, Format: "date-time"}
	case t.Kind() == reflect.Interface:
		return &node{}
	case t.Kind() == reflect.Struct:
		return w.definitions.refer(w.name(t), func() *node { return w.object(t) })
	case t.Kind() == reflect.Slice:
		return &node{Type: kinds{"array", "null"}, Items: w.of(t.Elem())}
	case t.Kind() == reflect.Map:
		return &node{Type: kinds{"object", "null"}, AdditionalProperties: w.of(t.Elem())}
	}
	declared := w.declared(t)
	return &node{Description: declared.comments[t.Name()], Type: kinds{jsonKind(t)}, Enum: declared.constants[t.Name()]}
}

// name leaves the package out, so that moving a type doesn't change the schema, unless another type has the name already.
func (w reportWriter) name(t reflect.Type) string {
	if first, taken := w.named[t.Name()]; taken && first != t {
		return t.String()
	}
	w.named[t.Name()] = t
	return t.Name()
}

func (w reportWriter) object(t reflect.Type) *node {
	object := &node{Description: w.declared(t).comments[t.Name()], Type: kinds{"object"}, Properties: map[string]*node{}}
	for _, f := range w.fields(t) {
		property := w.of(f.Type)
		if f.comment != "" {
			property.Description = f.comment
		}
		object.Properties[f.key] = property
		if !f.has("json", "omitempty") && !f.has("json", "omitzero") {
			object.Required = append(object.Required, f.key)
		}
	}
	return object
}
