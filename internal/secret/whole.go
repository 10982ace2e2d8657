package secret

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// shortest is the length from which a secret is hidden even inside a word.
// Anything shorter turns up in ordinary text by chance, and is hidden only
// where it stands alone.
const shortest = 6

// dictionary finds whole secrets, and whole lines of them, in one pass.
// Unlike a strings.Replacer it can grow between searches, and it sees overlapping matches.
type dictionary struct {
	mu      sync.RWMutex
	secrets map[string]bool
	forms   map[string]bool
	// lengths lists, for the first bytes of the long forms, how long they are.
	lengths map[string][]int
	// starts marks the bytes that some form begins with.
	starts [256]bool
}

func (d *dictionary) add(secret string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.secrets[secret] || strings.TrimSpace(secret) == "" {
		return
	}
	if d.secrets == nil {
		d.secrets, d.forms, d.lengths = map[string]bool{}, map[string]bool{}, map[string][]int{}
	}
	d.secrets[secret] = true
	for _, form := range forms(secret) {
		d.forms[form], d.starts[form[0]] = true, true
		if len(form) < shortest {
			continue
		}
		if head := form[:shortest]; !slices.Contains(d.lengths[head], len(form)) {
			d.lengths[head] = append(d.lengths[head], len(form))
		}
	}
}

func (d *dictionary) has(text string) bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.forms[text]
}

func (d *dictionary) find(text string, found []span) []span {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if len(d.forms) == 0 {
		return found
	}
	for i := range len(text) {
		if !d.starts[text[i]] {
			continue
		}
		if i+shortest <= len(text) {
			for _, n := range d.lengths[text[i:i+shortest]] {
				if i+n <= len(text) && d.forms[text[i:i+n]] {
					found = append(found, span{i, i + n})
				}
			}
		}
		if inWord(text, i-1) {
			continue
		}
		for end := i + 1; end < i+shortest && end <= len(text); end++ {
			if !inWord(text, end) && d.forms[text[i:end]] {
				found = append(found, span{i, end})
			}
		}
	}
	return found
}

func inWord(text string, i int) bool {
	return i >= 0 && i < len(text) && isAlphanumeric(rune(text[i]))
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// forms lists the ways in which a secret gets printed.
func forms(secret string) []string {
	all := append(escapedForms(secret), base64Forms(secret)...)
	if len(secret) >= shortest {
		all = append(all, hex.EncodeToString([]byte(secret)))
	}
	// YAML indents each line of a text, and a diff shows only some of them.
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); line != secret && strings.ContainsFunc(line, isAlphanumeric) {
			all = append(all, escapedForms(line)...)
		}
	}
	return all
}

func escapedForms(text string) []string {
	unquote := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	asJSON, _ := json.Marshal(text) // a string always encodes
	return []string{
		text,
		unquote(string(asJSON)),
		unquote(strconv.Quote(text)),
		unquote(strconv.Quote(unquote(string(asJSON)))), // JSON quoted in an error
		strings.ReplaceAll(text, "'", "''"),             // YAML's single quotes
		url.QueryEscape(text),
		url.PathEscape(text),
		strings.TrimPrefix(url.UserPassword("", text).String(), ":"),
	}
}

// base64Forms covers a secret encoded alone, and as part of a longer text. There
// it can start at three offsets in a block, and shares the characters at its
// edges with its neighbours.
func base64Forms(secret string) []string {
	var all []string
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		alone := encoding.EncodeToString([]byte(secret))
		all = append(all, alone, strings.TrimRight(alone, "="))
		for offset := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, offset), secret...))
			first, end := (offset*8+5)/6, (offset+len(secret))*8/6
			if end-first >= shortest {
				all = append(all, encoded[first:end])
			}
		}
	}
	return all
}
