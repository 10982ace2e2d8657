// Package kube turns a cluster's credentials into a client, and reads objects with it.
// Below it are the Lease, the proxy, and Helm's record of a release.
package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"fleet/internal/memo"
)

const (
	// Namespace holds the record, the Lease and holds. Some platforms allow no writes in kube-system.
	Namespace = "fleet-system"
	// Manager is fleet's name in managedFields, which is how it tells its own writes from others'.
	Manager = "fleet"

	// loginTimeout bounds first contact, credential plugin included.
	loginTimeout = time.Minute
)

// Client talks to one cluster. Its requests time out and are retried.
type Client struct {
	// Config holds the credentials, for connections that the clients below can't make.
	Config   *rest.Config
	Dynamic  dynamic.Interface
	Metadata metadata.Interface

	transport http.RoundTripper
	typed     func() *kubernetes.Clientset
	served    *memo.Cache[string, *metav1.APIResourceList]
}

// New returns a client for config. It contacts nothing yet.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = Manager
	config.QPS = -1 // the server's priority and fairness does the limiting
	config.WarningHandler = rest.NoWarnings{}
	if config.Proxy == nil {
		// Naming the default keeps client-go from sharing the transport, and keeping it for ever.
		config.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}

	// The timeouts go beneath the credentials, so a slow login doesn't count against the server.
	retry := &retrying{}
	timed := rest.CopyConfig(config)
	timed.WrapTransport = nil
	timed.Wrap(func(next http.RoundTripper) http.RoundTripper { return &timing{next, &retry.contacted} })
	timed.Wrap(config.WrapTransport)
	var err error
	if retry.next, err = rest.TransportFor(timed); err != nil {
		return nil, err
	}
	return over(config, retry)
}

func over(config *rest.Config, transport http.RoundTripper) (*Client, error) {
	c := &Client{Config: config, transport: transport, served: memo.New[string, *metav1.APIResourceList](0)}
	web := &http.Client{Transport: transport}
	var err error
	if c.Dynamic, err = dynamic.NewForConfigAndClient(config, web); err != nil {
		return nil, err
	}
	if c.Metadata, err = metadata.NewForConfigAndClient(config, web); err != nil {
		return nil, err
	}
	c.typed = sync.OnceValue(func() *kubernetes.Clientset {
		typed, _ := kubernetes.NewForConfigAndClient(config, web) // the clients above have vouched for config
		return typed
	})
	return c, nil
}

// Typed returns the clients for Kubernetes' own kinds.
func (c *Client) Typed() kubernetes.Interface { return c.typed() }

// Transport sends requests with the cluster's credentials.
func (c *Client) Transport() http.RoundTripper { return c.transport }

// While returns a client that refuses every request once allowed returns an error.
func (c *Client) While(allowed func() error) (*Client, error) {
	return over(c.Config, &conditional{c.transport, allowed})
}

// Close frees the connections, so that memory doesn't grow with the fleet. The client stays usable.
func (c *Client) Close() { utilnet.CloseIdleConnectionsFor(c.transport) }

// UnreachableError says that a cluster's API server gave no answer at all.
type UnreachableError struct{ Cause error }

func (e *UnreachableError) Error() string {
	return "the API server can't be reached: " + e.Cause.Error()
}
func (e *UnreachableError) Unwrap() error { return e.Cause }

// Identify makes first contact. It returns the UID of kube-system, which stands
// for the cluster however its address and credentials change.
func (c *Client) Identify(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, loginTimeout, errors.New("logging in took over a minute"))
	defer cancel()

	// A credential plugin heeds no context, so the request is left behind if it hangs. Its tether kills it.
	var system corev1.Namespace
	answer := make(chan error, 1)
	go func() {
		answer <- c.Typed().CoreV1().RESTClient().Get().
			Resource("namespaces").Name(metav1.NamespaceSystem).MaxRetries(0).Do(ctx).Into(&system)
	}()
	var err error
	select {
	case err = <-answer:
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}

	if silence, ok := errors.AsType[*silenceError](err); ok {
		return "", &UnreachableError{silence.cause}
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	switch {
	case apierrors.IsUnauthorized(err):
		return "", errors.New("the API server rejects the credentials; check that they are current and meant for this cluster")
	case err != nil:
		return "", fmt.Errorf("connecting: %w", blamePlugin(c.Config.ExecProvider, err))
	}
	return string(system.UID), nil
}

// EnsureNamespace creates a namespace that is missing.
func (c *Client) EnsureNamespace(ctx context.Context, name string) error {
	namespaces := c.Typed().CoreV1().Namespaces()
	_, err := namespaces.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("creating namespace %s: %w", name, err)
	}
	return nil
}

// IsRefusal tells that the API server, or one of its webhooks, has turned a write down.
func IsRefusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)
}

// OrNil turns "not found" into nil.
func OrNil[T any](object *T, err error) (*T, error) {
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return object, nil
}
