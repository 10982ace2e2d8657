package chart

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAThousandClustersCauseOneDownload(t *testing.T) {
	site, store := newSite(t, "1.0.0", "1.1.0"), newProject(t).run()
	var wait sync.WaitGroup
	for i := range 1000 {
		wait.Go(func() {
			version := []string{"1.0.0", "1.1.0"}[i%2]
			if chart, err := store.Get(t.Context(), site.source(version)); assert.NoError(t, err) {
				assert.Equal(t, version, chart.Version)
			}
		})
	}
	wait.Wait()
	assert.Len(t, site.asked("index.yaml"), 1)
	assert.Len(t, site.asked(".tgz"), 2)
}

func TestOneCallerGivingUpFailsNoOther(t *testing.T) {
	site, store := unstartedSite(t, "1.0.0"), newProject(t).run()
	impatient, giveUp := context.WithCancel(t.Context())
	site.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		if impatient.Err() == nil {
			giveUp()
			<-r.Context().Done()
		}
		return false
	}
	site.Start()
	_, err := store.Get(impatient, site.source("1.0.0"))
	require.ErrorIs(t, err, context.Canceled)
	_, err = store.Get(t.Context(), site.source("1.0.0"))
	assert.NoError(t, err)
}

func TestCache(t *testing.T) {
	site, project := newSite(t, "1.0.0"), newProject(t)
	source := site.source("1.0.0")
	digest := project.get(source).Digest
	assert.Equal(t, digestOf(site.file("/dns-1.0.0.tgz")), digest)
	require.NoError(t, filepath.Walk(filepath.Join(project.cache, "charts"), func(path string, info fs.FileInfo, err error) error {
		require.NoError(t, err)
		assert.Zero(t, info.Mode().Perm()&0o077, "%s is private", path)
		return nil
	}))

	require.NoError(t, writeFile(project.run().cache.archivePath(digest), sample("dns", "1.0.0", "extra", "x").archive(t)))
	assert.Equal(t, digest, project.get(source).Digest, "a damaged archive is fetched again")
	assert.Len(t, site.asked(".tgz"), 2)

	unwritable := newProject(t)
	unwritable.cache = tempFile(t, nil)
	assert.Equal(t, digest, unwritable.get(source).Digest)

	site.Close()
	source.Login = func(context.Context) (string, string, error) { return "", "", errors.New("the login was asked for") }
	assert.Equal(t, digest, project.get(source).Digest)
}

func TestLocalCharts(t *testing.T) {
	project, content := newProject(t), sample("dns", "1.0.0")
	dir := Source{Chart: content.dir(t), Local: true, Version: "9.9.9"}
	chart := project.get(dir)
	assert.Equal(t, map[string]any{"greeting": "hello"}, chart.Defaults)
	assert.Equal(t, chart.Digest, project.get(Source{Chart: content.dir(t), Local: true}).Digest)

	require.NoError(t, os.WriteFile(filepath.Join(dir.Chart, "values.yaml"), []byte("greeting: hi"), 0o600))
	assert.NotEqual(t, chart.Digest, project.get(dir).Digest)

	archive := content.archive(t)
	assert.Equal(t, digestOf(archive), project.get(Source{Chart: tempFile(t, archive), Local: true}).Digest)
}

func TestBadSources(t *testing.T) {
	site, project := newSite(t, "1.0.0"), newProject(t)
	site.list("2.0.0", "dns-1.0.0.tgz", "")
	site.list("3.0.0", "dns-1.0.0.tgz", digestOf(nil))
	site.list("4.0.0", "huge.tgz", "")
	site.put("/huge.tgz", make([]byte, maxArchive+1))
	site.put("/page/index.yaml", []byte("<html>"))
	for want, source := range map[string]Source{
		"no such directory":           {Chart: filepath.Join(t.TempDir(), "gone"), Local: true},
		"Chart.yaml file is missing":  {Chart: t.TempDir(), Local: true},
		"not a valid chart archive":   {Chart: tempFile(t, []byte("just some text")), Local: true},
		"no signature to verify":      {Chart: t.TempDir(), Local: true, Verify: true},
		"set repositoryOpts.repo":     {Chart: "stable/dns", Version: "1.0.0"},
		"valid https://":              {Chart: "dns", Repo: "charts", Version: "1.0.0"},
		"neither a version nor":       site.source("latest"),
		"run `fleet charts lock`":     site.source("1.0"),
		"the newest is 4.0.0":         site.source("1.0.1"),
		"holds version 1.0.0":         site.source("2.0.0"),
		"but index.yaml lists":        site.source("3.0.0"),
		"larger than the limit of 20": site.source("4.0.0"),
		"no chart of that name":       {Chart: "other", Repo: site.URL, Version: "1.0.0"},
		"not a Helm repository":       {Chart: "dns", Repo: site.URL + "/page", Version: "1.0.0"},
		"answered 404":                {Chart: site.URL + "/gone.tgz"},
	} {
		assert.Contains(t, project.refusal(source), want)
	}
}

func TestDependencies(t *testing.T) {
	site, project := newSite(t, "1.0.0", "1.1.0"), newProject(t)
	content := sample("parent", "1.0.0", "Chart.yaml", chartYAML("parent", "1.0.0")+`dependencies:
- {name: dns, version: ^1.0.0, repository: "`+site.URL+`"}
- {name: near, version: 1.0.0, repository: "file://`+sample("near", "1.0.0").dir(t)+`"}
`)
	source := Source{Chart: content.dir(t), Local: true, Login: login}
	assert.Contains(t, project.refusal(source), "set dependencyUpdate")
	source.DependencyUpdate = true
	assert.Contains(t, project.refusal(source), "fleet charts lock")

	entries := project.lock(source)
	require.Len(t, entries, 1)
	assert.Equal(t, "1.1.0", entries[0].Version)
	assert.Empty(t, site.asked("index.yaml")[0].Header.Get("Authorization"), "the parent's login is not for this host")

	chart := project.get(source)
	archive, _, _, err := chart.ForProvider(nil)
	require.NoError(t, err)
	assert.Len(t, requireLikeHelm(t, archive, chart, nil).Objects, 3)
	assert.NoDirExists(t, filepath.Join(source.Chart, "charts"))

	content["Chart.lock"] = []byte(`dependencies: [{name: dns, version: 1.0.0, repository: "` + site.URL + `"}]`)
	source.Chart = content.dir(t)
	assert.Contains(t, filesOf(project.get(source).loaded), "charts/dns-1.0.0/Chart.yaml")

	site.put("/parent.tgz", content.archive(t))
	assert.Contains(t, project.refusal(Source{Chart: site.URL + "/parent.tgz", DependencyUpdate: true}), "may not read a file://")

	source.Chart = sample("loop", "1.0.0", "Chart.yaml", chartYAML("loop", "1.0.0")+`dependencies: [{name: loop, repository: "file://."}]`).dir(t)
	assert.Contains(t, project.refusal(source), "look for a cycle")
}
