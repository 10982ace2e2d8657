package chart

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart/loader"
)

// family has one subchart under two aliases, with a condition, globals, imported values and a subchart of its own.
var family = sample("dns", "1.0.0",
	"Chart.yaml", chartYAML("dns", "1.0.0")+`dependencies:
- {name: sub, version: 1.0.0, alias: left, condition: left.on, import-values: [{child: a, parent: c}]}
- {name: sub, version: 1.0.0, alias: right}
`,
	"values.yaml", "{a: {a: 1, b: {a: 2}, c: null}, b: text, global: {a: 1, b: {a: 1}}, left: {a: {a: 5}, b: null}}",
).with("sub", sample("sub", "1.0.0", "values.yaml", "{a: {a: 3, b: [1]}, b: 4, global: {a: 2, own: 1}}").
	with("leaf", sample("leaf", "1.0.0", "values.yaml", "{a: 1, b: {a: 1}}")))

func randomValues(random *rand.Rand, depth int) map[string]any {
	values := map[string]any{}
	for _, key := range []string{"a", "b", "c"} {
		switch choice := random.IntN(8); {
		case choice < 2:
			values[key] = nil
		case choice == 2:
			values[key] = "mine"
		case choice < 5 && depth > 0:
			values[key] = randomValues(random, depth-1)
		}
	}
	return values
}

func TestForProviderRendersAsHelmDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	archive, chart := family.archive(t), family.chart(t)
	for range 100 {
		values, left := randomValues(random, 2), randomValues(random, 2)
		left["leaf"], left["on"] = randomValues(random, 1), random.IntN(4) > 0
		values["left"], values["right"], values["global"] = left, randomValues(random, 1), randomValues(random, 1)
		t.Logf("values: %v", values)
		requireLikeHelm(t, archive, chart, values)
	}
}

func TestForProviderArchive(t *testing.T) {
	archive, chart := family.archive(t), family.chart(t)
	same, digest, rest, err := chart.ForProvider(map[string]any{"b": []any{}})
	require.NoError(t, err)
	assert.Equal(t, archive, same)
	assert.Equal(t, chart.Digest, digest)
	assert.Equal(t, map[string]any{"b": []any{}}, rest)

	values := parseValues(t, "{a: {a: null, token: "+password+"}, left: {b: null, token: "+password+"}}")
	derived, digest, rest, err := chart.ForProvider(values)
	require.NoError(t, err)
	assert.NotEqual(t, chart.Digest, digest)
	assert.Equal(t, parseValues(t, "{a: {token: "+password+"}, left: {token: "+password+"}}"), rest)
	assert.Contains(t, values["a"], "a", "the caller's values are left alone")
	content, err := loader.LoadArchiveFiles(bytes.NewReader(derived))
	require.NoError(t, err)
	for _, file := range content {
		assert.NotContains(t, string(file.Data), password)
	}

	again, sameDigest, _, err := family.chart(t).ForProvider(parseValues(t, "{a: {a: null}, left: {b: null}, b: other}"))
	require.NoError(t, err)
	assert.Equal(t, derived, again)
	assert.Equal(t, digest, sameDigest)
}

func TestNullsInListsAreLeftOut(t *testing.T) {
	chart := sample("dns", "1.0.0").chart(t)
	values := parseValues(t, "list: [{key: a, value: null}, null]")
	archive, _, rest, err := chart.ForProvider(values)
	require.NoError(t, err)
	assert.Equal(t, parseValues(t, "list: [{key: a}]"), rest)

	provided, err := helmInstall(archive, rest)
	require.NoError(t, err)
	rendered, err := chart.Render(t.Context(), demo(values))
	require.NoError(t, err)
	assert.Equal(t, provided.Manifest, rendered.Manifest)
}

// Helm lets such a null reach one level of subcharts only, which no default can imitate.
func TestANullThatCannotBePassedIsRefused(t *testing.T) {
	_, _, _, err := family.chart(t).ForProvider(parseValues(t, "global: {own: null}"))
	assert.ErrorContains(t, err, "null at global.own")
}
