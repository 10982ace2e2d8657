package chart

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"
)

const (
	lockName    = "fleet.lock"
	lockFormat  = "fleet/v1"
	lockHeading = "# Written by `fleet charts lock`. Commit it beside fleet.yaml.\n"
	maxLockfile = 4 << 20
)

// Locked is one entry of fleet.lock. Its URLs hold no credentials.
type Locked struct {
	Chart string `json:"chart"`
	Repo  string `json:"repo,omitempty"`
	// Requested is the version or range that was asked for.
	Requested string `json:"requested,omitempty"`
	Devel     bool   `json:"devel,omitempty"`
	// Default is set where fleet's default asked for it, and not the file.
	Default bool   `json:"default,omitempty"`
	Version string `json:"version"`
	Digest  string `json:"digest"`
	// File is the vendored copy, relative to the project.
	File string `json:"file,omitempty"`
}

// request is the entry for a source before anything is known of the answer.
func request(source Source) Locked {
	return Locked{Chart: public(source.Chart), Repo: public(source.Repo), Requested: source.Version, Devel: source.Devel, Default: source.Unpinned}
}

func (l Locked) sameChart(other Locked) bool { return l.Chart == other.Chart && l.Repo == other.Repo }

type lockfile struct {
	APIVersion string   `json:"apiVersion"`
	Charts     []Locked `json:"charts"`
}

// find returns the entry that decides a source's version and digest.
func (l lockfile) find(source Source) (Locked, bool) {
	asked := request(source)
	if entry, ok := l.first(asked, func(entry Locked) bool {
		return asked.Default && entry.Default
	}); ok {
		return entry, true
	}
	if entry, ok := l.first(asked, func(entry Locked) bool {
		return entry.Requested == asked.Requested && entry.Devel == asked.Devel
	}); ok {
		return entry, true
	}
	return l.findVersion(source)
}

// findVersion returns an entry for the source's exact version, whatever asked for it.
func (l lockfile) findVersion(source Source) (Locked, bool) {
	return l.first(request(source), func(entry Locked) bool {
		return source.isOneArchive() || sameVersion(entry.Version, source.Version)
	})
}

func (l lockfile) first(asked Locked, matches func(Locked) bool) (Locked, bool) {
	for _, entry := range l.Charts {
		if entry.sameChart(asked) && matches(entry) {
			return entry, true
		}
	}
	return Locked{}, false
}

func readLockfile(projectDir string) (lockfile, error) {
	path := filepath.Join(projectDir, lockName)
	text, err := readFile(path, maxLockfile)
	if errors.Is(err, fs.ErrNotExist) {
		return lockfile{}, nil
	}
	if err != nil {
		return lockfile{}, err
	}
	lock, err := parseLockfile(text)
	if err != nil {
		return lockfile{}, fmt.Errorf("%s: %w: restore the file, or delete it and run `fleet charts lock`", path, err)
	}
	return lock, nil
}

func parseLockfile(text []byte) (lockfile, error) {
	var lock lockfile
	err := yaml.UnmarshalStrict(text, &lock)
	if lock.APIVersion != lockFormat && (err == nil || lock.APIVersion != "") {
		return lockfile{}, fmt.Errorf("apiVersion is %q, and this fleet reads %s", lock.APIVersion, lockFormat)
	}
	if err != nil {
		return lockfile{}, err
	}
	for i, entry := range lock.Charts {
		if entry.Chart == "" || entry.Version == "" || !isDigest(entry.Digest) {
			return lockfile{}, fmt.Errorf("entry %d needs a chart, a version and a sha256 digest", i+1)
		}
		if entry.File != "" && !filepath.IsLocal(entry.File) {
			return lockfile{}, fmt.Errorf("entry %d names a file outside the project", i+1)
		}
	}
	return lock, nil
}

func writeLockfile(projectDir string, entries []Locked) (lockfile, error) {
	order := func(entry Locked) string { return fmt.Sprintf("%#v", entry) }
	slices.SortFunc(entries, func(a, b Locked) int { return cmp.Compare(order(a), order(b)) })
	lock := lockfile{APIVersion: lockFormat, Charts: slices.Compact(entries)}
	text, err := yaml.Marshal(lock)
	if err != nil {
		return lockfile{}, err
	}
	return lock, writeFile(filepath.Join(projectDir, lockName), append([]byte(lockHeading), text...))
}
