package proxy

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"path"
	"strings"
	"sync/atomic"

	openapi "github.com/google/gnostic-models/openapiv2"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/memo"
)

// shortcuts answers, inside the proxy, the requests that would take most of an engine run's time.
type shortcuts struct {
	next http.RoundTripper

	discovery  *memo.Cache[string, []byte]
	crdWritten atomic.Bool
	expected   *atomic.Pointer[manifest.Set]
}

func newShortcuts(next http.RoundTripper, expected *atomic.Pointer[manifest.Set]) *shortcuts {
	return &shortcuts{next: next, expected: expected, discovery: memo.New[string, []byte](0)}
}

func (s *shortcuts) RoundTrip(request *http.Request) (*http.Response, error) {
	at := request.URL.Path
	switch last := path.Base(at); {
	case request.Method != http.MethodGet:
		if strings.Contains(at, "/customresourcedefinitions") {
			s.crdWritten.Store(true)
		}
	case strings.Contains(at, "/api/") || strings.Contains(at, "/apis/"): // an object, whatever its name
	case strings.HasSuffix(at, "/openapi/v2"):
		return s.openAPI()
	case strings.HasSuffix(at, "/openapi/v3"):
		return kube.Answer(http.StatusNotFound, nil), nil
	case last == "version" || last == "api" || last == "apis" && !s.crdWritten.Load():
		return s.discover(request)
	}
	return s.next.RoundTrip(request)
}

// discover asks once what Helm asks at every step.
func (s *shortcuts) discover(request *http.Request) (*http.Response, error) {
	key := request.URL.Path + " " + request.Header.Get("Accept")
	dump, err := s.discovery.Get(key, func() ([]byte, error) {
		response, err := s.next.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode != http.StatusOK {
			return nil, errors.New("discovery: " + response.Status)
		}
		return httputil.DumpResponse(response, true)
	})
	if err != nil {
		s.discovery.Forget(key)
		return nil, err
	}
	return http.ReadResponse(bufio.NewReader(bytes.NewReader(dump)), request)
}

// openAPI stands in for megabytes of schema. The provider loads it and has no use
// for it here. Helm reads it only to learn that the server validates each kind
// itself, which every server since Kubernetes 1.25 does.
func (s *shortcuts) openAPI() (*http.Response, error) {
	validated := &openapi.ParametersItem{Oneof: &openapi.ParametersItem_Parameter{Parameter: &openapi.Parameter{
		Oneof: &openapi.Parameter_NonBodyParameter{NonBodyParameter: &openapi.NonBodyParameter{
			Oneof: &openapi.NonBodyParameter_QueryParameterSubSchema{
				QueryParameterSubSchema: &openapi.QueryParameterSubSchema{Name: "fieldValidation", In: "query"},
			},
		}},
	}}}
	paths := &openapi.Paths{}
	kinds := sets.New[schema.GroupVersionKind]()
	for _, object := range *s.expected.Load() {
		kinds.Insert(object.GVK())
	}
	for kind := range kinds {
		paths.Path = append(paths.Path, &openapi.NamedPathItem{Name: kind.String(), Value: &openapi.PathItem{Patch: &openapi.Operation{
			Parameters: []*openapi.ParametersItem{validated},
			VendorExtension: []*openapi.NamedAny{{Name: "x-kubernetes-group-version-kind", Value: &openapi.Any{
				Yaml: fmt.Sprintf("{group: %q, version: %q, kind: %q}", kind.Group, kind.Version, kind.Kind),
			}}},
		}}})
	}
	document, err := proto.Marshal(&openapi.Document{Swagger: "2.0", Paths: paths})
	return kube.Answer(http.StatusOK, document), err
}
