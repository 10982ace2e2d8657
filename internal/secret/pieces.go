package secret

import (
	"encoding/base64"
	"encoding/hex"
	"hash/maphash"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// These lengths count the bytes of a text's words, without what stands between them.
const (
	// gram is the shortest part of a secret's word that is looked for.
	gram = 4
	// run is a stretch that no text shares with a secret by chance, however it is split into words.
	run = 12
)

var patterns = sync.OnceValue(func() (p struct{ word, encoded, dotted, armour *regexp.Regexp }) {
	const escape = `\\+(?:u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|x[[:xdigit:]]{2}|[0-3][0-7]{2})|%[[:xdigit:]]{2}|&#x?[[:xdigit:]]+;`
	// Only the group is a word. The rest is matched so that it is passed over: a mask, and an escape such as \n.
	p.word = regexp.MustCompile(`\(secret(?::[\w:./-]*)?\)|((?:` + escape + `|[[:alnum:]]|[^[:ascii:]\pZ…])+)|\\[abefnrtvNLP0]`)
	p.encoded = regexp.MustCompile(`[\w+/-]{4,}={0,2}|\w{2,3}==?`)
	p.dotted = regexp.MustCompile(`\d+(?:\.\d+){2,}`)
	p.armour = regexp.MustCompile(`-----(?:BEGIN|END) [A-Z ]+-----`)
	return p
})

// word is a stretch of letters and digits, in any script.
type word struct {
	span
	// folded is its text in one case.
	folded string
	// piece tells that a secret has it, and public that text without secrets has it.
	piece, public bool
}

func wordsOf(text string) (words []word) {
	for _, at := range patterns().word.FindAllStringSubmatchIndex(text, -1) {
		if start, end := at[2], at[3]; start >= 0 {
			words = append(words, word{span: span{start, end}, folded: strings.ToLower(strings.ToUpper(text[start:end]))})
		}
	}
	return words
}

func (w word) isQuoted(text string) bool {
	return w.start > 0 && w.end < len(text) && strings.ContainsRune(`"'`, rune(text[w.start-1])) && strings.ContainsRune(`"'\`, rune(text[w.end]))
}

var seed = maphash.MakeSeed()

// hashes is a set of texts that takes little room.
type hashes map[uint64]struct{}

func (h hashes) add(text string) { h[maphash.String(seed, text)] = struct{}{} }

func (h hashes) has(text string) bool { _, ok := h[maphash.String(seed, text)]; return ok }

// pieces knows what secrets are made of. Most runs print no error, so a secret
// is taken apart only when there is a text to search.
type pieces struct {
	mu sync.Mutex
	// finely tells for each secret whether even its smallest pieces count.
	finely  map[string]bool
	pending []string

	// words has also each letter that isn't ASCII: many scripts put no space between words.
	words, grams, runs hashes
	// signs are the words that have no letter or digit.
	signs map[string]bool
}

func (p *pieces) add(secret string, finely bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if was, known := p.finely[secret]; was || known && !finely || strings.TrimSpace(secret) == "" {
		return
	}
	if p.finely == nil {
		p.finely, p.words, p.grams, p.runs, p.signs = map[string]bool{}, hashes{}, hashes{}, hashes{}, map[string]bool{}
	}
	p.finely[secret], p.pending = finely, append(p.pending, secret)
}

func (p *pieces) has(secret string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.finely[secret]
}

func (p *pieces) exist() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.finely) > 0
}

func (p *pieces) takeApart(secret string, finely bool) {
	secret = patterns().armour.ReplaceAllString(secret, "") // the same in every certificate and key
	words := wordsOf(secret)
	joined, step := join(words), 1
	if !finely && len(joined) > 16*run {
		step = run / 2 // a fleet has thousands of long tokens
	}
	for i := 0; i+run <= len(joined); i += step {
		p.runs.add(joined[i : i+run])
	}
	// An address or a token is never split into its words, as a passphrase may be.
	if !finely && (!strings.Contains(secret, " ") || strings.Contains(secret, "\n")) {
		return
	}
	// What reads as an escape may be the secret's own text.
	for _, w := range slices.Concat(words, wordsOf(strings.NewReplacer(`\`, " ", "%", " ", "&", " ").Replace(secret))) {
		p.words.add(w.folded)
		for i, letter := range w.folded {
			if letter > unicode.MaxASCII {
				p.words.add(string(letter))
			}
			if i+gram <= len(w.folded) {
				p.grams.add(w.folded[i : i+gram])
			}
		}
	}
	for field := range strings.FieldsSeq(secret) {
		if len(field) > 1 && !strings.ContainsFunc(field, isAlphanumeric) {
			p.signs[field] = true
		}
	}
}

func join(words []word) string {
	var joined strings.Builder
	for _, w := range words {
		joined.WriteString(w.folded)
	}
	return joined.String()
}

// find marks the words of text that are pieces, and adds what is one beyond doubt to found.
func (p *pieces) find(text string, words []word, found []span) []span {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, secret := range p.pending {
		p.takeApart(secret, p.finely[secret])
	}
	p.pending = nil

	// A run ends in the word at hand, and begins in the one at first, which begins at offset.
	joined, first, offset, end := join(words), 0, 0, 0
	for last, w := range words {
		for range len(w.folded) {
			if end++; end < run || !p.runs.has(joined[end-run:end]) {
				continue
			}
			for ; offset+len(words[first].folded) <= end-run; first++ {
				offset += len(words[first].folded)
			}
			for _, part := range words[first : last+1] {
				found = append(found, part.span)
			}
		}
	}
	if len(p.words)+len(p.signs) == 0 {
		return found
	}
	for i, w := range words {
		words[i].piece = w.piece || p.words.has(w.folded) || !w.public && p.sharesPart(w.folded)
	}
	for _, at := range patterns().encoded.FindAllStringIndex(text, -1) {
		if p.encodes(text[at[0]:at[1]]) {
			found = append(found, span{at[0], at[1]})
		}
	}
	for sign := range p.signs {
		for at := 0; strings.Contains(text[at:], sign); {
			at += strings.Index(text[at:], sign) + len(sign)
			found = append(found, span{at - len(sign), at})
		}
	}
	return found
}

// sharesPart tells whether a word is cut from one of a secret's, or has a part of one in it.
func (p *pieces) sharesPart(folded string) bool {
	if strings.ContainsAny(folded, `\%&`) {
		return true // escapes can spell anything
	}
	stretch := 0
	for i, letter := range folded {
		if letter > unicode.MaxASCII && p.words.has(string(letter)) {
			return true
		}
		if stretch++; i+gram > len(folded) || !p.grams.has(folded[i:i+gram]) {
			stretch = 0
		} else if stretch+gram-1 >= min(len(folded), shortest) {
			return true
		}
	}
	return false
}

// encodes tells whether text is a piece in hex or base64. It may be cut from a longer one at any place.
func (p *pieces) encodes(text string) bool {
	text = strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(text)
	for skip := range min(len(text), 4) {
		for _, decode := range []func(string) ([]byte, error){hex.DecodeString, base64.RawStdEncoding.DecodeString} {
			decoded, _ := decode(text[skip:]) // it returns what came before a fault
			readable := strings.ToValidUTF8(string(decoded), " ")
			// Decoding an ordinary word gives noise, in which a short piece turns up by chance.
			exact := skip == 0 && utf8.Valid(decoded) && len(decoded) >= max(2, len(text)/2)
			for _, w := range wordsOf(readable) {
				if exact && len(w.folded) == len(decoded) && p.words.has(w.folded) || p.sharesGrams(w.folded) {
					return true
				}
			}
		}
	}
	return false
}

// sharesGrams is sharesPart for noise, in which one letter or an escape means nothing.
func (p *pieces) sharesGrams(folded string) bool {
	return len(folded) >= gram && !strings.ContainsAny(folded, `\%&`) &&
		(p.words.has(folded) || p.grams.has(folded[:gram]) && p.sharesPart(folded))
}

// search returns what in a text is a secret's beyond doubt, and the other words, each judged.
func (r *Resolver) search(text string) ([]span, []word) {
	found, rest := r.whole(text), []byte(text)
	for _, s := range found {
		clear(rest[s.start:s.end])
	}
	text = string(rest)
	words := wordsOf(text)
	for i, w := range words {
		words[i].public = r.isPublic(w.folded)
	}
	for one := range r.lineage() {
		found = one.pieces.find(text, words, found)
	}
	return found, words
}
