package fleettest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart/loader"
	"sigs.k8s.io/yaml"

	"fleet/internal/addon/builtin"
	"fleet/internal/chart"
	"fleet/internal/config"
	"fleet/internal/inspect"
)

// Vendor does what `fleet charts vendor` would, with no repository to ask.
// find returns the path of the archive that answers a chart's version or range.
func (p *Project) Vendor(find func(chart, requested string) (archive string)) {
	t := p.T
	t.Helper()
	fleet, err := config.Load(p.Path("fleet.yaml"), builtin.List().Kinds())
	require.NoError(t, err)
	var entries []chart.Locked
	seen := map[chart.Locked]bool{}
	for _, cluster := range fleet.Clusters {
		for _, a := range cluster.Addons {
			source := new(inspect.Inspector).Source(a)
			entry := chart.Locked{Chart: source.Chart, Repo: source.Repo, Requested: source.Version, Devel: source.Devel, Default: source.Unpinned}
			if !a.Enabled || source.Local || seen[entry] {
				continue
			}
			seen[entry] = true
			path := find(cmp.Or(a.Kind.Chart, filepath.Base(source.Chart)), source.Version)
			archive, err := os.ReadFile(path)
			require.NoError(t, err)
			loaded, err := loader.LoadArchive(bytes.NewReader(archive))
			require.NoError(t, err)
			entry.Version, entry.File = loaded.Metadata.Version, filepath.Base(path)
			entry.Digest = fmt.Sprintf("sha256:%x", sha256.Sum256(archive))
			p.WriteFile(entry.File, string(archive))
			entries = append(entries, entry)
		}
	}
	lock, err := yaml.Marshal(map[string]any{"apiVersion": "fleet/v1", "charts": entries})
	require.NoError(t, err)
	p.WriteFile("fleet.lock", string(lock))
}
