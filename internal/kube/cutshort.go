package kube

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// errCutShort doesn't wrap its cause: client-go would recognise that, and repeat all the retries ten times.
var errCutShort = errors.New("the API server's reply was cut short")

// isStream tells the replies that have no end to wait for.
func isStream(request *http.Request, response *http.Response) bool {
	follow, _ := strconv.ParseBool(request.URL.Query().Get("follow"))
	return response.StatusCode == http.StatusSwitchingProtocols || response.StatusCode == http.StatusOK && (follow || IsWatch(request))
}

// readWhole takes a reply's body into memory, so that a break in it shows while the request can still be repeated.
func readWhole(response *http.Response) error {
	body, err := io.ReadAll(response.Body)
	_ = response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))
	if _, silent := errors.AsType[*silenceError](err); silent {
		return err // it has used up the request's time
	}
	// Where no length was announced, a gateway may end half a reply as if it were whole.
	isJSON := strings.HasPrefix(response.Header.Get("Content-Type"), runtime.ContentTypeJSON)
	if err != nil || response.ContentLength < 0 && isJSON && !json.Valid(body) {
		return errCutShort
	}
	return nil
}

// tookEffect tells from a reply's status that a write was done. Sent again, it would fail
// on its own result: a create finds the object there, and an update finds it changed.
func tookEffect(request *http.Request, response *http.Response) bool {
	// An access review is a question, though it is asked with POST.
	storesNothing := request.Method == http.MethodGet || request.URL.Query().Has("dryRun") ||
		request.Method == http.MethodPost && strings.Contains(request.URL.Path, "/apis/authorization.k8s.io/")
	return !storesNothing && response.StatusCode/100 == 2
}

// recoverReply makes up for the lost reply to a write that was done, by reading the object back.
func (t *retrying) recoverReply(write *http.Request, cut *http.Response) (*http.Response, error) {
	if write.Method == http.MethodDelete {
		deleted := Answer(cut.StatusCode, []byte(`{"apiVersion":"v1","kind":"Status","status":"Success"}`))
		deleted.Request, deleted.ContentLength = write, -1
		deleted.Header.Set("Content-Type", runtime.ContentTypeJSON)
		return deleted, nil
	}
	read := write.Clone(write.Context())
	read.Method, read.Body, read.GetBody, read.ContentLength, read.URL.RawQuery = http.MethodGet, nil, nil, 0, ""
	read.Header.Del("Content-Type")
	if write.Method == http.MethodPost {
		name := createdName(write)
		if name == "" {
			return nil, errCutShort // only the reply had the name that the server chose
		}
		read.URL = read.URL.JoinPath(name)
	}
	response, err := t.RoundTrip(read)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK { // passed on, it would read as a refusal of the write
		return nil, fmt.Errorf("%w, and reading the object back gave %s", errCutShort, response.Status)
	}
	response.Status, response.StatusCode = cut.Status, cut.StatusCode
	return response, nil
}

// createdName is the name of the object that a request creates, or "".
func createdName(create *http.Request) string {
	if create.GetBody == nil {
		return ""
	}
	reader, err := create.GetBody()
	if err != nil {
		return ""
	}
	defer func() { _ = reader.Close() }()
	body, _ := io.ReadAll(reader) // half a body doesn't decode
	var partial metav1.PartialObjectMetadata
	if json.Unmarshal(body, &partial) == nil {
		return partial.Name
	}
	// Typed clients send Kubernetes' own kinds as protobuf.
	decoded, _, _ := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if object, ok := decoded.(metav1.Object); ok {
		return object.GetName()
	}
	return ""
}

// Answer is a response that no server sent.
func Answer(status int, body []byte) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(body))}
}
