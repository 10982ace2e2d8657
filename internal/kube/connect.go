package kube

import (
	"context"
	"crypto/x509"
	"errors"
	"strings"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/transport"

	"fleet/internal/config"
	"fleet/internal/memo"
	"fleet/internal/secret"
)

// Connector makes clients from the connections in fleet.yaml.
type Connector struct {
	secrets     *secret.Resolver
	kubeconfigs *memo.Cache[string, *clientcmdapi.Config]
	logins      *memo.Cache[string, transport.ResettableTokenSource]
}

// NewConnector returns a connector that reads each kubeconfig, and logs in as each user, once.
func NewConnector(secrets *secret.Resolver) *Connector {
	return &Connector{secrets, memo.New[string, *clientcmdapi.Config](0), memo.New[string, transport.ResettableTokenSource](0)}
}

// Connect resolves a cluster's credentials. It never falls back to the current context.
func (c *Connector) Connect(ctx context.Context, to config.Connection) (*Client, error) {
	credentials, err := c.credentials(ctx, to)
	if err != nil {
		return nil, err
	}
	c.secrets.Add(credentials.BearerToken, credentials.Password)
	return New(credentials)
}

func (c *Connector) credentials(ctx context.Context, to config.Connection) (*rest.Config, error) {
	var problems []error
	text := func(t secret.Text) string {
		resolved, err := c.secrets.Resolve(ctx, t)
		problems = append(problems, err)
		return resolved
	}
	server := func(address, authority secret.Text) *rest.Config {
		pem := []byte(text(authority))
		if len(pem) > 0 && !x509.NewCertPool().AppendCertsFromPEM(pem) {
			problems = append(problems, errors.New("caCertificate holds no PEM certificate; a kubeconfig's certificate-authority-data must be decoded from base64 first"))
		}
		return &rest.Config{Host: strings.TrimSpace(text(address)), TLSClientConfig: rest.TLSClientConfig{CAData: pem}}
	}

	var credentials *rest.Config
	switch {
	case to.ServiceAccount != nil:
		credentials = server(to.ServiceAccount.MasterURL, to.ServiceAccount.CACertificate)
		credentials.BearerToken = strings.TrimSpace(text(to.ServiceAccount.Token))
	case to.UsernamePassword != nil:
		credentials = server(to.UsernamePassword.MasterURL, to.UsernamePassword.CACertificate)
		credentials.Username, credentials.Password = text(to.UsernamePassword.Username), text(to.UsernamePassword.Password)
	case to.OIDC != nil:
		credentials = server(to.OIDC.MasterURL, to.OIDC.CACertificate)
		credentials.Wrap(transport.ResettableTokenSourceWrapTransport(c.login(&oidcLogin{
			issuer: text(to.OIDC.IdentityProviderURL), clientID: text(to.OIDC.ClientID), clientSecret: text(to.OIDC.ClientSecret),
			username: text(to.OIDC.Username), password: text(to.OIDC.Password), scopes: to.OIDC.Scopes, authority: credentials.CAData,
		})))
	case len(to.DelegateSelectors) > 0:
		return inCluster()
	default:
		return c.fromContext(to.Kubeconfig, to.Context)
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	return credentials, requireTLS("masterUrl", credentials.Host)
}
