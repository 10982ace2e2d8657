// Package examples tests the files in examples/, and the fleet files and command lines in the manual.
package examples

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { os.Exit(sandboxtest.Main(m)) }

// find returns the checkout's files that match, relative to it.
func find(t *testing.T, patterns ...string) (paths []string) {
	t.Helper()
	for _, pattern := range patterns {
		matches, err := filepath.Glob(filepath.Join(fleettest.Root(), pattern))
		require.NoError(t, err)
		for _, match := range matches {
			paths = append(paths, strings.TrimPrefix(match, fleettest.Root()+string(filepath.Separator)))
		}
	}
	require.NotEmpty(t, paths, "nothing matches %s", patterns)
	return paths
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(fleettest.Root(), path))
	require.NoError(t, err)
	return string(text)
}

// block is a fenced block of the manual.
type block struct {
	path           string
	line           int
	language, text string
}

var fence = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")

func manualBlocks(t *testing.T) (blocks []block) {
	for _, path := range find(t, "README.md", "docs/*.md", "examples/README.md") {
		page := read(t, path)
		for _, at := range fence.FindAllStringSubmatchIndex(page, -1) {
			indent := page[at[2]:at[3]]
			text := strings.ReplaceAll("\n"+page[at[6]:at[7]], "\n"+indent, "\n")[1:]
			blocks = append(blocks, block{path, strings.Count(page[:at[0]], "\n") + 1, page[at[4]:at[5]], text})
		}
	}
	return blocks
}
