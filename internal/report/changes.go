package report

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"fleet/internal/plan"
)

// stage is how far a release's action got.
type stage int

const (
	toDo stage = iota
	done
	notDone
)

func stageOf(command string, r release) stage {
	switch {
	case command == "status":
		return toDo
	case r.Skipped != "" || r.Action == plan.None && len(r.Changes) == 0:
		return notDone
	case r.cluster.Result == plan.ResultPending:
		return toDo
	case r.cluster.Result == plan.ResultChanged:
		return done
	}
	return notDone
}

// changes is one diff for the fleet: for each add-on what is meant to change,
// and apart from that what has drifted.
func changes(report *Report, releases []release) []section {
	// Diffs are read before a change. Afterwards a line a group will do.
	ahead := report.Command == "preview" || report.Command == "adopt" || report.Pending() && report.Command != "status"
	var sections []section
	for _, addon := range byAddon(releases) {
		name := addon[0].addon
		titles := [...]string{toDo: "Changes to " + name, done: "Changed " + name, notDone: "Changes to " + name + " that are held back"}
		if !ahead {
			titles[notDone] = "Changes to " + name + " that didn't go through"
		}
		for at, title := range titles {
			intended := where(addon, func(r release) bool { return stageOf(report.Command, r) == stage(at) && isIntended(report.Command, r) })
			sections = append(sections, section{Title: title, Entries: each(oddFirst(groupBy(intended, changeKey)), func(same []release) entry {
				e := changeEntry(same)
				e.reference = !ahead
				return e
			})})
		}
		sections = append(sections, drift(report.Command, addon, ahead), suggestions(addon))
	}
	return append(sections, pulumiSteps(releases))
}

// isIntended tells whether a release has a change to tell, other than its drift.
func isIntended(command string, r release) bool {
	switch {
	case len(r.Changes) > 0:
		return true
	case command == "status", r.Action == plan.Repair && len(r.Drift) > 0:
		return false
	}
	return r.Action != plan.None
}

func changeKey(r release) string {
	if len(r.Changes) == 0 {
		return describeAction(r)
	}
	return fmt.Sprint(r.Action, "\x00", chartMove(r), "\x00", diffKey(r.Changes))
}

func changeEntry(same []release) entry {
	first := same[0]
	e := message(describeAction(first), plain, clusterNames(same))
	e.Code, e.language = diffLines(first.Changes), "diff"
	if slices.ContainsFunc(same, func(r release) bool { return !reflect.DeepEqual(r.Changes, first.Changes) }) {
		e.Code = append(e.Code, line{"# unchanged lines are as on " + first.cluster.Name, faint})
	}
	return e
}

// describeAction is a release's change in a line.
func describeAction(r release) string {
	what := gist(chartMove(r), r.Changes)
	switch {
	case r.Action == plan.Install:
		return join(" ", "install", r.WantedVersion)
	case len(r.Changes) == 0:
		return join(": ", string(r.Action), cmp.Or(what, r.Reason))
	case r.Action == plan.Upgrade:
		return what
	}
	return join(": ", string(r.Action), what)
}

// chartMove is the change of chart version, if there is one.
func chartMove(r release) string {
	if r.Action == plan.Install {
		return r.WantedVersion
	}
	if r.Action == plan.Upgrade && r.Status != nil && r.WantedVersion != "" && r.Status.Version != r.WantedVersion {
		return "chart " + r.Status.Version + " → " + r.WantedVersion
	}
	// After the change, only Helm's label still knows the old version.
	for _, c := range r.Changes {
		for _, f := range c.Fields {
			if f.Op == plan.Update && strings.Contains(f.Path, "helm.sh/chart") && r.Status != nil {
				prefix := r.Status.Chart + "-"
				return "chart " + strings.TrimPrefix(f.From, prefix) + " → " + strings.TrimPrefix(f.To, prefix)
			}
		}
	}
	return ""
}

