package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"fleet/internal/plan"
	"fleet/internal/record"
)

const (
	// foldAbove is the most clusters whose releases each get a row.
	foldAbove = 20
	// foldFrom is the fewest equal rows worth folding, so the odd ones keep their names.
	foldFrom = 4
)

func hasStatus(r release) bool { return r.Status != nil }

// releaseTables is the ReleaseStatus table. Where that is too wide for the
// terminal, name, namespace and chart move up into the titles of smaller tables.
func releaseTables(r *Report, releases []release, s Style) []section {
	releases = where(releases, hasStatus)
	if len(releases) == 0 {
		return nil
	}
	columns := releaseColumns{identity: true, health: r.Command == "status"}
	fold := len(r.Clusters) > foldAbove
	sections := []section{{Title: "Releases", Table: columns.table(releases, fold)}}
	if !sections[0].Table.fits(s) {
		columns.identity = false
		sections = each(groupBy(releases, identity), func(same []release) section {
			return section{Title: identity(same[0]), Table: columns.table(same, fold)}
		})
	}
	if slices.ContainsFunc(releases, func(r release) bool { return strings.HasSuffix(r.Status.Version, "-standin") }) {
		sections[len(sections)-1].Note = "A version ending in -standin is a sandbox stand-in, not the official chart."
	}
	return sections
}

func identity(r release) string {
	return fmt.Sprintf("Release %s, namespace %s, chart %s", r.Status.Name, r.Status.Namespace, r.Status.Chart)
}

// releaseColumns says which columns a table of releases has beyond the usual.
type releaseColumns struct{ identity, health bool }

func (c releaseColumns) pick(cluster string, identity, usual, health []string) []string {
	if !c.identity {
		identity = nil
	}
	if !c.health {
		health = nil
	}
	return slices.Concat([]string{cluster}, identity, usual, health)
}

func (c releaseColumns) cells(r release, cluster, revision string) []string {
	s := r.Status
	cells := c.pick(cluster,
		[]string{s.Name, s.Namespace, s.Chart},
		[]string{s.Version, s.AppVersion, revision, s.Status},
		[]string{string(r.State), readiness(r)})
	return each(cells, orDash)
}

func (c releaseColumns) table(releases []release, fold bool) table {
	t := table{Header: c.pick("CLUSTER",
		[]string{"NAME", "NAMESPACE", "CHART"},
		[]string{"VERSION", "APP", "REV", "STATUS"},
		[]string{"STATE", "READY"})}
	groups := [][]release{releases}
	if fold {
		// Revisions part ways with age alone, so they are shown as a range.
		groups = oddFirst(groupBy(releases, func(r release) string { return strings.Join(c.cells(r, "", ""), "\x00") }))
	}
	for _, same := range groups {
		if fold && len(same) >= foldFrom {
			t.Rows = append(t.Rows, c.row(same[0], count(len(same), "cluster"), revisionRange(same)))
			continue
		}
		for _, r := range same {
			t.Rows = append(t.Rows, c.row(r, r.cluster.Name, strconv.Itoa(r.Status.Revision)))
		}
	}
	return t
}

func (c releaseColumns) row(r release, cluster, revision string) row {
	t := plain
	switch {
	case r.Status.Status != "deployed":
		t = bad
	case c.health && (r.State != plan.InSync || r.Health != nil && r.Health.Ready < r.Health.Replicas):
		t = caution
	}
	return row{c.cells(r, cluster, revision), t}
}

func readiness(r release) string {
	if r.Health == nil {
		return ""
	}
	return fmt.Sprintf("%d/%d", r.Health.Ready, r.Health.Replicas)
}

func revisionRange(releases []release) string {
	revisions := each(releases, func(r release) int { return r.Status.Revision })
	low, high := slices.Min(revisions), slices.Max(revisions)
	if low == high {
		return strconv.Itoa(low)
	}
	return fmt.Sprintf("%d-%d", low, high)
}

func orDash(cell string) string { return cmp.Or(cell, "-") }

// byVersion splits one add-on's releases by what they run, the rarest first.
func byVersion(releases []release) [][]release {
	return oddFirst(groupBy(releases, versionOf))
}

func versionOf(r release) string {
	if s := r.Status; s.AppVersion != "" && s.AppVersion != s.Version {
		return fmt.Sprintf("%s (app %s)", s.Version, s.AppVersion)
	}
	return r.Status.Version
}

func versionSkew(releases []release) section {
	s := section{Title: "Version skew"}
	for _, addon := range byAddon(where(releases, hasStatus)) {
		if versions := byVersion(addon); len(versions) > 1 {
			for _, same := range versions {
				s.Entries = append(s.Entries, message(same[0].addon+" "+versionOf(same[0]), plain, clusterNames(same)))
			}
		}
	}
	return s
}

func history(releases []release) []section {
	return each(releases, func(r release) section {
		return section{Title: "History of " + r.addon + " on " + r.cluster.Name, Entries: each(r.History, revisionEntry)}
	})
}

func revisionEntry(rev record.Event) entry {
	e := entry{Headline: join("  ", "revision "+rev.Label(), when(rev.At), rev.Version, rev.Status, labelled("run", rev.Run))}
	if rev.Status == "failed" {
		e.Tone = bad
	}
	if rev.Audit == nil {
		e.Notes = []string{"not made by fleet"}
	} else {
		e.Notes = describeAudit(rev.Audit)
	}
	return e
}

func describeAudit(a *record.Audit) []string {
	return splitLines(join("\n",
		join(", ", join(" ", string(a.Action), labelled("by", a.By)), labelled("commit", a.Commit)),
		labelled("run", a.RunURL),
		labelled("chart", a.ChartDigest),
		labelled("waived", strings.Join(a.Waivers, ", "))))
}

// describeRelease is all about one release in a line.
func describeRelease(r release) string {
	status := ""
	if s := r.Status; s != nil {
		status = fmt.Sprintf("%s/%s, %s %s, revision %d, %s", s.Namespace, s.Name, s.Chart, versionOf(r), s.Revision, s.Status)
	}
	return join("; ", join(": ", string(r.State), r.Reason), labelled("skipped:", r.Skipped), status)
}
