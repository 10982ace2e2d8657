package proxy

import (
	"context"
	"net/http"
	"net/http/httputil"
	"sync/atomic"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"fleet/internal/kube"
)

// Direct is a proxy for a program of the user's. It adds the credentials, and changes and refuses nothing.
type Direct struct {
	*door
	troubled atomic.Bool
}

// OpenDirect serves until ctx ends or Close is called.
func OpenDirect(ctx context.Context, c *kube.Client) (*Direct, error) {
	config := rest.CopyConfig(c.Config)
	config.NextProtos = []string{"http/1.1"} // `kubectl exec` and `port-forward` upgrade their connections
	target, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { utilnet.CloseIdleConnectionsFor(transport) })
	d := &Direct{}
	d.door, err = open(ctx, &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1, ErrorLog: silent,
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				d.troubled.Store(true)
			}
			refuse(w, err.Error())
		},
	})
	return d, err
}

// Troubled tells whether a request has failed to reach the API server.
func (d *Direct) Troubled() bool { return d.troubled.Load() }
