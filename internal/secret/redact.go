package secret

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// Add registers credentials that came by another way than a reference.
func (r *Resolver) Add(secrets ...string) {
	for _, secret := range secrets {
		r.known.add(secret)
		r.pieces.add(secret, false)
	}
}

// Entrust notes that an add-on has secrets, and registers those given. Unlike a
// credential they pass through a chart and its pods, so their smallest pieces count.
func (r *Resolver) Entrust(addon string, secrets ...string) {
	r.holders.Store(addon, true)
	for _, secret := range secrets {
		if r.anywhere(func(r *Resolver) bool { return r.pieces.has(secret) }) {
			continue
		}
		if len(secret) >= shortest {
			r.known.add(secret)
		}
		r.pieces.add(secret, true)
	}
}

// Suspect notes that an add-on has values of which nobody has said whether they are
// secret. Most are not, so in fleet's own sentences they are masked only when whole.
func (r *Resolver) Suspect(addon string, texts ...string) {
	for _, text := range texts {
		r.holders.Store(addon, true)
		r.known.add(text)
	}
}

// Entrusted tells whether an add-on has secrets, or may have.
func (r *Resolver) Entrusted(addon string) bool {
	return r.anywhere(func(r *Resolver) bool { _, holds := r.holders.Load(addon); return holds })
}

// Redact masks every secret in a message, and every piece of one. A public word
// that stands alone stays: a gap in a known sentence would give it away.
func (r *Resolver) Redact(text string) string {
	if !r.anywhere(func(r *Resolver) bool { return r.pieces.exist() }) {
		return r.RedactWhole(text)
	}
	found, words := r.search(text)
	for i, w := range words {
		if w.piece && (!w.public || w.isQuoted(text) || beside(text, words, i-1) || beside(text, words, i)) {
			found = append(found, w.span)
		}
	}
	return cover(text, widen(text, found, words))
}

// RedactWhole masks only whole secrets and whole lines of them, however they are encoded.
// It is for text whose other words must stay as they are, such as settings to paste.
func (r *Resolver) RedactWhole(text string) string { return cover(text, r.whole(text)) }

// beside tells whether words i and i+1 are both pieces, and could be so in one value.
func beside(text string, words []word, i int) bool {
	return i >= 0 && i+1 < len(words) && words[i].piece && words[i+1].piece &&
		!strings.ContainsAny(text[words[i].end:words[i+1].start], "\"`")
}

// lineage yields r and the resolvers that it was forked from.
func (r *Resolver) lineage() iter.Seq[*Resolver] {
	return func(yield func(*Resolver) bool) {
		for one := r; one != nil && yield(one); {
			one = one.parent
		}
	}
}

func (r *Resolver) anywhere(holds func(*Resolver) bool) bool {
	for one := range r.lineage() {
		if holds(one) {
			return true
		}
	}
	return false
}

func (r *Resolver) whole(text string) (found []span) {
	for one := range r.lineage() {
		found = one.known.find(text, found)
	}
	return found
}

type span struct{ start, end int }

func byStart(a, b span) int { return cmp.Compare(a.start, b.start) }

// widen adds the signs that cling to a masked word, since a password is made of
// those too, and the gaps between masked words, which would tell how many there are.
func widen(text string, found []span, words []word) []span {
	const signs = `!#$%&*+<>?@^_|~=`
	masked := make(map[span]bool, len(found))
	for _, s := range found {
		masked[s] = true
	}
	for i, w := range words {
		if !masked[w.span] {
			continue
		}
		s := span{len(strings.TrimRight(text[:w.start], signs)), len(text) - len(strings.TrimLeft(text[w.end:], signs))}
		if i+1 < len(words) && masked[words[i+1].span] && !strings.Contains(text[w.end:words[i+1].start], "\n") {
			s.end = words[i+1].end
		}
		found = append(found, s)
	}
	return found
}

// cover puts one Mask in the place of each group of overlapping spans.
func cover(text string, found []span) string {
	if len(found) == 0 {
		return text
	}
	slices.SortFunc(found, byStart)
	var out strings.Builder
	done := 0
	for _, s := range found {
		if s.start >= done {
			out.WriteString(text[done:s.start])
			out.WriteString(Mask)
		}
		done = max(done, s.end)
	}
	return out.String() + text[done:]
}
