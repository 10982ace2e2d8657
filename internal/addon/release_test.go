package addon_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"sigs.k8s.io/yaml"

	"fleet/internal/addon/builtin"
	"fleet/internal/addon/spec"
	"fleet/internal/charttest"
	"fleet/internal/config"
	"fleet/internal/memo"
	"fleet/internal/values"
)

// supported lists each add-on's chart versions, newest first.
var supported = map[string][]string{
	"coredns":     {"1.46.2", "1.45.2"},
	"certManager": {"v1.21.1", "v1.20.3", "v1.19.6"},
}

// release is an add-on on one version of its official chart.
type release struct {
	*spec.Kind
	chart  *chart.Chart
	schema *jsonschema.Schema
}

var releases = memo.New[string, release](0)

// official loads a chart with its smallest CRD only: the others take most of a render, and the same values.
func official(t testing.TB, key, version string) release {
	t.Helper()
	kind, _ := builtin.List().Kinds().Named(key)
	path := charttest.Official(t, kind.Chart, version)
	loaded, err := releases.Get(path, func() (release, error) {
		c, err := loader.Load(path)
		if err != nil {
			return release{}, err
		}
		c.Templates = slices.DeleteFunc(c.Templates, func(f *chart.File) bool {
			return strings.HasPrefix(f.Name, "templates/crd-") && !strings.HasSuffix(f.Name, "_orders.yaml")
		})
		schema, err := compile(c.Schema)
		return release{kind, c, schema}, err
	})
	require.NoError(t, err)
	return loaded
}

// compile spares each render the compiling that Helm's own validation does.
func compile(text []byte) (*jsonschema.Schema, error) {
	if text == nil {
		text = []byte("{}")
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("values.schema.json", document); err != nil {
		return nil, err
	}
	return compiler.Compile("values.schema.json")
}

func eachRelease(t *testing.T, test func(t *testing.T, r release)) {
	for _, kind := range builtin.List().Kinds() {
		require.Contains(t, supported[kind.Key], kind.Version)
		for _, version := range supported[kind.Key] {
			t.Run(kind.Chart+"-"+version, func(t *testing.T) {
				t.Parallel()
				test(t, official(t, kind.Key, version))
			})
		}
	}
}

// settle reads a fleet.yaml whose overrides are these layers of the add-on, each a YAML text.
func (r release) settle(t testing.TB, layers ...string) (*config.Values, error) {
	t.Helper()
	text := "apiVersion: fleet/v1\nname: test\nclusters: [{name: a, context: a}]\noverrides:\n"
	for _, layer := range layers {
		text += "- selector: name=a\n  addons:\n    " + r.Key + ":\n      " + strings.ReplaceAll(layer, "\n", "\n      ") + "\n"
	}
	path := filepath.Join(t.TempDir(), "fleet.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	fleet, err := config.Load(path, builtin.List().Kinds())
	if err != nil {
		return nil, err
	}
	return fleet.Clusters[0].Addons[slices.Index(builtin.List().Kinds(), r.Kind)].Values(values.Chart{Version: r.chart.Metadata.Version, Defaults: r.chart.Values})
}

func (r release) values(t testing.TB, layers ...string) map[string]any {
	t.Helper()
	settled, err := r.settle(t, layers...)
	require.NoError(t, err)
	chartValues, _ := settled.Masked()
	return chartValues
}

// render gives each template's output as Helm renders it, and fails where Helm would.
func (r release) render(t testing.TB, chartValues map[string]any) map[string]string {
	t.Helper()
	options := chartutil.ReleaseOptions{Name: r.Release, Namespace: r.Namespace, IsInstall: true}
	input, err := chartutil.ToRenderValuesWithSchemaValidation(r.chart, chartValues, options, nil, true)
	require.NoError(t, err)
	require.NoError(t, r.schema.Validate(input["Values"].(chartutil.Values).AsMap()))
	files, err := engine.Render(r.chart, input)
	require.NoError(t, err)
	delete(files, r.Chart+"/templates/NOTES.txt")
	return files
}

// manifest is everything that the layers render, with each run of white space as one space.
func (r release) manifest(t testing.TB, layers ...string) string {
	t.Helper()
	var words []string
	for _, text := range r.render(t, r.values(t, layers...)) {
		words = append(words, strings.Fields(text)...)
	}
	return strings.Join(words, " ") + " "
}

func (r release) valuesFile() string {
	i := slices.IndexFunc(r.chart.Raw, func(f *chart.File) bool { return f.Name == chartutil.ValuesfileName })
	return string(r.chart.Raw[i].Data)
}

func parse(t testing.TB, text string) map[string]any {
	t.Helper()
	parsed := map[string]any{}
	require.NoError(t, yaml.Unmarshal([]byte(text), &parsed))
	return parsed
}
