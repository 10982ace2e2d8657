package engine

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/storage"
	"github.com/googleapis/gax-go/v2"
	"github.com/pulumi/pulumi/pkg/v3/authhelpers"
	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/gcerrors"
)

// bucket is a backend in a directory or in a cloud's object storage.
type bucket struct {
	*blob.Bucket
	local bool
}

func openDirectory(dir string) (store, error) {
	opened, err := fileblob.OpenBucket(dir, &fileblob.Options{NoTempDir: true, DirFileMode: 0o700, Metadata: fileblob.MetadataDontWrite})
	return bucket{opened, true}, err
}

// openBucket mirrors how Pulumi's own backend opens its bucket, which it doesn't export.
func openBucket(ctx context.Context, at *url.URL) (store, error) {
	if at.Scheme == "s3" {
		at.RawQuery = modernS3(at.Query()).Encode()
	}
	opened, err := blob.DefaultURLMux().OpenBucketURL(ctx, at)
	if err != nil {
		return nil, err
	}
	if prefix := keyPrefix(at); prefix != "" {
		opened = blob.PrefixedBucket(opened, prefix)
	}
	return bucket{Bucket: opened}, nil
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

// retryingGS stands for gs:// in fleet and in the engine's process. Unlike Amazon's and Azure's, Google's
// client retries no write or deletion unless it is told to, and Pulumi has no setting for that.
const retryingGS = "fleet-gs"

func init() { blob.DefaultURLMux().RegisterBucket(retryingGS, gsOpener{}) }

type gsOpener struct{}

func (gsOpener) OpenBucketURL(ctx context.Context, at *url.URL) (*blob.Bucket, error) {
	openers, err := authhelpers.GoogleCredentialsMux(ctx)
	if err != nil {
		return nil, err
	}
	plain := *at
	plain.Scheme = "gs"
	opened, err := openers.OpenBucketURL(ctx, &plain)
	if err != nil {
		return nil, err
	}
	// Repeating is safe: each write replaces a whole object, and a stack has one writer at a time.
	if client := (*storage.Client)(nil); opened.As(&client) {
		client.SetRetry(storage.WithPolicy(storage.RetryAlways), storage.WithErrorFunc(new(outage).worthRetrying),
			storage.WithBackoff(gax.Backoff{Initial: firstPause, Multiplier: 2, Max: longestPause}))
	}
	return opened, nil
}

// outage ends the retries when requests have done nothing but fail for backendTimeout.
// The client's own limits don't cover uploads, and the engine sets no deadline on them.
type outage struct {
	mu          sync.Mutex
	began, last time.Time
}

func (o *outage) worthRetrying(err error) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !storage.ShouldRetry(err) {
		o.last = time.Time{}
		return false
	}
	if time.Since(o.last) > backendTimeout {
		o.began = time.Now()
	}
	o.last = time.Now()
	return time.Since(o.began) < backendTimeout
}

func (b bucket) read(ctx context.Context, key string) ([]byte, error) {
	data, err := b.ReadAll(ctx, key)
	if data == nil && err == nil {
		data = []byte{}
	}
	return data, markMissing(err)
}

func (b bucket) write(ctx context.Context, key string, data []byte) error {
	return b.WriteAll(ctx, key, data, nil)
}

func (b bucket) list(ctx context.Context, prefix string) (map[string]string, error) {
	versions := map[string]string{}
	for all := b.List(&blob.ListOptions{Prefix: prefix}); ; {
		object, err := all.Next(ctx)
		if errors.Is(err, io.EOF) {
			return versions, nil
		}
		if err != nil {
			return nil, err // a missing bucket, unlike a missing directory, is a mistake
		}
		if versions[object.Key] = hex.EncodeToString(object.MD5); b.local { // a cloud's times are only to the second
			versions[object.Key] = fmt.Sprint(object.ModTime.UnixNano(), object.Size)
		}
	}
}

func (b bucket) delete(ctx context.Context, key string) error { return markMissing(b.Delete(ctx, key)) }

func markMissing(err error) error {
	if gcerrors.Code(err) == gcerrors.NotFound {
		return fs.ErrNotExist
	}
	return err
}
