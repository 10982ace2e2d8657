package diff

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Step is a key of a map or an item of a list.
type Step struct {
	// Key is the key, or the item's name, or else its index.
	Key  string
	Item bool
	// Index is an item's place: in the wanted list if it has one there.
	Index int
	named bool
}

// Path leads to a field. It prints as spec.containers[coredns].image, and a key with dots as ["a.b"].
type Path []Step

func (p Path) key(key string) Path { return append(slices.Clip(p), Step{Key: key}) }

func (p Path) item(index int, name string) Path {
	if name == "" {
		return append(slices.Clip(p), Step{Key: strconv.Itoa(index), Item: true, Index: index})
	}
	return append(slices.Clip(p), Step{Key: name, Item: true, Index: index, named: true})
}

// back returns the key so many steps before the last, or "".
func (p Path) back(steps int) string {
	if steps >= len(p) {
		return ""
	}
	return p[len(p)-1-steps].Key
}

// in returns the value at the path, or nil.
func (p Path) in(node any) any {
	for _, step := range p {
		node = step.in(node)
	}
	return node
}

// is tells whether the path is exactly these keys.
func (p Path) is(keys ...string) bool {
	return slices.EqualFunc(p, keys, func(step Step, key string) bool { return step.Key == key })
}

func (p Path) String() string {
	var text strings.Builder
	for _, step := range p {
		switch {
		case step.Item:
			text.WriteString("[" + step.Key + "]")
		case strings.ContainsAny(step.Key, `.[]"* `):
			text.WriteString("[" + strconv.Quote(step.Key) + "]")
		default:
			text.WriteString("." + step.Key)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

// Pattern matches a path and all below it. It is written as a Path prints, with * for any one step.
type Pattern []string

var patternStep = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:\.?\["([^"]+)"\]|\.?\['([^']+)'\]|\.?\[([^\[\]"']+)\]|\.?([^.\[\]"' ]+))`)
})

// ParsePattern reads a pattern. The empty one matches everything.
func ParsePattern(text string) (Pattern, error) {
	var pattern Pattern
	for rest := text; rest != ""; {
		match := patternStep().FindStringSubmatch(rest)
		if match == nil || strings.HasPrefix(text, "/") {
			return nil, fmt.Errorf(`%q is not a path; write it as a diff shows it, such as spec.template.spec.containers[app].resources or metadata.labels["a.b/c"]`, text)
		}
		pattern, rest = append(pattern, strings.Join(match[1:], "")), rest[len(match[0]):]
	}
	return pattern, nil
}

func (p Pattern) matches(path Path) bool {
	return len(p) <= len(path) && slices.EqualFunc(p, path[:len(p)], func(want string, step Step) bool {
		return want == "*" || want == step.Key || step.Item && want == strconv.Itoa(step.Index)
	})
}
