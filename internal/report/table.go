package report

import (
	"io"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const columnGap = 2

// Table writes rows in aligned columns, under a header unless that is empty.
// No cell is cut: on a narrow terminal the last column wraps.
func Table(w io.Writer, header []string, rows [][]string, s Style) error {
	t := table{Header: header, Rows: each(rows, func(cells []string) row { return row{Cells: cells} })}
	var b strings.Builder
	t.draw(&b, s)
	_, err := io.WriteString(w, b.String())
	return err
}

type table struct {
	Header []string
	Rows   []row
}

type row struct {
	Cells []string
	Tone  tone
}

func (t table) withHeader() []row {
	if len(t.Header) == 0 {
		return t.Rows
	}
	return append([]row{{t.Header, faint}}, t.Rows...)
}

func (t table) columnWidths() []int {
	var widths []int
	for _, r := range t.withHeader() {
		for i, cell := range r.Cells {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], ansi.StringWidth(oneLine(cell)))
		}
	}
	return widths
}

func (t table) fits(s Style) bool {
	total := -columnGap
	for _, width := range t.columnWidths() {
		total += width + columnGap
	}
	return s.Width == 0 || total <= s.Width
}

func (t table) draw(b *strings.Builder, s Style) {
	// One outsize cell sticks out, and doesn't pad every other row to its width.
	const widestPadded = 120
	widths := t.columnWidths()
	for _, r := range t.withHeader() {
		if len(r.Cells) == 0 {
			continue
		}
		last := len(r.Cells) - 1
		var lead strings.Builder
		for i, cell := range r.Cells[:last] {
			lead.WriteString(pad(oneLine(cell), min(widths[i], widestPadded)) + pad("", columnGap))
		}
		start := lead.String()
		indent := ansi.StringWidth(start)
		for _, part := range s.wrap(oneLine(r.Cells[last]), indent) {
			b.WriteString(s.paint(r.Tone, strings.TrimRight(start+part, " ")) + "\n")
			start = pad("", indent)
		}
	}
}

func pad(text string, width int) string {
	return text + strings.Repeat(" ", max(0, width-ansi.StringWidth(text)))
}
