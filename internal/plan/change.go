package plan

import "time"

// Op is what happens to an object or a field.
type Op string

// The operations of a diff.
const (
	Create Op = "create"
	Update Op = "update"
	Delete Op = "delete"
)

// Change is the difference in one object. Secrets in it are already masked.
type Change struct {
	Op        Op     `json:"op"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Fields are the parts of an update.
	Fields []Field `json:"fields,omitempty"`
	// Omitted counts the fields of a CRD that only --full lists.
	Omitted int `json:"omitted,omitempty"`
	// Manifest is a created object's YAML, with --full.
	Manifest string `json:"manifest,omitempty"`
}

// Field is the difference in one field.
type Field struct {
	Op Op `json:"op"`
	// Path is written as in spec.template.spec.containers[coredns].image.
	Path string `json:"path"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Lines replaces From and To for text of several lines. Each starts with "+", "-" or " ".
	Lines []string `json:"lines,omitempty"`
	// By is the field manager that made a drifted edit, where the cluster tells.
	By string    `json:"by,omitempty"`
	At time.Time `json:"at,omitzero"`
}
