package faults

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

// cuttingShort has the API server carry a request out, sends half of its reply, and resets the stream.
func (s *scene) cuttingShort(cuts *atomic.Int32) trouble {
	server, err := url.Parse(s.a.Config.Host)
	require.NoError(s.T, err)
	transport, err := rest.TransportFor(s.a.Config)
	require.NoError(s.T, err)
	return func(w http.ResponseWriter, r *http.Request) bool {
		out := r.Clone(r.Context())
		out.RequestURI, out.URL.Scheme, out.URL.Host = "", server.Scheme, server.Host
		out.Header.Del("Accept-Encoding")
		if response, err := transport.RoundTrip(out); err == nil {
			body, _ := io.ReadAll(response.Body)
			_ = response.Body.Close()
			w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
			w.WriteHeader(response.StatusCode)
			_, _ = w.Write(body[:len(body)/2])
			_ = http.NewResponseController(w).Flush()
			cuts.Add(1)
		}
		panic(http.ErrAbortHandler)
	}
}

func TestRepliesThatAreCutShortAreRiddenOut(t *testing.T) {
	t.Parallel()
	s := newScene(t, chartsAtHand())
	s.JSON(0, "up")
	for i, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		// Each upgrade patches the Deployment, creates one ConfigMap and deletes the one before.
		s.Configure(dnsOnly(fmt.Sprint("replicaCount: ", 1+i%2)))
		s.WriteFile("charts/coredns/templates/extra.yaml", fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: extra-%d}\n", i))
		var cuts atomic.Int32
		var tried sync.Map
		s.proxy.Intercept(s.cuttingShort(&cuts).only(func(r *http.Request) bool {
			if r.Method != method || isProbe(r) || r.URL.Query().Has("watch") {
				return false
			}
			// Every write is cut. Of the requests that fleet repeats, the first of each is.
			_, before := tried.LoadOrStore(r.URL.RequestURI(), true)
			return isChange(r) || !before
		}))
		s.JSON(0, "up").Requires("a changed")
		assert.Positive(t, cuts.Load(), method)
		assert.Equal(t, i+2, s.a.Revision("coredns"), method)
	}
	s.proxy.Intercept(nil)
	s.requireConverged()
}
