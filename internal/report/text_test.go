package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/plan"
	"fleet/internal/record"
)

func assertInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		_, after, found := strings.Cut(rest, part)
		require.True(t, found, "%q is missing or out of order in:\n%s", part, text)
		rest = after
	}
}

func TestPreviewGroupsEqualChangesWithTheOddOnesFirst(t *testing.T) {
	r := quietFleet("preview", 200)
	for i := range 193 {
		upgrade(&r.Clusters[i], plan.ResultPending, newImage())
	}
	upgrade(&r.Clusters[199], plan.ResultPending, update("Deployment", "coredns", field("spec.replicas", "2", "5")))
	assertInOrder(t, draw(t, r, Text, Style{}), `Changes to coredns
  eu-200: replicas 2 → 5
    ~ Deployment kube-system/coredns
        spec.replicas: 2 → 5

  193 clusters: image 1.12.4 → 1.13.1
    on eu-1, eu-2, eu-3, eu-4, eu-5 and 188 more
`, "\n200 clusters: 194 pending, 6 unchanged (4.2s)\n")
}

func TestCorefilesGroupByWhatChangesAndInWhichBlock(t *testing.T) {
	r := quietFleet("preview", 3)
	for i, context := range [][2]string{{" .:53 {", "     errors"}, {" .:53 {", "     log"}, {" corp:53 {", "     errors"}} {
		upgrade(&r.Clusters[i], plan.ResultPending, corefile("", context[0], context[1], "-    cache 30", "+    cache 60", " }"))
	}
	assertInOrder(t, draw(t, r, Text, Style{}),
		"eu-3: Corefile +1 -1 lines", "corp:53 {",
		"2 clusters: Corefile +1 -1 lines", "-         cache 30\n", "+         cache 60\n", "unchanged lines are as on eu-1")
}

func TestLongTextsKeepOnlyNearbyLines(t *testing.T) {
	lines := textLines([]string{" a", " b", " c", " d", " e", "+f", " g"})
	assert.Equal(t, []string{"⋮", "c", "d", "e", "+     f", "g"}, each(lines, func(l line) string { return strings.TrimSpace(l.Text) }))
}

func TestDriftIsApartAndGroupsWhoeverMadeIt(t *testing.T) {
	r := quietFleet("preview", 4)
	driftOn(&r.Clusters[0], plan.ResultPending, corefile("kubectl-edit", "-a", "+b"))
	driftOn(&r.Clusters[1], plan.ResultPending, corefile("k9s", "-a", "+b"))
	driftOn(&r.Clusters[2], plan.ResultPending, plan.Change{Op: plan.Create, Kind: "ClusterRole", Name: "coredns"})
	driftOn(&r.Clusters[3], plan.ResultSkipped, corefile("k9s", "-a", "+b"))
	text := draw(t, r, Text, Style{})
	assertInOrder(t, text, "Drift in coredns (live → wanted)", "ClusterRole coredns was deleted", "eu-4: left as it is",
		"2 clusters: Corefile", "edited by kubectl-edit on eu-1 at 2026-03-04 12:00 UTC", "edited by k9s on eu-2")
	assert.NotContains(t, text, "Changes to")
}

func TestNewReleasesAndCRDsAreSummarised(t *testing.T) {
	r := quietFleet("preview", 3)
	var created, relabelled []plan.Change
	for i, kind := range []string{"Service", "Deployment", "Service", "Deployment", "Service"} {
		created = append(created, plan.Change{Op: plan.Create, Kind: kind, Name: fmt.Sprint("o", i)})
		relabelled = append(relabelled, update(kind, fmt.Sprint("o", i), field("metadata.labels[helm.sh/chart]", "coredns-1.45.2", "coredns-1.46.2")))
	}
	r.Clusters[0].Result = plan.ResultPending
	r.Clusters[0].Addons["coredns"] = &Addon{State: plan.Absent, Action: plan.Install, WantedVersion: "1.46.2", Changes: created, Pulumi: "create"}
	upgrade(&r.Clusters[1], plan.ResultPending, append(relabelled, plan.Change{Op: plan.Update, Kind: "CustomResourceDefinition", Name: "x", Omitted: 31})...)
	upgrade(&r.Clusters[2], plan.ResultPending, plan.Change{Op: plan.Create, Kind: "Service", Name: "dns", Manifest: "kind: Service\nspec: {}\n"})
	text := draw(t, r, Text, Style{})
	assertInOrder(t, text, "eu-1: install 1.46.2", "5 new objects", "2 Deployment", "3 Service",
		"eu-2: chart 1.45.2 → 1.46.2", "31 changed fields left out (--full shows them)", "~ 5 objects",
		"+ Service dns\n    +   kind: Service\n    +   spec: {}\n", "Pulumi's preview\n  eu-1: coredns: create")
	assert.Equal(t, 1, strings.Count(text, "helm.sh/chart"))
}

func TestUpShowsTheDiffBeforeAndALineAfter(t *testing.T) {
	r := quietFleet("up", 2)
	upgrade(&r.Clusters[0], plan.ResultPending, newImage())
	assert.Contains(t, draw(t, r, Text, Style{}), "~ Deployment")

	upgrade(&r.Clusters[0], plan.ResultChanged, newImage())
	upgrade(&r.Clusters[1], plan.ResultRolledBack, newImage())
	text := draw(t, r, Text, Style{})
	assertInOrder(t, text, "Changed coredns\n  eu-1: image 1.12.4 → 1.13.1\n\n", "didn't go through\n  eu-2:", "Releases", "Failures")
	assert.NotContains(t, text, "~ Deployment")
}

