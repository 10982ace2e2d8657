package report

import (
	"io"
	"strings"
)

// namesInText is how many of a group's clusters text and Markdown name.
const namesInText = 5

// writeText ends with what needs doing, because a terminal shows the end.
func writeText(w io.Writer, r *Report, s Style) error {
	o := outlineOf(r, s)
	t := textPage{style: s}
	for _, section := range inOrder(o.changes, o.notices, o.tables, o.health, []section{o.skips, o.failures}) {
		t.section(section)
	}
	last := summary(r)
	t.prose(0, last.Tone, last.Text)
	_, err := io.WriteString(w, t.String())
	return err
}

type textPage struct {
	strings.Builder
	style Style
}

func (t *textPage) section(s section) {
	t.prose(0, strong, s.Title)
	for i, e := range s.Entries {
		t.entry(e)
		if len(e.Code) > 0 && !e.reference && i < len(s.Entries)-1 {
			t.WriteString("\n")
		}
	}
	s.Table.draw(&t.Builder, t.style)
	if s.Note != "" {
		t.prose(2, faint, s.Note)
	}
	t.WriteString("\n")
}

func (t *textPage) entry(e entry) {
	const headIndent, bodyIndent = 2, 4
	t.prose(headIndent, e.Tone, join(": ", e.Who(), e.Headline))
	if len(e.Clusters) > 1 {
		t.prose(bodyIndent, faint, "on "+few(e.Clusters, namesInText))
	}
	for _, note := range e.Notes {
		t.prose(bodyIndent, plain, note)
	}
	if !e.reference {
		for _, l := range e.Code {
			t.line(bodyIndent, l.Tone, oneLine(l.Text))
		}
	}
}

// prose writes a sentence, wrapped under a hanging indent.
func (t *textPage) prose(indent int, tone tone, text string) {
	hang := min(indent, 2)
	for i, part := range t.style.wrap(oneLine(text), indent+hang) {
		t.line(indent+hang*min(i, 1), tone, part)
	}
}

func (t *textPage) line(indent int, tone tone, clean string) {
	t.WriteString(pad("", indent) + t.style.paint(tone, clean) + "\n")
}
