package faults

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
)

// piped is an `up` that is held at its write of the Deployment, and whose output goes where the shell's redirection says.
// Descriptor 3 is a pipe, of which the test has the reading end.
func (s *scene) piped(script string) (fleet *process, reader *os.File, resume func()) {
	reader, writer, err := os.Pipe()
	require.NoError(s.T, err)
	s.T.Cleanup(func() { _ = reader.Close() })
	command := s.Command("up", "--report", "report.json")
	command.Path, err = exec.LookPath("sh")
	require.NoError(s.T, err)
	command.Args, command.ExtraFiles = append([]string{"sh", "-c", script, "sh"}, command.Args...), []*os.File{writer}
	writing, resume := s.pauseAt(writesDeployment)
	fleet = launch(s.T, command)
	require.NoError(s.T, writer.Close())
	fleet.reach(writing)
	return fleet, reader, resume
}

func TestAHangUpLetsTheClusterInMidChangeFinish(t *testing.T) {
	t.Parallel()
	s := newScene(t, fleettest.StandIns, "b")
	hangUp := func(fleet *process) { require.NoError(t, syscall.Kill(-fleet.pid, syscall.SIGHUP)) }
	ask := func(replicas string) {
		s.Configure(dnsOnly("replicaCount: "+replicas) + "rollout: {waves: [{name: first, selector: name=a}]}")
	}
	requireResults := func(want string) {
		t.Helper()
		text, err := os.ReadFile(s.Path("report.json"))
		require.NoError(t, err)
		require.NoError(t, os.Remove(s.Path("report.json")))
		require.Equal(t, want, (&fleettest.Result{Report: reportOf(t, string(text))}).Results())
	}

	t.Log("SIGHUP to the whole group, and then another and a closed stdout, which are no second signal")
	ask("1")
	fleet, reader, resume := s.piped(`exec "$@" >&3`)
	hangUp(fleet)
	fleet.awaitSaying("stopping")
	hangUp(fleet)
	require.NoError(t, reader.Close())
	resume()
	fleet.requireExit(128 + int(syscall.SIGHUP))
	requireResults("a changed, b skipped")

	t.Log("a closed stdout, to which nothing was written yet")
	ask("2")
	fleet, reader, resume = s.piped(`exec "$@" >&3`)
	require.NoError(t, reader.Close())
	fleet.awaitSaying("stopping")
	resume()
	fleet.requireExit(128 + int(syscall.SIGPIPE))
	assert.NotContains(t, fleet.output(), "broken pipe")
	requireResults("a changed, b skipped")

	t.Log("a closed stderr")
	ask("1")
	fleet, reader, resume = s.piped(`exec "$@" 2>&3`)
	require.NoError(t, reader.Close())
	resume()
	fleet.requireExit(128 + int(syscall.SIGPIPE))
	requireResults("a changed, b skipped")

	t.Log("SIGHUP as under nohup, and a SIGPIPE as from a socket, stop nothing")
	ask("2")
	fleet, _, resume = s.piped(`trap '' HUP; exec "$@" >&3`)
	hangUp(fleet)
	require.NoError(t, syscall.Kill(fleet.pid, syscall.SIGPIPE))
	resume()
	fleet.requireExit(0)
	requireResults("a changed, b changed")
	s.requireConverged()

	t.Log("an interrupt after a hang-up is the second signal")
	ask("1")
	fleet, _, _ = s.piped(`exec "$@" >&3`)
	hangUp(fleet)
	fleet.awaitSaying("stopping")
	require.NoError(t, syscall.Kill(fleet.pid, syscall.SIGTERM))
	fleet.requireExit(128 + int(syscall.SIGHUP))
}
