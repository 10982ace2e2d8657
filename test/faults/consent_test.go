package faults

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"fleet/internal/fleettest"
)

func TestVariablesGiveNoConsent(t *testing.T) {
	t.Parallel()
	s := newScene(t, fleettest.StandIns)
	s.JSON(0, "up")
	s.changes()

	s.Env = []string{"FLEET_ALL=true", "FLEET_YES=true", "FLEET_REMOVE_DNS=true", "FLEET_DELETE_CERTIFICATES=true"}
	for _, command := range []string{"destroy", "forget"} {
		bare := s.Text(1, command)
		assert.Contains(t, bare.Stderr, "say which clusters")
		assert.Contains(t, bare.Stderr, "FLEET_ALL is ignored")
		assert.Contains(t, s.Text(1, command, "--all").Stderr, "pass --yes")
	}
	assert.Contains(t, s.Text(1, "rollback").Stderr, "FLEET_ALL is ignored")
	assert.Contains(t, s.JSON(1, "destroy", "--all", "--yes").Requires("a blocked").Stdout, "--remove-dns")

	t.Log("a variable that would narrow the command is not dropped")
	for name, value := range map[string]string{
		"FLEET_CLUSTER": "b", "FLEET_ENV": "staging", "FLEET_SELECTOR": "name=b", "FLEET_ADDON": "certManager", "FLEET_SHARD": "2/2", "FLEET_DELEGATE": "b",
	} {
		s.Env = []string{name + "=" + value}
		assert.Contains(t, s.Text(1, "destroy", "--all", "--yes", "--remove-dns").Stderr, name+" is set")
		assert.Contains(t, s.Text(1, "forget", "--all", "--yes").Stderr, name+" is set")
	}
	assert.Empty(t, s.changes())
	assert.FileExists(t, s.Path(checkpointFile))

	t.Log("a flag beats its variable, and the variables that select nothing still work")
	s.Env = []string{"FLEET_CLUSTER=b", "FLEET_YES=true", "FLEET_REPORT=destroyed.json"}
	s.JSON(0, "destroy", "-c", "a", "--yes", "--remove-dns").Requires("a changed")
	assert.Nil(t, s.a.Release("coredns"))
	assert.FileExists(t, s.Path("destroyed.json"))
}
