package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"fleet/internal/plan"
)

// count says "1 cluster" or "2 clusters".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// few names the first so many, and counts the rest.
func few(names []string, most int) string {
	return andMore(names[:min(most, len(names))], len(names))
}

func andMore(named []string, total int) string {
	list := strings.Join(named, ", ")
	if total > len(named) {
		return fmt.Sprintf("%s and %d more", list, total-len(named))
	}
	return list
}

// join joins the parts that aren't empty.
func join(separator string, parts ...string) string {
	return strings.Join(where(parts, func(s string) bool { return s != "" }), separator)
}

// labelled says "label value", or nothing where there is no value.
func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + " " + value
}

// clip shortens text to so many characters, and marks the cut.
func clip(s string, most int) string {
	for i := range s {
		if most == 0 {
			return s[:i] + "…"
		}
		most--
	}
	return s
}

func splitLines(s string) []string {
	return strings.Split(strings.TrimRight(strings.ReplaceAll(s, "\r\n", "\n"), "\n"), "\n")
}

func when(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02 15:04 MST")
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func took(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// results are in the order in which reports list them, the worst first.
var results = []plan.Result{
	plan.ResultFailed, plan.ResultRolledBack, plan.ResultBlocked, plan.ResultUnreachable,
	plan.ResultChanged, plan.ResultPending, plan.ResultSkipped, plan.ResultUnchanged,
}

func resultWords(r plan.Result) string {
	if r == plan.ResultRolledBack {
		return "rolled back"
	}
	return string(r)
}

// tally says "1 failed, 2 changed".
func tally(counts map[plan.Result]int, number func(int) string) string {
	var parts []string
	for _, r := range results {
		if counts[r] > 0 {
			parts = append(parts, number(counts[r])+" "+resultWords(r))
		}
	}
	return strings.Join(parts, ", ")
}
