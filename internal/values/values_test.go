package values_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	helmvalues "helm.sh/helm/v3/pkg/cli/values"
	"sigs.k8s.io/yaml"

	"fleet/internal/values"
)

func parse(t *testing.T, text string, line int) *values.Node {
	var decoded any
	require.NoError(t, yaml.Unmarshal([]byte(text), &decoded))
	return values.FromAny(decoded, values.Origin{File: "f", Line: line})
}

func randomMap(random *rand.Rand, depth int) map[string]any {
	fields := map[string]any{}
	for range random.IntN(4) {
		choices := []any{nil, "text", float64(random.IntN(9)), false, []any{float64(random.IntN(9))}}
		if depth > 0 {
			below := randomMap(random, depth-1)
			choices = append(choices, below, below, below)
		}
		fields[string(rune('a'+random.IntN(3)))] = choices[random.IntN(len(choices))]
	}
	return fields
}

func TestMergeAgreesWithHelmAndChangesNoLayer(t *testing.T) {
	random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	for range 300 {
		var merged *values.Node
		var helm helmvalues.Options
		snapshots := map[*values.Node]any{}
		for i := range 4 {
			layer := randomMap(random, 3)
			text, err := yaml.Marshal(layer)
			require.NoError(t, err)
			helm.ValueFiles = append(helm.ValueFiles, filepath.Join(dir, fmt.Sprint(i)))
			require.NoError(t, os.WriteFile(helm.ValueFiles[i], text, 0o600))
			node := values.FromAny(layer, values.Origin{})
			merged = values.Merge(merged, node)
			snapshots[node], snapshots[merged] = layer, merged.Any()
		}
		want, err := helm.MergeValues(nil)
		require.NoError(t, err)
		require.Equal(t, want, merged.Any())
		for node, before := range snapshots {
			require.Equal(t, before, node.Any())
		}
	}
}

func TestAppend(t *testing.T) {
	chart := values.Chart{Defaults: parse(t, "a: {list: [chart]}", 0).Any().(map[string]any)}
	path := []string{"a", "list"}
	added := func(item string) *values.Node {
		list := parse(t, "["+item+"]", 2)
		list.Append = true
		return (*values.Node)(nil).With(path, list)
	}
	for below, want := range map[string][]any{
		"{}":               {"chart", "one", "two"},
		"a: {list: [own]}": {"own", "one", "two"},
		"a: {list: own}":   {"own", "one", "two"},
		"a: {list: []}":    {"one", "two"},
		"a: {list: null}":  {"one", "two"},
	} {
		merged := values.Merge(values.Merge(parse(t, below, 1), added("one")), added("two"))
		assert.Equal(t, want, chart.ResolveAppends(merged).Get(path...).Any(), below)
		assert.Equal(t, want, chart.Effective(merged, path...).Any(), below)
	}
}

func TestWithAndWithoutLeaveTheOriginal(t *testing.T) {
	original := parse(t, "a: {b: 1, c: 2}", 1)
	changed := original.With([]string{"a", "d", "e"}, parse(t, "3", 2)).Without([]string{"a", "b"}).Without([]string{"x", "z"})
	assert.Equal(t, parse(t, "a: {c: 2, d: {e: 3}}", 0).Any(), changed.Any())
	assert.Equal(t, parse(t, "a: {b: 1, c: 2}", 0).Any(), original.Any())
}

func TestWalkGivesEachLeafItsOrigin(t *testing.T) {
	var lines []string
	merged := values.Merge(parse(t, "{a: {b: 1, c: 1}, d: [{e: 1000000}]}", 1), parse(t, "{a: {c: null, x.io/z: {}}}", 2))
	merged.Walk(func(path values.Path, leaf *values.Node) {
		lines = append(lines, fmt.Sprintf("%s=%s %s", path, leaf.Text(), leaf.Origin))
	})
	assert.Equal(t, []string{"a.b=1 f:1", "a.c= f:2", `a["x.io/z"]= f:2`, "d[0].e=1000000 f:1"}, lines)
}
