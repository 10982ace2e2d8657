package helmopts_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"fleet/stacks/helmopts"
)

func parse(text string) (helmopts.Options, error) {
	var options helmopts.Options
	if err := yaml.UnmarshalStrict([]byte(text), &options); err != nil {
		return options, err
	}
	return options, options.Validate()
}

func TestUnsetDiffersFromZero(t *testing.T) {
	unset := helmopts.Options{}
	assert.Equal(t, []any{10, 5 * time.Minute, true, false}, []any{unset.HistoryLimit(), unset.WaitLimit(), unset.CreatesNamespace(), unset.SkipsHooks()})
	set, err := parse("{maxHistory: 0, createNamespace: false, disableCRDHooks: true, reuseValues: false, resetValues: true}")
	require.NoError(t, err)
	assert.Equal(t, []any{0, false, true}, []any{set.HistoryLimit(), set.CreatesNamespace(), set.SkipsHooks()})
}

func TestTimeoutIsSecondsOrADuration(t *testing.T) {
	for _, written := range []string{"90", "'90'", "90s", "1m30s"} {
		options, err := parse("timeout: " + written)
		require.NoError(t, err)
		assert.Equal(t, 90*time.Second, options.WaitLimit(), written)
	}
}

func TestRefusals(t *testing.T) {
	for written, want := range map[string]string{
		"manifest: {a: b}":              "manifest: is an output",
		"resourceNames: {}":             "resourceNames: is an output",
		"reuseValues: true":             "reuseValues: true would make the result depend",
		"resetValues: false":            "resetValues: false would make the result depend",
		"maxHistory: -1":                "maxHistory: can't be negative",
		"name: Core_DNS":                "name: is not a release name",
		"namespace: a.b":                "namespace: is not a namespace's name",
		"repositoryOpts: {certFile: a}": "needs repositoryOpts.keyFile",
		"repositoryOpts: {keyFile: a}":  "needs repositoryOpts.certFile",
		"timeout: soon":                 "want a number of seconds or a duration",
		"timeout: 0":                    "at least 1s",
	} {
		_, err := parse(written)
		assert.ErrorContains(t, err, want, written)
	}
}
