package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"fleet/internal/values"
)

// readText returns a file's content as UTF-8.
func (s *sources) readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, withoutPath(err)
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB; split it into several files", maxFileSize>>20)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	return data, s.usage.admit(data)
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// parser turns one file into nodes.
type parser struct {
	file     string
	problems []Problem
	anchors  map[*yaml.Node]*node
	usage    *usage
	// abandoned is set once a limit is passed.
	abandoned bool
}

// parse returns the file's one document, which is a map, or nil if it can't be made out.
func (s *sources) parse(file string, text []byte) (*node, []Problem) {
	p := parser{file: file, anchors: map[*yaml.Node]*node{}, usage: &s.usage}
	root := mapOf(Origin{File: file, Line: 1, Column: 1}, nil)
	found := false
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return root, p.problems
		} else if err != nil {
			return nil, append(p.problems, syntaxProblem(file, text, err))
		}
		switch content := document.Content[0]; {
		case content.ShortTag() == "!!null":
		case found:
			p.fail(&document, "a second YAML document starts here, and a file holds one; remove the ---, or move what follows to a file of its own")
			return root, p.problems
		case content.Kind != yaml.MappingNode:
			p.fail(content, "want keys and values (key: value) at the top of the file")
			return nil, p.problems
		default:
			if root, found = p.convert(content, 0), true; p.abandoned {
				return nil, p.problems
			}
		}
	}
}

var syntaxError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

func syntaxProblem(file string, text []byte, err error) Problem {
	match := syntaxError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(match[1]) // 0 when the parser gives none
	// The parser names the line of the mistake, or one next to it.
	lines := strings.SplitN(string(text), "\n", line+2)
	near := strings.Join(lines[min(max(line-2, 0), len(lines)):min(line+1, len(lines))], "\n")
	message := "not valid YAML: " + match[2]
	switch {
	case strings.Contains(message, "unknown anchor"):
		// What follows the * may be an unquoted password.
		message = "not valid YAML: a value starts with * but names no anchor above it in this file; if it is text, put it in quotes"
	case strings.Contains(message, "UTF-8"), strings.Contains(message, "control characters"):
		message += "; save the file as UTF-8 text"
	case strings.Contains(message, "max depth"):
		message = tooDeep()
	case strings.Contains(near, "\t"):
		message += "; indent with spaces, not tabs"
	case strings.Contains(near, "\u00a0"):
		message += "; replace the non-breaking space here with a plain one"
	case strings.Contains(near, "```"):
		message += "; remove the Markdown fence (```)"
	case strings.Contains(near, templateStart):
		message += "; inside [ ] or { }, put text that has a ${{ }} in quotes"
	}
	return Problem{Origin{File: file, Line: line}, message}
}

func tooDeep() string { return fmt.Sprintf("nested deeper than the limit of %d levels", maxNesting) }

func (p *parser) origin(y *yaml.Node) Origin {
	return Origin{File: p.file, Line: y.Line, Column: y.Column}
}

func (p *parser) fail(y *yaml.Node, format string, args ...any) {
	if !p.abandoned {
		p.problems = append(p.problems, Problem{p.origin(y), fmt.Sprintf(format, args...)})
		p.abandoned = len(p.problems) > maxProblems
	}
}

func (p *parser) abandon(y *yaml.Node, message string) *node {
	p.fail(y, "%s", message)
	p.abandoned = true
	return &node{}
}

func (p *parser) convert(y *yaml.Node, depth int) *node {
	if p.abandoned || depth > maxNesting {
		return p.abandon(y, tooDeep())
	}
	if y.Kind == yaml.AliasNode {
		return p.alias(y, depth)
	}
	n := &node{at: p.origin(y), size: 1}
	switch y.Kind {
	case yaml.MappingNode:
		n.kind = values.Map
		p.mapping(n, y, depth)
	case yaml.SequenceNode:
		n.kind, n.items = values.List, make([]*node, len(y.Content))
		for i, item := range y.Content {
			n.items[i], y.Content[i] = p.child(n, item, depth), nil // the parser's tree is let go as this one grows
		}
	default:
		p.scalar(n, y)
	}
	if y.Anchor != "" {
		p.anchors[y] = n
	}
	return n
}

func (p *parser) child(parent *node, y *yaml.Node, depth int) *node {
	child := p.convert(y, depth+1)
	parent.size += child.size
	parent.height = max(parent.height, child.height+1)
	parent.templated = parent.templated || child.templated
	return child
}

