package charts

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/repo"

	"fleet/internal/fleettest"
	"fleet/internal/plan"
)

func TestAChartIsLockedVendoredShardedAndHeld(t *testing.T) {
	t.Parallel()
	p, dir := newProject(t, fleettest.StandIns, "a", "b"), t.TempDir()
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()
	chart, err := loader.Load(p.Path("own/keys"))
	require.NoError(t, err)
	_, err = chartutil.Save(chart, dir)
	require.NoError(t, err)
	index, err := repo.IndexDirectory(dir, server.URL)
	require.NoError(t, err)
	require.NoError(t, index.WriteFile(filepath.Join(dir, "index.yaml"), 0o600))
	use := func(level string) {
		p.has("app: {helmOptions: {chart: keys, repositoryOpts: {repo: '" + server.URL + "'}, values: {level: " + level + "}}}")
	}

	use("info")
	assert.Contains(t, p.JSON(1, "up").Stdout, "fleet charts lock")
	p.Text(0, "charts", "vendor")
	server.Close()
	p.Home = t.TempDir() // which has no cache
	assert.Equal(t, "1.0.0", p.JSON(0, "up").Requires("a changed, b changed").Addon("b", "app").Status.Version)

	use("debug")
	p.JSON(0, "hold", "-c", "b", "--addon", "app", "--reason", "wait")
	p.JSON(0, "up").Requires("a changed, b skipped")
	p.JSON(0, "unhold", "--all")

	use("warn")
	var shards sync.WaitGroup
	for _, shard := range []string{"1/2", "2/2"} {
		shards.Go(func() { p.Run("up", "--shard", shard) })
	}
	shards.Wait()
	assert.Equal(t, plan.InSync, p.JSON(0, "preview").Requires("a unchanged, b unchanged").Addon("b", "app").State)
}
