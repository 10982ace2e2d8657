package adopt_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"fleet/internal/addon"
	"fleet/internal/addon/builtin"
	"fleet/internal/adopt"
	"fleet/internal/chart"
	"fleet/internal/charttest"
	"fleet/internal/config"
	"fleet/internal/kube"
	"fleet/internal/kube/helm"
	"fleet/internal/manifest"
	"fleet/internal/sandbox/sandboxtest"
	"fleet/internal/secret"
	"fleet/internal/values"
)

func TestMain(m *testing.M) { os.Exit(sandboxtest.Main(m)) }

var coreDNS, certManager = builtin.List()[0], builtin.List()[1]

func newCluster(t *testing.T) *kube.Client {
	c, err := kube.New(sandboxtest.Clusters(t, 1)[0].Config)
	require.NoError(t, err)
	return c
}

func onBothCharts(t *testing.T, kind addon.Addon, test func(t *testing.T, chartPath string)) {
	t.Run("stand-in", func(t *testing.T) { test(t, sandboxtest.Chart(t, kind.Kind().Chart)) })
	t.Run("official", func(t *testing.T) { test(t, charttest.Official(t, kind.Kind().Chart, kind.Kind().Version)) })
}

func existing(t *testing.T, c *kube.Client, kind addon.Addon, reveal bool) *adopt.Found {
	t.Helper()
	found, err := adopt.Existing(t.Context(), c, kind, reveal)
	require.NoError(t, err)
	require.NotNil(t, found)
	t.Log("\n" + found.Suggested)
	return found
}

func load(t *testing.T, text string) *config.Fleet {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fleet.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	fleet, err := config.Load(path, builtin.List().Kinds())
	require.NoError(t, err, text)
	return fleet
}

func paste(t *testing.T, kind addon.Addon, snippet string) *config.Addon {
	t.Helper()
	addons := load(t, "apiVersion: fleet/v1\nname: test\nclusters: [{name: a, context: a}]\n"+snippet).Clusters[0].Addons
	if kind == coreDNS {
		return addons[0]
	}
	return addons[1]
}

// render gives what fleet would apply with a snippet in its file.
func render(t *testing.T, kind addon.Addon, snippet, chartPath string) *chart.Rendered {
	t.Helper()
	entry := paste(t, kind, snippet)
	store, err := chart.NewStore(t.TempDir())
	require.NoError(t, err)
	loaded, err := store.Get(t.Context(), chart.Source{Chart: chartPath, Local: true})
	require.NoError(t, err)
	merged, err := entry.Values(values.Chart{Version: loaded.Version, Defaults: loaded.Defaults, Namespace: entry.Helm.Namespace})
	require.NoError(t, err)
	values, _, err := merged.Resolve(t.Context(), secret.NewResolver())
	require.NoError(t, err)
	rendered, err := loaded.Render(t.Context(), chart.Release{Name: entry.Helm.Name, Namespace: entry.Helm.Namespace, Values: values})
	require.NoError(t, err)
	return rendered
}

// pair returns an object as it is live and as it is rendered.
func pair[T any](t *testing.T, found *adopt.Found, rendered manifest.Set, kind, name string) (live, wanted *T) {
	t.Helper()
	for _, object := range found.Objects {
		if object.GetKind() == kind && object.GetName() == name {
			live = new(T)
			require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, live))
		}
	}
	require.NotNil(t, live, "live %s %s", kind, name)
	require.NotNil(t, rendered.Find(kind, name), "rendered %s %s", kind, name)
	wanted = new(T)
	require.NoError(t, rendered.Find(kind, name).Into(wanted))
	return live, wanted
}

func parseValues(t *testing.T, text string) map[string]any {
	t.Helper()
	values, err := chartutil.ReadValues([]byte(text))
	require.NoError(t, err)
	return values
}

// install has Helm render and store a release. Of its objects only the Deployments
// are applied, without pods, as nothing else is read of a release.
func install(t *testing.T, c *kube.Client, as helm.Release, chartPath, values string) *release.Release {
	t.Helper()
	loaded, err := loader.Load(chartPath)
	require.NoError(t, err)
	install := action.NewInstall(&action.Configuration{Log: t.Logf})
	install.ReleaseName, install.Namespace, install.ClientOnly, install.DryRun = as.Name, as.Namespace, true, true
	install.KubeVersion = &chartutil.KubeVersion{Version: "v1.34.0", Major: "1", Minor: "34"}
	stored, err := install.Run(loaded, parseValues(t, values))
	require.NoError(t, err)
	stored.Info.Status = release.StatusDeployed
	require.NoError(t, c.EnsureNamespace(t.Context(), as.Namespace))
	require.NoError(t, helm.Storage(c, as.Namespace).Create(stored))

	objects, err := manifest.Parse(stored.Manifest)
	require.NoError(t, err)
	for _, object := range objects.OfKind("Deployment") {
		var deployment appsv1.Deployment
		require.NoError(t, object.Into(&deployment))
		as.Mark(&deployment)
		deployment.Spec.Replicas = new(int32(0))
		_, err := c.Typed().AppsV1().Deployments(as.Namespace).Create(t.Context(), &deployment, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	return stored
}

func uninstall(t *testing.T, c *kube.Client, as helm.Release) {
	t.Helper()
	require.NoError(t, c.Typed().AppsV1().Deployments(as.Namespace).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	_, err := helm.Storage(c, as.Namespace).Delete(as.Name, 1)
	require.NoError(t, err)
}
