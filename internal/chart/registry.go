package chart

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"helm.sh/helm/v3/pkg/helmpath"
	helmregistry "helm.sh/helm/v3/pkg/registry"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

// registry is one chart in an OCI registry. It uses the library beneath Helm's
// registry client, which takes no context and bounds no size.
type registry struct {
	remote *remote.Repository
}

func newRegistry(ctx context.Context, client *http.Client, address *url.URL, login *url.Userinfo) (*registry, error) {
	repository, err := remote.NewRepository(address.Host + strings.ReplaceAll(address.Path, "+", "_"))
	if err != nil {
		return nil, err
	}
	credential := savedLogin
	if login != nil {
		password, _ := login.Password()
		credential = auth.StaticCredential(address.Host, auth.Credential{Username: login.Username(), Password: password})
	}
	repository.Client = &auth.Client{Client: client, Credential: credential, Cache: auth.NewCache()}
	repository.PlainHTTP = isPlainLoopback(ctx, client, address)
	return &registry{repository}, nil
}

// savedLogin finds what `helm registry login` or `docker login` saved for a registry.
func savedLogin(ctx context.Context, host string) (auth.Credential, error) {
	options := credentials.StoreOptions{DetectDefaultNativeStore: true}
	path := cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), helmpath.ConfigPath(helmregistry.CredentialsFileBasename))
	store, err := credentials.NewStore(path, options)
	if err != nil {
		return auth.EmptyCredential, fmt.Errorf("read Helm's registry logins: %w", err)
	}
	if docker, err := credentials.NewStoreFromDocker(options); err == nil {
		return credentials.Credential(credentials.NewStoreWithFallbacks(store, docker))(ctx, host)
	}
	return credentials.Credential(store)(ctx, host)
}

// isPlainLoopback allows what Docker allows: a registry on this machine may lack TLS.
func isPlainLoopback(ctx context.Context, client *http.Client, address *url.URL) bool {
	if host := address.Hostname(); host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return false
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, "https://"+address.Host+"/v2/", nil)
	if err != nil {
		return false
	}
	response, err := client.Do(request)
	if err == nil {
		_ = response.Body.Close()
	}
	return errors.Is(err, http.ErrSchemeMismatch)
}

// A tag can't hold the + of a version, so Helm writes it as _.
func (r *registry) versions(ctx context.Context) ([]string, error) {
	var versions []string
	err := r.remote.Tags(ctx, "", func(tags []string) error {
		for _, tag := range tags {
			// A tag such as 1.2 or 20240101 would pass for a version.
			if version := strings.ReplaceAll(tag, "_", "+"); isExact(version) {
				versions = append(versions, version)
			}
		}
		return nil
	})
	return versions, r.explain(err)
}

func (r *registry) pull(ctx context.Context, source Source, withProvenance bool) (bundle, error) {
	layers, err := r.layers(ctx, cmp.Or(r.remote.Reference.Reference, source.Version))
	if errors.Is(err, errdef.ErrNotFound) && r.remote.Reference.Reference == "" {
		// The tag may be spelled with or without a v.
		var version string
		if version, err = newest(ctx, r, source); err != nil {
			return bundle{}, err
		}
		layers, err = r.layers(ctx, version)
	}
	if err != nil {
		return bundle{}, r.explain(err)
	}
	var pulled bundle
	for _, layer := range layers {
		switch layer.MediaType {
		case helmregistry.ChartLayerMediaType, helmregistry.LegacyChartLayerMediaType:
			pulled.archive, err = r.blob(ctx, layer, maxArchive)
		case helmregistry.ProvLayerMediaType:
			if withProvenance {
				pulled.provenance, err = r.blob(ctx, layer, maxProvenance)
			}
		}
		if err != nil {
			return bundle{}, r.explain(err)
		}
	}
	if pulled.archive == nil {
		return bundle{}, errors.New("the registry holds something there that is not a Helm chart")
	}
	return pulled, nil
}

func (r *registry) layers(ctx context.Context, version string) ([]ocispec.Descriptor, error) {
	_, text, err := oras.FetchBytes(ctx, r.remote, strings.ReplaceAll(version, "+", "_"), oras.DefaultFetchBytesOptions)
	if err != nil {
		return nil, err
	}
	var manifest ocispec.Manifest
	err = json.Unmarshal(text, &manifest)
	return manifest.Layers, err
}

func (r *registry) blob(ctx context.Context, layer ocispec.Descriptor, limit int64) ([]byte, error) {
	if layer.Size > limit {
		return nil, tooLarge("layer "+layer.Digest.String(), limit)
	}
	return content.FetchAll(ctx, r.remote, layer)
}

func (r *registry) explain(err error) error {
	host := r.remote.Reference.Registry
	var answer *errcode.ErrorResponse
	switch {
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return fmt.Errorf("the registry needs a login: run `helm registry login %s`, or set repositoryOpts.username and password", host)
	case errors.As(err, &answer):
		// Its own message has the whole URL, which after a redirect is a signed one.
		return refusal{public(answer.URL.String()), answer.StatusCode}
	default:
		return unreachable(err)
	}
}
