// Package proxy lets Helm and Pulumi's provider reach a cluster without ever seeing its credentials.
package proxy

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"fleet/internal/kube"
	"fleet/internal/manifest"
)

// slowAnswer is how long a request may take before the API server counts as troubled.
const slowAnswer = 5 * time.Second

// Proxy is a server on loopback through which Helm and the provider reach a cluster.
// It adds the credentials, so none reaches the disk or the state and tokens renew,
// and it closes with the Lease or with fleet, so an orphan can write nothing.
// All of Helm's writes pass here, so this is also where they are held to a Protection.
type Proxy struct {
	*door
	shortcuts *shortcuts
	reverse   *httputil.ReverseProxy
	protector *protector
	expected  atomic.Pointer[manifest.Set]
	lenient   atomic.Bool
	troubled  atomic.Bool
	refused   atomic.Bool
}

// Open serves until ctx ends or Close is called.
func Open(ctx context.Context, c *kube.Client) (*Proxy, error) {
	target, _, err := rest.DefaultServerUrlFor(c.Config)
	if err != nil {
		return nil, err
	}
	p := &Proxy{protector: newProtector(func(ctx context.Context, at string) (*unstructured.Unstructured, error) { return readPath(ctx, c, at) })}
	p.expected.Store(&manifest.Set{})
	p.shortcuts = newShortcuts(c.Transport(), &p.expected)
	p.reverse = &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { p.rewrite(r, target) },
		Transport:     p.shortcuts,
		FlushInterval: -1,
		ErrorLog:      silent,
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				p.troubled.Store(true)
			}
			refuse(w, err.Error())
		},
		ModifyResponse: func(r *http.Response) error {
			// A conflict is what a write meets when it is sent again because its answer was lost.
			if r.StatusCode == http.StatusUnauthorized || r.StatusCode == http.StatusConflict || kube.Overloaded(r) {
				p.troubled.Store(true)
			}
			if slices.Contains([]int{http.StatusBadRequest, http.StatusForbidden, http.StatusUnprocessableEntity}, r.StatusCode) {
				p.refused.Store(true)
			}
			return nil
		},
	}
	p.door, err = open(ctx, p)
	return p, err
}

// Expect names objects that will be applied through the proxy. Of two with one name, the one that was named last counts.
func (p *Proxy) Expect(objects manifest.Set) {
	p.expected.Store(new(slices.Concat(objects, *p.expected.Load())))
}

// Rediscover says that the cluster may serve kinds which it didn't when the proxy first asked.
func (p *Proxy) Rediscover() { p.shortcuts.crdWritten.Store(true) }

// Troubled tells whether the API server has failed or held up a request for reasons of its own,
// in which case Helm's failure is no verdict on the change.
func (p *Proxy) Troubled() bool { return p.troubled.Load() }

// Refused tells whether the API server has turned an object down.
func (p *Proxy) Refused() bool { return p.refused.Load() }

// StartOver makes Troubled and Refused tell only of the requests from now on.
func (p *Proxy) StartOver() {
	p.troubled.Store(false)
	p.refused.Store(false)
}

// Validate says whether the API server should refuse an object with an unknown field,
// which it does unless told otherwise. Helm 3 leaves that check to the server and then
// doesn't ask for it, so the field would be dropped in silence and the object never match.
func (p *Proxy) Validate(strict bool) { p.lenient.Store(!strict) }

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !kube.IsWatch(r) {
		defer time.AfterFunc(slowAnswer, func() { p.troubled.Store(true) }).Stop()
	}
	body, err := io.ReadAll(r.Body) // kept, so that the request can be retried
	if err == nil && r.Header.Get("Content-Type") == string(types.StrategicMergePatchType) {
		body, err = p.withWholePorts(r.URL.Path, body)
	} else if err == nil && r.Header.Get("Content-Type") == string(types.ApplyPatchType) {
		body, err = withoutSkipAwait(body)
	}
	if err != nil {
		refuse(w, err.Error())
		return
	}
	at := r.URL.Path
	hidden, err := p.protector.hides(r.Context(), r.Method, at)
	if err == nil && !hidden {
		body, err = p.protector.withReplicas(r.Context(), r.Method, r.Header.Get("Content-Type"), at, body)
	}
	if err != nil {
		p.reverse.ErrorHandler(w, r, err)
		return
	}
	if hidden {
		reply(w, apierrors.NewNotFound(schema.GroupResource{Resource: path.Base(path.Dir(at))}, path.Base(at)))
		return
	}
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	r.Body, _ = r.GetBody()
	r.ContentLength = int64(len(body))
	p.reverse.ServeHTTP(w, r)
}

func (p *Proxy) rewrite(r *httputil.ProxyRequest, target *url.URL) {
	r.SetURL(target)
	r.Out.Header.Set("User-Agent", kube.Manager)
	r.Out.Header.Del("Accept-Encoding")
	switch r.Out.Method {
	case http.MethodPost, http.MethodPut, http.MethodPatch:
		query := r.Out.URL.Query()
		query.Set("fieldManager", kube.Manager)
		if !p.lenient.Load() {
			query.Set("fieldValidation", metav1.FieldValidationStrict)
		}
		r.Out.URL.RawQuery = query.Encode()
	}
}

func refuse(w http.ResponseWriter, cause string) { reply(w, apierrors.NewServiceUnavailable(cause)) }

// reply answers as an API server would, so that the cause reaches Helm's error.
func reply(w http.ResponseWriter, failure *apierrors.StatusError) {
	status := failure.Status()
	status.Kind, status.APIVersion = "Status", "v1"
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status)
}
