package examples

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"sigs.k8s.io/yaml"

	"fleet/internal/addon/builtin"
	"fleet/internal/addon/spec"
	"fleet/internal/chart"
	"fleet/internal/charttest"
	"fleet/internal/config"
	"fleet/internal/fleettest"
	"fleet/internal/inspect"
)

// officialVersions are those that the tests have, newest first.
var officialVersions = map[string][]string{"coredns": {"1.46.2", "1.45.2"}, "cert-manager": {"v1.21.1", "v1.20.3", "v1.19.6"}}

// newProject returns a project whose commands fail the test if they go for the network.
func newProject(t *testing.T, charts fleettest.Charts) *fleettest.Project {
	trap := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("fleet tried to reach %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(trap.Close)
	p := fleettest.New(t, charts)
	p.Env = []string{"HTTP_PROXY=" + trap.URL, "HTTPS_PROXY=" + trap.URL}
	return p
}

// vendor does what `fleet charts vendor` would, with the test's charts in place of every remote one.
func vendor(p *fleettest.Project, charts fleettest.Charts) {
	t := p.T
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
			entry.Version, entry.File = archiveFor(p, charts, a.Kind, source.Version)
			entry.Digest = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(p.ReadFile(entry.File))))
			entries = append(entries, entry)
		}
	}
	lock, err := yaml.Marshal(map[string]any{"apiVersion": "fleet/v1", "charts": entries})
	require.NoError(t, err)
	p.WriteFile("fleet.lock", string(lock))
}

// archiveFor puts a chart that answers a version or a range into the project: the
// official one where the tests have it, and else the project's own under that version.
func archiveFor(p *fleettest.Project, charts fleettest.Charts, kind *spec.Kind, requested string) (version, file string) {
	t, known := p.T, officialVersions[kind.Chart]
	version = kind.Version
	if wanted, err := semver.NewConstraint(requested); err == nil {
		version = requested
		if at := slices.IndexFunc(known, func(v string) bool { return wanted.Check(semver.MustParse(v)) }); at >= 0 {
			version = known[at]
		}
	}
	file = kind.Chart + "-" + version + ".tgz"
	if charts == fleettest.Official && slices.Contains(known, version) {
		archive, err := os.ReadFile(charttest.Official(t, kind.Chart, version))
		require.NoError(t, err)
		p.WriteFile(file, string(archive))
		return version, file
	}
	own, err := loader.Load(p.Path("charts/" + kind.Chart))
	require.NoError(t, err)
	own.Metadata.Version = version
	_, err = chartutil.Save(own, p.Dir)
	require.NoError(t, err)
	return version, file
}

// supplyFiles makes the files that a fleet file of the manual names: local charts, and empty others.
func supplyFiles(p *fleettest.Project, key string, node any) {
	switch node := node.(type) {
	case map[string]any:
		for key, child := range node {
			supplyFiles(p, key, child)
		}
	case []any:
		for _, child := range node {
			supplyFiles(p, key, child)
		}
	case string:
		if _, err := os.Stat(p.Path(node)); err == nil || !filepath.IsLocal(node) || strings.Contains(node, "://") {
			return
		}
		switch key {
		case "include", "valueYamlFiles":
			p.WriteFile(strings.ReplaceAll(node, "*", "x"), "{}\n")
		case "postrender":
			p.WriteFile(node, "#!/bin/sh\ncat\n")
			require.NoError(p.T, os.Chmod(p.Path(node), 0o700))
		case "chart":
			for _, kind := range builtin.List().Kinds() {
				if node != kind.Chart && filepath.Base(node) == kind.Chart {
					require.NoError(p.T, os.CopyFS(p.Path(node), os.DirFS(p.Path("charts/"+kind.Chart))))
				}
			}
		}
	}
}
