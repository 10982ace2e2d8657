package chart

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// repository is one chart of a Helm repository, or one archive at a URL.
type repository struct {
	// client sends the login to the source's own host; anonymous never does.
	client, anonymous *http.Client
	address           *url.URL
	published         map[string]indexEntry
}

// indexEntry is the little that fleet needs from index.yaml. Helm's own reader
// wants a file, and validates every version of every chart.
type indexEntry struct {
	Version string   `yaml:"version"`
	URLs    []string `yaml:"urls"`
	Digest  string   `yaml:"digest"`
}

func newRepository(ctx context.Context, anonymous *http.Client, source Source, login *url.Userinfo) (*repository, error) {
	r := &repository{client: anonymous, anonymous: anonymous, address: source.address()}
	r.address.User = nil
	if login != nil {
		r.client = new(*anonymous)
		r.client.Transport = basicAuth{anonymous.Transport, r.address, login}
	}
	if source.isOneArchive() {
		return r, nil
	}
	return r, r.readIndex(ctx, source.Chart)
}

func (r *repository) readIndex(ctx context.Context, chart string) error {
	text, err := r.get(ctx, r.address.JoinPath("index.yaml"), maxIndex)
	if err != nil {
		return err
	}
	var index struct {
		Entries map[string][]indexEntry `yaml:"entries"`
	}
	if err := yaml.Unmarshal(text, &index); err != nil || index.Entries == nil {
		return errors.New("its index.yaml is not a Helm repository's index: check repositoryOpts.repo")
	}
	if len(index.Entries[chart]) == 0 {
		return errors.New("the repository has no chart of that name")
	}
	r.published = map[string]indexEntry{}
	for _, entry := range slices.Backward(index.Entries[chart]) { // the first of two equal versions wins
		if len(entry.URLs) > 0 {
			r.published[entry.Version] = entry
		}
	}
	return nil
}

func (r *repository) versions(context.Context) ([]string, error) {
	return slices.Sorted(maps.Keys(r.published)), nil
}

func (r *repository) pull(ctx context.Context, source Source, withProvenance bool) (bundle, error) {
	if source.isOneArchive() {
		return r.pullArchive(ctx, r.address, withProvenance)
	}
	version, err := newest(ctx, r, source)
	if err != nil {
		return bundle{}, err
	}
	entry := r.published[version]
	address, err := url.Parse(entry.URLs[0])
	if err != nil {
		return bundle{}, errors.New("index.yaml gives it an invalid URL")
	}
	if !address.IsAbs() {
		address = r.address.JoinPath("/").ResolveReference(address)
		if address.RawQuery == "" && address.Host == r.address.Host {
			address.RawQuery = r.address.RawQuery
		}
	}
	if address.Scheme == "oci" {
		registry, err := newRegistry(ctx, r.anonymous, address, nil)
		if err != nil {
			return bundle{}, err
		}
		return registry.pull(ctx, source, withProvenance)
	}
	pulled, err := r.pullArchive(ctx, address, withProvenance)
	if err != nil {
		return bundle{}, err
	}
	if listed := "sha256:" + strings.TrimPrefix(entry.Digest, "sha256:"); isDigest(listed) && listed != pulled.digest() {
		return bundle{}, fmt.Errorf("the archive has digest %s, but index.yaml lists %s: have the repository indexed again", pulled.digest(), listed)
	}
	return pulled, nil
}

func (r *repository) pullArchive(ctx context.Context, address *url.URL, withProvenance bool) (bundle, error) {
	archive, err := r.get(ctx, address, maxArchive)
	if err != nil || !withProvenance {
		return bundle{archive: archive}, err
	}
	beside := *address
	beside.Path += provenanceSuffix
	if beside.RawPath != "" {
		beside.RawPath += provenanceSuffix
	}
	signature, err := r.get(ctx, &beside, maxProvenance)
	// Buckets answer 403 for a file that isn't there.
	if refusal := (refusal{}); errors.As(err, &refusal) && (refusal.code == http.StatusNotFound || refusal.code == http.StatusForbidden) {
		err = nil
	}
	return bundle{archive: archive, provenance: signature}, err
}

func (r *repository) get(ctx context.Context, address *url.URL, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, unreachable(err)
	}
	if path.Ext(address.Path) != ".yaml" {
		// Some servers label a .tgz as gzip-encoded, and Go would then unzip it.
		request.Header.Set("Accept-Encoding", "identity")
	}
	response, err := r.client.Do(request)
	if err != nil {
		return nil, unreachable(err)
	}
	defer func() { _ = response.Body.Close() }()
	name := public(address.String())
	if response.StatusCode != http.StatusOK {
		return nil, refusal{name, response.StatusCode}
	}
	if response.ContentLength > limit {
		return nil, tooLarge(name, limit)
	}
	return readAtMost(response.Body, limit, name)
}

// refusal is an answer other than 200.
type refusal struct {
	address string
	code    int
}

func (r refusal) Error() string {
	text := fmt.Sprintf("%s answered %d %s", r.address, r.code, http.StatusText(r.code))
	if r.code == http.StatusUnauthorized || r.code == http.StatusForbidden {
		text += ": check repositoryOpts.username and password"
	}
	return text
}

// basicAuth signs the requests for one scheme, host and port. It sits below
// redirects, so neither they nor an index can lead the login elsewhere.
type basicAuth struct {
	next  http.RoundTripper
	home  *url.URL
	login *url.Userinfo
}

func (b basicAuth) RoundTrip(request *http.Request) (*http.Response, error) {
	if sameServer(request.URL, b.home) {
		password, _ := b.login.Password()
		request = request.Clone(request.Context())
		request.SetBasicAuth(b.login.Username(), password)
	}
	return b.next.RoundTrip(request)
}

func sameServer(a, b *url.URL) bool {
	usualPort := map[string]string{"http": ":80", "https": ":443"}[a.Scheme]
	return a.Scheme == b.Scheme && strings.EqualFold(strings.TrimSuffix(a.Host, usualPort), strings.TrimSuffix(b.Host, usualPort))
}
