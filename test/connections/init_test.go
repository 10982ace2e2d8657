package connections

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"fleet/internal/fleettest"
)

func TestInit(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "arn:aws:eks:eu-west-1:123456789012:cluster/shop")
		before := p.ReadFile("fleet.yaml")
		assert.Contains(t, p.Text(1, "init").Stderr, "never overwrites")
		assert.Equal(t, before, p.ReadFile("fleet.yaml"))

		const file = "_My fleet (2)./fleet.yaml"
		require.NoError(t, os.Mkdir(p.Path("_My fleet (2)."), 0o700))
		p.Text(0, "init", "-f", file)
		info, err := os.Stat(p.Path(file))
		require.NoError(t, err)
		assert.EqualValues(t, 0o600, info.Mode().Perm())

		text := p.ReadFile(file)
		for prefix, chart := range map[string]string{"1": "coredns", "v1": "cert-manager"} {
			text = regexp.MustCompile(`\{version: `+prefix+`\.[\d.]+\}`).ReplaceAllString(text, "{chart: ../charts/"+chart+"}")
		}
		require.NotContains(t, text, "{version:")
		p.WriteFile(file, text)
		p.Text(0, "validate", "-f", file)
		assert.Regexp(t, `(?i)^my-fleet-2$`, p.JSON(0, "preview", "-f", file).Requires("shop pending").Fleet)
	})
}

func TestInitOffline(t *testing.T) {
	t.Parallel()
	p, a := oneCluster(t)
	proxy := fleettest.NewProxy(t, a.Config)
	p.Connect(map[string]*rest.Config{"a": proxy.Config})
	p.Text(0, "init", "--offline", "--name", "acme", "-f", "new.yaml")
	assert.Contains(t, p.ReadFile("new.yaml"), "name: acme\n")
	assert.Empty(t, proxy.Requests())

	require.NoError(t, os.Symlink("elsewhere.yaml", p.Path("link.yaml")))
	assert.Contains(t, p.Text(1, "init", "-f", "link.yaml").Stderr, "never overwrites")

	p.WriteFile("kubeconfig", "")
	assert.Contains(t, p.Text(1, "init", "-f", "none.yaml").Stderr, "has no contexts")
	assert.NoFileExists(t, p.Path("none.yaml"))
}
