package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"fleet/internal/plan"
)

const (
	// sharedFrom is the fewest objects, or equal edits to objects, that are summarised.
	sharedFrom = 4
	// contextLines is how many unchanged lines stay on each side of a changed one.
	contextLines = 3
	// longestField is the most characters of an edit that share one line.
	longestField = 72
)

// edit is a change to one field, apart from its object and its author.
type edit struct {
	op                    plan.Op
	path, from, to, lines string
}

func editOf(f plan.Field) edit {
	return edit{f.Op, f.Path, f.From, f.To, strings.Join(f.Lines, "\n")}
}

// diffLines draws changes with the sign in the first column, where Markdown's
// highlighter looks for it. An edit made to many objects, such as the version
// label that each new chart brings, is drawn once.
func diffLines(changes []plan.Change) []line {
	var lines []line
	created := where(changes, isBareCreate)
	summarised := len(created) >= sharedFrom
	if summarised {
		lines = append(lines, line{"+ " + count(len(created), "new object") + " (--full shows them)", good})
		for _, kind := range countKinds(created) {
			lines = append(lines, line{"+   " + kind, good})
		}
	}
	objects := map[edit]int{}
	var fields []plan.Field
	for _, c := range changes {
		for _, f := range c.Fields {
			objects[editOf(f)]++
			fields = append(fields, f)
		}
	}
	shared := func(f plan.Field) bool { return objects[editOf(f)] >= sharedFrom && isLabel(f) }
	for _, c := range changes {
		own := where(c.Fields, func(f plan.Field) bool { return !shared(f) })
		saidElsewhere := len(own) == 0 && len(c.Fields) > 0 && c.Omitted == 0
		if !saidElsewhere && (!summarised || !isBareCreate(c)) {
			lines = append(lines, objectLines(c, own)...)
		}
	}
	for _, same := range groupBy(groupBy(where(fields, shared), editOf), func(equal []plan.Field) int { return len(equal) }) {
		lines = append(lines, line{"~ " + count(len(same[0]), "object"), strong})
		for _, equal := range same {
			lines = append(lines, fieldLines(equal[0])...)
		}
	}
	return lines
}

func isBareCreate(c plan.Change) bool {
	return c.Op == plan.Create && c.Manifest == "" && len(c.Fields) == 0
}

// isLabel tells whether a field is a label or an annotation.
func isLabel(f plan.Field) bool {
	return strings.Contains(f.Path, "metadata.labels") || strings.Contains(f.Path, "metadata.annotations")
}

func countKinds(changes []plan.Change) []string {
	kinds := groupBy(changes, func(c plan.Change) string { return c.Kind })
	slices.SortFunc(kinds, func(a, b []plan.Change) int { return cmp.Compare(a[0].Kind, b[0].Kind) })
	return each(kinds, func(same []plan.Change) string { return strconv.Itoa(len(same)) + " " + same[0].Kind })
}

func objectName(c plan.Change) string { return c.Kind + " " + join("/", c.Namespace, c.Name) }

func objectLines(c plan.Change, fields []plan.Field) []line {
	name := objectName(c)
	lines := []line{{"~ " + name, strong}}
	switch c.Op {
	case plan.Create:
		lines[0] = line{"+ " + name, good}
	case plan.Delete:
		lines[0] = line{"- " + name, bad}
	}
	for _, f := range fields {
		lines = append(lines, fieldLines(f)...)
	}
	if c.Manifest != "" {
		lines = append(lines, signed("+   ", c.Manifest)...)
	}
	if c.Omitted > 0 {
		lines = append(lines, line{"    " + count(c.Omitted, "changed field") + " left out (--full shows them)", faint})
	}
	return lines
}

