package faults

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// smallDisk makes dir a disk of its own, and returns the means to fill and to empty it. Where
// a tmpfs can't be mounted, directories that can't be written stand in for a full one.
func smallDisk(t *testing.T, dir string) (fill, empty func(), complaint string) {
	const size = 2 << 20
	require.NoError(t, os.Mkdir(dir, 0o700))
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=2m"); err == nil {
		t.Cleanup(func() { assert.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
		ballast := filepath.Join(dir, "ballast")
		return func() { require.ErrorIs(t, os.WriteFile(ballast, make([]byte, size), 0o600), syscall.ENOSPC) },
			func() { require.NoError(t, os.Remove(ballast)) }, "no space left on device"
	}
	if os.Geteuid() == 0 {
		t.Fatal("no tmpfs can be mounted here, and root can write to any directory")
	}
	setMode := func(mode os.FileMode) func() {
		return func() {
			for file := range filesIn(t, dir) {
				require.NoError(t, os.Chmod(filepath.Dir(file), mode))
			}
		}
	}
	return setMode(0o500), setMode(0o700), "permission denied"
}

func TestAFullDisk(t *testing.T) {
	t.Parallel()
	s := newScene(t, chartsAtHand())
	fill, empty, complaint := smallDisk(t, s.Path(".fleet"))
	s.JSON(0, "up")
	s.Configure(dnsOnly("replicaCount: 3"))
	fill()
	s.requireRefused(complaint)
	empty()

	t.Log("one that fills up in mid-change is no verdict on the change")
	writing, resume := s.pauseAt(writesDeployment)
	fleet := s.start("up")
	fleet.reach(writing)
	fill()
	resume()
	fleet.requireExit(1)
	assert.Contains(t, fleet.output(), complaint)
	empty()
	s.JSON(0, "up")
	assert.Equal(t, 2, s.a.Revision("coredns"))
	s.requireConverged()
}
