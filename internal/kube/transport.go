package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	contactTimeout = 5 * time.Second
	readTimeout    = 20 * time.Second
	writeTimeout   = 65 * time.Second // a little over the API server's own limit
	longestPause   = 5 * time.Second
)

// silenceError is a request that got no answer from the API server.
type silenceError struct{ cause error }

func (e *silenceError) Error() string { return e.cause.Error() }
func (e *silenceError) Unwrap() error { return e.cause }

// timing gives up on a server that doesn't answer: soon at first contact, later once it has.
type timing struct {
	next      http.RoundTripper
	contacted *atomic.Bool
}

func (t *timing) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *timing) RoundTrip(request *http.Request) (*http.Response, error) {
	limit := writeTimeout
	if !t.contacted.Load() {
		limit = contactTimeout
	} else if request.Method == http.MethodGet {
		limit = readTimeout
	}
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(limit, func() { cancel(fmt.Errorf("no answer within %s", limit)) })
	release := func() { timer.Stop(); cancel(nil) }

	response, err := t.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		defer release()
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || request.Context().Err() != nil {
			return nil, err
		}
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return nil, &silenceError{err}
	}
	t.contacted.Store(true)
	if IsWatch(request) {
		timer.Stop()
	}
	response.Body = &timedBody{response.Body, ctx, release}
	return response, nil
}

// IsWatch tells a request whose answer streams.
func IsWatch(request *http.Request) bool {
	watch, _ := strconv.ParseBool(request.URL.Query().Get("watch"))
	return watch
}

// timedBody keeps a request's time limit running until its reply has been read.
type timedBody struct {
	io.ReadCloser
	ctx     context.Context
	release func()
}

func (b *timedBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if err != nil && !errors.Is(err, io.EOF) && b.ctx.Err() != nil {
		err = &silenceError{context.Cause(b.ctx)}
	}
	return n, err
}

func (b *timedBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}

// retrying rides out an API server that restarts or sheds load, a reply that is cut short,
// and a credential that has just expired.
type retrying struct {
	next      http.RoundTripper
	contacted atomic.Bool
}

func (t *retrying) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *retrying) RoundTrip(request *http.Request) (*http.Response, error) {
	backoff := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 7} // about 13 s in all
	for first := true; ; first = false {
		// Each try gets a copy: client-go writes a plugin's token into it, and would not replace an expired one.
		response, err := t.next.RoundTrip(request.Clone(request.Context()))
		if err == nil && !isStream(request, response) {
			if err = readWhole(response); errors.Is(err, errCutShort) && tookEffect(request, response) {
				return t.recoverReply(request, response)
			}
		}
		replayable := request.Body == nil || request.Body == http.NoBody || request.GetBody != nil
		again := replayable && backoff.Steps > 0 && t.worthRetrying(request, response, err, first)
		pause := backoff.Step()
		if response != nil {
			if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
				pause = max(pause, min(time.Duration(seconds)*time.Second, longestPause))
			}
			response.Header.Del("Retry-After") // or client-go would repeat all of this ten times
		}
		if !again && err != nil {
			return nil, err
		}
		if !again {
			return response, nil
		}
		if response != nil {
			_ = response.Body.Close()
		}
		select {
		case <-time.After(pause):
		case <-request.Context().Done():
			return nil, context.Cause(request.Context())
		}
		request = request.Clone(request.Context())
		if request.GetBody != nil {
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

func (t *retrying) worthRetrying(request *http.Request, response *http.Response, err error, first bool) bool {
	if errors.Is(err, errCutShort) {
		return true
	}
	if err != nil {
		_, reset := errors.AsType[http2.StreamError](err)
		dropped := reset || utilnet.IsConnectionReset(err) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)
		return t.contacted.Load() && (utilnet.IsConnectionRefused(err) || dropped && request.Method != http.MethodPost)
	}
	if response.StatusCode == http.StatusUnauthorized {
		return first // the refusal has made the credential's source renew it
	}
	return Overloaded(response)
}

// Overloaded tells an answer that says nothing of the request, and only that the server is in trouble.
func Overloaded(response *http.Response) bool {
	return response.StatusCode == http.StatusTooManyRequests || response.StatusCode >= http.StatusInternalServerError
}

// conditional refuses every request once allowed says so.
type conditional struct {
	next    http.RoundTripper
	allowed func() error
}

func (t *conditional) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.allowed(); err != nil {
		return nil, err
	}
	return t.next.RoundTrip(request)
}
