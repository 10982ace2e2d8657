package report

import (
	"fmt"
	"strings"
	"unicode"
)

// Clean makes users' text safe for a terminal. Newlines and tabs stay. Every
// other control character, the bidirectional ones too, is spelled out, as in
// \x1b: dropping an escape sequence instead would let it hide part of a diff.
func Clean(s string) string {
	s = strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\r\n", "\n")
	return replaceControls(s, func(r rune) string {
		if r <= unicode.MaxASCII {
			return fmt.Sprintf(`\x%02x`, r)
		}
		return unicodeEscape(r)
	})
}

// oneLine is Clean for text that must not start a line or a column of its own.
func oneLine(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(Clean(s), "\n", `\n`), "\t", "    ")
}

func replaceControls(s string, spell func(rune) string) string {
	if !strings.ContainsFunc(s, isControl) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if isControl(r) {
			b.WriteString(spell(r))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func isControl(r rune) bool {
	if r <= unicode.MaxLatin1 {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	}
	return unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

func unicodeEscape(r rune) string { return fmt.Sprintf(`\u%04x`, r) }
