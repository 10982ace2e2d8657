package record

import (
	"slices"
	"strings"
)

// Edit is one value as the file spells it, such as "coredns replicaCount=4e07408562be": the add-on,
// the value's name, and a hash of the value. Clusters that get the same value have the same Edit.
// The hash is empty for a value that was removed, and is keyed for a secret.
type Edit string

// secretMark starts the hash of a secret.
const secretMark = "*"

// NewEdit spells an edit.
func NewEdit(addon, name, hash string) Edit { return Edit(addon + " " + name + "=" + hash) }

// NewSecretEdit spells the edit that stands for a secret's value.
func NewSecretEdit(addon, name, keyedHash string) Edit {
	return NewEdit(addon, name, secretMark+keyedHash)
}

// Name is the edit without its hash, such as "coredns replicaCount".
func (e Edit) Name() string { return string(e[:max(strings.LastIndexByte(string(e), '='), 0)]) }

// Addon is the key of the edit's add-on.
func (e Edit) Addon() string {
	addon, _, _ := strings.Cut(string(e), " ")
	return addon
}

// IsSecret tells whether the edit stands for a secret's value.
func (e Edit) IsSecret() bool { return strings.HasPrefix(string(e[len(e.Name()):]), "="+secretMark) }

// IsRemoval tells whether the edit takes a value away.
func (e Edit) IsRemoval() bool { return strings.HasSuffix(string(e), "=") }

// Edits is a set of edits. A revision's settings are the edits that lead to it from nothing.
type Edits []Edit

// Without returns the edits that aren't among others.
func (es Edits) Without(others Edits) (left Edits) {
	for _, e := range es {
		if !slices.Contains(others, e) {
			left = append(left, e)
		}
	}
	return left
}

// Since returns the edits that turn older settings into these.
func (es Edits) Since(older Edits) Edits {
	edits := es.Without(older)
	for _, gone := range older.Without(es) {
		if !slices.ContainsFunc(edits, func(e Edit) bool { return e.Name() == gone.Name() }) {
			edits = append(edits, Edit(gone.Name()+"="))
		}
	}
	return edits
}
