package connections

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/plan"
	"fleet/stacks/coredns"
)

func TestHelmRepository(t *testing.T) {
	t.Parallel()
	p := fleettest.New(t, fleettest.StandIns, "a", "b")
	s := newSource(t, p, "1.45.0", coredns.Version)
	s.use(s.url, "1.45.0")

	stranger := p.Copy(false)
	stranger.Env = []string{"CHARTS_PASSWORD=not-the-password"}
	assert.Contains(t, stranger.JSON(1, "preview").Cluster("a").Reason, "401")

	s.served("")
	result := p.JSON(0, "up", "--log-dir", ".fleet/logs").Requires("a changed, b changed")
	assert.Equal(t, 1, s.served(".tgz"), "one download serves every cluster and every engine")
	assert.Equal(t, "1.45.0", p.Clusters["b"].Release("coredns").Version)
	assertKept(t, p, result, sourcePassword)

	s.use(s.url, "null")
	assert.Contains(t, p.JSON(1, "up").Requires("a blocked, b blocked").Cluster("a").Reason,
		"chart 1.45.0 is installed, and fleet doesn't move it to its default, "+coredns.Version+", by itself")
	assert.Equal(t, 1, p.Clusters["a"].Revision("coredns"))
	s.use(s.url, coredns.Version)
	p.JSON(0, "preview").Requires("a pending, b pending")
}

func TestOCIRegistry(t *testing.T) {
	t.Parallel()
	p, a := oneCluster(t)
	s := newSource(t, p, "1.45.0")
	s.use(strings.Replace(s.url, "https", "oci", 1)+"/charts", "1.45.0")
	assertKept(t, p, p.JSON(0, "up").Requires("a changed"), sourcePassword)
	assert.Equal(t, 1, s.served("/blobs/"))
	assert.Equal(t, "1.45.0", a.Release("coredns").Version)
}

func TestLockAndVendor(t *testing.T) {
	t.Parallel()
	p, a := oneCluster(t)
	s := newSource(t, p, "1.45.0", "1.45.1")
	s.use(s.url, "~1.45")
	assert.Contains(t, p.JSON(1, "up").Stdout, "fleet charts lock")

	p.Text(0, "charts", "lock")
	assert.NotContains(t, p.ReadFile("fleet.lock"), sourcePassword)
	s.publish("1.45.2")
	s.publish("1.46.0")
	assert.Equal(t, "1.45.1", p.Copy(false).JSON(0, "preview").Addon("a", "coredns").WantedVersion)
	var newer []struct{ Current, Wanted, Latest string }
	require.NoError(t, json.Unmarshal([]byte(p.Text(0, "charts", "outdated", "-o", "json").Stdout), &newer))
	assert.Equal(t, []struct{ Current, Wanted, Latest string }{{"1.45.1", "1.45.2", "1.46.0"}}, newer)

	unvendored := p.Copy(false)
	p.Text(0, "charts", "vendor")
	tampered := s.pack("1.45.1", "tampered with")
	s.put("/coredns-1.45.1.tgz", tampered)
	assert.Contains(t, unvendored.JSON(1, "up").Cluster("a").Reason, "but fleet.lock expects")
	damaged := p.Copy(false)
	damaged.WriteFile("charts/coredns-1.45.1.tgz", string(tampered))
	assert.Contains(t, damaged.JSON(1, "up").Cluster("a").Reason, "but fleet.lock expects")
	assert.Nil(t, a.Release("coredns"))

	// A machine with no cache, no login and no CA for the source.
	offline := p.Copy(false)
	offline.Env = nil
	require.NoError(t, os.Remove(offline.Path("source.pem")))
	s.served("")
	offline.JSON(0, "up").Requires("a changed")
	assert.Zero(t, s.served(""))
	assert.Equal(t, "1.45.1", a.Release("coredns").Version)
}

func TestPostrender(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		p.Configure("addons: {certManager: {enabled: false}, coredns: {helmOptions: {postrender: ./post}}}")
		added := fleettest.Ref("ConfigMap", "kube-system", "added")
		adding := func(word string) {
			script(p, "post", `cat; printf '\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: added}\ndata: {word: `+word+`}\n'`)
		}

		adding("first")
		assert.Contains(t, p.Text(0, "preview", "--full").Stdout, "word: first")
		p.JSON(0, "up").Requires("a changed")
		assert.Equal(t, "first", a.Field(added, "data", "word"))
		p.JSON(0, "up").Requires("a unchanged")

		adding("second")
		assert.Contains(t, p.Text(2, "preview", "--detailed-exitcode").Stdout, "first → second")
		assert.Equal(t, plan.Outdated, p.JSON(0, "up").Requires("a changed").Addon("a", "coredns").State)
		assert.Equal(t, "second", a.Field(added, "data", "word"))

		script(p, "post", "echo no kustomization here >&2; exit 1")
		assert.Contains(t, p.JSON(1, "up").Stdout, "no kustomization here")
		assert.Equal(t, 2, a.Revision("coredns"))
	})
}
