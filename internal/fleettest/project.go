// Package fleettest runs the fleet binary as a user would, on sandbox clusters:
// real API servers and the real engine, with a simulated node.
package fleettest

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"fleet/internal/addon/builtin"
	"fleet/internal/charttest"
	"fleet/internal/sandbox"
	"fleet/internal/sandbox/sandboxtest"
	"fleet/internal/values"
)

// Charts says which charts a project has.
type Charts string

// The two sets of charts.
const (
	StandIns Charts = "stand-ins"
	Official Charts = "official"
)

// OnBothCharts runs a test on the stand-ins and on the official charts, in parallel with other tests.
func OnBothCharts(t *testing.T, test func(t *testing.T, charts Charts)) {
	t.Parallel()
	for _, charts := range []Charts{StandIns, Official} {
		t.Run(string(charts), func(t *testing.T) { test(t, charts) })
	}
}

// Write unpacks the charts to dir/charts/coredns and dir/charts/cert-manager.
func (c Charts) Write(t testing.TB, dir string) {
	t.Helper()
	if c == StandIns {
		require.NoError(t, sandbox.WriteCharts(dir))
		return
	}
	for _, kind := range builtin.List().Kinds() {
		require.NoError(t, chartutil.ExpandFile(filepath.Join(dir, "charts"), charttest.Official(t, kind.Chart, kind.Version)))
	}
}

// Project is a directory with a fleet.yaml, charts and a kubeconfig, and a home and a temp directory of its own.
type Project struct {
	T               testing.TB
	Dir, Home, Temp string
	Clusters        map[string]*Cluster
	// Env is added to the environment of each command.
	Env []string

	names []string
}

// New returns a project with a clean cluster for each name, and a fleet.yaml that names just those.
func New(t testing.TB, charts Charts, names ...string) *Project {
	t.Helper()
	p := &Project{T: t, Dir: t.TempDir(), Home: t.TempDir(), Temp: t.TempDir(), Clusters: map[string]*Cluster{}, names: names}
	charts.Write(t, p.Dir)
	if len(names) > 0 {
		for i, leased := range sandboxtest.Clusters(t, len(names)) {
			p.Clusters[names[i]] = NewCluster(t, leased)
		}
	}
	p.Connect(nil)
	p.Configure("")
	return p
}

// Copy returns the same file, charts and clusters in a fresh directory and home, as on another machine.
// With state, .fleet comes along.
func (p *Project) Copy(state bool) *Project {
	p.T.Helper()
	other := *p
	other.Dir, other.Home, other.Temp = p.T.TempDir(), p.T.TempDir(), p.T.TempDir()
	require.NoError(p.T, os.CopyFS(other.Dir, os.DirFS(p.Dir)))
	if !state {
		require.NoError(p.T, os.RemoveAll(other.Path(".fleet")))
	}
	return &other
}

// Connect writes the kubeconfig: a context for each cluster, or for those in instead what that gives.
func (p *Project) Connect(instead map[string]*rest.Config) {
	p.T.Helper()
	contexts := map[string]*rest.Config{}
	for name, cluster := range p.Clusters {
		contexts[name] = cluster.Config
	}
	maps.Copy(contexts, instead)
	text, err := os.ReadFile(sandboxtest.Kubeconfig(p.T, contexts))
	require.NoError(p.T, err)
	p.WriteFile("kubeconfig", string(text))
}

// Configure writes fleet.yaml: settings, merged over a file that has the name "test",
// the project's charts, CoreDNS at 10.96.0.10 and an entry for each cluster.
func (p *Project) Configure(settings string) {
	p.T.Helper()
	var file, base map[string]any
	require.NoError(p.T, yaml.Unmarshal([]byte(settings), &file))
	require.NoError(p.T, yaml.Unmarshal([]byte(`
apiVersion: fleet/v1
name: test
addons:
  coredns: {service: {clusterIP: 10.96.0.10}, helmOptions: {chart: charts/coredns}}
  certManager: {helmOptions: {chart: charts/cert-manager}}
`), &base))
	clusters := []any{}
	for _, name := range p.names {
		clusters = append(clusters, map[string]any{"name": name, "context": name})
	}
	base["clusters"] = clusters
	text, err := yaml.Marshal(values.Merge(values.FromAny(base, values.Origin{}), values.FromAny(orEmpty(file), values.Origin{})).Any())
	require.NoError(p.T, err)
	p.WriteFile("fleet.yaml", string(text))
}

func orEmpty(file map[string]any) map[string]any {
	if file == nil {
		return map[string]any{}
	}
	return file
}

// Path returns the absolute path of a file in the project.
func (p *Project) Path(name string) string { return filepath.Join(p.Dir, name) }

// WriteFile writes a file in the project.
func (p *Project) WriteFile(name, text string) {
	p.T.Helper()
	require.NoError(p.T, os.MkdirAll(filepath.Dir(p.Path(name)), 0o700))
	require.NoError(p.T, os.WriteFile(p.Path(name), []byte(text), 0o600))
}

// ReadFile reads a file in the project.
func (p *Project) ReadFile(name string) string {
	p.T.Helper()
	text, err := os.ReadFile(p.Path(name))
	require.NoError(p.T, err)
	return string(text)
}
