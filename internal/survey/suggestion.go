package survey

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/json"

	"fleet/internal/addon"
	"fleet/internal/kube"
)

// settings are chart values. They may hold Kubernetes' types until they are written.
type settings map[string]any

// set puts a value at a dotted path. An empty text, list, map or struct says nothing, and is left out.
func (s settings) set(path string, value any) {
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.String, reflect.Slice, reflect.Map:
		if v.Len() == 0 {
			return
		}
	case reflect.Pointer:
		if v.IsNil() || v.Elem().Kind() == reflect.Struct && v.Elem().IsZero() {
			return
		}
	}
	key, rest, deeper := strings.Cut(path, ".")
	if !deeper {
		s[key] = value
		return
	}
	below, ok := s[key].(map[string]any)
	if !ok {
		below = map[string]any{}
		s[key] = below
	}
	settings(below).set(rest, value)
}

// setUnless leaves out a value that the chart has anyway.
func (s settings) setUnless(path, value, usual string) {
	if value != usual {
		s.set(path, value)
	}
}

// suggestion is an add-on's entry in fleet.yaml.
type suggestion struct {
	kind       *addon.Addon
	release    kube.Release
	version    string
	typed, raw settings
	notes      []string
}

func newSuggestion(kind *addon.Addon) *suggestion {
	return &suggestion{kind: kind, typed: settings{}, raw: settings{}}
}

// note adds a comment of one line.
func (s *suggestion) note(text string) {
	if !slices.Contains(s.notes, text) {
		s.notes = append(s.notes, text)
	}
}

func (s *suggestion) leaveAlone(reason string) {
	s.typed.set("enabled", false)
	s.note(reason)
}

func (s *suggestion) text(reveal bool) (string, error) {
	variables := map[string]bool{}
	protect := func(at place, text string) any {
		if reveal || len(unvouched(at, text)) == 0 {
			return literal(text)
		}
		s.note("Each $env stands for a value that may be secret, and may differ by cluster. `fleet adopt --dry-run --show-values` prints them.")
		return variable(s.variableFor(at, variables))
	}
	var layers struct{ Typed, Raw map[string]any }
	encoded, err := json.Marshal(map[string]settings{"Typed": s.typed, "Raw": s.raw})
	if err != nil {
		return "", err
	}
	if err := json.Unmarshal(encoded, &layers); err != nil {
		return "", err
	}
	entry := settings(rewrite(layers.Typed, place{}, protect).(map[string]any))
	entry.setUnless("helmOptions.name", s.release.Name, s.kind.Release)
	entry.setUnless("helmOptions.namespace", s.release.Namespace, s.kind.Namespace)
	entry.set("helmOptions.version", literal(s.version))
	entry.set("helmOptions.values", rewrite(layers.Raw, place{}, protect))

	document, err := s.node(map[string]any{"addons": map[string]any{s.kind.Key: map[string]any(entry)}})
	if err != nil {
		return "", err
	}
	addons := document.Content[1]
	addons.Content[0].HeadComment = strings.Join(s.notes, "\n")
	if body := addons.Content[1]; len(body.Content) > 0 {
		body.Style = 0
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(document); err != nil {
		return "", err
	}
	err = encoder.Close()
	return text.String(), err
}

// literal keeps fleet.yaml from reading part of a text as an expression.
func literal(text string) string { return strings.ReplaceAll(text, "${{", "$${{") }

// variable is the name of an environment variable that stands for a string.
type variable string

// variableFor names a variable after its place, as in CERT_MANAGER_EXTRA_ENV_TOKEN_VALUE.
func (s *suggestion) variableFor(at place, taken map[string]bool) string {
	words := slices.Concat([]string{s.kind.Key}, at.keys)
	// An item's name is a value too, so it is used only where it is vouched for.
	if parent := len(at.keys) - 1; len(unvouched(place{keys: slices.Concat(at.keys[:parent], []string{"name"})}, at.item)) == 0 {
		words = slices.Insert(words, len(words)-1, at.item)
	}
	stem := regexp.MustCompile(`([a-z])([A-Z])`).ReplaceAllString(strings.Join(words, "_"), "${1}_$2")
	stem = strings.ToUpper(regexp.MustCompile(`[^A-Za-z0-9]+`).ReplaceAllString(stem, "_"))
	name := stem
	for i := 2; taken[name]; i++ {
		name = fmt.Sprintf("%s_%d", stem, i)
	}
	taken[name] = true
	return name
}

// node lays a value out as a person would: names first, and short maps and lists on one line.
func (s *suggestion) node(value any) (*yaml.Node, error) {
	node := &yaml.Node{}
	var children []any
	switch value := value.(type) {
	case variable:
		node.Kind, children = yaml.MappingNode, []any{"$env", string(value)}
	case []any:
		node.Kind, children = yaml.SequenceNode, value
	case map[string]any:
		node.Kind = yaml.MappingNode
		for _, key := range slices.SortedFunc(maps.Keys(value), byReadingOrder) {
			// Pasted into fleet.yaml, these would read the user's files or run commands.
			if slices.Contains([]string{"$env", "$file", "$exec", "$append"}, key) {
				s.note("A key named " + key + " is left out, as fleet.yaml gives it a meaning of its own.")
				continue
			}
			children = append(children, key, value[key])
		}
	case string:
		// The encoder's block style doesn't survive white space at the start.
		if strings.TrimLeft(value, " \t\r\n") != value || value == "<<" {
			return &yaml.Node{Kind: yaml.ScalarNode, Value: value, Style: yaml.DoubleQuotedStyle}, nil
		}
		return node, node.Encode(value)
	default:
		return node, node.Encode(value)
	}

	const longestLine = 100
	width := 0
	for _, child := range children {
		item, err := s.node(child)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, item)
		width += len(item.Value) + len(", ")
		if item.Kind != yaml.ScalarNode || strings.Contains(item.Value, "\n") {
			width += longestLine
		}
	}
	if _, isVariable := value.(variable); isVariable || width < longestLine {
		node.Style = yaml.FlowStyle
	}
	return node, nil
}

func byReadingOrder(a, b string) int {
	rank := func(key string) int {
		return -slices.Index([]string{"parameters", "port", "zones", "key", "name", "helmOptions"}, key)
	}
	last := func(key string) int { return slices.Index([]string{"servers", "values"}, key) }
	return cmp.Or(last(a)-last(b), rank(a)-rank(b), strings.Compare(a, b))
}
