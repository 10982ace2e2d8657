package chart

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"oras.land/oras-go/v2/registry/remote/retry"
)

// origin is a place on the network that serves one chart.
type origin interface {
	versions(context.Context) ([]string, error)
	// pull gets the source's exact version. A chart without provenance is no error.
	pull(ctx context.Context, source Source, withProvenance bool) (bundle, error)
}

// origin connects to a source once, for all the versions that a run takes from it.
func (s *Store) origin(ctx context.Context, source Source) (origin, error) {
	place := Source{
		Chart: source.Chart, Repo: source.Repo, Login: source.Login,
		CAFile: source.CAFile, CertFile: source.CertFile, KeyFile: source.KeyFile,
	}
	return share(ctx, s.origins, place.key(), func() (origin, error) {
		client, err := s.timeouts.client(place)
		if err != nil {
			return nil, err
		}
		login, err := place.login(ctx)
		if err != nil {
			return nil, err
		}
		if strings.HasPrefix(place.Chart, ociScheme) {
			return newRegistry(ctx, client, place.address(), login)
		}
		return newRepository(ctx, client, place, login)
	})
}

// login returns nil for a source that has no credentials.
func (s Source) login(ctx context.Context) (*url.Userinfo, error) {
	if s.Login != nil {
		user, password, err := s.Login(ctx)
		if err != nil {
			return nil, err
		}
		if user != "" || password != "" {
			return url.UserPassword(user, password), nil
		}
	}
	return s.address().User, nil
}

// timeouts say how long a source may take.
type timeouts struct {
	answer   time.Duration // to connect, and then to start answering
	transfer time.Duration // for a whole download, retries included
	backoff  time.Duration // before the first retry; it doubles
}

const (
	maxRedirects = 10
	maxRetries   = 4
	maxRetryWait = 15 * time.Second
)

func (t timeouts) client(source Source) (*http.Client, error) {
	config, err := source.tlsConfig()
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: t.answer}).DialContext,
		TLSClientConfig:       config,
		TLSHandshakeTimeout:   t.answer,
		ResponseHeaderTimeout: t.answer,
		IdleConnTimeout:       t.answer,
		ForceAttemptHTTP2:     true,
	}
	policy := &retry.GenericPolicy{
		Retryable: func(response *http.Response, err error) (bool, error) {
			return err == nil && (response.StatusCode == http.StatusTooManyRequests || response.StatusCode >= 500), nil
		},
		Backoff:  retry.ExponentialBackoff(t.backoff, 2, 0.1),
		MaxWait:  maxRetryWait,
		MaxRetry: maxRetries,
	}
	retrying := &retry.Transport{Base: transport, Policy: func() retry.Policy { return policy }}
	return &http.Client{Transport: retrying, CheckRedirect: followRedirect, Timeout: t.transfer}, nil
}

func followRedirect(request *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects {
		return errors.New("too many redirects")
	}
	request.Header.Del("Referer") // it would carry a token in the query to the next host
	return nil
}

func (s Source) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{}
	if s.CAFile != "" {
		authorities, err := os.ReadFile(s.CAFile)
		if err != nil {
			return nil, fmt.Errorf("caFile: %w", err)
		}
		// The system's authorities stay, since a private index may point to public archives.
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			return nil, err
		}
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("caFile %s holds no PEM certificate", s.CAFile)
		}
	}
	if s.CertFile != "" || s.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(s.CertFile, s.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("certFile and keyFile must name a certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// unreachable words a request's failure without the credentials that its URL may hold.
func unreachable(err error) error {
	var failure *url.Error
	if !errors.As(err, &failure) {
		return err
	}
	advice := "check the address and the network, or run `fleet charts vendor` where it can be reached"
	if errors.As(err, &x509.UnknownAuthorityError{}) {
		advice = "set repositoryOpts.caFile"
	}
	return fmt.Errorf("%s: %w: %s", public(failure.URL), failure.Err, advice)
}

// newest returns the newest version at the origin that the source accepts.
func newest(ctx context.Context, from origin, source Source) (string, error) {
	offered, err := from.versions(ctx)
	if err != nil {
		return "", err
	}
	return source.choose(offered)
}
