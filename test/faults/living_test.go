package faults

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/release"

	"fleet/internal/fleettest"
	"fleet/internal/plan"
)

// changes returns the writes since the proxy was last asked, but for the Lease's own and questions.
func (s *scene) changes() []string {
	return slices.DeleteFunc(s.proxy.Writes(), regexp.MustCompile(`/leases|reviews|dryRun`).MatchString)
}

func TestTwoRunsWriteOneAtATime(t *testing.T) {
	t.Parallel()
	s := newScene(t, chartsAtHand())
	s.Env = []string{"PULUMI_BACKEND_URL=file://" + t.TempDir(), "PULUMI_CONFIG_PASSPHRASE=shared"}
	for i, second := range []*scene{s, s.elsewhere()} {
		writing, resume := s.pauseAt(writesDeployment)
		settings := dnsOnly([]string{"", "replicaCount: 3"}[i])
		s.Configure(settings)
		second.Configure(settings)
		ahead := s.start("up")
		ahead.reach(writing)

		behind := second.start("up")
		behind.awaitSaying("waiting for the Lease")
		s.changes()
		second.JSON(1, "up", "--timeout", "1s").Requires("a blocked")
		assert.Empty(t, s.changes())

		resume()
		ahead.requireExit(0)
		behind.requireExit(0)
		assert.Equal(t, i+1, s.a.Revision("coredns"), "the second run found the work done")
		second.requireConverged()
	}
}

func TestARunThatLosesItsLeaseStops(t *testing.T) {
	t.Parallel()
	s := installed(t)
	writing, _ := s.pauseAt(writesDeployment)
	fleet := s.start("up")
	fleet.reach(writing)
	engine := fleet.engine()
	s.changes()
	s.a.Edit(lease, `{spec: {holderIdentity: another run}}`)

	fleet.requireExit(1)
	assert.Contains(t, fleet.output(), "lost the cluster's Lease")
	requireGone(t, engine)
	assert.Empty(t, s.changes())
	assert.Equal(t, "another run", s.a.Field(lease, "spec", "holderIdentity"))

	s.hurry()
	s.JSON(0, "up").Requires("a changed")
	s.requireConverged()
}

func TestSomebodyElsesUpgradeIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := installed(t)
	storage := s.a.Helm("kube-system").Releases
	theirs, err := storage.Last("coredns")
	require.NoError(t, err)
	theirs.Version, theirs.Info.Status, theirs.Labels = 2, release.StatusPendingUpgrade, nil
	require.NoError(t, storage.Create(theirs))

	s.changes()
	result := s.JSON(1, "up").Requires("a blocked")
	assert.Equal(t, plan.Busy, result.Addon("a", "coredns").State)
	assert.Contains(t, result.Cluster("a").Reason, "kubectl -n kube-system delete secret sh.helm.release.v1.coredns.v2")
	s.JSON(1, "rollback", "-c", "a").Requires("a blocked")
	s.JSON(1, "destroy", "--all", "--yes", "--remove-dns").Requires("a blocked")
	assert.Empty(t, s.changes())

	s.a.Delete(fleettest.Ref("Secret", "kube-system", "sh.helm.release.v1.coredns.v2"))
	s.JSON(0, "up").Requires("a changed")
}

func TestAnUpgradeByHandCanBeRolledBack(t *testing.T) {
	t.Parallel()
	s := installed(t)
	chart, err := loader.Load(s.Path("charts/coredns"))
	require.NoError(t, err)
	upgrade := action.NewUpgrade(s.a.Helm("kube-system"))
	upgrade.Namespace, upgrade.ReuseValues = "kube-system", true
	_, err = upgrade.Run("coredns", chart, map[string]any{"replicaCount": 1})
	require.NoError(t, err)

	s.JSON(0, "rollback", "-c", "a").Requires("a changed")
	wentBack(s)
}

func TestAPausedClusterIsNeverWrittenTo(t *testing.T) {
	t.Parallel()
	s := newScene(t, fleettest.StandIns)
	s.Configure(dnsOnly("") + "clusters: [{name: a, context: a, paused: true}]")
	for _, command := range []string{"up", "hold --reason test", "unhold", "rollback", "adopt --yes", "forget --yes", "destroy --yes"} {
		s.JSON(0, append(strings.Fields(command), "-c", "a")...).Requires("a skipped")
	}
	assert.Empty(t, s.proxy.Writes())
}

func TestSignals(t *testing.T) {
	t.Parallel()
	s := newScene(t, chartsAtHand(), "b")

	t.Log("a terminal's Ctrl-C lets the running cluster finish, and starts no other")
	writing, resume := s.pauseAt(writesDeployment)
	fleet := s.start("up")
	fleet.reach(writing)
	require.NoError(t, syscall.Kill(-fleet.pid, syscall.SIGINT))
	fleet.awaitSaying("stopping")
	resume()
	fleet.requireExit(130)
	clusters := reportOf(t, fleet.stdout.String()).Clusters
	assert.Equal(t, []plan.Result{plan.ResultChanged, plan.ResultSkipped}, []plan.Result{clusters[0].Result, clusters[1].Result})
	assert.Nil(t, s.Clusters["b"].Release("coredns"))

	t.Log("also where the signal has ended the tee that fleet prints to")
	s.Configure(dnsOnly("replicaCount: 3"))
	writing, resume = s.pauseAt(writesDeployment)
	tee, pipe, err := os.Pipe()
	require.NoError(t, err)
	command := s.Command("up", "-c", "a")
	command.Stderr = pipe
	fleet = launch(t, command)
	fleet.reach(writing)
	require.NoError(t, syscall.Kill(-fleet.pid, syscall.SIGTERM))
	require.NoError(t, pipe.Close())
	require.NoError(t, tee.Close())
	resume()
	fleet.requireExit(143)
	s.JSON(0, "up", "-c", "a").Requires("a unchanged")

	t.Log("the second signal stops at once, and gives the Lease up")
	s.Configure(dnsOnly("replicaCount: 4"))
	writing, _ = s.pauseAt(writesDeployment)
	fleet = s.start("up")
	fleet.reach(writing)
	engine := fleet.engine()
	require.NoError(t, syscall.Kill(fleet.pid, syscall.SIGTERM))
	fleet.awaitSaying("stopping")
	require.NoError(t, syscall.Kill(fleet.pid, syscall.SIGTERM))
	fleet.requireExit(143)
	requireGone(t, engine)
	assert.Nil(t, s.a.Field(lease, "spec", "holderIdentity"))
	assert.Equal(t, plan.Stuck, s.JSON(0, "up").Requires("a changed, b changed").Addon("a", "coredns").State)
	s.requireConverged()
}
