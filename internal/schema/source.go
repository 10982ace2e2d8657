package schema

import (
	"encoding/json"
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"fleet/internal/addon/spec"
)

// source reads what reflection can't see of fleet's own types: comments and constants.
type source struct {
	root   string
	addons spec.Kinds
	// packages is keyed by import path.
	packages map[string]declarations
	err      error
}

type declarations struct {
	// comments is keyed by Type and by Type.Field.
	comments map[string]string
	// constants lists the values of each string type.
	constants map[string][]any
}

const module = "fleet/"

func isOwn(t reflect.Type) bool { return strings.HasPrefix(t.PkgPath(), module) }

func (s *source) declared(t reflect.Type) declarations {
	found, known := s.packages[t.PkgPath()]
	if known || !isOwn(t) {
		return found
	}
	found = declarations{map[string]string{}, map[string][]any{}}
	dir := filepath.Join(s.root, strings.TrimPrefix(t.PkgPath(), module))
	entries, err := os.ReadDir(dir)
	s.err = errors.Join(s.err, err)
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			s.err = errors.Join(s.err, found.read(filepath.Join(dir, name)))
		}
	}
	if s.packages == nil {
		s.packages = map[string]declarations{}
	}
	s.packages[t.PkgPath()] = found
	return found
}

func (d declarations) read(path string) error {
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
	if err != nil {
		return err
	}
	for _, declaration := range file.Decls {
		group, ok := declaration.(*ast.GenDecl)
		if !ok {
			continue
		}
		for _, spec := range group.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				d.addType(spec, group.Doc)
			case *ast.ValueSpec:
				d.addConstants(spec)
			}
		}
	}
	return nil
}

func (d declarations) addType(spec *ast.TypeSpec, doc *ast.CommentGroup) {
	oneLine := func(doc *ast.CommentGroup) string { return strings.Join(strings.Fields(doc.Text()), " ") }
	d.comments[spec.Name.Name] = oneLine(doc)
	if body, ok := spec.Type.(*ast.StructType); ok {
		for _, field := range body.Fields.List {
			for _, name := range field.Names {
				d.comments[spec.Name.Name+"."+name.Name] = oneLine(field.Doc)
			}
		}
	}
}

func (d declarations) addConstants(spec *ast.ValueSpec) {
	typeName, ok := spec.Type.(*ast.Ident)
	if !ok {
		return
	}
	for _, value := range spec.Values {
		if literal, ok := value.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			text, _ := strconv.Unquote(literal.Value) // the parser has checked it
			d.constants[typeName.Name] = append(d.constants[typeName.Name], text)
		}
	}
}

// field is one key of a struct's JSON form.
type field struct {
	reflect.StructField
	key, comment string
	// owner is the struct that declares the field, which may be an embedded one.
	owner reflect.Type
}

// fields lists a struct's keys, with those of the structs that it embeds.
func (s *source) fields(t reflect.Type) []field {
	var fields []field
	for declared := range t.Fields() {
		switch key, _, _ := strings.Cut(declared.Tag.Get("json"), ","); {
		case declared.Anonymous && key == "":
			fields = append(fields, s.fields(pointee(declared.Type))...)
		case key != "" && key != "-":
			fields = append(fields, field{declared, key, s.declared(t).comments[t.Name()+"."+declared.Name], t})
		}
	}
	return fields
}

func (f field) has(tag, option string) bool {
	return slices.Contains(strings.Split(f.Tag.Get(tag), ","), option)
}

// refused tells whether the field exists only so that fleet can say what to use instead.
func (f field) refused() bool { return strings.HasPrefix(f.comment, "Refused:") }

// description is the field's comment, and the chart versions that have it.
func (f field) description() string {
	text := f.comment
	if since := f.Tag.Get("since"); since != "" {
		text += " Needs chart " + since + " or later."
	}
	if until := f.Tag.Get("until"); until != "" {
		text += " Refused from chart " + until + " on."
	}
	return text
}

// forms lists the types that t is written as, where it is not written as itself.
func forms(t reflect.Type) []reflect.Type {
	var types []reflect.Type
	switch value := reflect.New(t).Interface().(type) {
	case interface{ Forms() []any }:
		for _, form := range value.Forms() {
			types = append(types, reflect.TypeOf(form))
		}
	case interface{ OpenAPISchemaType() []string }: // Kubernetes' quantities, ports and times
		types = []reflect.Type{reflect.TypeFor[float64](), reflect.TypeFor[string]()}
	case json.Unmarshaler:
		types = []reflect.Type{reflect.TypeFor[any]()}
	}
	return types
}

func pointee(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}
