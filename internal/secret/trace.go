package secret

import (
	"fmt"
	"hash/maphash"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pmezard/go-difflib/difflib"
)

// Place is a field of all the objects of a kind. The items of a list share one, since they move.
type Place string

// Root is the place of a whole object.
func Root(kind string) Place { return Place(kind) }

// Field is the place under a key.
func (p Place) Field(key string) Place { return p + "\x00" + Place(key) }

// Keys is the place of a map's own keys.
func (p Place) Keys() Place { return p + "\x01" }

// holding names a text at the place, for a set.
func (p Place) holding(text string) string { return string(p) + "\x02" + text }

// traces knows where a chart has put secrets, and what it has made of them.
type traces struct {
	mu sync.RWMutex
	// public has the values and lines that were rendered without secrets.
	public hashes
	// shown has the masked form of each other value.
	shown map[uint64]string
	// words are those that only secrets brought to a place.
	words hashes
}

// Trace compares objects with their twins, which the same chart rendered without the secrets.
// Whatever differs comes from a secret, by whichever function. It returns those texts, less the
// ones that are known secrets as they stand.
func (r *Resolver) Trace(objects, twins []map[string]any) (derived []string) {
	actual, plain := textsOf(objects), textsOf(twins)
	t := &r.traces
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.shown == nil {
		t.public, t.shown, t.words = hashes{}, map[uint64]string{}, hashes{}
	}
	for at, texts := range plain {
		for _, text := range texts {
			t.public.add(at.holding(text))
			for line := range strings.SplitSeq(text, "\n") {
				t.public.add(at.holding(line))
			}
		}
	}
	for at, texts := range actual {
		own, others := without(texts, plain[at]), without(plain[at], texts)
		if len(own) == 0 {
			continue
		}
		harmless := hashes{}
		for _, w := range wordsOf(strings.Join(plain[at], "\n")) {
			harmless.add(w.folded)
		}
		for i, text := range own {
			twin := strings.Join(others, "\n")
			if len(own) == len(others) {
				twin = others[i]
			}
			shown, hidden := Align(text, twin)
			t.shown[maphash.String(seed, at.holding(text))] = shown
			for _, w := range wordsOf(strings.Join(hidden, "\n")) {
				if !harmless.has(w.folded) {
					t.words.add(at.holding(w.folded))
				}
			}
			derived = append(derived, hidden...)
		}
	}
	return slices.DeleteFunc(derived, func(text string) bool {
		return r.anywhere(func(r *Resolver) bool { return r.known.has(text) })
	})
}

func without(texts, others []string) []string {
	seen := hashes{}
	for _, other := range others {
		seen.add(other)
	}
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool {
		defer seen.add(text)
		return seen.has(text)
	})
}

// textsOf lists the values and keys at each place, in a fixed order.
func textsOf(objects []map[string]any) map[Place][]string {
	texts := map[Place][]string{}
	var walk func(Place, any)
	walk = func(at Place, value any) {
		switch value := value.(type) {
		case nil:
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				texts[at.Keys()] = append(texts[at.Keys()], key)
				walk(at.Field(key), value[key])
			}
		case []any:
			for _, item := range value {
				walk(at, item)
			}
		default:
			texts[at] = append(texts[at], fmt.Sprint(value))
		}
	}
	for _, object := range objects {
		walk(Root(fmt.Sprint(object["kind"])), object)
	}
	return texts
}

// Conceal masks a value for a diff, and keeps its number of lines. It masks only what came
// from a secret at this place, so a word that a secret also has hides no change elsewhere.
func (r *Resolver) Conceal(at Place, text string) string {
	if r == nil {
		return text
	}
	t := &r.traces
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.public.has(at.holding(text)) {
		return text
	}
	if shown, traced := t.shown[maphash.String(seed, at.holding(text))]; traced {
		return shown
	}
	// No render gave this value. It was edited by hand, or comes from another chart.
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if t.public.has(at.holding(line)) {
			continue
		}
		found := r.whole(line)
		if len(t.words) > 0 {
			for _, w := range wordsOf(line) {
				if t.words.has(at.holding(w.folded)) {
					found = append(found, w.span)
				}
			}
		}
		lines[i] = cover(line, bridge(line, found))
	}
	return strings.Join(lines, "\n")
}

// token matches a mask or a placeholder, a word, or any other character.
var token = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)\(secret(?::[\w:./-]*)?\)|[\pL\pN\pM]+|.`)
})

// Align masks all of text that its twin, a public text, doesn't have in the same order.
// It keeps the number of lines, and also returns what it masked.
func Align(text, twin string) (shown string, hidden []string) {
	ours, theirs := strings.SplitAfter(text, "\n"), strings.SplitAfter(twin, "\n")
	var found []span
	at := 0
	for _, lines := range difflib.NewMatcher(theirs, ours).GetOpCodes() {
		block := strings.Join(ours[lines.J1:lines.J2], "")
		if lines.Tag == 'e' {
			at += len(block)
			continue
		}
		tokens := token().FindAllString(block, -1)
		for _, op := range difflib.NewMatcher(token().FindAllString(strings.Join(theirs[lines.I1:lines.I2], ""), -1), tokens).GetOpCodes() {
			for _, one := range tokens[op.J1:op.J2] {
				if op.Tag != 'e' && strings.TrimSpace(one) != "" {
					found = append(found, span{at, at + len(one)})
				}
				at += len(one)
			}
		}
	}
	found = bridge(text, found)
	for _, s := range found {
		hidden = append(hidden, text[s.start:s.end])
	}
	return cover(text, found), hidden
}

// bridge joins the spans of a line that have no word between them.
func bridge(text string, found []span) (joined []span) {
	slices.SortFunc(found, byStart)
	parts := func(r rune) bool { return r == '\n' || isAlphanumeric(r) }
	for _, s := range found {
		if last := len(joined) - 1; last >= 0 && !strings.ContainsFunc(text[min(joined[last].end, s.start):s.start], parts) {
			joined[last].end = max(joined[last].end, s.end)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}
