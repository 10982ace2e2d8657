package node

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var errRefused = errors.New("connection refused")

// serveEgress answers the API server's CONNECT requests. It is the cluster's
// whole network: what it doesn't serve itself is refused, unless it is on loopback.
func (n *Node) serveEgress(w http.ResponseWriter, r *http.Request) {
	serve, failure := n.route(r.Context(), r.URL.Host)
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	if failure != nil {
		// The API server quotes the status line to its client.
		_, _ = io.WriteString(conn, "HTTP/1.1 502 "+errRefused.Error()+"\r\n\r\n")
		_ = conn.Close()
		return
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
	serve(conn)
}

func (n *Node) route(ctx context.Context, address string) (serve func(net.Conn), err error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if host == "localhost" {
		host = "127.0.0.1"
	}
	ip, err := netip.ParseAddr(host)
	switch {
	case err != nil:
		return nil, errRefused
	case ip.IsLoopback(): // A webhook that a test serves itself.
		target, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(host, port))
		return func(conn net.Conn) { splice(conn, target) }, err
	case host == nodeIP && port == strconv.Itoa(kubeletPort):
		return n.serveTLS(nodeName, n.kubeletAPI())
	}
	name, err := n.serviceAt(ctx, host, port)
	if err != nil {
		return nil, err
	}
	program := http.NewServeMux()
	program.HandleFunc("POST /", admit)
	program.HandleFunc("GET /apis/{group}/{version}", listNoResources)
	return n.serveTLS(name, program)
}

// listNoResources is all that an aggregated API server has to do in order to count as available.
func listNoResources(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(metav1.APIResourceList{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: r.PathValue("group") + "/" + r.PathValue("version"),
	})
}

// serveTLS serves one request a connection, so that each is routed by the cluster's state at the time.
func (n *Node) serveTLS(host string, handler http.Handler) (func(net.Conn), error) {
	pair, err := n.certificateFor(host)
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	return func(conn net.Conn) {
		server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
		server.SetKeepAlivesEnabled(false)
		_ = server.Serve(&oneConnection{conn: tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{certificate}})})
	}, err
}

// oneConnection is a listener that yields one connection. Serve then returns, and the connection lives on.
type oneConnection struct {
	conn  net.Conn
	taken bool
}

func (l *oneConnection) Accept() (net.Conn, error) {
	if l.taken {
		return nil, net.ErrClosed
	}
	l.taken = true
	return l.conn, nil
}

func (l *oneConnection) Addr() net.Addr { return l.conn.LocalAddr() }
func (*oneConnection) Close() error     { return nil }

// splice copies both ways until the target has finished, and closes both.
func splice(client io.ReadWriteCloser, target net.Conn) {
	go func() {
		_, _ = io.Copy(target, client)
		_ = target.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(client, target)
	_, _ = client.Close(), target.Close()
}
