package config

import (
	"os"
	"path/filepath"
	"strings"

	"fleet/internal/addon/spec"
	"fleet/internal/memo"
)

// sources is what the decoders of one fleet share. It is safe for concurrent use.
type sources struct {
	kinds spec.Kinds
	// workDir is what the file names in origins are relative to.
	workDir string
	// fleetDir is the absolute directory of the fleet file.
	fleetDir    string
	references  *references
	valuesFiles *memo.Cache[string, valuesFile]
	usage       usage
}

type valuesFile struct {
	root     *node
	problems []Problem
}

// named resolves a path against the file that names it, and keeps it as short as that file's own name.
func named(path string, by Origin) string {
	if path = expandHome(path); filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(filepath.Dir(by.File), path)
}

// absolute resolves a path against the file that names it.
func (s *sources) absolute(path string, by Origin) string {
	if path = named(path, by); filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.workDir, path)
}

func (s *sources) dirOf(at Origin) string { return s.absolute(".", at) }

func expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}

// readValues reads and parses a values file once, however many clusters use it.
func (s *sources) readValues(path string, by Origin) (valuesFile, error) {
	absolute := s.absolute(path, by)
	return s.valuesFiles.Get(absolute, func() (valuesFile, error) {
		text, err := s.readText(absolute)
		if err != nil {
			return valuesFile{}, err
		}
		root, problems := s.parse(named(path, by), text)
		return valuesFile{root, problems}, nil
	})
}
