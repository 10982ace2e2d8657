package connections

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
)

func TestSecretReferences(t *testing.T) {
	t.Parallel()
	p := fleettest.New(t, fleettest.StandIns, "a", "b")
	file := `apiVersion: fleet/v1
name: test
addons:
  certManager: {enabled: false}
  coredns:
    helmOptions: {chart: charts/coredns}
    podAnnotations: {shared: {$exec: [./vault, shared]}}
clusters:
  - {name: c, authentication: {serviceAccount: {masterUrl: {$env: C_URL}, token: {$env: UNSET}}}}
`
	for _, name := range []string{"a", "b"} {
		cluster := p.Clusters[name]
		p.WriteFile(name+".secret", cluster.Config.BearerToken)
		p.WriteFile(name+".pem", string(cluster.Config.CAData))
		file += fmt.Sprintf(`  - name: %s
    authentication:
      serviceAccount: {masterUrl: %q, token: {$exec: [./vault, "${{ cluster.name }}"]}, caCertificate: {$file: %[1]s.pem}}
`, name, cluster.Config.Host)
	}
	p.WriteFile("fleet.yaml", file)
	p.Env = []string{"C_URL=" + p.Clusters["a"].Config.Host}
	p.WriteFile("shared.secret", "a-value-for-every-cluster")
	script(p, "vault", `echo "$1" >> asked; cat "$1.secret"`)
	asked := func(args ...string) []string {
		p.WriteFile("asked", "")
		result := p.Text(0, args...)
		assert.NotContains(t, result.Stdout+result.Stderr, "a-value-for-every-cluster")
		return strings.Fields(p.ReadFile("asked"))
	}

	assert.Empty(t, asked("validate"))
	assert.Empty(t, asked("render", "a"))
	assert.ElementsMatch(t, []string{"shared", "a"}, asked("preview", "-c", "a", "--full"))
	assert.ElementsMatch(t, []string{"shared", "a", "b"}, asked("up", "-c", "a,b"))

	require.NoError(t, os.Remove(p.Path("b.pem")))
	result := p.JSON(1, "preview").Requires("c failed, a unchanged, b failed")
	assert.Regexp(t, `fleet.yaml:9\b.*UNSET.*not set`, result.Cluster("c").Reason)
	assert.Regexp(t, `fleet.yaml:15\b.*b.pem`, result.Cluster("b").Reason)
}
