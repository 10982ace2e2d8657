package report

import (
	"slices"
	"strconv"
	"strings"

	"fleet/internal/plan"
)

// outline is what a report has to say, ready for a format to lay out. The
// exported fields of its parts are those that the HTML template reads.
type outline struct {
	errors, failures, skips section
	// changes are the diffs, and what else a run does or would do.
	changes []section
	// notices are the findings, holds, warnings and the like.
	notices []section
	// tables are the releases or their history.
	tables []section
	// health is what `fleet status` adds.
	health []section
}

type section struct {
	Title   string
	Entries []entry
	Table   table
	Note    string
}

func (s section) empty() bool { return len(s.Entries) == 0 && len(s.Table.Rows) == 0 }

// entry is one thing that holds for one or more clusters.
type entry struct {
	Headline string
	Tone     tone
	// Clusters is empty for what concerns the run as a whole.
	Clusters []string
	// Notes are sentences, and may be wrapped.
	Notes []string
	// Code is a diff or a snippet, in the language, and is never wrapped.
	Code     []line
	language string
	// reference marks code that is there to look up, and that text leaves out.
	reference bool
}

type line struct {
	Text string
	Tone tone
}

// Who is a lone cluster's name, or the number of clusters.
func (e entry) Who() string {
	switch len(e.Clusters) {
	case 0:
		return ""
	case 1:
		return e.Clusters[0]
	}
	return count(len(e.Clusters), "cluster")
}

// Folded tells whether the code is better shown only on request.
func (e entry) Folded() bool {
	const openUpTo = 30
	return e.reference || len(e.Code) > openUpTo
}

// message makes an entry of text that may have several lines.
func message(text string, t tone, clusters []string) entry {
	lines := splitLines(text)
	return entry{Headline: lines[0], Notes: lines[1:], Tone: t, Clusters: clusters}
}

func messages(title string, texts []string, t tone) section {
	return section{Title: title, Entries: each(distinct(texts), func(text string) entry { return message(text, t, nil) })}
}

func outlineOf(r *Report, s Style) outline {
	releases := allReleases(r)
	o := outline{
		errors:   messages("Errors", r.Errors, bad),
		failures: failures(r),
		skips:    skips(r, releases),
		notices:  []section{reasons(r), findings(releases), holds(r), leftBehind(r), messages("Warnings", r.Warnings, caution)},
	}
	switch {
	case r.Command == "validate":
	case r.Command == "history":
		o.tables = history(releases)
	case r.Command == "status":
		o.changes = changes(r, releases)
		o.tables = releaseTables(r, releases, s)
		o.health = []section{outOfSync(releases), versionSkew(releases), problems(releases)}
	case r.Command == "up" && r.Pending():
		// The plan is about to be confirmed, and the table follows the run.
		o.changes = changes(r, releases)
	default:
		o.changes = changes(r, releases)
		o.tables = releaseTables(r, releases, s)
		o.health = []section{problems(releases)}
	}
	return o
}

// inOrder lists the sections that have something to say.
func inOrder(parts ...[]section) []section {
	return slices.DeleteFunc(slices.Concat(parts...), section.empty)
}

func title(r *Report) string {
	return join(": ", "fleet "+r.Command, r.Fleet)
}

// summary is the whole run in a line.
func summary(r *Report) line {
	counts := map[plan.Result]int{}
	for _, c := range r.Clusters {
		counts[c.Result]++
	}
	releases := allReleases(r)
	scope := count(len(r.Clusters), "cluster")
	var verdict, timing string
	switch r.Command {
	case "validate", "status", "outputs", "history":
		// These change nothing, so only trouble is a result worth telling.
		delete(counts, plan.ResultUnchanged)
		delete(counts, plan.ResultPending)
		if r.Command == "outputs" {
			releases = where(releases, hasStatus)
		}
		scope += ", " + count(len(releases), "release")
		verdict = join("; ", readVerdict(r, releases), tally(counts, func(n int) string { return count(n, "cluster") }))
	default:
		verdict = tally(counts, strconv.Itoa)
		if r.Seconds > 0 {
			timing = "(" + join(", ", took(duration(r.Seconds)), labelled("run", r.Run)) + ")"
		}
	}
	if len(r.Errors) > 0 {
		verdict = join("; ", verdict, count(len(r.Errors), "error"))
		if len(r.Clusters) == 0 {
			scope = ""
		}
	}
	if r.Shard != nil {
		scope = join(", ", "shard "+shardName(*r.Shard), scope)
	}
	text := join(" ", join(": ", scope, verdict), timing)
	switch {
	case r.Failed():
		return line{text, bad}
	case r.Pending():
		return line{text, caution}
	}
	return line{text, good}
}

// readVerdict is what a command that only reads found out about the releases.
func readVerdict(r *Report, releases []release) string {
	switch {
	case r.Command == "validate" && r.Failed():
		return "not valid"
	case r.Command == "validate":
		return "valid"
	}
	read := where(releases, func(r release) bool { return r.State != "" })
	states := oddFirst(groupBy(read, func(r release) plan.State { return r.State }))
	return strings.Join(each(states, func(same []release) string {
		return strconv.Itoa(len(same)) + " " + string(same[0].State)
	}), ", ")
}
