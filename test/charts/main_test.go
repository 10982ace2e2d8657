// Package charts tests the add-ons that aren't built in, through the binary, on real API servers.
// The charts in testdata are small ones with the habits of other people's.
package charts

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"fleet/internal/fleettest"
	"fleet/internal/kube/helm"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/report"
	"fleet/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { os.Exit(sandboxtest.Main(m)) }

// project has the charts of testdata in ./own, and its first cluster behind a proxy.
type project struct {
	*fleettest.Project
	*fleettest.Cluster
	proxy *fleettest.Proxy
}

func newProject(t *testing.T, charts fleettest.Charts, clusters ...string) project {
	p := project{Project: fleettest.New(t, charts, clusters...)}
	require.NoError(t, os.CopyFS(p.Path("own"), os.DirFS("testdata")))
	if len(clusters) > 0 {
		p.Cluster = p.Clusters[clusters[0]]
		p.proxy = fleettest.NewProxy(t, p.Config)
		p.Connect(map[string]*rest.Config{clusters[0]: p.proxy.Config})
	}
	return p
}

// oneCluster starts a parallel test on the cluster "a".
func oneCluster(t *testing.T) project {
	t.Parallel()
	return newProject(t, fleettest.StandIns, "a")
}

// has writes a file with these entries under addons, and without the built-in add-ons that they leave out.
func (p project) has(entries ...string) project {
	p.T.Helper()
	addons := map[string]any{"coredns": map[string]any{"enabled": false}, "certManager": map[string]any{"enabled": false}}
	for _, entry := range entries {
		var one map[string]any
		require.NoError(p.T, yaml.Unmarshal([]byte(entry), &one), entry)
		for key, settings := range one {
			addons[key] = settings
		}
	}
	text, err := yaml.Marshal(map[string]any{"addons": addons})
	require.NoError(p.T, err)
	p.Configure(string(text))
	return p
}

// addon is an entry for one of the charts in testdata.
func addon(key, chart, values string, settings ...string) string {
	return fmt.Sprintf("%s: {helmOptions: {chart: own/%s, timeout: 1m, values: {%s}}, %s}", key, chart, values, strings.Join(settings, ", "))
}

// raw is an entry for a chart that renders these manifests, each written "key: {...}".
func raw(key string, manifests ...string) string {
	return addon(key, "raw", "manifests: {"+strings.Join(manifests, ", ")+"}")
}

// with adds settings to an entry.
func with(entry string, settings ...string) string {
	return strings.TrimSuffix(entry, "}") + strings.Join(settings, ", ") + "}"
}

func (p project) up() *fleettest.Result {
	p.T.Helper()
	return p.JSON(0, "up").Requires("a changed")
}

// rests requires that a run has nothing to do, and writes nothing.
func (p project) rests() *fleettest.Result {
	p.T.Helper()
	p.proxy.Requests()
	result := p.JSON(0, "up").Requires("a unchanged")
	assert.Empty(p.T, p.proxy.Writes())
	return result
}

// blocked requires that a preview has just this finding for an add-on, and returns it.
func (p project) blocked(key, name string) plan.Finding {
	p.T.Helper()
	findings := p.JSON(1, "preview").Requires("a blocked").Addon("a", key).Findings
	require.Len(p.T, findings, 1)
	assert.Equal(p.T, name, findings[0].Name)
	return findings[0]
}

func (p project) revision(namespace, name string) int {
	p.T.Helper()
	revisions, err := helm.Revisions(p.T.Context(), p.Client, helm.Release{Name: name, Namespace: namespace})
	require.NoError(p.T, err)
	return plan.Found{Helm: revisions}.Latest().Number
}

func (p project) replace(file, old, text string) {
	p.T.Helper()
	before := p.ReadFile(file)
	require.Contains(p.T, before, old)
	p.WriteFile(file, strings.Replace(before, old, text, 1))
}

func ref(apiVersion, kind, name string) manifest.Ref {
	if namespace, name, both := strings.Cut(name, "/"); both {
		return manifest.Ref{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}
	}
	return manifest.Ref{APIVersion: apiVersion, Kind: kind, Name: name}
}

var (
	widgets  = fleettest.Ref("CustomResourceDefinition", "", "widgets.example.com")
	gadgets  = fleettest.Ref("CustomResourceDefinition", "", "gadgets.example.com")
	operator = ref("apps/v1", "Deployment", "operator/operator")
)

func configMap(name, data string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: {" + data + "}}"
}

// workload is a manifest with one container, of which more may give further keys.
func workload(kind, name, tag, spec string, more ...string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[2]s}}, "+
		"template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: main, image: 'example/app:%s', %s}]}}, %s}}", kind, name, tag, strings.Join(more, ", "), spec)
}

// changed names what a diff changes, as in "update Role kube-system/operator".
func changed(changes []plan.Change) (names []string) {
	for _, change := range changes {
		names = append(names, string(change.Op)+" "+manifest.Ref{Kind: change.Kind, Namespace: change.Namespace, Name: change.Name}.String())
	}
	return names
}

func leftBehind(result *fleettest.Result) (names []string) {
	for _, left := range result.LeftBehind {
		names = append(names, strings.TrimSpace(left.Addon+" "+left.Object))
	}
	return names
}

func statusOf(a *report.Addon) string {
	if a.Status == nil {
		return "none"
	}
	return fmt.Sprint(a.Status.Status, " ", a.Status.Revision)
}
