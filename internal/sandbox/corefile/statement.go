package corefile

import (
	"slices"
	"strings"
	"unicode"

	"github.com/coredns/caddy/caddyfile"
)

// statement is a server, a plugin or one of a plugin's options.
type statement struct {
	line  int
	words []string
	block []statement
}

func (s statement) name() string {
	if len(s.words) == 0 {
		return ""
	}
	return s.words[0]
}

func (s *statement) dropOptions(names ...string) {
	s.block = slices.DeleteFunc(s.block, func(option statement) bool { return slices.Contains(names, option.name()) })
}

// statementsOf reads statements up to a closing brace, and returns the tokens after it.
func statementsOf(tokens []caddyfile.Token) ([]statement, []caddyfile.Token) {
	var statements []statement
	for len(tokens) > 0 {
		if tokens[0].Text == "}" {
			return statements, tokens[1:]
		}
		s := statement{line: tokens[0].Line}
		for line := s.line; len(tokens) > 0 && tokens[0].Line == line && tokens[0].Text != "{" && tokens[0].Text != "}"; tokens = tokens[1:] {
			s.words = append(s.words, tokens[0].Text)
			line += strings.Count(tokens[0].Text, "\n")
		}
		if len(tokens) > 0 && tokens[0].Text == "{" {
			s.block, tokens = statementsOf(tokens[1:])
		}
		statements = append(statements, s)
	}
	return statements, nil
}

// writer keeps each statement on its original line where it can, for CoreDNS's messages.
type writer struct {
	text  strings.Builder
	lines int
}

func (w *writer) write(s statement) {
	for w.lines+1 < s.line {
		w.println("")
	}
	var words []string
	for _, word := range s.words {
		if word == "" || strings.ContainsFunc(word, unicode.IsSpace) || strings.Contains(word, "#") || word[0] == '"' {
			word = `"` + strings.ReplaceAll(word, `"`, `\"`) + `"`
		}
		words = append(words, word)
	}
	if len(s.block) == 0 {
		w.println(strings.Join(words, " "))
		return
	}
	w.println(strings.Join(append(words, "{"), " "))
	for _, inner := range s.block {
		w.write(inner)
	}
	w.println("}")
}

func (w *writer) println(text string) {
	w.text.WriteString(text + "\n")
	w.lines += strings.Count(text, "\n") + 1
}
