package faults

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"fleet/internal/fleettest"
	"fleet/internal/plan"
	"fleet/internal/report"
)

func TestLostOrOldStateIsRebuilt(t *testing.T) {
	t.Parallel()
	s := installed(t)
	older := &scene{s.Copy(true), s.a, s.proxy}
	s.JSON(0, "up")
	service := s.a.Get(dnsService).GetUID()

	for i, stale := range []*scene{older, s.elsewhere()} {
		stale.WriteFile("fleet.yaml", s.ReadFile("fleet.yaml"))
		s.changes()
		assert.Equal(t, plan.Unrecorded, stale.JSON(0, "up").Requires("a changed").Addon("a", "coredns").State)
		assert.Empty(t, s.changes())
		stale.requireConverged()

		s = stale
		s.Configure(dnsOnly("replicaCount: " + []string{"4", "5"}[i]))
		assert.Equal(t, 3+i, s.JSON(0, "up").Addon("a", "coredns").Status.Revision)
		assert.Equal(t, service, s.a.Get(dnsService).GetUID())
	}
}

// requireRefused shows that up fails with these words, having written nothing to the cluster.
func (s *scene) requireRefused(words string, args ...string) {
	s.T.Helper()
	s.changes()
	assert.Contains(s.T, s.Text(1, append([]string{"up", "-o", "json"}, args...)...).Stdout, words)
	assert.Empty(s.T, s.changes())
}

func TestBadStateChangesNoCluster(t *testing.T) {
	t.Parallel()
	s := installed(t)

	s.Env = []string{"PULUMI_CONFIG_PASSPHRASE=not the key"}
	s.requireRefused("Set the right PULUMI_CONFIG_PASSPHRASE")
	s.Env = nil
	s.requireRefused("needs a key for its secrets", "--state-backend", "file://"+t.TempDir())

	whole := s.ReadFile(checkpointFile)
	for _, damaged := range []string{"", whole[:len(whole)/2], "{}"} {
		s.WriteFile(checkpointFile, damaged)
		s.requireRefused("is corrupt")
	}
	s.WriteFile(checkpointFile, whole)

	store := newS3(t)
	s.Env = store.env
	s.requireRefused("state backend s3://missing", "--state-backend", strings.Replace(store.url, "//state", "//missing", 1))
	store.server.Close()
	s.requireRefused("state backend s3://state", "--state-backend", store.url)

	cloud := httptest.NewServer(nil)
	defer cloud.Close()
	s.requireRefused("not a self-managed one", "--state-backend", cloud.URL)

	s.Env = nil
	s.JSON(0, "up").Requires("a changed")
}

func TestARebuiltClusterIsRefusedUntilItIsForgotten(t *testing.T) {
	t.Parallel()
	s := newScene(t, fleettest.StandIns, "b")
	clusters := func(list string) { s.Configure(dnsOnly("") + "clusters: [" + list + "]") }
	clusters("{name: a, context: b}")
	s.JSON(0, "up")

	t.Log("rebuilt: the same name now leads to an empty cluster")
	clusters("{name: a, context: a}")
	s.requireRefused("fleet forget -c a")
	s.JSON(0, "forget", "-c", "a", "--yes").Requires("a changed")
	s.JSON(0, "up").Requires("a changed")

	t.Log("renamed")
	clusters("{name: new, context: a}")
	s.requireRefused("fleet forget -c new")
	s.JSON(0, "forget", "-c", "new", "--yes").Requires("new changed")
	assert.Equal(t, []report.LeftBehind{{Cluster: "a"}}, s.JSON(0, "adopt", "--all", "--yes").LeftBehind)

	t.Log("no longer in the file")
	s.JSON(0, "forget", "-c", "a", "--yes").Requires("a changed")
	assert.Empty(t, s.JSON(0, "up").Requires("new unchanged").LeftBehind)

	t.Log("gone")
	closed := httptest.NewTLSServer(nil)
	closed.Close()
	gone := rest.CopyConfig(s.a.Config)
	gone.Host = closed.URL
	s.Connect(map[string]*rest.Config{"a": gone})
	s.JSON(1, "up").Requires("new unreachable")
	s.JSON(0, "forget", "-c", "new", "--yes").Requires("new changed")
	assert.Empty(t, filesIn(t, s.Path(".fleet/state/.pulumi/stacks")))
	s.a.RequireDNS()
}

func TestAnAwkwardDirectory(t *testing.T) {
	t.Parallel()
	s := newScene(t, fleettest.StandIns)
	awkward := filepath.Join(t.TempDir(), "my fleet #1 at 100%25 or 5%?")
	require.NoError(t, os.Rename(s.Dir, awkward))
	s.Dir = awkward
	s.JSON(0, "up").Requires("a changed")
	s.requireConverged()
	assert.NotEmpty(t, filesIn(t, s.Path(".fleet/state/.pulumi/history")), "the engine used the same directory")

	s.Env = []string{"PULUMI_CONFIG_PASSPHRASE=shared"}
	s.Configure(dnsOnly("replicaCount: 3"))
	s.JSON(0, "up", "--state-backend", "file://named").Requires("a changed")
	assert.NotEmpty(t, filesIn(t, s.Path("named/.pulumi/history")))
	beside, err := os.ReadDir(filepath.Dir(awkward))
	require.NoError(t, err)
	assert.Len(t, beside, 1)
}

func TestANameCannotEscapeOrBecomeAFlag(t *testing.T) {
	t.Parallel()
	p := fleettest.New(t, fleettest.StandIns)
	for _, name := range []string{`"../out"`, `"a/b"`, `".."`, `"--help"`, `"-a"`} {
		for _, settings := range []string{
			"name: " + name + "\nclusters: [{name: a, context: a}]",
			"clusters: [{name: " + name + ", context: a}]",
			dnsOnly("helmOptions: {name: "+name+"}") + "clusters: [{name: a, context: a}]",
			dnsOnly("helmOptions: {namespace: "+name+"}") + "clusters: [{name: a, context: a}]",
		} {
			p.Configure(settings)
			assert.Contains(t, p.Text(1, "up", "--log-dir", "logs").Stderr, "error: fleet.yaml:", settings)
		}
	}
	assert.NoDirExists(t, p.Path(".fleet"))
}
