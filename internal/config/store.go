package config

import (
	"encoding/json"
	"reflect"

	"fleet/internal/values"
)

// read checks a node against the type of what target points to, and stores it there.
func (d *decoder) read(n *node, target any, p place) {
	value := reflect.ValueOf(target).Elem()
	d.store(d.decode(n, value.Type(), p), value)
}

// store copies a decoded value into the Go value of the type that it was checked against.
func (s *sources) store(value *values.Node, target reflect.Value) {
	if !value.IsSet() {
		return
	}
	switch t := target.Type(); {
	case t == reflect.TypeFor[Vars]():
		// They are read from their nodes, and a copy would expand every alias.
	case t == textType:
		target.Set(reflect.ValueOf(s.references.text(value.Text())))
	case t.Kind() == reflect.Pointer:
		target.Set(reflect.New(t.Elem()))
		s.store(value, target.Elem())
	case t.Kind() == reflect.Interface:
		target.Set(reflect.ValueOf(value.Any()))
	case shapeOf(t).unmarshaler:
		_ = unmarshal(value, target.Addr().Interface()) // oneOf has reported any error
	case t.Kind() == reflect.Struct:
		fields := shapeOf(t).fields
		for key, field := range value.Fields {
			s.store(field, target.FieldByIndex(fields[key].index))
		}
	case t.Kind() == reflect.Map:
		target.Set(reflect.MakeMapWithSize(t, len(value.Fields)))
		for key, field := range value.Fields {
			element := reflect.New(t.Elem()).Elem()
			s.store(field, element)
			target.SetMapIndex(reflect.ValueOf(key), element)
		}
	case t.Kind() == reflect.Slice:
		target.Set(reflect.MakeSlice(t, len(value.Items), len(value.Items)))
		for i, item := range value.Items {
			s.store(item, target.Index(i))
		}
	default:
		target.Set(reflect.ValueOf(value.Value).Convert(t))
	}
}

func unmarshal(value *values.Node, target any) error {
	data, err := json.Marshal(value.Any())
	if err != nil {
		return err
	}
	return json.Unmarshal(data, target)
}
