// Package secret resolves the references that stand for secrets in fleet.yaml,
// and keeps what they resolve to out of everything that fleet prints.
//
// Charts, Helm, API servers and pods cut up and re-encode what they are given, so
// a search for the secret itself is not enough. Each kind of text has its own way out:
//
//   - What another program wrote goes through [Resolver.Quote], which keeps only
//     the words that are known to be public.
//   - A value in a diff goes through [Resolver.Conceal], which keeps what the chart
//     also renders without the secrets.
//   - Every message goes through [Resolver.Redact] last. It masks the secrets, and
//     the pieces of them, that fleet's own sentences name.
package secret

import (
	"fmt"
	"path/filepath"
	"strings"
)

// Mask is printed in place of a secret.
const Mask = "(secret)"

// HasPlaceholder tells whether text holds a word such as (secret:env:TOKEN), which stands for a secret that isn't resolved.
func HasPlaceholder(text string) bool { return strings.Contains(text, "(secret:") }

// Ref says where a secret comes from. Exactly one of Env, File and Exec is set.
type Ref struct {
	Env  string
	File string
	Exec []string
	// Dir is the directory of the file that holds the reference.
	Dir string
	// Origin is the reference's file:line.
	Origin string
}

// String spells the reference as the file does.
func (r Ref) String() string {
	switch {
	case r.Env != "":
		return "{$env: " + r.Env + "}"
	case r.File != "":
		return "{$file: " + r.File + "}"
	default:
		return "{$exec: [" + strings.Join(r.Exec, ", ") + "]}"
	}
}

// Key is equal for references to one secret, wherever they are written.
func (r Ref) Key() string {
	switch {
	case r.Env != "":
		return "env " + r.Env
	case r.File != "":
		return "file " + r.path()
	default:
		return fmt.Sprintf("exec %q %q", r.Dir, r.Exec)
	}
}

func (r Ref) path() string {
	if filepath.IsAbs(r.File) {
		return r.File
	}
	return filepath.Join(r.Dir, r.File)
}

// Text is a credential: a literal or a reference. The zero Text is the empty literal.
type Text struct {
	literal string
	ref     *Ref
}

// Literal returns text that is known already.
func Literal(text string) Text { return Text{literal: text} }

// From returns the text that ref resolves to.
func From(ref Ref) Text { return Text{ref: &ref} }

// IsZero reports whether nothing was given.
func (t Text) IsZero() bool { return t == Text{} }

// Literal returns the text, unless it has to be resolved.
func (t Text) Literal() (text string, ok bool) { return t.literal, t.ref == nil }

// Ref returns the reference, unless the text is a literal.
func (t Text) Ref() (ref Ref, ok bool) {
	if t.ref == nil {
		return Ref{}, false
	}
	return *t.ref, true
}

// Key is equal for texts that are sure to resolve alike. It holds a literal in
// the clear, so it is for maps in memory only.
func (t Text) Key() string {
	if t.ref != nil {
		return t.ref.Key()
	}
	return "literal " + t.literal
}

// String never gives a literal away, so a Text is safe in a message.
func (t Text) String() string {
	switch {
	case t.ref != nil:
		return t.ref.String()
	case t.literal == "":
		return ""
	default:
		return Mask
	}
}

// GoString keeps %#v as safe as %v.
func (t Text) GoString() string { return t.String() }
