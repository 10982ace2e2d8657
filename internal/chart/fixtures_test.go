package chart

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"sigs.k8s.io/yaml"
)

func TestMain(m *testing.M) {
	log.SetOutput(io.Discard) // Helm warns there about the odd values that these tests are made of
	os.Exit(m.Run())
}

// showValues is a template that prints all that its chart can see.
const showValues = `apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Chart.Name }}
data:
  values: {{ toJson .Values | quote }}
`

// sample is a small chart. More holds pairs of path and text to add or replace.
func sample(name, version string, more ...string) files {
	content := files{
		"Chart.yaml":            []byte(chartYAML(name, version)),
		"values.yaml":           []byte("greeting: hello\n"),
		"templates/values.yaml": []byte(showValues),
	}
	for i := 0; i < len(more); i += 2 {
		content[more[i]] = []byte(more[i+1])
	}
	return content
}

func chartYAML(name, version string) string {
	return fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n", name, version)
}

func (f files) with(name string, sub files) files {
	f = maps.Clone(f)
	for path, data := range sub {
		f["charts/"+name+"/"+path] = data
	}
	return f
}

func (f files) dir(t testing.TB) string {
	dir := t.TempDir()
	for name, data := range f {
		require.NoError(t, writeFile(filepath.Join(dir, name), data))
	}
	return dir
}

func (f files) archive(t require.TestingT) []byte {
	archive, err := f.pack("chart")
	require.NoError(t, err)
	return archive
}

func (f files) chart(t require.TestingT) *Chart {
	chart, err := fromArchive(f.archive(t))
	require.NoError(t, err)
	return chart
}

func parseValues(t require.TestingT, text string) map[string]any {
	var values map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(text), &values))
	return values
}

// helmInstall is the reference: Helm's own client-only install.
func helmInstall(archive []byte, values map[string]any) (*release.Release, error) {
	loaded, err := loader.LoadArchive(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	install := action.NewInstall(&action.Configuration{Log: func(string, ...any) {}})
	install.ClientOnly, install.DryRun, install.ReleaseName, install.Namespace = true, true, "demo", "addons"
	install.KubeVersion = &chartutil.KubeVersion{Version: "v1.34.3", Major: "1", Minor: "34"}
	return install.Run(loaded, values)
}

func demo(values map[string]any) Release {
	return Release{Name: "demo", Namespace: "addons", KubeVersion: "v1.34.3", Values: values}
}

// project is a project directory and a machine's cache.
type project struct {
	t          testing.TB
	dir, cache string
}

func newProject(t testing.TB) *project {
	t.Setenv("HELM_REGISTRY_CONFIG", filepath.Join(t.TempDir(), "config.json"))
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	return &project{t: t, dir: t.TempDir(), cache: t.TempDir()}
}

// run starts another run of fleet.
func (p *project) run() *Store {
	p.t.Setenv("FLEET_CACHE_DIR", p.cache)
	store, err := NewStore(p.dir)
	require.NoError(p.t, err)
	store.timeouts.backoff = time.Millisecond
	return store
}

func (p *project) get(source Source) *Chart {
	p.t.Helper()
	chart, err := p.run().Get(p.t.Context(), source)
	require.NoError(p.t, err)
	return chart
}

func (p *project) refusal(source Source) string {
	p.t.Helper()
	_, err := p.run().Get(p.t.Context(), source)
	require.Error(p.t, err)
	return err.Error()
}

func (p *project) lock(sources ...Source) []Locked {
	p.t.Helper()
	entries, err := p.run().Lock(p.t.Context(), sources)
	require.NoError(p.t, err)
	return entries
}

func (p *project) vendor(sources ...Source) []Locked {
	p.t.Helper()
	entries, err := p.run().Vendor(p.t.Context(), sources)
	require.NoError(p.t, err)
	return entries
}

func (p *project) forgetCache() { p.cache = p.t.TempDir() }

// site is a Helm repository of the chart "dns", served from memory.
type site struct {
	*httptest.Server

	mu       sync.Mutex
	files    map[string][]byte
	requests []*http.Request
	// intercept may answer a request in the site's place.
	intercept func(http.ResponseWriter, *http.Request) bool
}

func unstartedSite(t testing.TB, versions ...string) *site {
	s := &site{files: map[string][]byte{"/index.yaml": []byte("apiVersion: v1\nentries:\n  dns:\n")}}
	s.Server = httptest.NewUnstartedServer(s)
	t.Cleanup(s.Close)
	for _, version := range versions {
		s.publish(t, version)
	}
	return s
}

func newSite(t testing.TB, versions ...string) *site {
	s := unstartedSite(t, versions...)
	s.Start()
	return s
}

func (s *site) publish(t testing.TB, version string) {
	s.put("/"+archiveName("dns", version), sample("dns", version).archive(t))
	s.list(version, archiveName("dns", version), "")
}

func (s *site) list(version, url, digest string) {
	s.put("/index.yaml", fmt.Appendf(s.file("/index.yaml"), "  - {version: %s, urls: [%q], digest: %q}\n", version, url, digest))
}

func (s *site) put(path string, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[path] = data
}

func (s *site) file(path string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.files[path]
}

func (s *site) asked(suffix string) (requests []*http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, request := range s.requests {
		if strings.HasSuffix(request.URL.Path, suffix) {
			requests = append(requests, request)
		}
	}
	return requests
}

func (s *site) source(version string) Source {
	return Source{Chart: "dns", Repo: s.URL, Version: version}
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, r)
	s.mu.Unlock()
	if s.intercept != nil && s.intercept(w, r) {
		return
	}
	if data := s.file(r.URL.Path); data != nil {
		_, _ = w.Write(data)
	} else {
		http.NotFound(w, r)
	}
}

const password = "s3cret-password"

func login(context.Context) (string, string, error) { return "robot", password, nil }

func demandLogin(w http.ResponseWriter, r *http.Request) bool {
	if user, given, _ := r.BasicAuth(); user == "robot" && given == password {
		return false
	}
	w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
	w.WriteHeader(http.StatusUnauthorized)
	return true
}

func tempFile(t testing.TB, data []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, data, 0o700))
	return path
}

func (s *site) caFile(t testing.TB) string {
	return tempFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
}
