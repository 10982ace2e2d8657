package schema

import (
	"bytes"
	"encoding/json"
	"fleet"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart/loader"
	"sigs.k8s.io/yaml"

	"fleet/internal/addon/builtin"
	"fleet/internal/charttest"
	"fleet/internal/config"
	"fleet/internal/plan"
	"fleet/internal/record"
	"fleet/internal/report"
)

const root = "../.."

func TestGeneratedFilesAreFresh(t *testing.T) {
	files, err := Generate(root, builtin.List().Kinds())
	require.NoError(t, err)
	for name, want := range files {
		committed, err := os.ReadFile(filepath.Join(root, name))
		require.NoError(t, err)
		assert.True(t, bytes.Equal(want, committed), "%s is stale; run: go generate ./internal/schema", name)
	}
}

func TestEverySettingIsDescribed(t *testing.T) {
	schema := fileSchema(&source{root: root, addons: builtin.List().Kinds()})
	for name, definition := range schema.Definitions {
		if strings.Contains(name, ".v1.") || strings.Contains(name, ".v2.") {
			continue // Kubernetes describes its own
		}
		for key, property := range definition.Properties {
			assert.NotEmpty(t, property.Description, "%s.%s", name, key)
			for setting, property := range property.Properties {
				assert.NotEmpty(t, property.Description, "%s.%s.%s", name, key, setting)
			}
		}
	}
}

// checker returns a function that checks YAML or JSON against a schema.
func checker(t *testing.T, text []byte) func(document []byte) error {
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("schema.json", parsed))
	schema, err := compiler.Compile("schema.json")
	require.NoError(t, err)
	return func(document []byte) error {
		var decoded any
		require.NoError(t, yaml.Unmarshal(document, &decoded))
		return schema.Validate(decoded)
	}
}

func TestTheSchemaAndFleetAgree(t *testing.T) {
	check := checker(t, fleet.FileSchema)
	good, err := os.ReadFile("testdata/fleet.yaml")
	require.NoError(t, err)
	require.NoError(t, check(good))
	_, err = config.Load("testdata/fleet.yaml", builtin.List().Kinds())
	require.NoError(t, err)

	for right, wrong := range map[string]string{
		"replicaCount:":            "replicaCuont:",
		"${{ vars.replicas }}":     "three",
		"operator: Exists}]}\n":    "operater: Exists}]}\n",
		"$append":                  "$apend",
		"{$env: DNS}":              "{$env: DNS, $file: dns}",
		"version: 1.46.2":          "version: {$env: VERSION}",
		"timeout: 10m":             "manifest: text",
		"  coredns:\n":             "  coreDNS:\n",
		"securePort: 10260":        "securePort: {$env: PORT}",
		"unreachable: warn":        "unreachable: ignore",
		"apiVersion: fleet/v1":     "apiVersion: fleet/v2",
		"name: acme\n":             "",
		"paused: true":             "pause: true",
		"token: {$env: EDGE_7_TOK": "tokn: {$env: EDGE_7_TOK",
	} {
		require.Contains(t, string(good), right)
		bad := []byte(strings.Replace(string(good), right, wrong, 1))
		assert.Error(t, check(bad), "the schema takes %q", wrong)
		path := filepath.Join(t.TempDir(), "fleet.yaml")
		require.NoError(t, os.WriteFile(path, bad, 0o600))
		_, err := config.Load(path, builtin.List().Kinds())
		assert.Error(t, err, "fleet takes %q", wrong)
	}
}

func TestTheSchemaTakesPastedValues(t *testing.T) {
	check := checker(t, fleet.FileSchema)
	for _, a := range builtin.List().Kinds() {
		chart, err := loader.Load(charttest.Official(t, a.Chart, a.Version))
		require.NoError(t, err)
		file, err := json.Marshal(map[string]any{"apiVersion": config.APIVersion, "name": "acme", "addons": map[string]any{a.Key: chart.Values}})
		require.NoError(t, err)
		assert.NoError(t, check(file), a.Key)
	}
}

func TestTheReportSchemaTakesReports(t *testing.T) {
	check := checker(t, fleet.ReportSchema)
	encoded := func(clusters ...report.Cluster) []byte {
		text, err := json.Marshal(report.Report{APIVersion: report.APIVersion, Command: "up", Clusters: clusters})
		require.NoError(t, err)
		return text
	}
	addons := map[string]*report.Addon{"coredns": {State: plan.Outdated, Status: &record.ReleaseStatus{Revision: 2}, Audit: &record.Audit{Action: plan.Upgrade}}}
	assert.NoError(t, check(encoded()))
	assert.NoError(t, check(encoded(report.Cluster{Name: "eu-1", Result: plan.ResultChanged, Addons: addons})))
	assert.Error(t, check(encoded(report.Cluster{Name: "eu-1", Result: "done"})))
	assert.Error(t, check([]byte(`{"apiVersion": "fleet/v1"}`)))
}
