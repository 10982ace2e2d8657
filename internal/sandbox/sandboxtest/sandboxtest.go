// Package sandboxtest lends sandbox clusters to tests. A start costs seconds of
// CPU, so each test process keeps a pool, and wipes a cluster between tests.
package sandboxtest

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"fleet/internal/sandbox"
	"fleet/internal/sandbox/kubeconfig"
)

const wipeTimeout = time.Minute

// Main runs the tests and then stops the pool: os.Exit(sandboxtest.Main(m)).
func Main(m *testing.M) int {
	klog.SetLogger(logr.Discard()) // or each port-forward that a test cuts short is logged
	defer Stop()
	return m.Run()
}

// Stop stops the pool's clusters and removes their files.
func Stop() { shared.stop() }

// Clusters leases n clean clusters until the test ends. Then every object that
// the test added is removed; edits to the objects a cluster starts with stay.
func Clusters(t testing.TB, n int) []*sandbox.Cluster {
	t.Helper()
	members := shared.take(n)
	t.Cleanup(func() {
		assert.NoError(t, forEach(members, giveBack), "wiping a sandbox cluster")
	})
	require.NoError(t, forEach(members, func(m *member) error { return m.ensureStarted(t.Context()) }))
	clusters := make([]*sandbox.Cluster, n)
	for i, m := range members {
		clusters[i] = m.sandbox.Clusters[0]
	}
	return clusters
}

// Start runs a sandbox for this test alone, for options that the pool's clusters
// lack. Dir defaults to a temporary directory.
func Start(t testing.TB, options sandbox.Options) *sandbox.Sandbox {
	t.Helper()
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	s, err := sandbox.Start(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(s.Stop)
	return s
}

// Kubeconfig writes a kubeconfig with the given context names and returns its path.
func Kubeconfig(t testing.TB, contexts map[string]*rest.Config) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, kubeconfig.Write(path, contexts))
	return path
}

// Chart returns the directory of a fresh copy of the stand-in chart "coredns" or "cert-manager".
func Chart(t testing.TB, name string) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, sandbox.WriteCharts(dir))
	return filepath.Join(dir, "charts", name)
}

// giveBack wipes a cluster. One that won't come clean is stopped, and so starts anew for its next test.
func giveBack(m *member) error {
	defer shared.put(m)
	if m.sandbox == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), wipeTimeout)
	defer cancel()
	err := m.wiper.wipe(ctx)
	if err != nil {
		m.stop()
	}
	return err
}

func forEach(members []*member, do func(*member) error) error {
	var group errgroup.Group
	for _, m := range members {
		group.Go(func() error { return do(m) })
	}
	return group.Wait()
}
