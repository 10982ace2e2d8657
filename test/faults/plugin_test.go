package faults

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/tether"
)

// hangingPlugin is a project whose exec plugin starts a child and never ends. No request gets as far as the server.
func hangingPlugin(t *testing.T) *fleettest.Project {
	p := fleettest.New(t, fleettest.StandIns)
	p.Configure(dnsOnly("") + "clusters: [{name: a, context: a}]")
	p.WriteFile("kubeconfig", `
clusters: [{name: a, cluster: {server: "https://127.0.0.1:1"}}]
contexts: [{name: a, context: {cluster: a, user: a}}]
users: [{name: a, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login, interactiveMode: Never}}}]`)
	p.WriteFile("login", "#!/bin/sh\ntrap '' TERM INT HUP\nsleep 300 &\necho $PPID $$ $! > draft && mv draft pids\nwait\n")
	require.NoError(t, os.Chmod(p.Path("login"), 0o700))
	return p
}

// pluginPIDs waits for the plugin to start, and returns its tether, itself and its child.
func pluginPIDs(p *fleettest.Project) (pids []int) {
	require.Eventually(p.T, func() bool { _, err := os.Stat(p.Path("pids")); return err == nil }, waitLimit, 10*time.Millisecond)
	for word := range strings.FieldsSeq(p.ReadFile("pids")) {
		pid, err := strconv.Atoi(word)
		require.NoError(p.T, err)
		pids = append(pids, pid)
	}
	require.Len(p.T, pids, 3)
	return pids
}

func TestAHangingPluginEndsWithFleet(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		p := hangingPlugin(t)
		fleet := launch(t, p.Command("preview"))
		pids := pluginPIDs(p)
		assert.Contains(t, describe(t, pids[0], "args"), " 1m0s ", "its deadline")
		require.NoError(t, syscall.Kill(fleet.pid, signal))
		for _, pid := range pids {
			requireGone(t, pid)
		}
		<-fleet.ended
	}
}

// The test stands in for fleet as the tether's parent, to give a deadline shorter than fleet's minute.
func TestAHangingPluginIsKilledAtItsDeadline(t *testing.T) {
	t.Parallel()
	p := hangingPlugin(t)
	_, args, err := tether.Command(3*time.Second, p.Path("login"), nil)
	require.NoError(t, err)
	assert.Contains(t, p.Text(1, args...).Stderr, "login: killed, since it didn't finish in 3s")
	for _, pid := range pluginPIDs(p) {
		requireGone(t, pid)
	}
}

func TestAPluginThatFailsIsNamed(t *testing.T) {
	t.Parallel()
	p := hangingPlugin(t)
	p.WriteFile("login", "#!/bin/sh\nexit 7\n")
	assert.Contains(t, p.JSON(1, "preview").Cluster("a").Reason, "login failed with exit code 7")
}
