package kube

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/transport"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // a kubeconfig's auth-provider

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

// Kubeconfig reads the file at path, or for "" those in KUBECONFIG, or ~/.kube/config.
func (c *Connector) Kubeconfig(path string) (*clientcmdapi.Config, error) {
	return c.kubeconfigs.Get(path, func() (*clientcmdapi.Config, error) {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.ExplicitPath, rules.MigrationRules = path, nil
		kubeconfig, err := rules.Load()
		if err != nil {
			return nil, fmt.Errorf("reading the kubeconfig: %w", err)
		}
		return kubeconfig, nil
	})
}

func (c *Connector) fromContext(path, name string) (*rest.Config, error) {
	kubeconfig, err := c.Kubeconfig(path)
	if err != nil {
		return nil, err
	}
	if kubeconfig.Contexts[name] == nil {
		err := fmt.Errorf("there is no context %q in %s", name, cmp.Or(path, "the kubeconfig (KUBECONFIG, else ~/.kube/config)"))
		if nearest := config.Nearest(name, slices.Sorted(maps.Keys(kubeconfig.Contexts))); nearest != "" {
			err = fmt.Errorf("%w; the nearest is %q", err, nearest)
		}
		return nil, err
	}
	credentials, err := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("context %q: %w", name, err)
	}
	return credentials, nil
}
