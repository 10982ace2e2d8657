// Package addontest helps to test an add-on's checks and probe without the binary or Helm: it renders
// settings as fleet does, and applies the result to a sandbox cluster.
package addontest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/addon"
	"fleet/internal/addon/spec"
	"fleet/internal/chart"
	"fleet/internal/charttest"
	"fleet/internal/check"
	"fleet/internal/config"
	"fleet/internal/manifest"
	"fleet/internal/memo"
	"fleet/internal/plan"
	"fleet/internal/probe"
	"fleet/internal/sandbox/sandboxtest"
	"fleet/internal/values"
)

// Kubernetes is the version of the sandbox's API server.
const Kubernetes = "v1.34.3"

// Chart renders one add-on's chart from settings as they stand in fleet.yaml.
type Chart struct {
	addon      addon.Addon
	chart      *chart.Chart
	IsOfficial bool
}

var loaded = memo.New[string, *chart.Chart](0)

// Load reads an add-on's chart from a directory or an archive.
func Load(t testing.TB, a addon.Addon, path string) Chart {
	c, err := loaded.Get(path, func() (*chart.Chart, error) {
		store, err := chart.NewStore(t.TempDir())
		if err != nil {
			return nil, err
		}
		return store.Get(t.Context(), chart.Source{Chart: path, Local: true})
	})
	require.NoError(t, err)
	return Chart{a, c, !strings.HasSuffix(c.Version, "-standin")}
}

// StandIn loads the sandbox's chart.
func StandIn(t testing.TB, a addon.Addon) Chart {
	return Load(t, a, sandboxtest.Chart(t, a.Kind().Chart))
}

// Official loads the default version of the official chart.
func Official(t testing.TB, a addon.Addon) Chart {
	return Load(t, a, charttest.Official(t, a.Kind().Chart, a.Kind().Version))
}

// OnBothCharts runs a test on the stand-in and on the official chart.
func OnBothCharts(t *testing.T, a addon.Addon, test func(*testing.T, Chart)) {
	t.Run("stand-in", func(t *testing.T) { test(t, StandIn(t, a)) })
	t.Run("official", func(t *testing.T) { test(t, Official(t, a)) })
}

// Release is a rendered release.
type Release struct {
	check.Release
	addon addon.Addon
}

// Release puts settings on line 6 of a fleet.yaml, and renders them as `fleet validate` does.
func (c Chart) Release(t testing.TB, settings string) Release {
	t.Helper()
	kind := c.addon.Kind()
	path := filepath.Join(t.TempDir(), "fleet.yaml")
	file := fmt.Sprintf("apiVersion: fleet/v1\nname: test\nclusters: [{name: one, context: one}]\naddons:\n  %s:\n    %s\n",
		kind.Key, strings.ReplaceAll(settings, "\n", "\n    "))
	if settings == "" {
		file += "    enabled: true\n"
	}
	require.NoError(t, os.WriteFile(path, []byte(file), 0o600))
	fleet, err := config.Load(path, spec.Kinds{kind})
	require.NoError(t, err)
	configured := fleet.Clusters[0].Addons[0]
	settled, err := configured.Values(values.Chart{Version: c.chart.Version, Defaults: c.chart.Defaults})
	require.NoError(t, err)
	chartValues, beside := settled.Masked()
	rendered, err := c.chart.Render(t.Context(), chart.Release{Name: kind.Release, Namespace: kind.Namespace, Values: chartValues})
	require.NoError(t, err)

	r := check.Release{
		Addon: c.addon, Name: kind.Release, Namespace: kind.Namespace, Version: c.chart.Version, AppVersion: c.chart.AppVersion,
		Objects: rendered.Objects, Hooks: rendered.Hooks, Rendered: rendered, Values: chartValues, Allow: configured.Allow, Source: settled.Source,
	}
	r.Beside, err = manifest.From(beside...)
	require.NoError(t, err)
	return Release{r, c.addon}
}

// Raw spells chart values so that no typed setting corrects or refuses them.
func Raw(values string) string { return "helmOptions: {values: {" + values + "}}" }

// Parse reads a YAML stream.
func Parse(t testing.TB, text string) manifest.Set {
	objects, err := manifest.Parse(text)
	require.NoError(t, err)
	return objects
}

// Over returns the release as an upgrade of another.
func (r Release) Over(deployed Release) Release {
	r.Deployed, r.DeployedAppVersion = deployed.Objects, deployed.AppVersion
	return r
}

// Static returns the findings that need no cluster.
func (r Release) Static() []plan.Finding { return check.Static(r.Release) }

// Target returns the release as a probe sees it.
func (r Release) Target() probe.Target {
	return probe.Target{Addon: r.addon, Name: r.Name, Namespace: r.Namespace, Objects: r.Objects}
}

// AssertFindings compares the set of names, and holds each finding to having a cause and a fix.
func AssertFindings(t *testing.T, findings []plan.Finding, want ...string) {
	t.Helper()
	var names []string
	for _, f := range findings {
		assert.True(t, f.Cause != "" && f.Fix != "" && f.Severity != "", "incomplete: %+v", f)
		if !slices.Contains(names, f.Name) {
			names = append(names, f.Name)
		}
	}
	assert.ElementsMatch(t, want, names, "%+v", findings)
}

// AssertSays wants that finding with that text, or none where the text is empty.
func AssertSays(t *testing.T, findings []plan.Finding, finding, text string) {
	t.Helper()
	if text == "" {
		assert.Empty(t, findings)
		return
	}
	AssertFindings(t, findings, finding)
	assert.Contains(t, fmt.Sprint(findings), text)
}
