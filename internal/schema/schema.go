// Package schema generates the JSON Schemas and the settings reference from the
// Go types and their comments. It reads source files, so fleet itself never links it.
package schema

//go:generate go run ./generate

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"

	"fleet/internal/addon/spec"
	"fleet/stacks/helmopts"
)

// Generate returns each generated file by its path within the checkout at root.
func Generate(root string, addons spec.Kinds) (map[string][]byte, error) {
	src := &source{root: root, addons: addons}
	file, fileErr := encode(fileSchema(src))
	report, reportErr := encode(reportSchema(src))
	files := map[string][]byte{
		"fleet.schema.json":     file,
		"report.schema.json":    report,
		"docs/settings-helm.md": referencePage(src, "Helm options", "addons.ADDON.helmOptions", reflect.TypeFor[helmopts.Options]()),
	}
	for _, a := range addons {
		files["docs/settings-"+a.Chart+".md"] = referencePage(src, "Settings of "+a.Chart, "addons."+a.Key, a.Settings)
	}
	return files, errors.Join(src.err, fileErr, reportErr)
}

// node is one JSON Schema, of draft 7, which every editor reads.
type node struct {
	Schema      string `json:"$schema,omitempty"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	// DeprecationMessage keeps editors from suggesting a key.
	DeprecationMessage   string           `json:"deprecationMessage,omitempty"`
	Ref                  string           `json:"$ref,omitempty"`
	Type                 kinds            `json:"type,omitempty"`
	Format               string           `json:"format,omitempty"`
	Pattern              string           `json:"pattern,omitempty"`
	Enum                 []any            `json:"enum,omitempty"`
	AnyOf                []*node          `json:"anyOf,omitempty"`
	Items                *node            `json:"items,omitempty"`
	Required             []string         `json:"required,omitempty"`
	MinProperties        int              `json:"minProperties,omitempty"`
	MaxProperties        int              `json:"maxProperties,omitempty"`
	Properties           map[string]*node `json:"properties,omitempty"`
	PatternProperties    map[string]*node `json:"patternProperties,omitempty"`
	AdditionalProperties any              `json:"additionalProperties,omitempty"`
	Definitions          definitions      `json:"definitions,omitempty"`
}

const draft = "http://json-schema.org/draft-07/schema#"

// kinds are the JSON types that a schema allows.
type kinds []string

type definitions map[string]*node

// refer returns a reference to the definition of that name, which it builds on first use.
func (d definitions) refer(name string, build func() *node) *node {
	if _, known := d[name]; !known {
		d[name] = nil // a type may contain itself
		d[name] = build()
	}
	return &node{Ref: "#/definitions/" + name}
}

func encode(schema *node) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	err := encoder.Encode(schema)
	return text.Bytes(), err
}

// jsonKind is the JSON type that encoding/json gives a Go type.
func jsonKind(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return "string"
	case t.Kind() == reflect.Bool:
		return "boolean"
	case zero.CanInt(), zero.CanUint():
		return "integer"
	case zero.CanFloat():
		return "number"
	case t.Kind() == reflect.Slice:
		return "array"
	default:
		return "object"
	}
}
