package report

import (
	"fmt"
	"io"
	"math"
	"strings"
)

const (
	// markdownLimit is GitHub's limit on a comment. It is in characters, and
	// counting bytes errs on the safe side.
	markdownLimit = 65536
	cutNotice     = "\n> Cut to fit a GitHub comment. The JSON and HTML reports have everything.\n"
)

// cut is how much of each entry is kept.
type cut struct{ lines, characters int }

// writeMarkdown fits the limit by giving up the tables' last rows, then the
// ends of long diffs, then the last entries. Failures come first, so they go last.
func writeMarkdown(w io.Writer, r *Report, _ Style) error {
	o := outlineOf(r, Style{})
	heading := fmt.Sprintf("## %s\n\n**%s**\n", markdownText(clip(title(r), 200)), markdownText(clip(summary(r).Text, 400)))
	whole := cut{math.MaxInt, math.MaxInt}
	var page *markdownPage
	for _, c := range []cut{whole, {200, 1000}, {40, 1000}, {8, 400}} {
		page = &markdownPage{cut: c}
		page.add(heading)
		page.sections([]section{o.errors, o.failures}, o.notices, o.changes, o.health, []section{o.skips})
		if !page.full {
			break
		}
	}
	page.sections(o.tables)
	if page.full || page.cut != whole {
		page.WriteString(cutNotice)
	}
	_, err := io.WriteString(w, page.String())
	return err
}

type markdownPage struct {
	strings.Builder
	cut  cut
	full bool
}

// add takes a whole block or none of it, so that no fence is left open.
func (p *markdownPage) add(block string) {
	p.full = p.full || p.Len()+len(block)+len(cutNotice) > markdownLimit
	if !p.full {
		p.WriteString(block)
	}
}

func (p *markdownPage) sections(parts ...[]section) {
	for _, s := range inOrder(parts...) {
		p.section(s)
	}
}

func (p *markdownPage) section(s section) {
	// What leads is added with the first entry or row, never alone.
	lead := "\n### " + p.text(s.Title) + "\n\n"
	if len(s.Table.Rows) > 0 {
		lead += p.row(s.Table.Header) + strings.Repeat("|---", len(s.Table.Header)) + "|\n"
	}
	for i := 0; i < len(s.Entries) && !p.full; i++ {
		p.add(lead + p.entry(s.Entries[i]))
		lead = ""
	}
	for i := 0; i < len(s.Table.Rows) && !p.full; i++ {
		p.add(lead + p.row(s.Table.Rows[i].Cells))
		lead = ""
	}
	if s.Note != "" {
		p.add("\n" + p.text(s.Note) + "\n")
	}
}

func (p *markdownPage) row(cells []string) string {
	return "| " + strings.Join(each(cells, p.text), " | ") + " |\n"
}

func (p *markdownPage) entry(e entry) string {
	// The tag keeps a headline from being read as the start of a block.
	head := "<span>" + p.text(e.Headline) + "</span>"
	if who := e.Who(); who != "" {
		head = "<b>" + p.text(who) + "</b>: " + p.text(e.Headline)
	}
	prose := []string{head}
	if len(e.Clusters) > 1 {
		prose = append(prose, p.text("on "+few(e.Clusters, namesInText)))
	}
	prose = append(prose, each(p.shorten(e.Notes), p.text)...)
	item := "- " + strings.Join(prose, "<br>") + "\n"
	if len(e.Code) == 0 {
		return item
	}
	code := each(p.shorten(each(e.Code, func(l line) string { return l.Text })), func(text string) string {
		return "  " + oneLine(clip(text, p.cut.characters)) + "\n"
	})
	body := strings.Join(code, "")
	open := ""
	if !e.Folded() {
		open = " open"
	}
	return fmt.Sprintf("%s  <details%s><summary>%s</summary>\n\n  %[4]s%[3]s\n%[5]s  %[4]s\n\n  </details>\n",
		item, open, e.language, fenceFor(body), body)
}

func (p *markdownPage) shorten(lines []string) []string {
	if len(lines) <= p.cut.lines {
		return lines
	}
	return append(lines[:p.cut.lines:p.cut.lines], "… and "+count(len(lines)-p.cut.lines, "more line"))
}

func (p *markdownPage) text(s string) string { return markdownText(clip(s, p.cut.characters)) }

// fenceFor is longer than any run of backticks in the code, which so can't close it.
func fenceFor(code string) string {
	longest, run := 2, 0
	for _, r := range code {
		if run++; r != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	return strings.Repeat("`", longest+1)
}

// markdownText keeps text from being read as markup. Only `quoted commands`
// are recognised, and become code.
func markdownText(s string) string {
	var b strings.Builder
	parts := strings.Split(oneLine(s), "`")
	for i, part := range parts {
		switch {
		case i%2 == 0:
			b.WriteString(markdownWords(part))
		case i < len(parts)-1 && part != "":
			b.WriteString("<code>" + entities(part) + "</code>")
		case i < len(parts)-1:
			b.WriteString(entities("``"))
		default:
			b.WriteString(entities("`") + markdownWords(part))
		}
	}
	return b.String()
}

// markdownWords puts in <code> what GitHub would make a mention, a link, an
// emoji or a formula of, which escaping alone doesn't stop.
func markdownWords(s string) string {
	return strings.Join(each(strings.Split(s, " "), func(word string) string {
		if strings.ContainsAny(word, "@#$") || strings.Contains(word, "://") || strings.Contains(word, "www.") || strings.Count(word, ":") > 1 {
			return "<code>" + entities(word) + "</code>"
		}
		return entities(word)
	}), " ")
}

func entities(s string) string {
	var b strings.Builder
	for i, r := range s {
		startsLink := strings.HasPrefix(s[i:], "://") || r == '.' && strings.HasSuffix(s[:i], "www")
		if startsLink || strings.ContainsRune("\\`*_[]<>&|~@", r) {
			fmt.Fprintf(&b, "&#%d;", r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
