package chart

import (
	"bytes"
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
)

// schemas holds the values.schema.json of a chart and of its subcharts, each
// compiled once. The key is the first byte of the text, which clones share.
type schemas struct {
	compiled *memo.Cache[*byte, *jsonschema.Schema]
}

func newSchemas() schemas { return schemas{memo.New[*byte, *jsonschema.Schema](0)} }

// check validates coalesced values as Helm does.
func (s schemas) check(chart *helm.Chart, values map[string]any) error {
	faults, err := s.faults(chart, values, nil)
	if err != nil || len(faults) == 0 {
		return err
	}
	slices.Sort(faults)
	return fmt.Errorf("the values don't fit the chart's schema: %s", strings.Join(slices.Compact(faults), "; "))
}

func (s schemas) faults(chart *helm.Chart, values map[string]any, at []string) ([]string, error) {
	var faults []string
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

// describe gives a line for each cause. It never quotes a string, which may be a secret.
func describe(invalid *jsonschema.ValidationError, at []string) []string {
	if len(invalid.Causes) > 0 {
		var faults []string
		for _, cause := range invalid.Causes {
			faults = append(faults, describe(cause, at)...)
		}
		return faults
	}
	var fault string
	switch cause := invalid.ErrorKind.(type) {
	case *kind.Pattern:
		fault = "must match " + cause.Want
	case *kind.Format:
		fault = "must be a valid " + cause.Want
	case *kind.AdditionalProperties:
		fault = "the chart has no value named " + strings.Join(slices.Sorted(slices.Values(cause.Properties)), ", ")
	default:
		fault = cause.LocalizedString(message.NewPrinter(language.English))
	}
	if path := slices.Concat(at, invalid.InstanceLocation); len(path) > 0 {
		fault = strings.Join(path, ".") + ": " + fault
	}
	return []string{fault}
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
