package chart

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	helmregistry "helm.sh/helm/v3/pkg/registry"
	"oras.land/oras-go/v2/content"
)

// unstartedRegistry fakes the pull side of an OCI registry that holds charts/dns.
func unstartedRegistry(t *testing.T, private bool, bundles map[string]bundle) *site {
	const base = "/v2/charts/dns/"
	s := unstartedSite(t)
	s.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("Content-Type", ocispec.MediaTypeImageManifest)
		return private && demandLogin(w, r)
	}
	put := func(path string, value any) {
		text, err := json.Marshal(value)
		require.NoError(t, err)
		s.put(base+path, text)
	}
	tags := []string{"latest", "20240101"}
	for tag, b := range bundles {
		var manifest ocispec.Manifest
		for mediaType, data := range map[string][]byte{helmregistry.ChartLayerMediaType: b.archive, helmregistry.ProvLayerMediaType: b.provenance} {
			if data != nil {
				manifest.Layers = append(manifest.Layers, content.NewDescriptorFromBytes(mediaType, data))
				s.put(base+"blobs/"+digestOf(data), data)
			}
		}
		put("manifests/"+tag, manifest)
		tags = append(tags, tag)
	}
	put("tags/list", map[string]any{"tags": tags})
	return s
}

func unsigned(t *testing.T, versions ...string) map[string]bundle {
	bundles := map[string]bundle{}
	for _, version := range versions {
		bundles[strings.ReplaceAll(version, "+", "_")] = bundle{archive: sample("dns", version).archive(t)}
	}
	return bundles
}

func (s *site) host() string      { return s.Listener.Addr().String() }
func (s *site) reference() string { return ociScheme + s.host() + "/charts/dns" }

func TestRegistry(t *testing.T) {
	registry, project := unstartedRegistry(t, false, unsigned(t, "v1.0.0", "1.1.0+build")), newProject(t)
	registry.Start()
	for _, c := range []struct {
		source Source
		want   string
	}{
		{Source{Chart: registry.reference(), Version: "1.0.0"}, "v1.0.0"},
		{Source{Chart: registry.reference() + ":v1.0.0"}, "v1.0.0"},
		{Source{Chart: "dns", Repo: ociScheme + registry.host() + "/charts/", Version: "1.1.0+build"}, "1.1.0+build"},
	} {
		assert.Equal(t, c.want, project.get(c.source).Version)
	}
	assert.Equal(t, "1.1.0+build", project.lock(Source{Chart: registry.reference()})[0].Version)
	assert.Contains(t, project.refusal(Source{Chart: registry.reference(), Version: "2.0.0"}), "the newest is 1.1.0+build")

	site := newSite(t)
	site.list("v1.0.0", registry.reference()+":v1.0.0", "")
	assert.Equal(t, "v1.0.0", project.get(site.source("v1.0.0")).Version, "an index may point into a registry")
}

func TestRegistryLogins(t *testing.T) {
	registry := unstartedRegistry(t, true, unsigned(t, "1.0.0"))
	registry.StartTLS()
	source := Source{Chart: registry.reference(), Version: "1.0.0"}
	assert.Contains(t, newProject(t).refusal(source), "set repositoryOpts.caFile")
	source.CAFile = registry.caFile(t)

	saved := fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, registry.host(), base64.StdEncoding.EncodeToString([]byte("robot:"+password)))
	for name, path := range map[string]func() string{
		"helm":   func() string { return os.Getenv("HELM_REGISTRY_CONFIG") },
		"docker": func() string { return filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json") },
	} {
		t.Run(name, func(t *testing.T) {
			project := newProject(t)
			assert.Contains(t, project.refusal(source), "helm registry login")
			require.NoError(t, writeFile(path(), saved))
			assert.Equal(t, "dns", project.get(source).Name)
		})
	}
	source.Login = login
	assert.Equal(t, "dns", newProject(t).get(source).Name)
}