func TestSuggestionsAndFindingsAreSaidOnce(t *testing.T) {
	r := quietFleet("adopt", 30)
	for _, c := range r.Clusters {
		c.Addons["coredns"].Suggested = "coredns:\n  service: {name: kube-dns}\n"
		c.Addons["coredns"].Findings = []plan.Finding{
			{Name: "own-plugin", Severity: plan.Block, Cause: "hidden", Waived: true},
			{Name: "loop", Severity: plan.Block, Cause: "it forwards to itself", Source: "fleet.yaml:3", Fix: "name an upstream"},
		}
	}
	text := draw(t, r, Text, Style{})
	assertInOrder(t, text, "Suggested settings for coredns\n  30 clusters:", "    coredns:\n      service: {name: kube-dns}\n",
		"30 clusters: coredns: loop (blocks)", "it forwards to itself", "at fleet.yaml:3", "fix: name an upstream", "own-plugin (waived)")
	assert.Equal(t, 1, strings.Count(text, "kube-dns"))
	assert.NotContains(t, text, "hidden")
}

func TestReasonsGroupAlsoWhenTheyNameTheirCluster(t *testing.T) {
	entries := gather([]remark{
		{"a", "run `fleet adopt -c a`"}, {"b", "run `fleet adopt -c b`"},
		{"dns", "no dns here"}, {"c", "no dns here"},
		{"d", "d is gone"},
	}, bad)
	assert.Equal(t, []string{"d: d is gone", "2 clusters: run `fleet adopt -c <cluster>`", "2 clusters: no dns here"},
		each(entries, func(e entry) string { return e.Who() + ": " + e.Headline }))
}

func TestReleaseTableHasAllSevenFieldsAtAnyWidth(t *testing.T) {
	r := quietFleet("status", 1)
	r.Clusters[0].Addons["certManager"].Status.Version = "v1.21.1-standin"
	r.Clusters[0].Addons["coredns"].Health = &plan.Health{Ready: 1, Replicas: 2, Problems: []string{"Deployment coredns lacks a replica"}}
	assert.Regexp(t, `eu-1 +coredns +kube-system +coredns +1.46.2 +1.13.1 +2 +deployed +inSync +1/2\n`, draw(t, r, Text, Style{}))

	narrow := draw(t, r, Text, Style{Width: 80})
	assertInOrder(t, narrow, "Release coredns, namespace kube-system, chart coredns", "eu-1     1.46.2   1.13.1  2    deployed  inSync  1/2",
		"sandbox stand-in", "Health\n  eu-1: coredns: Deployment coredns lacks a replica", "1 cluster, 2 releases: 2 inSync\n")
	for _, l := range splitLines(narrow + draw(t, busyFleet("up", 500), Text, Style{Width: 80, Color: true})) {
		assert.LessOrEqual(t, ansi.StringWidth(l), 80, l)
	}
}

func TestABigFleetIsFolded(t *testing.T) {
	r := quietFleet("status", 500)
	r.Clusters[6].Addons["coredns"].Status.Version = "1.45.2"
	text := draw(t, r, Text, Style{})
	assert.Regexp(t, `(?s)eu-7 +coredns .* 1.45.2 .*499 clusters +coredns .* 1-3 `, text)
	assertInOrder(t, text, "Version skew", "eu-7: coredns 1.45.2 (app 1.13.1)", "499 clusters: coredns 1.46.2")
	assert.Less(t, len(splitLines(text)), 20)
}

func TestValidateSaysLittle(t *testing.T) {
	r := quietFleet("validate", 3)
	assert.Equal(t, "3 clusters, 6 releases: valid\n", draw(t, r, Text, Style{}))
	r.Clusters[0].Result = plan.ResultBlocked
	assert.Contains(t, draw(t, r, Text, Style{}), "3 clusters, 6 releases: not valid; 1 cluster blocked\n")
	r.Clusters, r.Errors = nil, []string{"fleet.yaml:1: no name"}
	assert.Equal(t, "not valid; 1 error\n", draw(t, r, Text, Style{}))
}

func TestHistoryShowsTheAudit(t *testing.T) {
	r := quietFleet("history", 1)
	r.Clusters[0].Addons["coredns"].History = []record.Event{
		{Revision: 1, Status: "superseded", Version: "1.45.2", At: noon},
		{Revision: 2, Status: "deployed", Version: "1.46.2", At: noon, Audit: &record.Audit{
			Action: plan.Upgrade, By: "ci", Commit: "abc123", RunURL: "https://ci.example.com/7", ChartDigest: "sha256:00", Waivers: []string{"loop"},
		}},
	}
	assertInOrder(t, draw(t, r, Text, Style{}), `History of coredns on eu-1
  revision 1  2026-03-04 12:00 UTC  1.45.2  superseded
    not made by fleet
  revision 2  2026-03-04 12:00 UTC  1.46.2  deployed
    upgrade by ci, commit abc123
    run https://ci.example.com/7
    chart sha256:00
    waived loop
`)
}

func TestColourOnlyAddsColour(t *testing.T) {
	r := busyFleet("preview", 5)
	coloured := draw(t, r, Text, Style{Color: true, Width: 80})
	assert.Contains(t, coloured, "\x1b[31m")
	assert.Equal(t, draw(t, r, Text, Style{Width: 80}), ansi.Strip(coloured))
}

func TestTableAlignsAndWraps(t *testing.T) {
	var b strings.Builder
	rows := [][]string{{"東京", "one two three four five six seven"}, {"a\nb"}, {}}
	require.NoError(t, Table(&b, []string{"NAME", "WHY"}, rows, Style{Width: 30}))
	assert.Equal(t, "NAME  WHY\n東京  one two three four five\n      six seven\na\\nb\n", b.String())
}
