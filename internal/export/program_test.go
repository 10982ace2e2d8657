package export_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
)

// The module in test/export runs the programs. These tests look at the files.

const twoClusters = `
clusters:
  - {name: a, context: a, kubeconfig: kubeconfig}
  - {name: b, authentication: {serviceAccount: {masterUrl: "https://127.0.0.1:1", token: literal-token}}}
`

func TestExportWritesNoSecretAndSaysWhatToSet(t *testing.T) {
	t.Parallel()
	p := fleettest.New(t, fleettest.StandIns)
	p.Env = []string{"KEY=from-the-environment"}
	p.Configure(twoClusters + `
addons:
  coredns:
    podAnnotations: {a: {$env: KEY}, b: {$exec: [touch, ran-argument]}, c: {$exec: [touch, other]}}
  certManager:
    issuerSecrets: {dns: {token: literal-data}}
`)
	printed := p.Text(0, "export", "--dir", "out").Stdout
	assert.NoFileExists(t, p.Path("ran-argument"))
	assert.NoDirExists(t, p.Path(".fleet/state"))
	for _, text := range []string{printed, p.ReadFile("out/b/Pulumi.yaml")} {
		assert.NotRegexp(t, "from-the-environment|ran-argument|literal-", text)
		assert.Contains(t, text, "pulumi config set --secret --stack b env-KEY  # {$env: KEY} at fleet.yaml:")
		assert.Regexp(t, `(?s)--stack b data-dns_token.*--stack b exec-touch-.*--stack b exec-touch-.*--stack b kubeconfig`, text)
	}
	assert.Contains(t, p.ReadFile("out/a/Pulumi.yaml"), "kubeconfig: ./../../kubeconfig\n")

	files, err := filepath.Glob(p.Path("out/a/*"))
	require.NoError(t, err)
	assert.Len(t, files, 3)
	for _, path := range append(files, p.Path("out"), p.Path("out/a")) {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Zero(t, info.Mode().Perm()&0o077, path)
	}
}

func TestExportOverwritesOnlyItsOwnFiles(t *testing.T) {
	t.Parallel()
	p := fleettest.New(t, fleettest.StandIns)
	p.Configure(twoClusters)
	p.Text(0, "export")
	first := p.ReadFile("export/a/Pulumi.yaml")
	p.WriteFile("export/a/Pulumi.a.yaml", "config: {}\n")

	p.Configure(twoClusters + "addons: {coredns: {replicaCount: 7}}")
	for _, theirs := range []string{p.ReadFile("export/b/Pulumi.yaml") + "# edited\n", "name: mine\n"} {
		p.WriteFile("export/b/Pulumi.yaml", theirs)
		assert.Contains(t, p.Text(1, "export").Stderr, "export/b/Pulumi.yaml was edited, or is not from `fleet export`")
		assert.Equal(t, theirs, p.ReadFile("export/b/Pulumi.yaml"))
		assert.Equal(t, first, p.ReadFile("export/a/Pulumi.yaml"), "a refusal writes nothing")
	}
	p.Text(0, "export", "-c", "a")
	assert.Contains(t, p.ReadFile("export/a/Pulumi.yaml"), "replicaCount: 7")
	assert.Equal(t, "config: {}\n", p.ReadFile("export/a/Pulumi.a.yaml"))
}

func TestExportRefusesWhatWouldNotMeanTheSame(t *testing.T) {
	t.Parallel()
	p := fleettest.New(t, fleettest.StandIns)
	p.Configure(twoClusters + `addons: {coredns: {podAnnotations: {"Fn::readFile": kubeconfig}}}`)
	assert.Contains(t, p.Text(1, "export").Stderr, `"Fn::readFile" would be a function call`)
	assert.Contains(t, p.Text(1, "export", "--addon", "coredns").Stderr, "a program is the whole stack")
	assert.NoDirExists(t, p.Path("export"))
}
