package adopt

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

	"fleet/internal/addon/spec"
	"fleet/internal/kube/helm"
)

// Settings are chart values. They may hold Kubernetes' types until they are written.
type Settings map[string]any

// Set puts a value at a dotted path. An empty text, list, map or struct says nothing, and is left out.
func (s Settings) Set(path string, value any) {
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
	Settings(below).Set(rest, value)
}

// SetUnless leaves out a value that the chart has anyway.
func (s Settings) SetUnless(path, value, usual string) {
	if value != usual {
		s.Set(path, value)
	}
}

// Suggestion is an add-on's entry in fleet.yaml, while it is being worked out.
type Suggestion struct {
	Release helm.Release
	Version string
	// Typed are the add-on's settings, and Raw go under helmOptions.values.
	Typed, Raw Settings

	kind    *spec.Kind
	profile Profile
	notes   []string
}

func newSuggestion(a Addon) *Suggestion {
	return &Suggestion{kind: a.Kind(), profile: a.Adoption(), Typed: Settings{}, Raw: Settings{}}
}

// Note adds a comment of one line.
func (s *Suggestion) Note(text string) {
	if !slices.Contains(s.notes, text) {
		s.notes = append(s.notes, text)
	}
}

// LeaveAlone suggests that fleet not manage the add-on on this cluster.
func (s *Suggestion) LeaveAlone(reason string) {
	s.Typed.Set("enabled", false)
	s.Note(reason)
}

func (s *Suggestion) text(reveal bool) (string, error) {
	variables := map[string]bool{}
	protect := func(at Place, text string) any {
		if reveal || len(secretParts(s.kind, s.profile, at, text)) == 0 {
			return literal(text)
		}
		s.Note("Each $env stands for a value that may be secret, and may differ by cluster. `fleet adopt --dry-run --show-values` prints them.")
		return variable(s.variableFor(at, variables))
	}
	var layers struct{ Typed, Raw map[string]any }
	encoded, err := json.Marshal(map[string]Settings{"Typed": s.Typed, "Raw": s.Raw})
	if err != nil {
		return "", err
	}
	if err := json.Unmarshal(encoded, &layers); err != nil {
		return "", err
	}
	entry := Settings(rewrite(layers.Typed, Place{}, protect).(map[string]any))
	entry.SetUnless("helmOptions.name", s.Release.Name, s.kind.Release)
	entry.SetUnless("helmOptions.namespace", s.Release.Namespace, s.kind.Namespace)
	entry.Set("helmOptions.version", literal(s.Version))
	entry.Set("helmOptions.values", rewrite(layers.Raw, Place{}, protect))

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

// variableFor names a variable after its place, as in MY_ADDON_EXTRA_ENV_TOKEN_VALUE.
func (s *Suggestion) variableFor(at Place, taken map[string]bool) string {
	words := slices.Concat([]string{s.kind.Key}, at.Keys)
	// An item's name is a value too, so it is used only where it is known to be harmless.
	if parent := len(at.Keys) - 1; len(secretParts(s.kind, s.profile, Place{Keys: slices.Concat(at.Keys[:parent], []string{"name"})}, at.Item)) == 0 {
		words = slices.Insert(words, len(words)-1, at.Item)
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
func (s *Suggestion) node(value any) (*yaml.Node, error) {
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
				s.Note("A key named " + key + " is left out, as fleet.yaml gives it a meaning of its own.")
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
