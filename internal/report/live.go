package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"fleet/internal/plan"
)

const (
	// mostRunning keeps the view shorter than a terminal, as redrawing it needs.
	mostRunning = 8
	// mostFailures is how many of a phase's failures the live view prints.
	mostFailures = 10
	barWidth     = 20
	defaultWidth = 80
)

// phase is a stretch of a run, as the live view shows it.
type phase struct {
	title                 string
	started               time.Time
	total, done, failures int
	running               map[string]task
	results               map[plan.Result]int
}

type task struct {
	cluster, step string
	since         time.Time
}

func newPhase(title string, clusters int) phase {
	return phase{title: title, started: time.Now(), total: clusters, running: map[string]task{}, results: map[plan.Result]int{}}
}

func (p *phase) finish(cluster string, result plan.Result) {
	delete(p.running, cluster)
	p.done++
	p.results[result]++
	if result.IsFailure() {
		p.failures++
	}
}

// view is the title and bar, then the clusters that have been running longest.
func (p *phase) view(s Style, now time.Time) []string {
	if p.title == "" && len(p.running) == 0 {
		return nil
	}
	filled := barWidth * min(p.done, p.total) / max(p.total, 1)
	bar := s.paint(good, strings.Repeat("█", filled)) + s.paint(faint, strings.Repeat("░", barWidth-filled))
	figures := fmt.Sprintf("  %s  %d/%d  %s", bar, p.done, p.total, elapsed(p.started, now))
	if p.failures > 0 {
		figures += "  " + s.paint(bad, fmt.Sprintf("%d failed", p.failures))
	}
	title := ansi.Truncate(oneLine(p.title), max(s.columns()-ansi.StringWidth(figures), barWidth), "…")
	lines := []string{s.fit(s.paint(strong, title) + figures)}

	tasks := slices.SortedFunc(maps.Values(p.running), func(a, b task) int {
		return cmp.Or(a.since.Compare(b.since), cmp.Compare(a.cluster, b.cluster))
	})
	shown := tasks[:min(len(tasks), mostRunning)]
	width := 0
	for _, t := range shown {
		width = min(max(width, ansi.StringWidth(oneLine(t.cluster))), s.columns()/2)
	}
	for _, t := range shown {
		name := pad(ansi.Truncate(oneLine(t.cluster), width, "…"), width)
		clock := s.paint(faint, fmt.Sprintf("%6s", elapsed(t.since, now)))
		lines = append(lines, s.fit("  "+name+" "+clock+"  "+oneLine(t.step)))
	}
	if more := len(tasks) - len(shown); more > 0 {
		lines = append(lines, s.fit(s.paint(faint, fmt.Sprintf("  and %d more", more))))
	}
	return lines
}

// epitaph is the line that stays of a phase in which something changed.
func (p *phase) epitaph(s Style) string {
	if p.results[plan.ResultChanged] == 0 {
		return ""
	}
	text := fmt.Sprintf("%s: %s (%s)", oneLine(p.title), tally(p.results, strconv.Itoa), took(time.Since(p.started)))
	return s.paint(faint, s.fit(text)) + "\n"
}

func elapsed(since, now time.Time) string { return now.Sub(since).Truncate(time.Second).String() }

// columns leaves the last column free, where some terminals wrap at once.
func (s Style) columns() int { return cmp.Or(s.Width, defaultWidth) - 1 }

// fit cuts a line that would wrap, because erase counts on one row a line.
func (s Style) fit(text string) string { return ansi.Truncate(text, s.columns(), "…") }

func erase(rows int) string {
	if rows == 0 {
		return ""
	}
	// The first row is erased by itself: tmux takes erasing from the top left
	// corner for clearing the screen, and would save each frame to its history.
	return "\r" + ansi.CursorUp(rows) + ansi.EraseEntireLine + ansi.CursorDown(1) + ansi.EraseScreenBelow + ansi.CursorUp(1)
}
