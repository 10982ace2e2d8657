package chart

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"helm.sh/helm/v3/pkg/chart/loader"

	"fleet/internal/memo"
)

// Store hands out the charts of one project for one run.
type Store struct {
	projectDir string
	cache      cache
	timeouts   timeouts

	mu   sync.Mutex
	lock lockfile

	charts  *memo.Cache[attempt[string], *Chart]
	origins *memo.Cache[attempt[string], origin]
}

// NewStore reads the project's fleet.lock, if it has one.
func NewStore(projectDir string) (*Store, error) {
	lock, err := readLockfile(projectDir)
	if err != nil {
		return nil, err
	}
	return &Store{
		projectDir: projectDir,
		cache:      userCache(),
		timeouts:   timeouts{answer: 15 * time.Second, transfer: 2 * time.Minute, backoff: 250 * time.Millisecond},
		lock:       lock,
		charts:     memo.New[attempt[string], *Chart](0),
		origins:    memo.New[attempt[string], origin](0),
	}, nil
}

// Get returns a source's chart. It is fetched once, however many goroutines ask.
func (s *Store) Get(ctx context.Context, source Source) (*Chart, error) {
	return share(ctx, s.charts, source.key(), func() (*Chart, error) { return assemble(ctx, source, s.pinned, 0) })
}

// fetcher gets the chart of a remote source, as it was published.
type fetcher func(context.Context, Source) (*Chart, error)

// assemble opens a chart and completes it with the dependencies that it lacks.
func assemble(ctx context.Context, source Source, fetch fetcher, depth int) (*Chart, error) {
	chart, err := open(ctx, source.normal(), fetch)
	if err == nil {
		chart, err = chart.withDependencies(ctx, source, fetch, depth)
	}
	if err != nil {
		return nil, fmt.Errorf("chart %s: %w", source, err)
	}
	return chart, nil
}

func open(ctx context.Context, source Source, fetch fetcher) (*Chart, error) {
	if source.Local {
		return openLocal(source)
	}
	if err := source.check(); err != nil {
		return nil, err
	}
	return fetch(ctx, source)
}

func openLocal(source Source) (*Chart, error) {
	info, err := os.Stat(source.Chart)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("no such directory or archive")
	}
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		local, err := readBundle(source.Chart)
		if err != nil {
			return nil, err
		}
		local.signedAs = filepath.Base(source.Chart)
		return local.open(source)
	}
	if source.Verify {
		return nil, errors.New("a directory has no signature to verify: use a signed archive, or turn verify off")
	}
	loaded, err := loader.LoadDir(source.Chart)
	if err != nil {
		return nil, err
	}
	return fromLoaded(loaded), nil
}

// pinned is the fetcher of a run: it never chooses a version by itself.
func (s *Store) pinned(ctx context.Context, source Source) (*Chart, error) {
	entry, locked := s.lockfile().find(source)
	if !locked && source.isRange() {
		return nil, fmt.Errorf("its version is not exact, and %s has no entry for it: run `fleet charts lock`, or name an exact version", lockName)
	}
	if locked && !source.isOneArchive() {
		source.Version = entry.Version
	}
	found, err := s.obtain(ctx, source, entry)
	if err != nil {
		return nil, err
	}
	chart, err := found.open(source)
	if err != nil {
		return nil, err
	}
	chart.Locked = locked
	return chart, nil
}

// obtain returns one version's archive from the nearest place that has it: the
// project, the cache or the source. The entry is zero for a chart that isn't locked.
func (s *Store) obtain(ctx context.Context, source Source, entry Locked) (bundle, error) {
	if entry.File != "" {
		vendored, err := readBundle(filepath.Join(s.projectDir, entry.File))
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return bundle{}, err
		case vendored.digest() != entry.Digest:
			return bundle{}, fmt.Errorf("%s has digest %s, but %s expects %s: run `fleet charts vendor` to restore it",
				entry.File, vendored.digest(), lockName, entry.Digest)
		case vendored.serves(source):
			return vendored, nil
		}
	}
	if cached, ok := s.cache.get(source, entry.Digest); ok && cached.serves(source) {
		return cached, nil
	}
	return s.download(ctx, source, entry, source.Verify)
}

// download gets one version's archive from its source, and holds it against the lock entry.
func (s *Store) download(ctx context.Context, source Source, entry Locked, withProvenance bool) (bundle, error) {
	from, err := s.origin(ctx, source)
	if err != nil {
		return bundle{}, err
	}
	pulled, err := from.pull(ctx, source, withProvenance)
	if err != nil {
		return bundle{}, err
	}
	if entry.Digest != "" && pulled.digest() != entry.Digest {
		return bundle{}, fmt.Errorf("the source serves digest %s, but %s expects %s: "+
			"if you trust the new archive, remove its entry and run `fleet charts lock`", pulled.digest(), lockName, entry.Digest)
	}
	// What is refused now must not be found in the cache tomorrow.
	if _, err := pulled.open(source); err != nil {
		return bundle{}, err
	}
	s.cache.put(source, pulled)
	return pulled, nil
}

func (s *Store) lockfile() lockfile {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lock
}
