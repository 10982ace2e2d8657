package kube

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"k8s.io/client-go/transport"

	"fleet/internal/config"
	"fleet/internal/secret"
)

// oidcLogin gets tokens by the password grant, or by client credentials where there is no username.
type oidcLogin struct {
	issuer, clientID, clientSecret, username, password string
	scopes                                             []string
	// authority is the cluster's CA, trusted beside the system's: a private provider often shares it.
	authority []byte

	secrets *secret.Resolver
}

// login returns tokens that are renewed before they expire, and when the API server refuses one.
func (c *Connector) login(l *oidcLogin) transport.ResettableTokenSource {
	c.secrets.Add(l.clientSecret, l.password)
	key := fmt.Sprintf("%q", append([]string{l.issuer, l.clientID, l.clientSecret, l.username, l.password, string(l.authority)}, l.scopes...))
	tokens, _ := c.logins.Get(key, func() (transport.ResettableTokenSource, error) {
		l.secrets = c.secrets
		return transport.NewCachedTokenSource(l), nil
	})
	return tokens
}

// Token logs in.
func (l *oidcLogin) Token() (*oauth2.Token, error) {
	token, err := l.grant()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		err = errors.New(strings.TrimSpace(refusal.Response.Status + " " + refusal.ErrorCode + " " + refusal.ErrorDescription))
	}
	if err != nil {
		return nil, fmt.Errorf("logging in at %s: %w", l.issuer, err)
	}
	// Kubernetes wants the ID token. Client credentials get none, and use the access token.
	if id, ok := token.Extra("id_token").(string); ok && id != "" {
		token.AccessToken = id
	}
	l.secrets.Add(token.AccessToken)
	var claims jwt.RegisteredClaims
	if _, _, err := jwt.NewParser().ParseUnverified(token.AccessToken, &claims); err == nil && claims.ExpiresAt != nil {
		token.Expiry = claims.ExpiresAt.Time
	}
	return &oauth2.Token{AccessToken: token.AccessToken, Expiry: time.Now().Add(time.Until(token.Expiry) * 3 / 4)}, nil
}

func (l *oidcLogin) grant() (*oauth2.Token, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	roots.AppendCertsFromPEM(l.authority)
	web := &http.Client{Timeout: readTimeout, Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true,
		TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
	}}
	ctx := context.WithValue(context.Background(), oauth2.HTTPClient, web)

	endpoint, err := l.tokenEndpoint(ctx, web)
	if err != nil {
		return nil, err
	}
	if l.username == "" {
		return (&clientcredentials.Config{ClientID: l.clientID, ClientSecret: l.clientSecret, TokenURL: endpoint, Scopes: l.scopes}).Token(ctx)
	}
	scopes := l.scopes
	if !slices.Contains(scopes, "openid") {
		scopes = append([]string{"openid"}, scopes...)
	}
	client := oauth2.Config{ClientID: l.clientID, ClientSecret: l.clientSecret, Endpoint: oauth2.Endpoint{TokenURL: endpoint}, Scopes: scopes}
	return client.PasswordCredentialsToken(ctx, l.username, l.password)
}

func (l *oidcLogin) tokenEndpoint(ctx context.Context, web *http.Client) (string, error) {
	if err := requireTLS("identityProviderUrl", l.issuer); err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(l.issuer, "/")+"/.well-known/openid-configuration", nil)
	if err != nil {
		return "", err
	}
	response, err := web.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	var provider struct {
		TokenEndpoint string `json:"token_endpoint"`
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&provider); err != nil || provider.TokenEndpoint == "" {
		return "", fmt.Errorf("%s (%s) names no token_endpoint; identityProviderUrl must be the issuer's address", request.URL.Path, response.Status)
	}
	return provider.TokenEndpoint, requireTLS("the provider's token_endpoint", provider.TokenEndpoint)
}

func requireTLS(what, address string) error {
	if err := config.CheckCredentialURL(address); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}
