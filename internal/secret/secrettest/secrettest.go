// Package secrettest makes awkward secrets for property tests, and finds pieces of them in a text.
package secrettest

import (
	"encoding/base64"
	"encoding/hex"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
)

// alphabets make words that no message has by chance. The first has no vowel and no hex digit.
var alphabets = []string{"gjkqvwxzGJKQVWXZ", "gjkqvwxz", "бгджзлпфцчшщ", "秘密鍵暗号合言葉", "βγδζθλξπφψ", "ñüéøåçgjkq"}

// Secret is a text, and the words that it is made of.
type Secret struct {
	Text  string
	Words []string
}

// New makes a secret of so many words, in any script, with one of the separators between each two.
func New(random *rand.Rand, words int, separators ...string) (s Secret) {
	for i := range words {
		letters := []rune(alphabets[random.IntN(len(alphabets))])
		word := make([]rune, 4+random.IntN(7))
		for j := range word {
			word[j] = letters[random.IntN(len(letters))]
		}
		if i > 0 {
			s.Text += separators[random.IntN(len(separators))]
		}
		s.Text, s.Words = s.Text+string(word), append(s.Words, string(word))
	}
	return s
}

// Awkward are separators that make other programs quote, escape and fold a text.
var Awkward = []string{" ", " ", "  ", "\n", "\t", `"`, "' ", `\`, ": ", "-", " <&> ", "%", " # "}

// FoundIn returns a piece of the secret that text holds, or "".
func (s Secret) FoundIn(text string) string {
	lower := strings.ToLower(text)
	for _, word := range s.Words {
		letters := []rune(word)
		for i := range len(letters) - 3 {
			part := string(letters[i : i+4])
			for _, form := range []string{part, strings.Trim(strconv.QuoteToASCII(part), `"`), url.QueryEscape(part)} {
				if strings.Contains(lower, strings.ToLower(form)) {
					return form
				}
			}
		}
		forms := []string{hex.EncodeToString([]byte(word))}
		for offset := range 3 {
			if rest := word[offset:]; len(rest) >= 6 {
				forms = append(forms, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
			}
		}
		for _, form := range forms {
			if strings.Contains(text, form) {
				return form
			}
		}
	}
	return ""
}
