// Package chart fetches, verifies, caches, locks and renders Helm charts.
//
// A [Store] turns a [Source] into a [Chart] once a run. All clusters share that
// Chart, and rendering it gives the manifest that Helm would store.
package chart

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"sync"

	helm "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"

	"fleet/internal/manifest"
	"fleet/internal/memo"
	"fleet/internal/values"
)

// Chart is a loaded chart with its dependencies. It is safe for concurrent use,
// and neither it nor what its methods return may be changed.
type Chart struct {
	Name, Version, AppVersion string
	// Digest is the archive's, or that of the files for a directory and for a
	// chart whose dependencies were fetched.
	Digest string
	// Locked tells whether fleet.lock names the chart's version and digest.
	Locked bool
	// Defaults are the chart's values.yaml, over those of its subcharts.
	Defaults map[string]any

	loaded             *helm.Chart
	archive            func() ([]byte, error)
	words              func() map[string]bool
	assumedKubeVersion func() string
	// compressed is about how much of Helm's record the chart itself takes.
	compressed func() int
	schemas    schemas
	rendered   *memo.Cache[attempt[[sha256.Size]byte], *Rendered]
	derived    *memo.Cache[string, []byte]
}

// Enough for the variants that a fleet's clusters share. When every cluster
// differs, these bound the memory: a manifest with CRDs is about 1 MB.
const (
	renderedKept = 64
	derivedKept  = 16
)

func newChart(loaded *helm.Chart, digest string, archive func() ([]byte, error)) *Chart {
	return &Chart{
		Name:       loaded.Name(),
		Version:    loaded.Metadata.Version,
		AppVersion: loaded.AppVersion(),
		Digest:     digest,
		Defaults:   defaultsOf(loaded),

		loaded:             loaded,
		archive:            archive,
		words:              sync.OnceValue(func() map[string]bool { return wordsOf(loaded) }),
		assumedKubeVersion: sync.OnceValue(func() string { return assumedKubeVersion(loaded.Metadata.KubeVersion) }),
		compressed:         sync.OnceValue(func() int { return hastySize(encode(loaded)) }),
		schemas:            newSchemas(),
		rendered:           memo.New[attempt[[sha256.Size]byte], *Rendered](renderedKept),
		derived:            memo.New[string, []byte](derivedKept),
	}
}

func fromArchive(archive []byte) (*Chart, error) {
	loaded, err := loader.LoadArchive(bytes.NewReader(archive))
	if err != nil {
		return nil, fmt.Errorf("not a valid chart archive: %w", err)
	}
	return newChart(loaded, digestOf(archive), func() ([]byte, error) { return archive, nil }), nil
}

// fromLoaded is for a chart that didn't arrive as one archive.
func fromLoaded(loaded *helm.Chart) *Chart {
	content := filesOf(loaded)
	return newChart(loaded, content.digest(), sync.OnceValues(func() ([]byte, error) { return content.pack(loaded.Name()) }))
}

// UsesAPIVersions tells whether the templates ask which APIs a cluster serves.
// If they don't, a render needs no discovery.
func (c *Chart) UsesAPIVersions() bool { return c.Mentions("APIVersions") }

// defaultsOf has each subchart's defaults under its name or its aliases, whether or not it is switched on.
func defaultsOf(chart *helm.Chart) map[string]any {
	if len(chart.Dependencies()) == 0 {
		return chart.Values
	}
	defaults := map[string]any{}
	maps.Copy(defaults, chart.Values)
	for _, sub := range chart.Dependencies() {
		var names []string
		for _, dependency := range chart.Metadata.Dependencies {
			if dependency.Name == sub.Name() {
				names = append(names, cmp.Or(dependency.Alias, dependency.Name))
			}
		}
		if names == nil {
			names = []string{sub.Name()}
		}
		for _, name := range names {
			own, _ := defaults[name].(map[string]any)
			defaults[name] = values.Merge(values.FromAny(defaultsOf(sub), values.ChartDefault), values.FromAny(own, values.ChartDefault)).Any()
		}
	}
	return defaults
}

// CRDs returns what the crds/ folders of the chart and of all its subcharts hold. A render reports a file that doesn't parse.
func (c *Chart) CRDs() manifest.Set {
	crds, _ := crdsOf(c.loaded)
	return crds
}

// ForValues is what it takes to finish the values for the chart.
func (c *Chart) ForValues() values.Chart {
	return values.Chart{Version: c.Version, Defaults: c.Defaults, Mentions: c.Mentions}
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }
