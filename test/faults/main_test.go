// Package faults tests, through the binary and on real API servers, what fleet does when things break.
// A proxy in front of the API server stands in for the network; S3, Vault, the identity provider
// and the chart repository are small servers on loopback.
//
// FLEET_TEST_FAULTS=all tries many more kill points, and FLEET_TEST_SEED picks other ones.
package faults

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"fleet/internal/fleettest"
	"fleet/internal/kube/helm"
	"fleet/internal/plan"
	"fleet/internal/report"
	"fleet/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { os.Exit(sandboxtest.Main(m)) }

const checkpointFile = ".fleet/state/.pulumi/stacks/test/a.json"

var (
	dnsPods    = fleettest.Ref("Deployment", "kube-system", "coredns")
	dnsService = fleettest.Ref("Service", "kube-system", "coredns")
	lease      = fleettest.Ref("Lease", "fleet-system", "fleet")
)

// dnsOnly is a file's addons with only CoreDNS, which has these settings.
func dnsOnly(settings string) string {
	return "addons: {certManager: {enabled: false}, coredns: {" + settings + "}}\n"
}

// chartsAtHand are the official charts where the tests were given them, and else the stand-ins.
func chartsAtHand() fleettest.Charts {
	if os.Getenv("FLEET_TEST_CHARTS") != "" {
		return fleettest.Official
	}
	return fleettest.StandIns
}

// scene is a project of CoreDNS alone, whose cluster "a" is reached through a proxy.
type scene struct {
	*fleettest.Project
	a     *fleettest.Cluster
	proxy *fleettest.Proxy
}

func newScene(t *testing.T, charts fleettest.Charts, others ...string) *scene {
	t.Helper()
	p := fleettest.New(t, charts, append([]string{"a"}, others...)...)
	s := &scene{p, p.Clusters["a"], fleettest.NewProxy(t, p.Clusters["a"].Config)}
	s.Connect(map[string]*rest.Config{"a": s.proxy.Config})
	s.Configure(dnsOnly(""))
	return s
}

// installed is a scene in which CoreDNS is at revision 1, and the file asks for a change.
func installed(t *testing.T) *scene {
	t.Helper()
	s := newScene(t, chartsAtHand())
	s.JSON(0, "up")
	s.Configure(dnsOnly("replicaCount: 3"))
	return s
}

// elsewhere is the same scene on another machine, with nothing but the file, the charts and the kubeconfig.
func (s *scene) elsewhere() *scene { return &scene{s.Copy(false), s.a, s.proxy} }

// requireConverged shows that the file, the cluster and the stack agree, and that nothing is left half done.
func (s *scene) requireConverged() {
	t := s.T
	t.Helper()
	outputs := s.JSON(0, "outputs")
	for key, addon := range s.JSON(0, "preview").Cluster("a").Addons {
		require.Equal(t, plan.InSync, addon.State, "%s: %s", key, addon.Reason)
		release := s.a.Release(key)
		require.Equal(t, "deployed", release.Status)
		require.Equal(t, release, outputs.Addon("a", key).Status)
		history, err := helm.Storage(s.a.Client, release.Namespace).History(release.Name)
		require.NoError(t, err)
		for _, revision := range history {
			assert.False(t, revision.Info.Status.IsPending(), "revision %d is %s", revision.Version, revision.Info.Status)
		}
	}
	assert.Empty(t, s.a.TrialObjects())
	assert.Empty(t, filesIn(t, s.Path(".fleet/state/.pulumi/locks")))
	assert.NotContains(t, filesIn(t, s.Path(".fleet"))[s.Path(checkpointFile)], "pending_operations")
}

// filesIn returns the text of each file under a directory, which may be missing.
func filesIn(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := os.ReadFile(path)
		files[path] = string(text)
		return err
	})
	if !os.IsNotExist(err) {
		require.NoError(t, err)
	}
	return files
}

func reportOf(t testing.TB, text string) (report report.Report) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &report), text)
	return report
}
