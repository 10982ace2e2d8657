package report

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"fleet/internal/plan"
)

// Style describes where text is going.
type Style struct {
	Color bool
	// Width is the terminal's, in columns. It is 0 where there is no terminal.
	Width int
	// Addons are the add-ons' keys, in the order in which every format lists them.
	Addons []string
}

// tone is what a piece of text means, which a format may show by colour. Its
// value is the class in the HTML page.
type tone string

const (
	plain   tone = ""
	strong  tone = "strong"
	faint   tone = "faint"
	good    tone = "good"
	changed tone = "changed"
	caution tone = "caution"
	bad     tone = "bad"
)

func resultTone(r plan.Result) tone {
	switch {
	case r.IsFailure():
		return bad
	case r == plan.ResultChanged:
		return good
	case r == plan.ResultPending, r == plan.ResultSkipped:
		return caution
	}
	return plain
}

func stateTone(s plan.State) tone {
	switch s {
	case "":
		return plain
	case plan.InSync:
		return good
	case plan.Failed, plan.Stuck, plan.Unmanaged, plan.Unknown:
		return bad
	}
	return caution
}

// paint colours text that is already clean.
func (s Style) paint(t tone, text string) string {
	if !s.Color || t == plain || text == "" {
		return text
	}
	var style ansi.Style
	switch t {
	case strong:
		style = style.Bold()
	case faint:
		style = style.Faint()
	case good, changed:
		style = style.ForegroundColor(ansi.Green)
	case caution:
		style = style.ForegroundColor(ansi.Yellow)
	case bad:
		style = style.ForegroundColor(ansi.Red)
	}
	return style.Styled(text)
}

// wrap breaks text at spaces, to fit beside an indent of so many columns.
// ansi.Wordwrap also breaks at hyphens, which would cut names and flags in two.
func (s Style) wrap(text string, indent int) []string {
	const leastRoom = 20
	room := s.Width - indent
	if room < leastRoom || len(text) <= room {
		return []string{text}
	}
	var lines []string
	words := strings.Split(text, " ")
	start, used := 0, 0
	for i, word := range words {
		width := ansi.StringWidth(word)
		if i > start && used+width > room {
			lines = append(lines, strings.Join(words[start:i], " "))
			start, used = i, 0
		}
		used += width + 1
	}
	return append(lines, strings.Join(words[start:], " "))
}