func fieldLines(f plan.Field) []line {
	heading := []line{{"    " + f.Path + ":", plain}}
	short := len(f.Path)+len(f.From)+len(f.To) <= longestField && !strings.Contains(f.From+f.To, "\n")
	from, to := cmp.Or(f.From, `""`), cmp.Or(f.To, `""`)
	switch {
	case len(f.Lines) > 0:
		return append(heading, textLines(f.Lines)...)
	case f.Op == plan.Create && short:
		return signed("+   ", f.Path+": "+to)
	case f.Op == plan.Create:
		return append(heading, signed("+     ", to)...)
	case f.Op == plan.Delete && short:
		return signed("-   ", f.Path+": "+from)
	case f.Op == plan.Delete:
		return append(heading, signed("-     ", from)...)
	case short:
		return []line{{"    " + f.Path + ": " + from + " → " + to, plain}}
	}
	return slices.Concat(heading, signed("-     ", from), signed("+     ", to))
}

func signed(sign, text string) []line {
	return each(splitLines(text), func(l string) line { return line{sign + l, lineTone(sign)} })
}

// textLines draws a text's changed lines with a little around them.
func textLines(diff []string) []line {
	var lines []line
	gap := line{"      ⋮", faint}
	for i, l := range diff {
		nearby := diff[max(0, i-contextLines):min(len(diff), i+contextLines+1)]
		switch t := lineTone(l); {
		case t != plain:
			lines = append(lines, line{l[:1] + "     " + l[1:], t})
		case slices.ContainsFunc(nearby, func(l string) bool { return lineTone(l) != plain }):
			lines = append(lines, line{"      " + strings.TrimPrefix(l, " "), faint})
		case len(lines) == 0 || lines[len(lines)-1] != gap:
			lines = append(lines, gap)
		}
	}
	return lines
}

func lineTone(l string) tone {
	switch {
	case strings.HasPrefix(l, "+"):
		return good
	case strings.HasPrefix(l, "-"):
		return bad
	}
	return plain
}

// gist is changes in a few words, such as "image 1.12.4 → 1.13.1", after the
// lead if there is one. Labels and annotations mostly follow from the rest, so
// they count only when alone.
func gist(lead string, changes []plan.Change) string {
	var removed, edited, added, labels []string
	for _, c := range changes {
		switch {
		case c.Op == plan.Delete:
			removed = append(removed, "delete "+c.Kind+" "+c.Name)
		case c.Op == plan.Create:
			added = append(added, "create "+c.Kind+" "+c.Name)
		case c.Omitted > 0 || len(c.Fields) == 0:
			added = append(added, "update "+c.Kind+" "+c.Name)
		}
		for _, f := range c.Fields {
			if isLabel(f) {
				labels = append(labels, fieldGist(f))
			} else {
				edited = append(edited, fieldGist(f))
			}
		}
	}
	substance := few(distinct(slices.Concat(removed, edited, added)), 2)
	return cmp.Or(join(", ", lead, substance), few(distinct(labels), 2))
}

func fieldGist(f plan.Field) string {
	const longestValue = 24
	name := lastStep(f.Path)
	from, to := f.From, f.To
	if i := strings.LastIndex(from, ":") + 1; name == "image" && strings.HasPrefix(to, from[:i]) {
		from, to = from[i:], to[i:]
	}
	switch {
	case len(f.Lines) > 0:
		lines := map[tone]int{}
		for _, l := range f.Lines {
			lines[lineTone(l)]++
		}
		return fmt.Sprintf("%s +%d -%d lines", name, lines[good], lines[bad])
	case f.Op == plan.Create:
		return "add " + name
	case f.Op == plan.Delete:
		return "remove " + name
	case from == to || from == "" || to == "" || max(len(from), len(to)) > longestValue || strings.Contains(from+to, "\n"):
		return "change " + name
	}
	return name + " " + from + " → " + to
}

// lastStep is the end of a path: image, or containers[sidecar].
func lastStep(path string) string {
	start, inBrackets := 0, false
	for i, r := range path {
		switch {
		case r == '[' || r == ']':
			inBrackets = r == '['
		case r == '.' && !inBrackets:
			start = i + 1
		}
	}
	return path[start:]
}
