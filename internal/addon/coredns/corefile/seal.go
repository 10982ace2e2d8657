package corefile

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/coredns/caddy/caddyfile"
)

// seal hides imports and variables from caddyfile.Parse, which has no switch for either.
// No path can contain it, so even an import that is left to the parser can't name a file.
const seal = "\x00"

// sealed returns text, line for line, with nothing left in it that reaches outside the text.
func sealed(text string) string {
	definition := regexp.MustCompile(`^\(([\w.-]+)\)$`)
	variables := strings.NewReplacer("{$", "{"+seal+"$", "{%", "{"+seal+"%")
	snippets := map[string]bool{}

	var out strings.Builder
	number, depth := 1, 0
	for _, l := range linesOf(lex(text)) {
		for i, word := range l.words {
			if word == Import {
				word = seal + word
			}
			l.words[i] = variables.Replace(word)
		}
		imports := l.words[0] == seal+Import
		switch {
		case imports && len(l.words) == 2 && snippets[l.words[1]]:
			l.words = []string{Import, seal + l.words[1]}
		case imports && depth == 0:
			l.words = append(l.words, "{", "}")
		case depth == 0 && definition.MatchString(l.words[0]):
			name := strings.Trim(l.words[0], "()")
			snippets[name] = true
			l.words[0] = "(" + seal + name + ")"
		}
		depth += l.opens()

		written := join(l.words)
		out.WriteString(strings.Repeat("\n", l.number-number) + written)
		number = l.number + strings.Count(written, "\n")
	}
	return out.String()
}

func unseal(text string) string { return strings.ReplaceAll(text, seal, "") }

func unsealAll(words []string) []string {
	var plain []string
	for _, word := range words {
		plain = append(plain, unseal(word))
	}
	return plain
}

// line is the words that CoreDNS reads as one line; a quoted word may span several.
type line struct {
	number int
	words  []string
}

// opens returns how many more braces the line opens than it closes.
func (l line) opens() int {
	n := 0
	for _, word := range l.words {
		switch word {
		case "{":
			n++
		case "}":
			n--
		}
	}
	return n
}

func lex(text string) []caddyfile.Token {
	var tokens []caddyfile.Token
	for d := caddyfile.NewDispenser("", strings.NewReader(text)); d.Next(); {
		tokens = append(tokens, caddyfile.Token{Line: d.Line(), Text: d.Val()})
	}
	return tokens
}

func linesOf(tokens []caddyfile.Token) []line {
	var lines []line
	end := 0
	for _, token := range tokens {
		if token.Line != end {
			lines = append(lines, line{number: token.Line})
		}
		last := &lines[len(lines)-1]
		last.words = append(last.words, token.Text)
		end = token.Line + strings.Count(token.Text, "\n")
	}
	return lines
}

// join writes words so that the lexer reads the same words back.
func join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if word == "" || word[0] == '"' || strings.Contains(word, "#") || strings.ContainsFunc(word, unicode.IsSpace) {
			word = `"` + strings.ReplaceAll(word, `"`, `\"`) + `"`
		}
		quoted[i] = word
	}
	return strings.Join(quoted, " ")
}
