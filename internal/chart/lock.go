package chart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/Masterminds/semver/v3"
)

const vendorDir = "charts"

// Lock moves each remote source, and each dependency that is fetched, to the
// newest version that it allows. It replaces fleet.lock, so sources must be all
// that the project has. Local charts are not locked.
func (s *Store) Lock(ctx context.Context, sources []Source) ([]Locked, error) {
	return s.relock(ctx, sources, func(ctx context.Context, source Source) (Locked, *Chart, error) {
		entry := request(source)
		source, err := s.resolve(ctx, source)
		if err != nil {
			return Locked{}, nil, err
		}
		var found bundle
		known, locked := s.lockfile().findVersion(source)
		if locked {
			found, err = s.obtain(ctx, source, known)
		} else {
			// The lock is for other machines too, so it doesn't take this one's cache on trust.
			found, err = s.download(ctx, source, Locked{}, source.Verify)
		}
		if err != nil {
			return Locked{}, nil, err
		}
		entry.File = known.File
		return found.record(source, entry)
	})
}

// Vendor copies each remote chart, with its provenance, into the project and
// locks it there. Unlike Lock it keeps the versions that are locked already.
func (s *Store) Vendor(ctx context.Context, sources []Source) ([]Locked, error) {
	return s.relock(ctx, sources, func(ctx context.Context, source Source) (Locked, *Chart, error) {
		entry := request(source)
		known, locked := s.lockfile().find(source)
		if locked && !source.isOneArchive() {
			source.Version = known.Version
			if entry.Default && known.Default {
				entry.Requested = known.Requested
			}
		}
		source, err := s.resolve(ctx, source)
		if err != nil {
			return Locked{}, nil, err
		}
		found, err := readBundle(filepath.Join(s.projectDir, known.File))
		if err != nil || found.digest() != known.Digest || !found.serves(source) {
			if found, err = s.download(ctx, source, known, true); err != nil {
				return Locked{}, nil, err
			}
		}
		entry, chart, err := found.record(source, entry)
		if err != nil {
			return Locked{}, nil, err
		}
		entry.File = cmp.Or(known.File, s.vendorPath(chart))
		return entry, chart, found.write(filepath.Join(s.projectDir, entry.File))
	})
}

// vendorPath never names a file that holds something else, such as the user's own archive.
func (s *Store) vendorPath(chart *Chart) string {
	usual := path.Join(vendorDir, archiveName(chart.Name, chart.Version))
	there, err := readBundle(filepath.Join(s.projectDir, usual))
	if errors.Is(err, fs.ErrNotExist) || there.digest() == chart.Digest {
		return usual
	}
	return path.Join(vendorDir, archiveName(chart.Name, chart.Version+"-"+chart.Digest[len(chart.Digest)-12:]))
}

// relock walks the sources and their dependencies, and writes the entries that
// pin returns. After any failure fleet.lock stays as it was.
func (s *Store) relock(ctx context.Context, sources []Source, pin func(context.Context, Source) (Locked, *Chart, error)) ([]Locked, error) {
	entries := []Locked{}
	fetch := func(ctx context.Context, source Source) (*Chart, error) {
		entry, chart, err := pin(ctx, source)
		entries = append(entries, entry)
		return chart, err
	}
	var failures []error
	for _, source := range distinct(sources) {
		_, err := assemble(ctx, source, fetch, 0)
		failures = append(failures, err)
	}
	if err := errors.Join(failures...); err != nil {
		return nil, err
	}
	lock, err := writeLockfile(s.projectDir, entries)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lock = lock
	return slices.Clone(lock.Charts), nil
}

// record opens the bundle and completes its lock entry.
func (b bundle) record(source Source, entry Locked) (Locked, *Chart, error) {
	chart, err := b.open(source)
	if err != nil {
		return Locked{}, nil, err
	}
	entry.Version, entry.Digest = chart.Version, chart.Digest
	return entry, chart, nil
}

// resolve replaces a range with the newest version in it.
func (s *Store) resolve(ctx context.Context, source Source) (Source, error) {
	if !source.isRange() {
		return source, nil
	}
	from, err := s.origin(ctx, source)
	if err != nil {
		return source, err
	}
	source.Version, err = newest(ctx, from, source)
	return source.normal(), err
}

// Newer is a chart whose source has a later version than the one in use.
type Newer struct {
	Chart     string `json:"chart"`
	Repo      string `json:"repo,omitempty"`
	Requested string `json:"requested,omitempty"`
	// Current is empty for a range that isn't locked.
	Current string `json:"current"`
	// Wanted is what `fleet charts lock` would choose.
	Wanted string `json:"wanted"`
	Latest string `json:"latest"`
}

// Outdated lists the sources that have a newer version. With an error it still
// returns what the other sources said.
func (s *Store) Outdated(ctx context.Context, sources []Source) ([]Newer, error) {
	outdated := []Newer{}
	var failures []error
	for _, source := range distinct(sources) {
		if source = source.normal(); source.Local || source.isOneArchive() {
			continue
		}
		newer, err := s.compare(ctx, source)
		if err != nil {
			failures = append(failures, fmt.Errorf("chart %s: %w", source, err))
		} else if isOlder(newer.Current, newer.Latest) && !slices.Contains(outdated, newer) {
			outdated = append(outdated, newer)
		}
	}
	return outdated, errors.Join(failures...)
}

func (s *Store) compare(ctx context.Context, source Source) (Newer, error) {
	if err := source.check(); err != nil {
		return Newer{}, err
	}
	from, err := s.origin(ctx, source)
	if err != nil {
		return Newer{}, err
	}
	offered, err := from.versions(ctx)
	if err != nil {
		return Newer{}, err
	}
	newer := Newer{Chart: public(source.Chart), Repo: public(source.Repo), Requested: source.Version}
	if newer.Wanted, err = source.choose(offered); err != nil {
		return Newer{}, err
	}
	newer.Latest = newer.Wanted
	if stable, err := (Source{}).choose(offered); err == nil && isOlder(newer.Wanted, stable) {
		newer.Latest = stable
	}
	if entry, locked := s.lockfile().find(source); locked {
		newer.Current = entry.Version
	} else if !source.isRange() {
		newer.Current = newer.Wanted
	}
	return newer, nil
}

// isOlder takes what is not a version to be older than any that is.
func isOlder(version, than string) bool {
	a, errA := semver.NewVersion(version)
	b, errB := semver.NewVersion(than)
	return errB == nil && (errA != nil || a.LessThan(b))
}

// distinct returns each source once, in a fixed order.
func distinct(sources []Source) []Source {
	byKey := map[string]Source{}
	for _, source := range sources {
		byKey[source.key()] = source
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b Source) int { return cmp.Compare(a.key(), b.key()) })
}
