// Package files tests, through the binary, the files that fleet reads and the reports that it writes.
package files

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/record/store"
	"fleet/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { os.Exit(sandboxtest.Main(m)) }

const oneCluster = "\nclusters: [{name: a, context: a}]\n"

// after runs fleet from a shell, after a command such as umask or ulimit.
func after(setting string, p *fleettest.Project, args ...string) (*os.ProcessState, string) {
	command := p.Command(args...)
	shell, err := exec.LookPath("sh")
	require.NoError(p.T, err)
	command.Path, command.Args = shell, append([]string{"sh", "-c", setting + ` && exec "$@"`, "sh"}, command.Args...)
	output, err := command.CombinedOutput()
	require.NotNil(p.T, command.ProcessState, err)
	return command.ProcessState, string(output)
}

func TestNumbersAndBooleansInQuotes(t *testing.T) {
	t.Parallel()
	p := fleettest.New(t, fleettest.StandIns)
	values := func(settings string) string {
		p.Configure("addons: {coredns: {" + settings + "}}" + oneCluster)
		return p.Text(0, "values", "a", "coredns", "-o", "json").Stdout
	}
	assert.Equal(t,
		values(`replicaCount: 3, rbac: {create: false}, enabled: true, tolerations: [{tolerationSeconds: 30}], helmOptions: {maxHistory: 5}`),
		values(`replicaCount: "3", rbac: {create: "false"}, enabled: "true", tolerations: [{tolerationSeconds: "30"}], helmOptions: {maxHistory: "5"}`))

	var raw struct{ ReplicaCount any }
	require.NoError(t, json.Unmarshal([]byte(values(`helmOptions: {values: {replicaCount: "3"}}`)), &raw))
	assert.Equal(t, "3", raw.ReplicaCount, "a raw value stays what Helm would make of it")

	for _, wrong := range []string{`"three"`, `"1.5"`, `"true"`, `""`} {
		p.Configure("addons: {coredns: {replicaCount: " + wrong + "}}" + oneCluster)
		assert.Contains(t, p.Text(1, "validate").Stderr, "want a whole number")
	}
}

func TestDays(t *testing.T) {
	t.Parallel()
	p := fleettest.New(t, fleettest.StandIns, "a")
	p.Configure("rollout: {waves: [{name: canary, size: 1, soak: 1d}]}\naddons: {coredns: {helmOptions: {timeout: 1d}}}")
	p.Text(0, "validate", "--timeout", "1w")
	p.JSON(0, "hold", "-c", "a", "--for", "1d12h", "--reason", "a long weekend")
	holds, err := store.Holds{Client: p.Clusters["a"].Client, AddonNamed: func(string) string { return "" }}.InForce(t.Context(), time.Now())
	require.NoError(t, err)
	require.Len(t, holds, 1)
	assert.WithinDuration(t, time.Now().Add(36*time.Hour), holds[0].Until, 10*time.Minute)
}

func TestReportsFollowTheUmask(t *testing.T) {
	t.Parallel()
	p := fleettest.New(t, fleettest.StandIns)
	p.Configure(oneCluster)
	mode := func(name string) fs.FileMode {
		info, err := os.Stat(p.Path(name))
		require.NoError(t, err)
		return info.Mode().Perm()
	}
	p.WriteFile("old.prom", "")
	for umask, want := range map[string]fs.FileMode{"022": 0o755, "027": 0o750, "077": 0o700} {
		ended, output := after("umask "+umask, p, "validate", "--report", umask+"/fleet.prom", "--report", "old.prom")
		require.True(t, ended.Success(), output)
		assert.Equal(t, want, mode(umask))
		assert.Equal(t, want&^0o111, mode(umask+"/fleet.prom"))
		assert.Equal(t, want&^0o111, mode("old.prom"))
	}

	after("umask 022", p, "adopt", "--all", "--dry-run", "--show-values", "--report", "values.json")
	assert.EqualValues(t, 0o600, mode("values.json"), "it may hold secrets")
}
