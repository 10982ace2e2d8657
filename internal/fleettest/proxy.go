package fleettest

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

// Proxy stands in front of an API server, to see and disturb what fleet asks of it.
type Proxy struct {
	// Config reaches the cluster through the proxy, with the same credentials.
	Config *rest.Config

	mu        sync.Mutex
	requests  []string
	intercept func(http.ResponseWriter, *http.Request) bool
}

// NewProxy serves on loopback until the test ends.
func NewProxy(t testing.TB, to *rest.Config) *Proxy {
	t.Helper()
	target, err := url.Parse(to.Host)
	require.NoError(t, err)
	tlsConfig, err := rest.TLSConfigFor(rest.AnonymousClientConfig(to))
	require.NoError(t, err)
	silent := log.New(io.Discard, "", 0)
	forward := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: &http.Transport{TLSClientConfig: tlsConfig, MaxIdleConnsPerHost: 64}, FlushInterval: -1, ErrorLog: silent,
	}

	p := &Proxy{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.requests = append(p.requests, r.Method+" "+r.URL.RequestURI())
		intercept := p.intercept
		p.mu.Unlock()
		if intercept == nil || !intercept(w, r) {
			forward.ServeHTTP(w, r)
		}
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, silent
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })

	p.Config = rest.CopyConfig(to)
	p.Config.Host, p.Config.CAFile = server.URL, ""
	p.Config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return p
}

// Intercept has handle see each request first. It returns true where it has answered. Nil ends that.
func (p *Proxy) Intercept(handle func(http.ResponseWriter, *http.Request) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = handle
}

// Requests returns, as "METHOD /path?query", those made since it was last called.
func (p *Proxy) Requests() (requests []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	requests, p.requests = p.requests, nil
	return requests
}

// Writes is Requests without the reads.
func (p *Proxy) Writes() []string {
	return slices.DeleteFunc(p.Requests(), func(request string) bool { return strings.HasPrefix(request, "GET ") })
}
