// Package packaging_test shows that fleet works as it is shipped: outside the checkout, and with no other tool.
package packaging_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/plan"
	"fleet/internal/report"
)

// run returns a command's stdout. With a nil env it has the test's own.
func run(t *testing.T, dir string, env []string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.Command(args[0], args[1:]...) // no context: it also runs in clean-ups
	command.Dir, command.Env, command.Stderr = dir, env, &stderr
	stdout, err := command.Output()
	require.NoError(t, err, "%v\n%s\n%s", args, stdout, &stderr)
	return stdout
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(content)
}

// firstRun does what a new user does, in an empty directory, with only the sandbox's servers on PATH.
func firstRun(t *testing.T, fleet string) {
	dir, servers := t.TempDir(), t.TempDir()
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "etcd", "coredns"} {
		path, err := exec.LookPath(name)
		if err != nil {
			path = filepath.Join(fleettest.Root(), ".tools", "bin", name)
		}
		require.NoError(t, os.Symlink(path, filepath.Join(servers, name)))
	}
	env := []string{"PATH=" + servers, "HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir()}

	var versions map[string]string
	require.NoError(t, json.Unmarshal(run(t, dir, env, fleet, "version", "-o", "json"), &versions))
	assert.NotEmpty(t, versions["fleet"])
	for name, module := range map[string]string{
		"pulumi":                     "github.com/pulumi/pulumi/pkg/v3",
		"pulumi-kubernetes provider": "github.com/pulumi/pulumi-kubernetes/provider/v4",
		"helm":                       "helm.sh/helm/v3",
	} {
		assert.Equal(t, string(run(t, fleettest.Root(), nil, "go", "list", "-m", module)), module+" "+versions[name]+"\n")
	}

	run(t, dir, env, fleet, "sandbox", "up", "--clusters", "1")
	t.Cleanup(func() {
		run(t, dir, env, fleet, "sandbox", "down")
		assert.NoFileExists(t, filepath.Join(dir, ".fleet", "sandbox", "kubeconfig"))
	})
	var report report.Report
	require.NoError(t, json.Unmarshal(run(t, dir, env, fleet, "up", "-o", "json"), &report))
	require.Len(t, report.Clusters, 1)
	assert.Equal(t, plan.ResultChanged, report.Clusters[0].Result)
	for _, key := range []string{"coredns", "certManager"} {
		assert.Equal(t, "deployed", report.Clusters[0].Addons[key].Status.Status)
	}
}

func TestTheArchive(t *testing.T) {
	dist, unpacked := t.TempDir(), t.TempDir()
	run(t, fleettest.Root(), nil, "make", "dist", "DIST="+dist)
	archives, err := filepath.Glob(filepath.Join(dist, "fleet-*-"+runtime.GOOS+"-"+runtime.GOARCH+".tar.gz"))
	require.NoError(t, err)
	require.Len(t, archives, 1)
	assert.Equal(t, fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(read(t, archives[0]))), filepath.Base(archives[0])), read(t, dist, "checksums.txt"))

	run(t, unpacked, nil, "tar", "-xzf", archives[0], "--strip-components=1")
	assert.Contains(t, read(t, unpacked, "LICENSE"), "Apache License")
	assert.FileExists(t, filepath.Join(unpacked, "README.md"))
	firstRun(t, filepath.Join(unpacked, "fleet"))
}

func TestDistRefusesAPlatformThatFleetDoesNotRunOn(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "make", "-C", fleettest.Root(), "dist", "DIST="+t.TempDir(), "PLATFORMS=windows/amd64").CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(output), "not windows/amd64")
}

// It builds fleet again, so `make test` leaves it to `make test-install`.
func TestInstallFromAClone(t *testing.T) {
	clone, prefix := t.TempDir(), t.TempDir()
	run(t, clone, nil, "git", "clone", "file://"+fleettest.Root(), ".")
	run(t, clone, nil, "make", "install", "PREFIX="+prefix)
	commit := run(t, clone, nil, "git", "describe", "--tags", "--always")
	require.NoError(t, os.RemoveAll(clone))

	fleet := filepath.Join(prefix, "bin", "fleet")
	assert.Contains(t, string(run(t, prefix, nil, fleet, "version")), string(commit))
	firstRun(t, fleet)
}
