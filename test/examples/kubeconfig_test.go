package examples

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"fleet/internal/fleettest"
)

// The test stands in for GitHub's runner: it encrypts as the README says, and runs the action's own step.
func TestGitHubActionsWithALargeKubeconfig(t *testing.T) {
	t.Parallel()
	p := fleettest.New(t, fleettest.StandIns, "a")
	contexts := map[string]*rest.Config{}
	for i := range 300 {
		contexts[fmt.Sprint("other-", i)] = p.Clusters["a"].Config
	}
	p.Connect(contexts)
	const secretLimit = 48 << 10
	require.Greater(t, len(p.ReadFile("kubeconfig")), secretLimit)

	runner := t.TempDir()
	bash := func(script string) {
		command := exec.CommandContext(t.Context(), "bash", "-eo", "pipefail", "-c", script)
		command.Dir = p.Dir
		command.Env = append(os.Environ(), "PASSPHRASE=a passphrase", "ENCRYPTED=kube/writing.enc", "RUNNER_TEMP="+runner, "GITHUB_ENV="+p.Path("variables"))
		output, err := command.CombinedOutput()
		require.NoError(t, err, string(output))
	}
	bash("mkdir kube; " + regexp.MustCompile(`openssl enc .*`).FindString(read(t, "examples/README.md")) + " < kubeconfig; rm kubeconfig")
	assert.NotContains(t, p.ReadFile("kube/writing.enc"), p.Clusters["a"].Config.BearerToken)

	type step struct{ ID, Run string }
	var action struct{ Runs struct{ Steps []step } }
	require.NoError(t, yaml.Unmarshal([]byte(read(t, "examples/github-actions/actions/fleet/action.yml")), &action))
	at := slices.IndexFunc(action.Runs.Steps, func(s step) bool { return s.ID == "kubeconfig" })
	require.GreaterOrEqual(t, at, 0)
	bash(action.Runs.Steps[at].Run)

	p.Env = []string{strings.TrimSpace(p.ReadFile("variables"))}
	p.JSON(0, "preview").Requires("a pending")
}
