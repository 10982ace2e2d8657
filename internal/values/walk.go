package values

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// Path leads to a value. A list's element is a step of its own, written "[2]".
type Path []string

// Index is the step to a list's element.
func Index(i int) string { return "[" + strconv.Itoa(i) + "]" }

// Child returns a new path with more steps.
func (p Path) Child(steps ...string) Path { return slices.Concat(p, steps) }

// String writes the path as in servers[0].port, and quotes a key that has dots.
func (p Path) String() string {
	var text strings.Builder
	for i, step := range p {
		switch {
		case strings.HasPrefix(step, "["):
			text.WriteString(step)
		case strings.Contains(step, "."):
			text.WriteString("[" + strconv.Quote(step) + "]")
		case i > 0:
			text.WriteString("." + step)
		default:
			text.WriteString(step)
		}
	}
	return text.String()
}

// Walk visits, in order, every scalar and null, and every empty map or list below n.
// The path is only valid during the call.
func (n *Node) Walk(visit func(path Path, leaf *Node)) {
	n.walk(make(Path, 0, 8), visit)
}

func (n *Node) walk(path Path, visit func(Path, *Node)) {
	if n == nil {
		return
	}
	if len(n.Fields)+len(n.Items) == 0 && (len(path) > 0 || n.Kind == Scalar) {
		visit(path, n)
	}
	for _, key := range n.Keys() {
		n.Fields[key].walk(append(path, key), visit)
	}
	for i, item := range n.Items {
		item.walk(append(path, Index(i)), visit)
	}
}

// Problem is a value that fleet refuses. Its message never quotes a secret.
type Problem struct {
	Origin Origin
	// Path is the value's, within its add-on or its helmOptions.
	Path    string
	Message string
}

func (p Problem) Error() string {
	if p.Origin.File == "" {
		return p.Path + ": " + p.Message
	}
	return p.Origin.String() + ": " + p.Path + ": " + p.Message
}

// Join makes one error of the problems, and nil of none.
func Join(problems []Problem) error {
	errs := make([]error, len(problems))
	for i, problem := range problems {
		errs[i] = problem
	}
	return errors.Join(errs...)
}
