package faults

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/plan"
)

func TestTheStateDirectoryDeletedInMidRun(t *testing.T) {
	t.Parallel()
	s := newScene(t, fleettest.StandIns)
	writing, resume := s.pauseAt(writesDeployment)
	fleet := s.start("up")
	fleet.reach(writing)
	require.NoError(t, os.RemoveAll(s.Path(".fleet")))
	resume()
	<-fleet.ended
	require.FileExists(t, s.Path(checkpointFile), "the run went on to write state under the deleted key")

	assert.Equal(t, plan.Unrecorded, s.JSON(0, "preview").Addon("a", "coredns").State)
	assert.NoFileExists(t, s.Path(".fleet/key"), "a preview writes nothing")
	s.JSON(0, "up").Requires("a changed")
	s.requireConverged()
	assert.Equal(t, 1, s.a.Revision("coredns"))

	t.Log("only the key is lost, and the engine must open what is written next")
	require.NoError(t, os.Remove(s.Path(".fleet/key")))
	s.Configure(dnsOnly("replicaCount: 3"))
	s.JSON(0, "up").Requires("a changed")
	s.requireConverged()

	t.Log("state under the user's own passphrase is kept when that is merely unset")
	s = s.elsewhere()
	s.Env = []string{"PULUMI_CONFIG_PASSPHRASE=mine"}
	s.JSON(0, "up")
	before := s.ReadFile(checkpointFile)
	s.Env = nil
	s.Configure(dnsOnly("replicaCount: 4"))
	s.requireRefused("Set the right PULUMI_CONFIG_PASSPHRASE")
	assert.Equal(t, before, s.ReadFile(checkpointFile))
}

func TestOnlyDeadRunsLoseTheirTempDirectories(t *testing.T) {
	t.Parallel()
	s := newScene(t, fleettest.StandIns)
	inTemp := func(pattern string) []string {
		found, err := filepath.Glob(filepath.Join(s.Temp, pattern))
		require.NoError(t, err)
		return found
	}
	writing, _ := s.pauseAt(writesDeployment)
	fleet := s.start("up")
	fleet.reach(writing)
	s.Text(0, "validate")
	require.Len(t, inTemp("fleet-stack-*/kubeconfig"), 1, "a living run keeps its directory")

	engine := fleet.engine()
	require.NotZero(t, engine)
	require.NoError(t, syscall.Kill(fleet.pid, syscall.SIGSTOP)) // so that neither can clean up after the other
	require.NoError(t, syscall.Kill(engine, syscall.SIGKILL))
	require.NoError(t, syscall.Kill(fleet.pid, syscall.SIGKILL))
	<-fleet.ended
	requireGone(t, engine)
	require.Len(t, inTemp("fleet-stack-*"), 1)
	s.Text(0, "validate")
	assert.Empty(t, inTemp("*"))

	t.Log("one with no lock may be a living older fleet's, and goes by its age")
	for name, age := range map[string]time.Duration{"fleet-stack-1": 48 * time.Hour, "fleet-stack-2": time.Minute, "fleet-notes-3": 48 * time.Hour} {
		require.NoError(t, os.Mkdir(filepath.Join(s.Temp, name), 0o700))
		require.NoError(t, os.Chtimes(filepath.Join(s.Temp, name), time.Time{}, time.Now().Add(-age)))
	}
	s.Text(0, "validate")
	assert.Equal(t, []string{filepath.Join(s.Temp, "fleet-notes-3"), filepath.Join(s.Temp, "fleet-stack-2")}, inTemp("*"))
}