// alias shares the anchor's node, and counts what a copy would cost.
func (p *parser) alias(y *yaml.Node, depth int) *node {
	n, done := p.anchors[y.Alias]
	if !done {
		return p.abandon(y, fmt.Sprintf("the anchor %q holds an alias of itself", y.Value))
	}
	switch aliased := p.usage.aliased.Add(int64(n.size)); {
	case n.size > maxAnchorSize:
		return p.abandon(y, fmt.Sprintf("this alias expands to more than the limit of %d values", maxAnchorSize))
	case aliased > maxAliasTotal:
		return p.abandon(y, fmt.Sprintf("the fleet's aliases expand to more than the limit of %d values; share settings through overrides instead", maxAliasTotal))
	case depth+n.height > maxNesting:
		return p.abandon(y, tooDeep())
	}
	return n
}

func (p *parser) mapping(n *node, y *yaml.Node, depth int) {
	n.entries = make([]entry, 0, len(y.Content)/2)
	index := map[string]int{}
	written := map[string]int{}
	for i := 0; i < len(y.Content); i += 2 {
		yamlKey, yamlValue := y.Content[i], y.Content[i+1]
		y.Content[i], y.Content[i+1] = nil, nil
		key, value := p.child(n, yamlKey, depth), p.child(n, yamlValue, depth)
		if yamlValue.Kind == yaml.MappingNode || yamlValue.Kind == yaml.SequenceNode {
			value.at = key.at // a block starts on the line after its key, where nobody would look for it
		}
		if yamlKey.ShortTag() == "!!merge" {
			p.merge(n, index, yamlKey, value)
			continue
		}
		if key.kind != values.Scalar {
			p.fail(yamlKey, "want a name as the key, found %s; text that starts with {{ needs quotes", key.describe())
			continue
		}
		if line, again := written[key.text]; again {
			p.fail(yamlKey, "duplicate key %q; it is first set on line %d", key.text, line)
			continue
		}
		written[key.text] = yamlKey.Line
		if at, merged := index[key.text]; merged {
			n.entries[at] = entry{key: key, value: value}
		} else {
			index[key.text] = len(n.entries)
			n.entries = append(n.entries, entry{key: key, value: value})
		}
	}
}

// merge applies a << key. Of several maps, the first that has a key gives it.
func (p *parser) merge(n *node, index map[string]int, key *yaml.Node, from *node) {
	sources := []*node{from}
	if from.kind == values.List {
		sources = from.items
	}
	taken := map[string]bool{}
	for _, source := range sources {
		if source.kind != values.Map {
			p.fail(key, "<< merges a map or a list of maps, such as *anchor; found %s", source.describe())
		}
		for _, e := range source.entries {
			if taken[e.key.text] {
				continue
			}
			taken[e.key.text] = true
			if at, set := index[e.key.text]; set {
				n.entries[at].overruled = e.helmValue()
			} else {
				index[e.key.text] = len(n.entries)
				n.entries = append(n.entries, e)
			}
		}
	}
}

func (e entry) helmValue() *node {
	if e.overruled != nil {
		return e.overruled
	}
	return e.value
}

func (p *parser) scalar(n *node, y *yaml.Node) {
	n.kind, n.text, n.quoted = values.Scalar, y.Value, y.Style != 0
	switch tag := y.ShortTag(); {
	case y.Style == 0:
		n.value = plainValue(y.Value)
	case tag == "!!str", tag == "!!timestamp":
		n.value = y.Value
	case tag == "!!binary":
		if y.Decode(&n.text) != nil {
			p.fail(y, "!!binary wants base64")
		}
		n.value = n.text
	case strings.HasPrefix(tag, "!!"):
		n.value = plainValue(y.Value)
	default:
		n.value, n.tag = y.Value, tag
	}
	if n.value == nil {
		n.kind = values.Null
	}
	if strings.Contains(n.text, placeholderStart) {
		p.fail(y, "holds U+FDD0, which is not a character; remove it")
	}
	n.size += len(n.text) / bytesPerValue
	n.templated = strings.Contains(n.text, templateStart)
}

// plainValue reads an unquoted scalar as Helm does: as YAML 1.1 that has passed
// through JSON, so that every number is a float64 and a date stays text.
func plainValue(text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "true", "True", "TRUE", "yes", "Yes", "YES", "y", "Y", "on", "On", "ON":
		return true
	case "false", "False", "FALSE", "no", "No", "NO", "n", "N", "off", "Off", "OFF":
		return false
	}
	if strings.IndexByte("+-.0123456789", text[0]) < 0 {
		return text
	}
	scalar := yaml.Node{Kind: yaml.ScalarNode, Value: text}
	var number float64
	if tag := scalar.ShortTag(); (tag == "!!int" || tag == "!!float") && scalar.Decode(&number) == nil {
		return number
	}
	return text
}
