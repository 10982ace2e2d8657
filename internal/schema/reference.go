package schema

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"fleet/stacks/helmopts"
)

// page is a reference page: one section for each of fleet's own structs, however many keys lead to it.
type page struct {
	*source
	root     reflect.Type
	sections []reflect.Type
	// paths lists the keys at which each section's settings stand.
	paths map[reflect.Type][]string
}

func referencePage(src *source, title, under string, root reflect.Type) []byte {
	p := &page{source: src, root: root, paths: map[reflect.Type][]string{}}
	p.collect(root, "")
	var text bytes.Buffer
	fmt.Fprintf(&text, "<!-- Generated from %s by `go generate ./internal/schema`. Don't edit. -->\n\n", strings.TrimPrefix(root.PkgPath(), module))
	fmt.Fprintf(&text, "# %s\n\nThese keys go under `%s`. A type in `code` is Kubernetes' own, and is written as in any manifest.\n", title, under)
	text.WriteString("[Settings](settings.md) says how they reach the chart.\n")
	for _, section := range p.sections {
		if section != root {
			fmt.Fprintf(&text, "\n## %s\n\nAt %s.\n", section.Name(), strings.Join(p.paths[section], ", "))
		}
		p.writeTable(&text, section)
	}
	return text.Bytes()
}

func (p *page) isSection(t reflect.Type) bool {
	return t == p.root || t.Kind() == reflect.Struct && isOwn(t) && forms(t) == nil && t != reflect.TypeFor[helmopts.Options]()
}

func (p *page) collect(t reflect.Type, path string) {
	switch t = pointee(t); {
	case t.Kind() == reflect.Slice:
		p.collect(t.Elem(), path+"[]")
	case t.Kind() == reflect.Map:
		p.collect(t.Elem(), path+".NAME")
	case p.isSection(t):
		if p.paths[t] == nil {
			p.sections = append(p.sections, t)
		}
		place := "the top level"
		if path != "" {
			place = "`" + path[1:] + "`"
		}
		p.paths[t] = append(p.paths[t], place)
		for _, embedded := range embeds(t) {
			p.collect(embedded, path)
		}
		for _, f := range p.ownFields(t) {
			p.collect(f.Type, path+"."+f.key)
		}
	}
}

func embeds(t reflect.Type) []reflect.Type {
	var types []reflect.Type
	for declared := range t.Fields() {
		if declared.Anonymous && isOwn(declared.Type) {
			types = append(types, declared.Type)
		}
	}
	return types
}

func (p *page) ownFields(t reflect.Type) []field {
	return slices.DeleteFunc(p.fields(t), func(f field) bool { return f.owner != t })
}

func (p *page) writeTable(text *bytes.Buffer, t reflect.Type) {
	var also []string
	for _, embedded := range embeds(t) {
		also = append(also, p.describe(embedded))
	}
	if also != nil {
		fmt.Fprintf(text, "\nIt also takes every key of %s.\n", strings.Join(also, " and "))
	}
	text.WriteString("\n| key | type | meaning |\n|---|---|---|\n")
	for _, f := range p.ownFields(t) {
		fmt.Fprintf(text, "| `%s` | %s | %s |\n", f.key, p.describe(f.Type), f.description())
	}
}

func (p *page) describe(t reflect.Type) string {
	switch t = pointee(t); {
	case t == reflect.TypeFor[helmopts.Options]():
		return "[Helm options](settings-helm.md)"
	case p.isSection(t):
		return fmt.Sprintf("[%s](#%s)", t.Name(), strings.ToLower(t.Name()))
	case forms(t) != nil:
		var names []string
		for _, form := range forms(t) {
			names = append(names, p.describe(form))
		}
		return strings.Join(names, " or ")
	}
	switch t.Kind() {
	case reflect.Struct:
		return "`" + t.Name() + "`"
	case reflect.Slice:
		return "list of " + p.describe(t.Elem())
	case reflect.Map:
		return "map of " + p.describe(t.Elem())
	case reflect.Interface:
		return "anything"
	case reflect.String:
		return "text"
	}
	return jsonKind(t)
}
