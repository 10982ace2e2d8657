package charts

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/component-base/version"
	"sigs.k8s.io/yaml"

	"fleet/internal/charttest"
	"fleet/internal/fleettest"
	"fleet/internal/manifest"
	"fleet/internal/plan"
)

// subject is a chart in two versions, to be taken through its whole life.
type subject struct {
	key, older, newer, values string
	// deployment is one of its Deployments, and beside the other entries of the file.
	deployment, beside string
}

func TestTheLifeOfAChart(t *testing.T) {
	p := oneCluster(t)
	require.NoError(t, os.CopyFS(p.Path("newer"), os.DirFS(p.Path("own/operator"))))
	p.replace("newer/Chart.yaml", "version: 1.0.0", "version: 1.1.0")
	p.replace("newer/crds/widgets.yaml", "note: {type: string}", "colour: {type: string}")
	p.replace("newer/values.yaml", "widget: {size: 1}", "widget: {colour: red}") // which only the newer CRD takes
	subject{key: "operator", older: p.Path("own/operator"), newer: p.Path("newer"), deployment: "operator"}.live(p)
}

func TestTheLifeOfOfficialCharts(t *testing.T) {
	t.Parallel()
	for _, s := range []subject{
		{key: "metrics-server", older: "3.13.0", newer: "3.13.1", values: "tls: {type: helm}, apiService: {insecureSkipTLSVerify: false}"},
		{key: "external-dns", older: "1.21.0", newer: "1.21.1"},
		{key: "ingress-nginx", older: "4.14.5", newer: "4.15.1", deployment: "ingress-nginx-controller"},
		{key: "trust-manager", older: "v0.23.0", newer: "v0.24.0", values: "app: {trust: {namespace: trust-manager}}", beside: "certManager: {}"},
		{
			key: "kube-prometheus-stack", older: "87.0.0", newer: "88.5.3", deployment: "kube-prometheus-stack-operator",
			values: "grafana: {enabled: false}",
		},
	} {
		t.Run("official "+s.key, func(t *testing.T) {
			s.older, s.newer = charttest.Official(t, s.key, s.older), charttest.Official(t, s.key, s.newer)
			s.live(newProject(t, fleettest.Official, "a"))
		})
	}
}

func (s subject) live(p project) {
	t := p.T
	use := func(chart string) {
		p.has(fmt.Sprintf("%s: {helmOptions: {chart: %q, values: {%s}}}", s.key, chart, s.values), cmp.Or(s.beside, "{}"))
	}
	deployment := ref("apps/v1", "Deployment", s.key+"/"+cmp.Or(s.deployment, s.key))
	use(s.older)
	assert.Empty(t, p.JSON(0, "validate").Warnings)
	s.rendersAsHelm(p)

	assert.Equal(t, "deployed 1", statusOf(p.up().Addon("a", s.key)))
	p.rests()
	assert.Equal(t, "deployed 1", statusOf(p.JSON(0, "outputs").Addon("a", s.key)))
	health := p.JSON(0, "status").Addon("a", s.key).Health
	assert.Empty(t, health.Problems)
	assert.Positive(t, health.Ready)

	p.Edit(deployment, "[{op: replace, path: /spec/template/spec/containers/0/image, value: by-hand}]")
	repaired := p.up().Addon("a", s.key)
	assert.Equal(t, []any{plan.Drifted, "deployed 1"}, []any{repaired.State, statusOf(repaired)})
	assert.Len(t, repaired.Drift, 1)
	p.rests()

	use(s.newer)
	assert.Equal(t, "deployed 2", statusOf(p.up().Addon("a", s.key)))
	p.rests()

	assert.Equal(t, "deployed 3", statusOf(p.JSON(0, "rollback", "--all", "--addon", s.key).Requires("a changed").Addon("a", s.key)))
	use(s.older)
	p.JSON(0, "unhold", "--all")
	assert.Equal(t, "deployed 3", statusOf(p.JSON(0, "up").Addon("a", s.key)), "the CRDs go back with the file, and that takes no revision")
	p.rests()
	assert.Len(t, p.JSON(0, "history", "a").Addon("a", s.key).History, 3+len(p.Record().Addons[s.key].Repairs))

	// The same chart as somebody's own release.
	p.JSON(0, "destroy", "--all", "--addon", s.key, "--yes").Requires("a changed")
	assert.Nil(t, p.Get(deployment))
	crds := s.load(p, s.older).CRDObjects()
	for _, file := range crds {
		objects, err := manifest.Parse(string(file.File.Data))
		require.NoError(t, err)
		require.NotNil(t, p.Get(objects[0].Ref), "no uninstall deletes a CRD of crds/")
		p.Delete(objects[0].Ref)
	}
	install := action.NewInstall(p.Helm(s.key))
	install.ReleaseName, install.Namespace, install.DisableOpenAPIValidation, install.Timeout = s.key, s.key, true, time.Minute
	_, err := install.Run(s.load(p, s.older), s.decodedValues(p))
	require.NoError(t, err)
	before := p.Field(deployment, "metadata", "generation")
	assert.Equal(t, plan.Unmanaged, p.JSON(1, "up").Addon("a", s.key).State)
	assert.Equal(t, "deployed 2", statusOf(p.JSON(0, "adopt", "--all", "--addon", s.key, "--yes").Requires("a changed").Addon("a", s.key)))
	assert.Equal(t, before, p.Field(deployment, "metadata", "generation"), "an adoption restarts no pod")
	p.rests()
	use(s.newer)
	assert.Equal(t, "deployed 3", statusOf(p.JSON(0, "up", "--retry").Addon("a", s.key)), "its CRDs are fleet's too")
}

func (s subject) load(p project, path string) *chart.Chart {
	loaded, err := loader.Load(path)
	require.NoError(p.T, err)
	return loaded
}

func (s subject) decodedValues(p project) (values map[string]any) {
	require.NoError(p.T, yaml.Unmarshal([]byte("{"+s.values+"}"), &values))
	return values
}

// rendersAsHelm compares `fleet render` with what `helm template --include-crds` prints. What two runs of that don't agree on is only looked for by name.
func (s subject) rendersAsHelm(p project) {
	template := func() manifest.Set {
		install := action.NewInstall(&action.Configuration{Log: func(string, ...any) {}})
		install.ReleaseName, install.Namespace, install.DryRun, install.ClientOnly, install.IncludeCRDs = s.key, s.key, true, true, true
		install.KubeVersion, _ = chartutil.ParseKubeVersion(version.DefaultKubeBinaryVersion + ".0")
		rendered, err := install.Run(s.load(p, s.older), s.decodedValues(p))
		require.NoError(p.T, err)
		for _, hook := range rendered.Hooks {
			rendered.Manifest += "\n---\n" + hook.Manifest
		}
		objects, err := manifest.Parse(rendered.Manifest)
		require.NoError(p.T, err)
		return objects
	}
	helms, again := template(), template()
	ours, err := manifest.Parse(p.Text(0, "render", "a", s.key).Stdout)
	require.NoError(p.T, err)
	require.Len(p.T, ours, len(helms))
	for _, object := range helms {
		found := ours.Counterpart(object.Ref, s.key)
		require.NotNil(p.T, found, object.String())
		if slices.ContainsFunc(again, func(other *manifest.Object) bool { return other.Digest == object.Digest }) {
			assert.Equal(p.T, object.Text, found.Text)
		}
	}
}