func drift(command string, addon []release, ahead bool) section {
	outcome := func(r release) string {
		switch at := stageOf(command, r); {
		case at == notDone:
			return "left as it is"
		case at == done && r.Action == plan.Repair:
			return "repaired"
		}
		return ""
	}
	drifted := where(addon, func(r release) bool { return len(r.Drift) > 0 })
	groups := groupBy(drifted, func(r release) [2]string { return [2]string{outcome(r), diffKey(r.Drift)} })
	return section{
		Title: "Drift in " + addon[0].addon + " (live → wanted)",
		Entries: each(oddFirst(groups), func(same []release) entry {
			return entry{
				Headline:  join(": ", outcome(same[0]), gist("", same[0].Drift)),
				Tone:      caution,
				Clusters:  clusterNames(same),
				Notes:     append(missing(same[0].Drift), editors(same)...),
				Code:      diffLines(same[0].Drift),
				language:  "diff",
				reference: !ahead && command != "status",
			}
		}),
	}
}

// missing names the objects that were deleted, which their repair creates.
func missing(drift []plan.Change) []string {
	deleted := where(drift, func(c plan.Change) bool { return c.Op == plan.Create })
	return each(deleted, func(c plan.Change) string { return objectName(c) + " was deleted" })
}

// editors says who made a group's edits, a line for each field manager.
func editors(same []release) []string {
	type edit struct {
		by, cluster string
		at          time.Time
	}
	var edits []edit
	for _, r := range same {
		for _, c := range r.Drift {
			for _, f := range c.Fields {
				if f.By != "" {
					edits = append(edits, edit{f.By, r.cluster.Name, f.At})
				}
			}
		}
	}
	return each(groupBy(edits, func(e edit) string { return e.by }), func(own []edit) string {
		text := "edited by " + own[0].by
		clusters := distinct(each(own, func(e edit) string { return e.cluster }))
		if len(clusters) < len(same) {
			text += " on " + few(clusters, 3)
		}
		last := when(slices.MaxFunc(own, func(a, b edit) int { return a.at.Compare(b.at) }).at)
		if len(clusters) > 1 {
			return join(", ", text, labelled("last at", last))
		}
		return join(" ", text, labelled("at", last))
	})
}

// diffKey is equal for equal changes, whoever made them. Of a text's unchanged
// lines only the heading of the block that changes counts, so that clusters
// with different Corefiles share a group when the same lines change.
func diffKey(changes []plan.Change) string {
	var key []byte
	add := func(parts ...string) {
		for _, part := range parts {
			key = append(append(strconv.AppendInt(key, int64(len(part)), 10), ':'), part...)
		}
	}
	for _, c := range changes {
		key = append(key, 'c')
		add(string(c.Op), c.Kind, c.Namespace, c.Name, strconv.Itoa(c.Omitted), c.Manifest)
		for _, f := range c.Fields {
			key = append(key, 'f')
			add(string(f.Op), f.Path, f.From, f.To)
			block := ""
			for _, l := range f.Lines {
				switch {
				case lineTone(l) != plain:
					add(block, l)
				case l == " }":
					block = ""
				case !strings.HasPrefix(l, "  ") && strings.HasSuffix(l, "{"):
					block = l
				}
			}
		}
	}
	return string(key)
}

func suggestions(addon []release) section {
	suggested := where(addon, func(r release) bool { return r.Suggested != "" })
	return section{
		Title: "Suggested settings for " + addon[0].addon,
		Entries: each(oddFirst(groupBy(suggested, func(r release) string { return r.Suggested })), func(same []release) entry {
			return entry{
				Headline: "to keep what runs now, add to fleet.yaml",
				Clusters: clusterNames(same),
				Code:     each(splitLines(same[0].Suggested), func(text string) line { return line{Text: text} }),
				language: "yaml",
			}
		}),
	}
}

func pulumiSteps(releases []release) section {
	asked := where(releases, func(r release) bool { return r.Pulumi != "" })
	steps := each(asked, func(r release) remark { return remark{r.cluster.Name, r.addon + ": " + r.Pulumi} })
	return section{Title: "Pulumi's preview", Entries: gather(steps, plain)}
}
