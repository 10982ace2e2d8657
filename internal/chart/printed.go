package chart

import (
	"slices"
	"strings"
	"text/template/parse"
)

// use is a template's use of a path under .Values.
type use struct {
	// action is the offset of the "{{" that holds it.
	action int
	path   []string
	// expression gives the same value, or nil where a map on the way is missing.
	expression string
}

// tolerant are the functions that a template calls because a value may be missing, or that decide for themselves.
var tolerant = []string{
	"default", "coalesce", "required", "empty", "ternary", "and", "or", "not", "eq", "ne", "all", "any",
	"hasKey", "dig", "compact", "kindIs", "kindOf", "typeIs", "typeOf", "include",
}

// printedValues lists, in order, the values that a template prints with nothing to fall back on.
// A text that isn't a template has none.
func printedValues(text string) []use {
	tree := parse.New("")
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(text, "", "", map[string]*parse.Tree{}); err != nil {
		return nil
	}
	r := &templateReader{text: text, variables: map[string][]string{}}
	r.readList(tree.Root)
	return r.uses
}

type templateReader struct {
	text string
	// variables have the path that each was given, or nil.
	variables map[string][]string
	uses      []use
}

func (r *templateReader) readList(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.IfNode:
			r.readBranches(node.BranchNode)
		case *parse.WithNode:
			r.readBranches(node.BranchNode)
		case *parse.RangeNode:
			r.readBranches(node.BranchNode)
		case *parse.ActionNode:
			if len(node.Pipe.Decl) == 0 {
				r.readPipe(node.Pipe, strings.LastIndex(r.text[:node.Pos], "{{"))
			} else {
				r.variables[node.Pipe.Decl[0].Ident[0]], _ = r.reference(node.Pipe)
			}
		}
	}
}

// readBranches leaves out the condition, to which a missing value is an answer.
func (r *templateReader) readBranches(branch parse.BranchNode) {
	r.readList(branch.List)
	r.readList(branch.ElseList)
}

func (r *templateReader) readPipe(pipe *parse.PipeNode, action int) {
	// A tolerant function covers its own arguments, and all that is piped into it.
	for _, command := range slices.Backward(pipe.Cmds) {
		if slices.Contains(tolerant, command.Args[0].String()) {
			return
		}
		operands := command.Args
		if path, _ := r.reference(command); len(path) > 0 {
			operands = []parse.Node{command}
		}
		for _, operand := range operands {
			if path, expression := r.reference(operand); len(path) > 0 {
				r.uses = append(r.uses, use{action, path, expression})
			} else if inner, ok := operand.(*parse.PipeNode); ok {
				r.readPipe(inner, action)
			}
		}
	}
}

// reference returns the path under .Values that a node reads and does no more to.
// The path is empty for .Values itself, and nil for any other node.
func (r *templateReader) reference(node parse.Node) (path []string, expression string) {
	var steps []string
	switch node := node.(type) {
	case *parse.FieldNode:
		if node.Ident[0] == "Values" {
			path, expression, steps = []string{}, ".Values", node.Ident[1:]
		}
	case *parse.VariableNode:
		if len(node.Ident) > 1 && node.Ident[1] == "Values" {
			path, expression, steps = []string{}, node.Ident[0]+".Values", node.Ident[2:]
		} else {
			path, expression, steps = r.variables[node.Ident[0]], node.Ident[0], node.Ident[1:]
		}
	case *parse.ChainNode:
		path, expression = r.reference(node.Node)
		steps = node.Field
	case *parse.PipeNode:
		if len(node.Cmds) == 1 {
			return r.reference(node.Cmds[0])
		}
	case *parse.CommandNode:
		return r.lookup(node)
	}
	if path == nil {
		return nil, ""
	}
	for _, step := range steps {
		expression = "(" + expression + ")." + step
	}
	return childPath(path, steps...), expression
}

// lookup is reference for a lone operand, and for index and get with literal keys.
func (r *templateReader) lookup(command *parse.CommandNode) (path []string, expression string) {
	if len(command.Args) == 1 {
		return r.reference(command.Args[0])
	}
	if function := command.Args[0].String(); function != "index" && function != "get" {
		return nil, ""
	}
	path, expression = r.reference(command.Args[1])
	for _, argument := range command.Args[2:] {
		key, literal := argument.(*parse.StringNode)
		if path == nil || !literal || strings.Contains(key.Text, "`") {
			return nil, ""
		}
		path, expression = childPath(path, key.Text), "(index ("+expression+" | default dict) `"+key.Text+"`)"
	}
	return path, expression
}
