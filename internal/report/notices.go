package report

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"fleet/internal/plan"
	"fleet/internal/record"
)

// remark is something said of one cluster.
type remark struct{ cluster, text string }

// gather says equal remarks once, the odd ones first. Remarks that differ only
// in naming their own cluster, as advice to run a command does, count as equal.
func gather(remarks []remark, t tone) []entry {
	repeats := map[string]int{}
	for _, r := range remarks {
		repeats[r.text]++
	}
	general := func(r remark) string {
		if repeats[r.text] > 1 {
			return r.text
		}
		return replaceName(r.text, r.cluster, "<cluster>")
	}
	return each(oddFirst(groupBy(remarks, general)), func(same []remark) entry {
		text := same[0].text
		if len(same) > 1 {
			text = general(same[0])
		}
		return message(text, t, distinct(each(same, func(r remark) string { return r.cluster })))
	})
}

// replaceName replaces a name where it isn't part of a longer one.
func replaceName(text, name, with string) string {
	outside := func(r rune) bool { return r != '-' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	words := strings.Split(text, " ")
	for i, word := range words {
		if name != "" && strings.TrimFunc(word, outside) == name {
			words[i] = strings.Replace(word, name, with, 1)
		}
	}
	return strings.Join(words, " ")
}

func failures(r *Report) section {
	s := section{Title: "Failures"}
	for _, result := range where(results, plan.Result.IsFailure) {
		var remarks []remark
		for _, c := range r.Clusters {
			if c.Result == result {
				remarks = append(remarks, remark{c.Name, join(": ", resultWords(result), c.Reason)})
			}
		}
		s.Entries = append(s.Entries, gather(remarks, bad)...)
	}
	return s
}

func skips(r *Report, releases []release) section {
	var remarks []remark
	for _, c := range r.Clusters {
		if c.Result == plan.ResultSkipped {
			remarks = append(remarks, remark{c.Name, cmp.Or(c.Reason, "skipped")})
		}
	}
	for _, r := range releases {
		if r.Skipped != "" && r.Skipped != r.cluster.Reason {
			remarks = append(remarks, remark{r.cluster.Name, r.addon + ": " + r.Skipped})
		}
	}
	return section{Title: "Skipped", Entries: gather(remarks, caution)}
}

// reasons tells the reasons of clusters that neither failed nor were skipped,
// such as what `forget` or `unhold` did.
func reasons(r *Report) section {
	var said []remark
	for _, c := range r.Clusters {
		if c.Reason != "" && !c.Result.IsFailure() && c.Result != plan.ResultSkipped {
			said = append(said, remark{c.Name, c.Reason})
		}
	}
	return section{Title: "Notes", Entries: gather(said, plain)}
}

// findings lists those that block, then the warnings, then the waived.
func findings(releases []release) section {
	var blocking, warning, waived []remark
	for _, r := range releases {
		for _, f := range r.Findings {
			said := remark{r.cluster.Name, describeFinding(r.addon, f)}
			switch {
			case f.Waived:
				waived = append(waived, said)
			case f.Blocks():
				blocking = append(blocking, said)
			default:
				warning = append(warning, said)
			}
		}
	}
	return section{Title: "Findings", Entries: slices.Concat(gather(blocking, bad), gather(warning, caution), gather(waived, faint))}
}

func describeFinding(addon string, f plan.Finding) string {
	if f.Waived {
		return addon + ": " + f.Name + " (waived)"
	}
	effect := " (warning)"
	if f.Blocks() {
		effect = " (blocks)"
	}
	return join("\n", addon+": "+f.Name+effect, f.Cause, labelled("at", f.Source), labelled("fix:", f.Fix))
}

func holds(r *Report) section {
	var remarks []remark
	for _, c := range r.Clusters {
		for _, h := range c.Holds {
			remarks = append(remarks, remark{c.Name, describeHold(h)})
		}
	}
	return section{Title: "Holds", Entries: gather(remarks, caution)}
}

func describeHold(h record.Hold) string {
	return join(": ", join(" ", h.Addon, "held until", cmp.Or(when(h.Until), "`fleet unhold`")), h.Reason)
}

func leftBehind(r *Report) section {
	remarks := each(r.LeftBehind, func(l LeftBehind) remark {
		if l.Addon == "" {
			return remark{l.Cluster, "no longer in the file"}
		}
		if l.Object != "" {
			return remark{l.Cluster, l.Addon + ": " + l.Object + " is no longer in the file"}
		}
		return remark{l.Cluster, l.Addon + " is no longer enabled"}
	})
	var notes []string
	if slices.ContainsFunc(r.LeftBehind, func(l LeftBehind) bool { return l.Object == "" }) {
		notes = append(notes, "These still run. `fleet destroy` uninstalls, and `fleet forget` lets go.")
	}
	if slices.ContainsFunc(r.LeftBehind, func(l LeftBehind) bool { return l.Object != "" }) {
		notes = append(notes, "`fleet prune` deletes the objects, once nothing uses them.")
	}
	return section{Title: "Left behind", Entries: gather(remarks, caution), Note: join(" ", notes...)}
}

func outOfSync(releases []release) section {
	var broken, waiting []remark
	for _, r := range releases {
		said := remark{r.cluster.Name, join(": ", r.addon+" is "+string(r.State), r.Reason)}
		switch t := stateTone(r.State); {
		case r.State == plan.Unknown && r.cluster.Result.IsFailure():
			// The cluster's failure says it.
		case t == bad:
			broken = append(broken, said)
		case t == caution:
			waiting = append(waiting, said)
		}
	}
	return section{Title: "Not in sync", Entries: append(gather(broken, bad), gather(waiting, caution)...)}
}

func problems(releases []release) section {
	var remarks []remark
	for _, r := range releases {
		if r.Health == nil {
			continue
		}
		for _, problem := range r.Health.Problems {
			remarks = append(remarks, remark{r.cluster.Name, r.addon + ": " + problem})
		}
	}
	return section{Title: "Health", Entries: gather(remarks, caution)}
}
