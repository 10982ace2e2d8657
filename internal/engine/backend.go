// Package engine drives each cluster's inline stack through the Automation API,
// with the Pulumi engine and the Kubernetes provider linked in. State that needs
// no engine, such as a stack's outputs, it reads and mends in process.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/authhelpers"
	"github.com/pulumi/pulumi/pkg/v3/backend/diy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/gcerrors"

	"fleet/internal/memo"
)

// backendTimeout bounds one operation on the backend.
const backendTimeout = 30 * time.Second

// Options say where a fleet's state is.
type Options struct {
	Project string
	// Dir is the directory of fleet.yaml, which relative paths start from.
	Dir string
	// Backend is a self-managed backend's URL, or "" for .fleet/state.
	Backend         string
	SecretsProvider string
}

// Engine keeps the stacks of one fleet.
type Engine struct {
	Options
	// url is Backend as the engine's processes need it.
	url string
	// localDir is set for a file backend, which is made only when something is written.
	localDir string

	locked   func() (map[string]bool, error)
	prepare  func() (*apitype.SecretsProvidersV1, error)
	phrase   func() (string, error)
	unlocked *memo.Cache[string, struct{}]
	cleared  sync.Map // stacks whose locks this run has removed
	opening  sync.Mutex
	opened   *blob.Bucket
}

// Open checks the backend's address. It reads and creates nothing yet.
func Open(ctx context.Context, options Options) (*Engine, error) {
	e := &Engine{Options: options, url: cmp.Or(options.Backend, "file://.fleet/state"), unlocked: memo.New[string, struct{}](0)}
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
	if !diy.IsDIYBackendURL(e.url) {
		return nil, fmt.Errorf("the state backend %s is not a self-managed one; use file://, s3://, gs://, azblob:// or postgres://", e.shown())
	}
	ctx = context.WithoutCancel(ctx)
	e.locked = sync.OnceValues(func() (map[string]bool, error) { return e.lockedStacks(ctx) })
	e.prepare = sync.OnceValues(func() (*apitype.SecretsProvidersV1, error) { return e.prepareForWriting(ctx) })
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
	at, err := url.Parse(e.url)
	if err != nil {
		return "(not a URL)"
	}
	return cmp.Or(e.localDir, at.Scheme+"://"+at.Host+at.Path)
}

// with runs one operation on the bucket, and names the backend in its error.
func (e *Engine) with(ctx context.Context, do func(context.Context, *blob.Bucket) error) error {
	bucket, err := e.open(ctx)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, backendTimeout)
		defer cancel()
		err = do(ctx, bucket)
	}
	if err != nil {
		return fmt.Errorf("state backend %s: %w", e.shown(), err)
	}
	return nil
}

// open mirrors how Pulumi's own backend opens its bucket, which it doesn't export.
func (e *Engine) open(ctx context.Context) (bucket *blob.Bucket, err error) {
	e.opening.Lock()
	defer e.opening.Unlock()
	if e.opened != nil {
		return e.opened, nil
	}
	if e.localDir != "" {
		e.opened, err = fileblob.OpenBucket(e.localDir, &fileblob.Options{NoTempDir: true, DirFileMode: 0o700, Metadata: fileblob.MetadataDontWrite})
		return e.opened, err
	}
	at, err := url.Parse(e.url)
	if err != nil {
		return nil, errors.New("its address is not a URL")
	}
	ctx = context.WithoutCancel(ctx)
	openers := blob.DefaultURLMux()
	switch at.Scheme {
	case "gs":
		if openers, err = authhelpers.GoogleCredentialsMux(ctx); err != nil {
			return nil, err
		}
	case "s3":
		at.RawQuery = modernS3(at.Query()).Encode()
	}
	if bucket, err = openers.OpenBucketURL(ctx, at); err != nil {
		return nil, err
	}
	if prefix := strings.Trim(at.Path, "/"); prefix != "" {
		bucket = blob.PrefixedBucket(bucket, prefix+"/")
	}
	e.opened = bucket
	return bucket, nil
}

// modernS3 takes the two older spellings that Pulumi's documentation shows.
func modernS3(query url.Values) url.Values {
	scheme := "https://"
	if plain, _ := strconv.ParseBool(query.Get("disableSSL")); plain {
		scheme = "http://"
		query.Set("disable_https", "true")
	}
	query.Del("disableSSL")
	if endpoint := query.Get("endpoint"); endpoint != "" && !strings.Contains(endpoint, "://") {
		query.Set("endpoint", scheme+endpoint)
	}
	return query
}

// read returns nil for a key that doesn't exist.
func (e *Engine) read(ctx context.Context, key string) (data []byte, err error) {
	err = e.with(ctx, func(ctx context.Context, bucket *blob.Bucket) (err error) {
		if data, err = bucket.ReadAll(ctx, key); data == nil && err == nil {
			data = []byte{}
		}
		return err
	})
	return data, unlessMissing(err)
}

func (e *Engine) write(ctx context.Context, key string, data []byte) error {
	return e.with(ctx, func(ctx context.Context, bucket *blob.Bucket) error { return bucket.WriteAll(ctx, key, data, nil) })
}

func (e *Engine) list(ctx context.Context, prefix string) (keys []string, err error) {
	err = e.with(ctx, func(ctx context.Context, bucket *blob.Bucket) error {
		for all := bucket.List(&blob.ListOptions{Prefix: prefix}); ; {
			object, err := all.Next(ctx)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return err
			}
			keys = append(keys, object.Key)
		}
	})
	if errors.Is(err, fs.ErrNotExist) { // a missing bucket, unlike a missing directory, is a mistake
		return nil, nil
	}
	return keys, err
}

func (e *Engine) delete(ctx context.Context, keys ...string) error {
	for _, key := range keys {
		err := e.with(ctx, func(ctx context.Context, bucket *blob.Bucket) error { return bucket.Delete(ctx, key) })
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
	if gcerrors.Code(err) == gcerrors.NotFound || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
