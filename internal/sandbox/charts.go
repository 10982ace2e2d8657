package sandbox

import (
	"bytes"
	"embed"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

//go:embed all:charts
var charts embed.FS

// WriteCharts writes the stand-in charts to dir/charts/coredns and
// dir/charts/cert-manager. It overwrites no chart but an earlier stand-in.
func WriteCharts(dir string) error {
	if err := checkChartsAreOurs(dir); err != nil {
		return err
	}
	return fs.WalkDir(charts, "charts", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return os.MkdirAll(filepath.Join(dir, path), 0o700)
		}
		data, err := charts.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, path), data, 0o600)
	})
}

func checkChartsAreOurs(dir string) error {
	entries, err := charts.ReadDir("charts")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		chart := filepath.Join(dir, "charts", entry.Name())
		metadata, err := os.ReadFile(filepath.Join(chart, "Chart.yaml"))
		if err == nil && !bytes.Contains(metadata, []byte("-standin")) {
			return notOurs(chart)
		}
	}
	return nil
}

// removeCharts undoes WriteCharts, and leaves any file that it didn't write.
func removeCharts(dir string) error {
	var folders []string
	err := fs.WalkDir(charts, "charts", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			folders = append(folders, filepath.Join(dir, path))
			return nil
		}
		return os.RemoveAll(filepath.Join(dir, path))
	})
	for _, folder := range slices.Backward(folders) {
		_ = syscall.Rmdir(folder) // Only an empty one goes.
	}
	return err
}
