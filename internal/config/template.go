package config

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"fleet/internal/values"
)

const (
	templateStart = "${{"
	templateEnd   = "}}"

	// Vars may use vars, which could otherwise grow without bound.
	maxExpansions = 10_000
	maxFilledSize = 1 << 20
)

// scope is what ${{ }} can name on one cluster.
type scope struct {
	cluster *Cluster
	// vars are the maps of the cluster's layers, lowest first.
	vars []map[string]*node
}

// lookup finds what a checked expression stands for.
func (s *scope) lookup(expression string) (*node, error) {
	text := func(text string) (*node, error) { return &node{kind: values.Scalar, text: text, value: text}, nil }
	switch group, name, _ := strings.Cut(expression, "."); {
	case expression == "cluster.name":
		return text(s.cluster.Name)
	case expression == "cluster.env":
		if s.cluster.Env == "" {
			return nil, errors.New("the cluster has no env")
		}
		return text(s.cluster.Env)
	case group == "labels":
		if label, ok := s.cluster.Labels[name]; ok {
			return text(label)
		}
		return nil, undefined(name, "labels", slices.Collect(maps.Keys(s.cluster.Labels)))
	default:
		return s.variable(name)
	}
}

func (s *scope) variable(name string) (*node, error) {
	for _, vars := range slices.Backward(s.vars) {
		if value, ok := vars[name]; ok {
			if !value.isSet() {
				return nil, fmt.Errorf("%s leaves it without a value", value.at)
			}
			return value, nil
		}
	}
	var names []string
	for _, vars := range s.vars {
		names = slices.AppendSeq(names, maps.Keys(vars))
	}
	return nil, undefined(name, "vars", names)
}

func undefined(name, group string, defined []string) error {
	if nearest := Nearest(name, defined); nearest != "" {
		return fmt.Errorf("did you mean %s.%s?", group, nearest)
	}
	return fmt.Errorf("set %s under %s", name, group)
}

// template is a string cut at its expressions. It has one more literal than expressions.
type template struct{ literals, expressions []string }

func parseTemplate(text string) (template, error) {
	var t template
	var literal strings.Builder
	for {
		before, after, found := strings.Cut(text, templateStart)
		if !found {
			t.literals = append(t.literals, literal.String()+text)
			return t, nil
		}
		if unescaped, escaped := strings.CutSuffix(before, "$"); escaped {
			literal.WriteString(unescaped + templateStart)
			text = after
			continue
		}
		expression, rest, closed := strings.Cut(after, templateEnd)
		if !closed {
			return t, errors.New("a ${{ has no closing }}; write $${{ for the text itself")
		}
		expression = strings.TrimSpace(expression)
		if err := checkExpression(expression); err != nil {
			return t, err
		}
		t.literals, t.expressions = append(t.literals, literal.String()+before), append(t.expressions, expression)
		literal.Reset()
		text = rest
	}
}

func checkExpression(expression string) error {
	group, name, _ := strings.Cut(expression, ".")
	named := (group == "vars" || group == "labels") && name != "" && !strings.ContainsAny(name, " \t\n|{")
	if named || expression == "cluster.name" || expression == "cluster.env" {
		return nil
	}
	return errors.New("this ${{ }} is not something that fleet fills in; use vars.NAME, labels.NAME, cluster.name or cluster.env, or write $${{ for the text itself")
}

// fillIn decodes a scalar that has a ${{ }}.
func (d *decoder) fillIn(n *node, t reflect.Type, p place) *values.Node {
	if !p.allows(templates) {
		return d.fail(n.at, "%s: ${{ }} can't be used here; it is filled into add-ons, vars, imageRegistry and connections", p.key)
	}
	parsed, err := parseTemplate(n.text)
	switch {
	case err != nil:
		return d.fail(n.at, "%s: %v", p.key, err)
	case d.scope == nil:
		return nil
	case len(parsed.expressions) == 1 && parsed.literals[0]+parsed.literals[1] == "":
		value := d.expand(n, parsed.expressions[0], t, p)
		if d.keepsSpelling {
			return value.Through(n.text, parsed.expressions[0])
		}
		return value
	}
	var uses []values.Use
	var filled strings.Builder
	filled.WriteString(parsed.literals[0])
	complete := true
	for i, expression := range parsed.expressions {
		part := d.expand(n, expression, stringType, p)
		if d.keepsSpelling {
			uses = append(uses, values.Use{Expression: expression, Value: part})
		}
		filled.WriteString(part.Text())
		filled.WriteString(parsed.literals[i+1])
		if complete = complete && part != nil; filled.Len() > maxFilledSize {
			return d.fail(n.at, "%s: once filled in, this is longer than the limit of %d MiB", p.key, maxFilledSize>>20)
		}
	}
	if !complete {
		return nil
	}
	text := filled.String()
	value := d.decode(&node{kind: values.Scalar, at: n.at, text: text, value: text, filled: true}, t, p)
	if d.keepsSpelling {
		return value.WrittenAs(&values.Template{Text: n.text, Uses: uses})
	}
	return value
}

// expand decodes what an expression in use stands for, as if that were written in its place.
func (d *decoder) expand(use *node, expression string, t reflect.Type, p place) *values.Node {
	if d.givenUp() {
		return nil
	}
	if len(d.expanding) == 0 {
		d.expansions = 0
	}
	if d.expansions++; d.expansions > maxExpansions {
		if d.expansions == maxExpansions+1 {
			d.fail(use.at, "%s: the vars that lead here use other vars more often than the limit of %d times", p.key, maxExpansions)
		}
		return nil
	}
	if start := slices.Index(d.expanding, expression); start >= 0 {
		return d.fail(use.at, "vars can't use themselves: %s → %s", strings.Join(d.expanding[start:], " → "), expression)
	}
	n, err := d.scope.lookup(expression)
	if err != nil {
		return d.fail(use.at, "${{ %s }} is not defined: %v", expression, err)
	}
	if !d.spend(max(n.size, 1), use.at) {
		return nil
	}
	if n.kind == values.Scalar {
		// Among raw values, quotes around the expression ask for text.
		moved := &node{kind: n.kind, at: use.at, text: n.text, value: n.value, filled: true}
		if use.quoted || losesDigits(n.text, n.value) {
			moved.value = n.text
		}
		if n.templated {
			moved.at, moved.templated, moved.quoted = n.at, true, use.quoted || n.quoted
		}
		n = moved
	}
	d.expanding = append(d.expanding, expression)
	defer func() { d.expanding = d.expanding[:len(d.expanding)-1] }()
	return d.decode(n, t, p)
}
