package report

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/plan"
)

func TestFormatsByNameAndExtension(t *testing.T) {
	for name, path := range map[string]string{"text": "a.txt", "json": "a.json", "md": "a.md", "junit": "d.x/a.xml", "prometheus": "a.prom", "html": "A.HTML"} {
		byName, err := ParseFormat(name)
		require.NoError(t, err)
		byPath, err := FormatOf(path)
		require.NoError(t, err)
		assert.Equal(t, byName, byPath)
	}
	_, err := ParseFormat("yaml")
	assert.ErrorContains(t, err, "text, json, markdown, junit, prometheus, html")
	_, err = FormatOf("report")
	assert.ErrorContains(t, err, ".txt, .json")
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("disk full") }

func TestEveryFormatButTextHasTheErrorsAndAllReportAFailedWrite(t *testing.T) {
	r := &Report{APIVersion: APIVersion, Command: "up", Errors: []string{"no such backend"}}
	for _, f := range formats {
		assert.Equal(t, f.name != Text, strings.Contains(draw(t, r, f.name, Style{}), "no such backend"), f.name)
		assert.ErrorContains(t, Write(fullDisk{}, r, f.name, Style{}), "disk full", f.name)
	}
	assert.Contains(t, draw(t, r, JSON, Style{}), `"clusters": []`)
}

type spaces struct{}

func (spaces) Read(p []byte) (int, error) { return copy(p, strings.Repeat(" ", len(p))), nil }

func TestReadRefusesWhatIsNoReport(t *testing.T) {
	for text, want := range map[string]string{
		``:                           "empty",
		`apiVersion: fleet/v1`:       "not a JSON report",
		`{"apiVersion": "fleet/v2"}`: `"fleet/v2"`,
		`{"apiVersion": "fleet/v1"}`: "no command",
		`{} {}`:                      "more text follows",
	} {
		_, err := Read(strings.NewReader(text))
		assert.ErrorContains(t, err, want)
	}
	_, err := read(spaces{}, 1<<20)
	assert.ErrorContains(t, err, "larger than 1 MiB")
}

func TestANullAddonIsDrawnAsNone(t *testing.T) {
	r, err := Read(strings.NewReader(`{"apiVersion": "fleet/v1", "command": "up", "clusters": [{"name": "a", "addons": {"coredns": null}}]}`))
	require.NoError(t, err)
	for _, f := range formats {
		assert.NotEmpty(t, draw(t, r, f.name, Style{}))
	}
}

func TestJUnitCountsOutcomes(t *testing.T) {
	r := quietFleet("up", 4)
	r.Clusters[0].Result, r.Clusters[0].Reason = plan.ResultBlocked, "a loop\nin detail"
	r.Clusters[1].Result = plan.ResultUnreachable
	r.Clusters[2].Result, r.Clusters[2].Env = plan.ResultSkipped, "staging"
	var run junitRun
	require.NoError(t, xml.Unmarshal([]byte(draw(t, r, JUnit, Style{})), &run))
	assert.Equal(t, junitCounts{Tests: 4, Failures: 1, Errors: 1, Skipped: 1}, run.junitCounts)
	require.Len(t, run.Suites, 2)
	assert.Equal(t, "acme.prod", run.Suites[0].Name)
	assert.Equal(t, &junitOutcome{"blocked: a loop", "blocked: a loop\nin detail"}, run.Suites[0].Cases[0].Failure)
}

// scrape parses metrics as Prometheus does, and keys them by name and cluster.
func scrape(t *testing.T, text string) map[string]float64 {
	t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	require.NoError(t, err)
	values := map[string]float64{}
	for name, family := range families {
		for _, m := range family.GetMetric() {
			key := name
			for _, l := range m.GetLabel() {
				if l.GetName() == "cluster" {
					key += " " + l.GetValue()
				}
			}
			values[key] += m.GetGauge().GetValue()
		}
	}
	return values
}

