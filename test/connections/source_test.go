package connections

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/registry"
	"oras.land/oras-go/v2/content"

	"fleet/internal/fleettest"
)

const sourcePassword = "the-chart-source-password"

// source serves a project's CoreDNS chart behind basic auth, both as a Helm
// repository and as the pull side of an OCI registry.
type source struct {
	project *fleettest.Project
	url     string

	mu       sync.Mutex
	files    map[string][]byte
	requests []string
}

func newSource(t *testing.T, p *fleettest.Project, versions ...string) *source {
	s := &source{project: p, files: map[string][]byte{"/index.yaml": []byte("apiVersion: v1\nentries:\n  coredns:\n")}}
	var authority string
	s.url, authority = serveTLS(t, s)
	p.WriteFile("source.pem", authority)
	p.Env = append(p.Env, "CHARTS_PASSWORD="+sourcePassword)
	for _, version := range versions {
		s.publish(version)
	}
	return s
}

// pack returns the project's chart as this version. The description makes archives of one version differ.
func (s *source) pack(version, description string) []byte {
	t := s.project.T
	chart, err := loader.Load(s.project.Path("charts/coredns"))
	require.NoError(t, err)
	chart.Metadata.Version, chart.Metadata.Description = version, description
	path, err := chartutil.Save(chart, t.TempDir())
	require.NoError(t, err)
	archive, err := os.ReadFile(path)
	require.NoError(t, err)
	return archive
}

func (s *source) publish(version string) {
	archive := s.pack(version, "as published")
	layer := content.NewDescriptorFromBytes(registry.ChartLayerMediaType, archive)
	manifest, err := json.Marshal(ocispec.Manifest{Layers: []ocispec.Descriptor{layer}})
	require.NoError(s.project.T, err)
	s.put("/coredns-"+version+".tgz", archive)
	s.put("/v2/charts/coredns/manifests/"+version, manifest)
	s.put("/v2/charts/coredns/blobs/"+layer.Digest.String(), archive)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.files["/index.yaml"] = fmt.Appendf(s.files["/index.yaml"], "  - {version: %s, urls: [coredns-%[1]s.tgz]}\n", version)
}

func (s *source) put(path string, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[path] = data
}

// served counts the requests, since it was last called, whose path has part.
func (s *source) served(part string) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range s.requests {
		if strings.Contains(path, part) {
			count++
		}
	}
	s.requests = nil
	return count
}

func (s *source) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r.URL.Path)
	if user, password, _ := r.BasicAuth(); user != "robot" || password != sourcePassword {
		w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
		w.WriteHeader(http.StatusUnauthorized)
	} else if data := s.files[r.URL.Path]; data != nil {
		w.Header().Set("Content-Type", ocispec.MediaTypeImageManifest) // only a registry's client looks
		_, _ = w.Write(data)
	} else {
		http.NotFound(w, r)
	}
}

// use has the project take CoreDNS from repo. A version of "null" names none.
func (s *source) use(repo, version string) {
	s.project.Configure(fmt.Sprintf(`
addons:
  certManager: {enabled: false}
  coredns:
    helmOptions:
      chart: coredns
      version: %s
      repositoryOpts: {repo: %q, caFile: source.pem, username: robot, password: {$env: CHARTS_PASSWORD}}`, version, repo))
}
