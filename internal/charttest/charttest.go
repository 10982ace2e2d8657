// Package charttest finds the official charts for tests.
package charttest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/cli"

	"fleet/internal/memo"
)

var repositories = map[string]string{
	"coredns":      "https://coredns.github.io/helm",
	"cert-manager": "https://charts.jetstack.io",

	"external-dns":          "https://kubernetes-sigs.github.io/external-dns",
	"ingress-nginx":         "https://kubernetes.github.io/ingress-nginx",
	"kube-prometheus-stack": "https://prometheus-community.github.io/helm-charts",
	"metrics-server":        "https://kubernetes-sigs.github.io/metrics-server",
	"trust-manager":         "https://charts.jetstack.io",
}

var located = memo.New[string, string](0)

// Official returns the path of an official chart's archive. A FLEET_TEST_CHARTS that lacks it fails
// the test. Only a machine that names no such folder, and can't download the chart, skips it.
func Official(t testing.TB, name, version string) string {
	t.Helper()
	path, err := Locate(name, version)
	if err != nil && os.Getenv("FLEET_TEST_CHARTS") != "" {
		t.Fatal(err)
	}
	if err != nil {
		t.Skipf("skipped on the official charts: %v", err)
	}
	return path
}

// Locate returns NAME-VERSION.tgz from the folder in FLEET_TEST_CHARTS. Without
// that variable it downloads the archive into the user's cache.
func Locate(name, version string) (string, error) {
	file := name + "-" + version + ".tgz"
	return located.Get(file, func() (string, error) {
		if dir := os.Getenv("FLEET_TEST_CHARTS"); dir != "" {
			path := filepath.Join(dir, file)
			if _, err := os.Stat(path); err != nil {
				return "", fmt.Errorf("FLEET_TEST_CHARTS: %w", err)
			}
			return filepath.Abs(path)
		}
		path, err := download(name, version, file)
		if err != nil {
			return "", fmt.Errorf("FLEET_TEST_CHARTS is not set and %s can't be downloaded: %w", file, err)
		}
		return path, nil
	})
}

func download(name, version, file string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "fleet-test-charts")
	path := filepath.Join(dir, file)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	pull := action.NewPullWithOpts(action.WithConfig(&action.Configuration{}))
	pull.Settings, pull.RepoURL, pull.Version, pull.DestDir = cli.New(), repositories[name], version, dir
	_, err = pull.Run(name)
	return path, err
}