func TestPrometheusHasWhatAlertsNeed(t *testing.T) {
	r := busyFleet("status", 5)
	certificate := plan.Certificate{Namespace: "web", Name: "tls", NotAfter: noon}
	r.Clusters[0].Addons["certManager"].Health = &plan.Health{Certificates: []plan.Certificate{certificate, certificate}}
	r.Clusters[1].Addons = map[string]*Addon{"coredns": {State: plan.Unknown}}
	values := scrape(t, draw(t, r, Prometheus, Style{}))
	assert.Subset(t, values, map[string]float64{
		"fleet_run_failed":                                1,
		"fleet_run_timestamp_seconds":                     float64(noon.Unix() + 4),
		"fleet_cluster_failed eu-1":                       0,
		"fleet_cluster_failed eu-3":                       1,
		"fleet_cluster_held eu-5":                         1,
		"fleet_addon_drifted eu-1":                        0,
		"fleet_addon_drifted eu-5":                        1,
		"fleet_certificate_expiry_timestamp_seconds eu-1": float64(noon.Unix()),
	})
	assert.NotContains(t, values, "fleet_addon_drifted eu-2", "an unread cluster is not free of drift")
}

func TestMarkdownFitsAComment(t *testing.T) {
	huge := strings.Repeat("é<`", 30_000)
	for name, spoil := range map[string]func(*Report){
		"a long diff": func(r *Report) {
			upgrade(&r.Clusters[1], plan.ResultPending, plan.Change{Op: plan.Create, Manifest: strings.Repeat("a: b\n", 20_000)})
		},
		"a diff a cluster": func(r *Report) {
			for i := 3; i < len(r.Clusters); i++ {
				upgrade(&r.Clusters[i], plan.ResultPending, update("Service", "dns", field("spec.clusterIP", "", fmt.Sprint(i))))
			}
		},
		"a row a cluster": func(r *Report) {
			for i, c := range r.Clusters {
				c.Addons["coredns"].Status.Version = fmt.Sprint(i)
			}
		},
		"long words": func(r *Report) { r.Fleet, r.Errors, r.Warnings = huge, []string{huge}, []string{huge} },
	} {
		t.Run(name, func(t *testing.T) {
			r := busyFleet("preview", 1000)
			spoil(r)
			text := draw(t, r, Markdown, Style{})
			assert.LessOrEqual(t, len(text), markdownLimit)
			assert.True(t, utf8.ValidString(text))
			assertInOrder(t, text, "rolled back: coredns", "image 1.12.4 → 1.13.1", cutNotice)
			assert.Equal(t, strings.Count(text, "<details"), strings.Count(text, "</details>"))
		})
	}
	assert.NotContains(t, draw(t, busyFleet("preview", 1000), Markdown, Style{}), cutNotice)
}

func TestMarkdownMentionsAndLinksNothing(t *testing.T) {
	assert.Equal(t, "ask <code>&#64;all</code> on <code>#1</code> at <code>https&#58;//x</code> or run <code>fleet up</code> &#96;",
		markdownText("ask @all on #1 at https://x or run `fleet up` `"))
}

func TestHTMLKeepsEveryNameAndAllowsOnlyItsOwnCode(t *testing.T) {
	text := draw(t, busyFleet("up", 200), HTML, Style{})
	assertInOrder(t, text, "Failures", "<tr><th>eu-3</th>", "<tr><th>eu-1</th>", "Version spread", `<rect x="25%" width="75%"`, "<li>eu-102</li>")
	policy, code := "", map[string]string{}
	for n := range parseHTML(t, text).Descendants() {
		switch {
		case n.Data == "meta" && n.Attr[0].Val == "Content-Security-Policy":
			policy = n.Attr[1].Val
		case n.Data == "script" || n.Data == "style":
			code[n.Data] = n.FirstChild.Data
		}
	}
	assertInOrder(t, policy, "default-src 'none'", "style-src "+hashSource(code["style"]), "script-src "+hashSource(code["script"]))
}

func BenchmarkWrite(b *testing.B) {
	for _, clusters := range []int{1000, 10_000} {
		r := busyFleet("preview", clusters)
		for _, f := range formats {
			b.Run(fmt.Sprint(f.name, "/", clusters), func(b *testing.B) {
				for b.Loop() {
					require.NoError(b, Write(io.Discard, r, f.name, Style{Width: 80}))
				}
			})
		}
	}
}
