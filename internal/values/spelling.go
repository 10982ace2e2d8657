package values

// Spelling is how a value and its key were written, before ${{ }} was filled in.
// It is part of the node so that it follows the value through merges and renames.
type Spelling struct {
	// Value is nil where only the key has a ${{ }}.
	Value *Template
	// Key is the filled-in key, with a Spelling of its own. It is nil for a key without a ${{ }}.
	Key *Node
}

// Template is text with ${{ }} in it, and what was filled in.
type Template struct {
	Text string
	Uses []Use
}

// Use is an expression, such as vars.tag, and the value that it gave, which may have a Template too.
type Use struct {
	Expression string
	Value      *Node
}

// Template returns what the value was filled in from, or nil.
func (n *Node) Template() *Template {
	if n == nil || n.Spelling == nil {
		return nil
	}
	return n.Spelling.Value
}

// FilledKey returns the key that the value was written under if it had a ${{ }}, and else nil.
func (n *Node) FilledKey() *Node {
	if n == nil || n.Spelling == nil {
		return nil
	}
	return n.Spelling.Key
}

// WrittenAs returns a copy that was filled in from t.
func (n *Node) WrittenAs(t *Template) *Node { return n.spelled(Spelling{t, n.FilledKey()}) }

// UnderKey returns a copy that was written under a key with a ${{ }}.
func (n *Node) UnderKey(key *Node) *Node { return n.spelled(Spelling{n.Template(), key}) }

func (n *Node) spelled(s Spelling) *Node {
	if n == nil {
		return nil
	}
	marked := *n
	marked.Spelling = &s
	return &marked
}

// Through returns a copy for the place where text, which is one expression alone, stands for n.
// Each leaf of a map or a list is marked by itself, since a later layer may replace only some of them.
func (n *Node) Through(text, expression string) *Node {
	if n == nil {
		return nil
	}
	if n.IsLeaf() {
		return n.WrittenAs(&Template{text, []Use{{expression, n}}})
	}
	marked := n.WrittenAs(&Template{Text: text})
	if n.Kind == Map {
		marked = marked.copyMap()
		for key, field := range n.Fields {
			marked.Fields[key] = field.Through(text, expression)
		}
		return marked
	}
	marked.Items = make([]*Node, len(n.Items))
	for i, item := range n.Items {
		marked.Items[i] = item.Through(text, expression)
	}
	return marked
}

// IsLeaf tells whether the node is a scalar, a null, or an empty map or list.
func (n *Node) IsLeaf() bool { return n != nil && len(n.Fields)+len(n.Items) == 0 }
