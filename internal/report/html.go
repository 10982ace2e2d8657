package report

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	_ "embed" // for the page's parts
	"encoding/base64"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"fleet/internal/plan"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle string
	//go:embed page.js
	pageScript string
)

// page is what page.html is filled from.
type page struct {
	Title, Started string
	Summary        line
	// Policy lets the page use its own style and script, and nothing else.
	Policy   string
	Style    template.CSS
	Script   template.JS
	Trouble  []section
	Addons   []string
	Rows     []gridRow
	Versions []versionBar
	Waves    []waveBar
	Sections []section
}

type gridRow struct {
	Name, Place string
	Result      line
	Cells       []gridCell
}

type gridCell struct {
	State  line
	Detail string
	// Release is the whole ReleaseStatus, shown on hover.
	Release string
}

type versionBar struct {
	Addon, Version string
	Clusters       int
	Percent        float64
}

type waveBar struct {
	Name, Outcome  string
	Tone           tone
	Start, Percent float64
}

func writeHTML(w io.Writer, r *Report, _ Style) error {
	t, err := template.New("page").Funcs(template.FuncMap{"clean": oneLine}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	o, releases := outlineOf(r, Style{}), allReleases(r)
	p := page{
		Title:    title(r),
		Started:  when(r.Started),
		Summary:  summary(r),
		Policy:   "default-src 'none'; base-uri 'none'; form-action 'none'; style-src " + hashSource(pageStyle) + "; script-src " + hashSource(pageScript),
		Style:    template.CSS(pageStyle),
		Script:   template.JS(pageScript),
		Trouble:  inOrder([]section{o.errors, o.failures}),
		Addons:   each(byAddon(releases), func(same []release) string { return same[0].addon }),
		Versions: versionBars(releases),
		Waves:    waveBars(r.Waves),
		Sections: inOrder(o.changes, o.notices, o.health, []section{o.skips, audits(releases)}, o.tables),
	}
	p.Rows = gridRows(r, p.Addons)
	buffered := bufio.NewWriter(w)
	if err := t.Execute(buffered, p); err != nil {
		return err
	}
	return buffered.Flush()
}

func hashSource(content string) string {
	sum := sha256.Sum256([]byte(content))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// gridRows puts the worst results first. Its text is cleaned here, because a
// function call in the template, for each cell, is slow.
func gridRows(r *Report, addons []string) []gridRow {
	clusters := slices.Clone(r.Clusters)
	slices.SortStableFunc(clusters, func(a, b Cluster) int {
		return cmp.Compare(slices.Index(results, a.Result), slices.Index(results, b.Result))
	})
	return each(clusters, func(c Cluster) gridRow {
		result := resultWords(c.Result)
		if len(c.Holds) > 0 {
			result += ", held"
		}
		return gridRow{
			Name:   oneLine(c.Name),
			Place:  oneLine(join(" / ", c.Env, c.Wave)),
			Result: line{oneLine(result), resultTone(c.Result)},
			Cells:  each(addons, func(name string) gridCell { return gridCellOf(release{c.Addons[name], name, &c}) }),
		}
	})
}

func gridCellOf(r release) gridCell {
	if r.Addon == nil {
		return gridCell{}
	}
	state := line{string(r.State), stateTone(r.State)}
	version := ""
	if r.Status != nil {
		state.Text, version = cmp.Or(state.Text, r.Status.Status), r.Status.Version
	}
	if r.cluster.Result == plan.ResultChanged && r.Action != plan.None && r.Skipped == "" {
		// The state is the one before the run, which is no longer a worry.
		state = line{join(" → ", state.Text, string(r.Action)), changed}
	}
	state.Text = oneLine(state.Text)
	return gridCell{state, oneLine(join(" · ", version, labelled("ready", readiness(r)))), oneLine(describeRelease(r))}
}

func versionBars(releases []release) []versionBar {
	var bars []versionBar
	for _, addon := range byAddon(where(releases, hasStatus)) {
		for _, same := range slices.Backward(byVersion(addon)) {
			bars = append(bars, versionBar{same[0].addon, versionOf(same[0]), len(same), percent(len(same), len(addon))})
		}
	}
	return bars
}

func waveBars(waves []WaveRun) []waveBar {
	var first, last time.Time
	for _, w := range waves {
		first, last = earlier(first, w.Started), later(last, w.Ended)
	}
	return each(waves, func(w WaveRun) waveBar {
		length := max(w.Ended.Sub(w.Started), 0)
		bar := waveBar{
			Name:    join(" / ", w.Env, cmp.Or(w.Name, "the rest")),
			Outcome: "passed in " + took(length),
			Tone:    good,
			Start:   percent(w.Started.Sub(first), last.Sub(first)),
			Percent: percent(length, last.Sub(first)),
		}
		if !w.Passed {
			bar.Outcome, bar.Tone = join(": ", "stopped after "+took(length), w.Reason), bad
		}
		return bar
	})
}

// percent is rounded to tenths, and never too small to see as a bar.
func percent[N int | time.Duration](part, whole N) float64 {
	return max(float64(int(1000*float64(part)/float64(max(whole, 1))))/10, 0.5)
}

func audits(releases []release) section {
	audited := where(releases, func(r release) bool { return r.Audit != nil })
	return section{Title: "Audit", Entries: gather(each(audited, func(r release) remark {
		return remark{r.cluster.Name, r.addon + ": " + strings.Join(describeAudit(r.Audit), "\n")}
	}), plain)}
}
