// Package engine drives each cluster's inline stack through the Automation API,
// with the Pulumi engine and the Kubernetes provider linked in. State that needs
// no engine, such as a stack's outputs, it reads and updates in process.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend/diy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"fleet/internal/addon/spec"
	"fleet/internal/memo"
	"fleet/internal/record"
)

const (
	// backendTimeout bounds one operation on the backend.
	backendTimeout = 30 * time.Second
	// Where fleet sets up the retries, the pause doubles each time.
	longestPause = 5 * time.Second
	firstPause   = 100 * time.Millisecond
	// keptFiles is room for the alerts and notes of the largest fleet.
	keptFiles = 1 << 15
)

// store is a backend's keys and their contents. A key or a place for keys that isn't there yet is fs.ErrNotExist.
type store interface {
	read(ctx context.Context, key string) ([]byte, error)
	write(ctx context.Context, key string, data []byte) error
	// list returns the keys, each with a version that changes when its content does. That is "" where the store can't tell.
	list(ctx context.Context, prefix string) (map[string]string, error)
	delete(ctx context.Context, key string) error
}

// Options say where a fleet's state is.
type Options struct {
	Project string
	// Dir is the directory of fleet.yaml, which relative paths start from.
	Dir string
	// Backend is a self-managed backend's URL, or "" for .fleet/state.
	Backend         string
	SecretsProvider string
	// Addons are those that a stack may hold.
	Addons spec.Kinds
}

// Engine keeps the stacks of one fleet.
type Engine struct {
	Options
	// url is Backend as the engine's processes need it.
	url string
	// localDir is set for a file backend, which is made only when something is written.
	localDir string

	locked      func() (map[string]bool, error)
	prepare     func() (*apitype.SecretsProvidersV1, error)
	phrase      func() (string, error)
	unlocked    *memo.Cache[string, struct{}]
	cleared     sync.Map // stacks whose locks this run has removed
	firstAlerts func() (map[string]record.Alerts, error)
	savedAlerts sync.Map
	// files has what readFolder has read, by key and version.
	files   *memo.Cache[[2]string, []byte]
	opening sync.Mutex
	opened  store
}

// Open checks the backend's address. It reads and creates nothing yet.
func Open(ctx context.Context, options Options) (*Engine, error) {
	e := &Engine{Options: options, url: cmp.Or(options.Backend, "file://.fleet/state"), unlocked: memo.New[string, struct{}](0), files: memo.New[[2]string, []byte](keptFiles)}
	if dir, local := strings.CutPrefix(e.url, "file://"); local {
		dir = regexp.MustCompile(`\?\w+=[^/]*$`).ReplaceAllString(dir, "") // Pulumi's options
		if rest, ok := strings.CutPrefix(dir, "~"); ok {
			home, err := os.UserHomeDir()
			if err != nil {
				return nil, err
			}
			dir = filepath.Join(home, rest)
		}
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(options.Dir, dir)
		}
		e.localDir, e.url = dir, fileURL(dir)
	}
	if rest, ok := strings.CutPrefix(e.url, "gs://"); ok {
		e.url = retryingGS + "://" + rest
	}
	if !diy.IsDIYBackendURL(e.url) {
		return nil, fmt.Errorf("the state backend %s is not a self-managed one; use file://, s3://, gs://, azblob:// or postgres://", e.shown())
	}
	ctx = context.WithoutCancel(ctx)
	e.locked = sync.OnceValues(func() (map[string]bool, error) { return e.lockedStacks(ctx) })
	e.prepare = sync.OnceValues(func() (*apitype.SecretsProvidersV1, error) { return e.prepareForWriting(ctx) })
	e.firstAlerts = sync.OnceValues(func() (map[string]record.Alerts, error) { return e.Alerts(ctx) })
	e.phrase = sync.OnceValues(e.passphrase)
	return e, nil
}

// fileURL escapes a directory, since Pulumi parses the URL again. It asks for no metadata files: they
// are rewritten in place, and one that a kill or a full disk leaves empty makes its checkpoint unreadable.
func fileURL(dir string) string {
	return (&url.URL{Scheme: "file", Path: filepath.ToSlash(dir), RawQuery: "metadata=skip"}).String()
}

// shown is the backend's address without credentials or options.
func (e *Engine) shown() string {
	if e.localDir != "" {
		return e.localDir
	}
	at, err := url.Parse(e.Backend)
	if err != nil {
		return "(not a URL)"
	}
	return at.Scheme + "://" + at.Host + at.Path
}

// with runs one operation on the store, and names the backend in its error.
func (e *Engine) with(ctx context.Context, do func(context.Context, store) error) error {
	opened, err := e.open(ctx)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, backendTimeout)
		defer cancel()
		err = do(ctx, opened)
	}
	if err != nil {
		return fmt.Errorf("state backend %s: %w", e.shown(), err)
	}
	return nil
}

func (e *Engine) open(ctx context.Context) (opened store, err error) {
	e.opening.Lock()
	defer e.opening.Unlock()
	if e.opened != nil {
		return e.opened, nil
	}
	switch at, parseErr := url.Parse(e.url); {
	case e.localDir != "":
		opened, err = openDirectory(e.localDir)
	case parseErr != nil:
		err = errors.New("its address is not a URL")
	case at.Scheme == "postgres":
		opened, err = openTable(at)
	default:
		opened, err = openBucket(context.WithoutCancel(ctx), at)
	}
	if err == nil {
		e.opened = opened
	}
	return opened, err
}

// keyPrefix is what Pulumi puts before each key: the address's path, also where that names a database.
func keyPrefix(at *url.URL) string {
	return strings.TrimPrefix(strings.Trim(at.Path, "/")+"/", "/")
}

// read returns nil for a key that doesn't exist.
func (e *Engine) read(ctx context.Context, key string) (data []byte, err error) {
	err = e.with(ctx, func(ctx context.Context, s store) (err error) { data, err = s.read(ctx, key); return err })
	return data, unlessMissing(err)
}

func (e *Engine) write(ctx context.Context, key string, data []byte) error {
	return e.with(ctx, func(ctx context.Context, s store) error { return s.write(ctx, key, data) })
}

// list returns the keys in order.
func (e *Engine) list(ctx context.Context, prefix string) ([]string, error) {
	versions, err := e.versions(ctx, prefix)
	return slices.Sorted(maps.Keys(versions)), err
}

func (e *Engine) versions(ctx context.Context, prefix string) (all map[string]string, err error) {
	err = e.with(ctx, func(ctx context.Context, s store) (err error) { all, err = s.list(ctx, prefix); return err })
	return all, unlessMissing(err)
}

func (e *Engine) delete(ctx context.Context, keys ...string) error {
	for _, key := range keys {
		err := e.with(ctx, func(ctx context.Context, s store) error { return s.delete(ctx, key) })
		if unlessMissing(err) != nil {
			return err
		}
	}
	return nil
}

// prune deletes all but the last keep keys under prefix.
func (e *Engine) prune(ctx context.Context, prefix string, keep int) error {
	keys, err := e.list(ctx, prefix)
	if err != nil {
		return err
	}
	return e.delete(ctx, keys[:max(0, len(keys)-keep)]...)
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
