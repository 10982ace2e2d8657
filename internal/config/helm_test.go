package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart"
	helmloader "helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	helmvalues "helm.sh/helm/v3/pkg/cli/values"
	"helm.sh/helm/v3/pkg/engine"

	"fleet/internal/charttest"
	"fleet/internal/values"
)

// helmMerge returns what `helm -f a -f b` would pass to a chart.
func helmMerge(t *testing.T, paths ...string) map[string]any {
	t.Helper()
	merged, err := (&helmvalues.Options{ValueFiles: paths}).MergeValues(nil)
	require.NoError(t, err)
	return merged
}

func indent(text string, spaces int) string {
	margin := strings.Repeat(" ", spaces)
	return margin + strings.ReplaceAll(text, "\n", "\n"+margin) + "\n"
}

func TestRawValuesAreReadAsHelmReadsThem(t *testing.T) {
	const text = `raw:
  booleans: [yes, No, ON, off, y, N, True, "yes", yEs]
  numbers: [0644, 0o17, 089, 0x1F, 0b11, -0b11, 1_000, +1, 1.10, .5, 5., 1e3, 1E-2, 12345678901234567890, 9007199254740993, 1e999]
  texts: [2024-01-02, 2024-01-02T03:04:05Z, "1:30", 1.2.3, 0x, -, .., 10Mi, $other, =]
  sexagesimal: 1:30
  nulls: [~, null, NULL, "null", ""]
  blank:
  tags: [!!str 1, !!float 1, !!int "3", !!bool "yes", !!binary aGk=, !custom 1, !!null ""]
  keys: {on: a, No: b, 0x10: c, 1.50: d, 1e3: e, 010: f, 2024-01-02: g, Mixed.Case: h, "off": i, $ref: j}
  empty: [{}, []]
  base: &base {a: 1, b: 1}
  mergedFirst: {<<: [*base, {b: 2, c: 2}], a: 3}
  mergedLast: &last {a: 3, <<: *base}
  mergedTwice: {<<: *last}
  folded: >-
    one
    two`
	for _, options := range []string{"valueYamlFiles: [values.yaml]", "values:\n" + indent(text, 8)} {
		fleet := loadFiles(t, files{"values.yaml": text, "fleet.yaml": header + oneCluster + "addons:\n  coredns:\n    helmOptions:\n      " + options})
		assert.Equal(t, helmMerge(t, "values.yaml")["raw"], masked(t, coreDNS(fleet.Clusters[0]))["raw"])
	}
}

// randomValue has few keys, so that layers collide in every way.
func randomValue(random *rand.Rand, depth int) any {
	switch choice := random.IntN(10); {
	case choice < 6 && depth > 0:
		object := map[string]any{}
		for range random.IntN(4) {
			object[[]string{"a", "A", "a.b"}[random.IntN(3)]] = randomValue(random, depth-1)
		}
		return object
	case choice == 6 && depth > 0:
		return []any{randomValue(random, depth-1), 1}[:random.IntN(3)]
	default:
		return []any{nil, "", "text", false, true, 0, 1.5}[random.IntN(7)]
	}
}

func TestLayersMergeAsHelmMergesFiles(t *testing.T) {
	enter(t, nil)
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var order []string
		write := func(name string, value any) string {
			text, err := json.Marshal(value)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(name, text, 0o600))
			return name
		}
		// next makes some values, and notes them as Helm's next file.
		next := func(typed bool) (map[string]any, string) {
			chartValues := map[string]any{"podLabels": map[string]any{fmt.Sprint("k", random.IntN(9)): []any{nil, fmt.Sprint(len(order))}[random.IntN(2)]}}
			if !typed {
				chartValues["raw"] = randomValue(random, 3)
			}
			order = append(order, write(fmt.Sprintf("%d.yaml", len(order)), chartValues))
			return chartValues, order[len(order)-1]
		}
		layer := func(keys map[string]any) map[string]any {
			_, first := next(false)
			_, second := next(false)
			raw, _ := next(false)
			typed, _ := next(true)
			typed["helmOptions"] = map[string]any{"valueYamlFiles": []string{first, second}, "values": raw}
			keys["addons"] = map[string]any{"coredns": typed}
			return keys
		}
		file := layer(map[string]any{"apiVersion": APIVersion, "name": "acme"})
		file["environments"] = map[string]any{"prod": layer(map[string]any{})}
		file["overrides"] = []any{layer(map[string]any{"selector": "env=prod"}), layer(map[string]any{"selector": "name=a"})}
		file["clusters"] = []any{layer(map[string]any{"name": "a", "env": "prod", "context": "a"})}

		fleet, err := Load(write("fleet.yaml", file), kinds)
		require.NoError(t, err, "seed %d", seed)
		got := masked(t, coreDNS(fleet.Clusters[0]))
		delete(got, "replicaCount")
		require.Equal(t, helmMerge(t, order...), got, "seed %d", seed)
	}
}

func render(t *testing.T, c *chart.Chart, chartValues map[string]any) map[string]string {
	t.Helper()
	capabilities := chartutil.DefaultCapabilities.Copy()
	capabilities.KubeVersion = chartutil.KubeVersion{Version: "v1.34.0", Major: "1", Minor: "34"}
	all, err := chartutil.ToRenderValues(c, chartValues, chartutil.ReleaseOptions{Name: c.Name(), Namespace: "ns", IsInstall: true}, capabilities)
	require.NoError(t, err)
	manifests, err := engine.Render(c, all)
	require.NoError(t, err)
	return manifests
}

func TestAnOfficialValuesFileRendersWhatHelmRenders(t *testing.T) {
	for _, official := range [][2]string{
		{"coredns", "1.45.2"}, {"coredns", "1.46.2"},
		{"cert-manager", "v1.19.6"}, {"cert-manager", "v1.20.3"}, {"cert-manager", "v1.21.1"},
	} {
		t.Run(official[0]+"-"+official[1], func(t *testing.T) {
			c, err := helmloader.Load(charttest.Official(t, official[0], official[1]))
			require.NoError(t, err)
			kind, _ := kinds.Named(official[0])
			text := string(c.Raw[slices.IndexFunc(c.Raw, func(f *chart.File) bool { return f.Name == "values.yaml" })].Data)
			enter(t, files{"values.yaml": text})
			want := render(t, c, helmMerge(t, "values.yaml"))

			for way, settings := range map[string]string{
				"pasted": indent(text, 4),
				"named":  "    helmOptions: {valueYamlFiles: [values.yaml]}",
			} {
				fleet := loadFiles(t, files{"values.yaml": text, "fleet.yaml": header + oneCluster + "addons:\n  " + kind.Key + ":\n" + settings})
				v, err := fleet.Clusters[0].Addons[slices.Index(kinds, kind)].Values(values.Chart{Version: official[1], Defaults: c.Values, Namespace: "ns"})
				require.NoError(t, err, way)
				assert.Empty(t, v.Warnings, way)
				chartValues, _ := v.Masked()
				got := render(t, c, chartValues)
				require.ElementsMatch(t, slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(got)), way)
				for name := range want {
					assert.Equal(t, want[name], got[name], "%s: %s", way, name)
				}
			}
		})
	}
}
