package chart

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	helm "helm.sh/helm/v3/pkg/chart"

	"fleet/internal/memo"
	"fleet/internal/secret"
	plainvalues "fleet/internal/values"
)

// schemas holds the values.schema.json of a chart and of its subcharts, each
// compiled once. The key is the first byte of the text, which clones share.
type schemas struct {
	compiled *memo.Cache[*byte, *jsonschema.Schema]
}

func newSchemas() schemas { return schemas{memo.New[*byte, *jsonschema.Schema](0)} }

// SchemaError lists the values that a chart's schema refuses.
type SchemaError struct{ Faults []Fault }

// Fault is one of them.
type Fault struct {
	// Path leads to the value, with a list's index in decimal.
	Path []string
	// Text names the value, and never quotes a string, which may be a secret.
	Text string
}

func (e *SchemaError) Error() string {
	texts := make([]string, len(e.Faults))
	for i, fault := range e.Faults {
		texts[i] = fault.Text
	}
	return "the values don't fit the chart's schema: " + strings.Join(texts, "; ")
}

// check validates coalesced values as Helm does.
func (s schemas) check(chart *helm.Chart, values map[string]any) error {
	faults, err := s.faults(chart, values, nil)
	if err != nil {
		return err
	}
	// A placeholder says nothing of the secret that it stands for.
	faults = slices.DeleteFunc(faults, func(fault Fault) bool {
		text, _ := plainvalues.At(values, fault.Path).(string)
		return secret.HasPlaceholder(text)
	})
	if len(faults) == 0 {
		return nil
	}
	slices.SortFunc(faults, func(a, b Fault) int { return cmp.Compare(a.Text, b.Text) })
	return &SchemaError{slices.CompactFunc(faults, func(a, b Fault) bool { return a.Text == b.Text })}
}

func (s schemas) faults(chart *helm.Chart, values map[string]any, at []string) ([]Fault, error) {
	var faults []Fault
	if len(chart.Schema) > 0 {
		schema, err := s.compiled.Get(&chart.Schema[0], func() (*jsonschema.Schema, error) { return compileSchema(chart.Schema) })
		if err != nil {
			return nil, fmt.Errorf("values.schema.json of %s: %w", chart.Name(), err)
		}
		var invalid *jsonschema.ValidationError
		if errors.As(schema.Validate(values), &invalid) {
			faults = describe(invalid, at)
		}
	}
	for _, sub := range chart.Dependencies() {
		if own, ok := values[sub.Name()].(map[string]any); ok {
			more, err := s.faults(sub, own, slices.Concat(at, []string{sub.Name()}))
			if err != nil {
				return nil, err
			}
			faults = append(faults, more...)
		}
	}
	return faults, nil
}

func describe(invalid *jsonschema.ValidationError, at []string) []Fault {
	if len(invalid.Causes) > 0 {
		var faults []Fault
		for _, cause := range invalid.Causes {
			faults = append(faults, describe(cause, at)...)
		}
		return faults
	}
	var fault string
	var unknown []string
	switch cause := invalid.ErrorKind.(type) {
	case *kind.Pattern:
		fault = "must match " + cause.Want
	case *kind.Format:
		fault = "must be a valid " + cause.Want
	case *kind.AdditionalProperties:
		unknown = slices.Sorted(slices.Values(cause.Properties))
		fault = "the chart has no value named " + strings.Join(unknown, ", ")
	default:
		fault = cause.LocalizedString(message.NewPrinter(language.English))
	}
	path := slices.Concat(at, invalid.InstanceLocation)
	if len(path) > 0 {
		fault = strings.Join(path, ".") + ": " + fault
	}
	return []Fault{{append(path, unknown[:min(len(unknown), 1)]...), fault}}
}

func compileSchema(text []byte) (*jsonschema.Schema, error) {
	const address = "file:///values.schema.json"
	if bytes.Contains(text, []byte("/draft-07/schema")) && !bytes.Contains(text, []byte(`"definitions"`)) {
		// Draft 7 calls $defs definitions. Under the name that it doesn't know, which
		// cert-manager uses, the compiler copies all its tables for each reference.
		text = []byte(strings.NewReplacer(`"$defs"`, `"definitions"`, `/$defs/`, `/definitions/`).Replace(string(text)))
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	dropRemoteRefs(document)
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(address, document); err != nil {
		return nil, err
	}
	return compiler.Compile(address)
}

// dropRemoteRefs lets through whatever another document would have judged, so
// that rendering reads no file or URL that a chart names.
func dropRemoteRefs(node any) {
	switch node := node.(type) {
	case map[string]any:
		if ref, ok := node["$ref"].(string); ok && !strings.HasPrefix(ref, "#") {
			delete(node, "$ref")
		}
		for _, child := range node {
			dropRemoteRefs(child)
		}
	case []any:
		for _, child := range node {
			dropRemoteRefs(child)
		}
	}
}
