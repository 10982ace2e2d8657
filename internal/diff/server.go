package diff

import (
	"crypto/sha256"
	"encoding/json"
	"time"

	"fleet/internal/manifest"
)

// An API server doesn't store what it is sent: schemas fill in defaults, and admission changes
// what it likes. The methods here tell such a difference from one that a client made.

// origin is what managedFields proves of a live value. The server fills managedFields in
// before admission runs, so what admission changes stays in the name of the client that
// last wrote the field, and what admission adds is in nobody's.
type origin struct {
	kind originKind
	at   time.Time
}

type originKind int

const (
	unproven   originKind = iota
	noWrite               // no client wrote it
	ownWrite              // no client has written it since fleet did
	otherWrite            // another client wrote it
)

// Untouched tells whether managedFields alone shows the live value to be the server's: no client
// wrote it, or fleet was the last to. Up to settled, fleet is known to have written only what is wanted now.
func (e Edit) Untouched(settled time.Time) bool {
	return e.origin.kind == noWrite || e.origin.kind == ownWrite && !settled.IsZero() && !e.origin.at.After(settled)
}

// Overwritten tells whether another client put its own value in place of a wanted one.
func (e Edit) Overwritten() bool { return e.origin.kind == otherWrite && e.To != nil }

// Leftover tells whether the edit removes a field that is in fleet's name. That is either
// a default or something that fleet no longer wants.
func (e Edit) Leftover() bool {
	return e.origin.kind == ownWrite && e.To == nil && !e.Path[len(e.Path)-1].Item
}

// AddedBefore tells whether the edit removes a field whose manager hasn't written to the object since before then.
func (e Edit) AddedBefore(then time.Time) bool {
	return e.To == nil && !e.Path[len(e.Path)-1].Item && !e.At.IsZero() && e.At.Before(then)
}

// Survives tells whether the live value is still there in the server's answer to a write that made the edit.
func (e Edit) Survives(answer map[string]any) bool { return equal(e.Path.in(answer), e.From) }

// MadeIn tells whether an object already has what the edit asks for.
func (e Edit) MadeIn(object map[string]any) bool { return equal(e.Path.in(object), e.To) }

// Digest stands for this very difference in this object. The values may be secret, so store only a keyed hash of it.
func (e Edit) Digest(object manifest.Ref) [sha256.Size]byte {
	text, _ := json.Marshal([]any{object.String(), e.Path.String(), e.From, e.To}) // the values came from JSON
	return sha256.Sum256(text)
}
