package sandbox_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/kube"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"

	"fleet/internal/charttest"
	"fleet/internal/sandbox"
	"fleet/internal/sandbox/sandboxtest"
)

var officialVersions = map[string]string{"coredns": "1.46.2", "cert-manager": "v1.21.1"}

// onBothCharts runs a test on the stand-in chart and on the official one.
func onBothCharts(t *testing.T, name string, test func(t *testing.T, chart string)) {
	t.Parallel()
	t.Run("stand-in", func(t *testing.T) { test(t, sandboxtest.Chart(t, name)) })
	t.Run("official", func(t *testing.T) { test(t, charttest.Official(t, name, officialVersions[name])) })
}

func parseValues(t *testing.T, text string) map[string]any {
	values, err := chartutil.ReadValues([]byte(text))
	require.NoError(t, err)
	return values
}

func getter(t *testing.T, cluster *sandbox.Cluster, namespace string) genericclioptions.RESTClientGetter {
	flags := genericclioptions.NewConfigFlags(true)
	flags.KubeConfig = new(sandboxtest.Kubeconfig(t, map[string]*rest.Config{"it": cluster.Config}))
	flags.Context, flags.Namespace, flags.CacheDir = new("it"), &namespace, new(t.TempDir())
	flags.WrapConfigFn = func(config *rest.Config) *rest.Config {
		config.QPS = -1
		return config
	}
	return flags
}

// install runs `helm install`, hooks included, under the chart's name.
func install(t *testing.T, cluster *sandbox.Cluster, chartPath, namespace, values string) {
	t.Helper()
	var config action.Configuration
	require.NoError(t, config.Init(getter(t, cluster, namespace), namespace, "secret", func(string, ...any) {}))
	chart, err := loader.Load(chartPath)
	require.NoError(t, err)
	helm := action.NewInstall(&config)
	helm.ReleaseName, helm.Namespace, helm.CreateNamespace, helm.Timeout = chart.Name(), namespace, true, time.Minute
	helm.DisableOpenAPIValidation = true
	_, err = helm.RunWithContext(t.Context(), chart, parseValues(t, values))
	require.NoError(t, err)
}

// create makes the objects of a manifest.
func create(t *testing.T, cluster *sandbox.Cluster, manifest string) {
	t.Helper()
	require.NoError(t, tryCreate(t, cluster, manifest))
}

func tryCreate(t *testing.T, cluster *sandbox.Cluster, manifest string) error {
	client := kube.New(getter(t, cluster, "default"))
	objects, err := client.Build(strings.NewReader(manifest), false)
	if err != nil {
		return err
	}
	_, err = client.Create(objects)
	return err
}
