package proxy

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"
)

var silent = log.New(io.Discard, "", 0)

// door is a server on loopback that lets in only those who know its address.
type door struct {
	// URL is the server address to use. Its path is a token that opens only this proxy.
	URL    string
	server *http.Server
}

// open gives the handler each request without the token.
func open(ctx context.Context, handler http.Handler) (*door, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	token := rand.Text()
	d := &door{URL: "http://" + listener.Addr().String() + "/" + token, server: &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			given, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
			if subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1 {
				http.Error(w, "not this run's proxy", http.StatusForbidden)
				return
			}
			http.StripPrefix("/"+token, handler).ServeHTTP(w, r)
		}),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          silent,
	}}
	go func() { _ = d.server.Serve(listener) }()
	context.AfterFunc(ctx, d.Close)
	return d, nil
}

// Close cuts off every request, running ones too.
func (d *door) Close() { _ = d.server.Close() }
