package fleettest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"fleet/internal/report"
)

// commandLimit ends a command that hangs, so that its test fails with its output.
const commandLimit = 4 * time.Minute

// Root is the checkout's directory.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Dir(filepath.Dir(filepath.Dir(file)))
}

var built = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("FLEET_TEST_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	build := exec.CommandContext(context.Background(), "make", "build")
	build.Dir = Root()
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("make build: %w\n%s", err, output)
	}
	return filepath.Join(Root(), "bin", "fleet"), nil
})

// Binary returns the program in FLEET_TEST_BINARY, or else builds bin/fleet.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := built()
	require.NoError(t, err)
	return path
}

// Command returns fleet ready to start, with nothing of the test's environment but PATH.
func (p *Project) Command(args ...string) *exec.Cmd {
	binary := Binary(p.T)
	ctx, cancel := context.WithTimeout(p.T.Context(), commandLimit)
	p.T.Cleanup(cancel)
	command := exec.CommandContext(ctx, binary, args...)
	command.Dir = p.Dir
	command.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + p.Home, "TMPDIR=" + p.Temp, "KUBECONFIG=" + p.Path("kubeconfig"),
	}, p.Env...)
	return command
}

// Result is a finished command.
type Result struct {
	t              testing.TB
	Code           int
	Stdout, Stderr string
	// Report is set by JSON.
	report.Report
}

// Run runs fleet to its end, whatever the exit code.
func (p *Project) Run(args ...string) *Result {
	p.T.Helper()
	var stdout, stderr bytes.Buffer
	command := p.Command(args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		require.NoError(p.T, err)
	}
	return &Result{t: p.T, Code: command.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

// Text runs fleet and requires the exit code.
func (p *Project) Text(code int, args ...string) *Result {
	p.T.Helper()
	result := p.Run(args...)
	if result.Code != code {
		p.T.Fatalf("fleet %s: exit code %d, not %d\n%s\n%.6000s", strings.Join(args, " "), result.Code, code, result.Stderr, result.Stdout)
	}
	return result
}

// JSON runs fleet with -o json, requires the exit code, and decodes the report.
func (p *Project) JSON(code int, args ...string) *Result {
	p.T.Helper()
	result := p.Text(code, append(args, "-o", "json")...)
	require.NoError(p.T, json.Unmarshal([]byte(result.Stdout), &result.Report), result.Stdout)
	return result
}

// Cluster returns a cluster's part of the report.
func (r *Result) Cluster(name string) report.Cluster {
	r.t.Helper()
	at := slices.IndexFunc(r.Clusters, func(c report.Cluster) bool { return c.Name == name })
	require.GreaterOrEqual(r.t, at, 0, "the report has no cluster %s:\n%s", name, r.Stdout)
	return r.Clusters[at]
}

// Addon returns an add-on's part of the report.
func (r *Result) Addon(cluster, key string) *report.Addon {
	r.t.Helper()
	addon := r.Cluster(cluster).Addons[key]
	require.NotNil(r.t, addon, "the report has no %s on %s:\n%s", key, cluster, r.Stdout)
	return addon
}

// Results gives each cluster's result, as in "a changed, b skipped".
func (r *Result) Results() string {
	var results []string
	for _, cluster := range r.Clusters {
		results = append(results, cluster.Name+" "+string(cluster.Result))
	}
	return strings.Join(results, ", ")
}

// Requires fails the test unless Results gives results.
func (r *Result) Requires(results string) *Result {
	r.t.Helper()
	if r.Results() != results {
		r.t.Fatalf("got %q, not %q\n%s\n%.6000s", r.Results(), results, r.Stderr, r.Stdout)
	}
	return r
}
