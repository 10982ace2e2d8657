package examples

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"fleet/internal/addon/builtin"
	"fleet/internal/charttest"
	"fleet/internal/fleettest"
)

// officialVersions are those that the tests have, newest first.
var officialVersions = map[string][]string{
	"coredns": {"1.46.2", "1.45.2"}, "cert-manager": {"v1.21.1", "v1.20.3", "v1.19.6"},
	"external-dns": {"1.21.1"}, "ingress-nginx": {"4.15.1"}, "kube-prometheus-stack": {"88.5.3"}, "metrics-server": {"3.13.1"}, "trust-manager": {"v0.24.0"},
}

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

// vendor locks a chart for each that the file names: the official one where the tests have it,
// and else the project's own under that version, or one of a single Deployment.
func vendor(p *fleettest.Project, charts fleettest.Charts) {
	p.Vendor(func(name, requested string) string {
		t, known := p.T, officialVersions[name]
		wanted, err := semver.NewConstraint(cmp.Or(requested, "*"))
		require.NoError(t, err)
		at := slices.IndexFunc(known, func(v string) bool { return wanted.Check(semver.MustParse(v)) })
		if at >= 0 && charts == fleettest.Official {
			return charttest.Official(t, name, known[at])
		}
		own := &chart.Chart{Metadata: &chart.Metadata{APIVersion: chart.APIVersionV2, Name: name}, Templates: []*chart.File{
			{Name: "templates/app.yaml", Data: []byte("{apiVersion: apps/v1, kind: Deployment, metadata: {name: " + name + "}}")},
		}}
		if _, err := os.Stat(p.Path("charts/" + name)); err == nil {
			own, err = loader.Load(p.Path("charts/" + name))
			require.NoError(t, err)
		}
		if own.Metadata.Version = requested; at >= 0 {
			own.Metadata.Version = known[at]
		}
		path, err := chartutil.Save(own, t.TempDir())
		require.NoError(t, err)
		return path
	})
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
