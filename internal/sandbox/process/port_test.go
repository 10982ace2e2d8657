package process_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/sandbox/process"
)

// Among 300 ports drawn at random, some would be the same but for the claims.
func TestAReservedPortIsNotHandedOutAgain(t *testing.T) {
	seen := map[int]bool{}
	for range 300 {
		port, err := process.ReservePort()
		require.NoError(t, err)
		t.Cleanup(port.Release)
		seen[port.Number] = true
	}
	assert.Len(t, seen, 300)
}
