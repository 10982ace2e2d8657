package process_test

import (
	"context"
	"net"
	"os/exec"
	"sync"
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

func TestAReservedPortIsFreeWhileChildrenStart(t *testing.T) {
	require.NoError(t, exec.Command("true").Run()) // before its first child, Go forks once without the lock, to try the kernel
	ctx, stop := context.WithCancel(t.Context())
	var starting sync.WaitGroup
	defer starting.Wait()
	defer stop()
	for range 4 {
		starting.Go(func() {
			for ctx.Err() == nil {
				_ = exec.CommandContext(ctx, "true").Run()
			}
		})
	}
	for range 3000 {
		port, err := process.ReservePort()
		require.NoError(t, err)
		listener, err := net.Listen("tcp", port.Address())
		port.Release()
		require.NoError(t, err)
		require.NoError(t, listener.Close())
	}
}
