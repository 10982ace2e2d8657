package chart

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLockHoldsARange(t *testing.T) {
	site, project := newSite(t, "1.9.0", "1.10.0", "2.0.0", "3.0.0-rc.1"), newProject(t)
	ranged, newest, devel := site.source("^1.0"), site.source(""), site.source("")
	devel.Devel = true
	sources := []Source{ranged, newest, devel, ranged, {Chart: sample("dns", "1.0.0").dir(t), Local: true}}
	entries := project.lock(sources...)
	assert.Len(t, entries, 3)
	assert.Equal(t, entries, project.lock(devel, newest, ranged), "the order of the sources doesn't show")

	site.publish(t, "1.11.0")
	project.forgetCache()
	for want, source := range map[string]Source{"1.10.0": ranged, "2.0.0": newest, "3.0.0-rc.1": devel} {
		chart := project.get(source)
		assert.Equal(t, want, chart.Version)
		assert.True(t, chart.Locked)
	}
	assert.True(t, project.get(site.source("1.10.0")).Locked)
	assert.False(t, project.get(site.source("1.9.0")).Locked)
	assert.Contains(t, project.refusal(site.source("~1.9")), "fleet charts lock")

	outdated, err := project.run().Outdated(t.Context(), append(sources, site.source("1.9.0")))
	require.NoError(t, err)
	assert.ElementsMatch(t, []Newer{
		{Chart: "dns", Repo: site.URL, Requested: "^1.0", Current: "1.10.0", Wanted: "1.11.0", Latest: "2.0.0"},
		{Chart: "dns", Repo: site.URL, Requested: "1.9.0", Current: "1.9.0", Wanted: "1.9.0", Latest: "2.0.0"},
	}, outdated)

	project.lock(ranged)
	assert.Equal(t, "1.11.0", project.get(ranged).Version)
}

func TestARepublishedVersionIsRefused(t *testing.T) {
	site, project := newSite(t, "1.0.0"), newProject(t)
	source := site.source("1.0.0")
	digest := project.lock(source)[0].Digest
	site.put("/dns-1.0.0.tgz", sample("dns", "1.0.0", "extra", "x").archive(t))
	project.forgetCache()

	assert.Contains(t, project.refusal(source), "fleet.lock expects "+digest)
	_, err := project.run().Lock(t.Context(), []Source{source})
	require.ErrorContains(t, err, "fleet.lock expects "+digest)
	assert.Equal(t, digest, project.run().lock.Charts[0].Digest)
}

func TestALockedDefaultOutlivesANewerFleet(t *testing.T) {
	site, project := newSite(t, "1.0.0", "2.0.0"), newProject(t)
	earlier, later := site.source("1.0.0"), site.source("2.0.0")
	earlier.Unpinned, later.Unpinned = true, true
	project.lock(earlier)
	assert.Equal(t, "1.0.0", project.get(later).Version)
	assert.Equal(t, "2.0.0", project.get(site.source("2.0.0")).Version)
	assert.Equal(t, "1.0.0", project.vendor(later)[0].Version)

	project.lock(later)
	assert.Equal(t, "2.0.0", project.get(later).Version)
}

func TestVendor(t *testing.T) {
	site, project := newSite(t, "1.0.0"), newProject(t)
	source := site.source("1.x")
	project.lock(source)
	site.publish(t, "1.1.0")
	entries := project.vendor(source)
	require.Equal(t, "charts/dns-1.0.0.tgz", entries[0].File)

	require.NoError(t, writeFile(filepath.Join(project.dir, entries[0].File), []byte("edited")))
	assert.Contains(t, project.refusal(source), "run `fleet charts vendor` to restore it")
	project.vendor(source)

	site.Close()
	project.forgetCache()
	assert.Equal(t, entries[0].Digest, project.get(source).Digest)
	assert.Equal(t, entries, project.vendor(source))
}

func TestVendorOverwritesNoOtherArchive(t *testing.T) {
	site, project := newSite(t, "1.0.0"), newProject(t)
	own := filepath.Join(project.dir, "charts", "dns-1.0.0.tgz")
	require.NoError(t, writeFile(own, []byte("the user's own")))
	entries := project.vendor(site.source("1.0.0"))
	assert.FileExists(t, filepath.Join(project.dir, entries[0].File))
	kept, err := os.ReadFile(own)
	require.NoError(t, err)
	assert.Equal(t, "the user's own", string(kept))
}

func TestBadLockfiles(t *testing.T) {
	entry := "apiVersion: fleet/v1\ncharts:\n- {chart: dns, version: 1.0.0, "
	for text, want := range map[string]string{
		"apiVersion: fleet/v2\nnews: 1":                        `apiVersion is "fleet/v2"`,
		"<<<<<<< HEAD\na: b\n=======":                          "delete it and run `fleet charts lock`",
		entry + "digest: abc}":                                 "entry 1 needs",
		entry + "digest: '" + digestOf(nil) + "', file: ../x}": "outside the project",
	} {
		_, err := NewStore(files{lockName: []byte(text)}.dir(t))
		assert.ErrorContains(t, err, want)
	}
}
