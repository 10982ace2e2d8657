package proxy

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"fleet/internal/kube"
)

const wholeSecret = `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"s","uid":"1"}}`

// cuttingServer answers with each status in turn, and cuts the first reply short.
func cuttingServer(t *testing.T, http2, abort bool, statuses ...int) (client *kube.Client, requests func() string) {
	var mu sync.Mutex
	var seen []string
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		_, _ = io.Copy(io.Discard, r.Body)
		seen = append(seen, r.Method+" "+path.Base(r.URL.Path))
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		w.WriteHeader(statuses[min(len(seen), len(statuses))-1])
		if len(seen) > 1 {
			_, _ = io.WriteString(w, wholeSecret)
			return
		}
		_, _ = io.WriteString(w, wholeSecret[:20])
		assert.NoError(t, http.NewResponseController(w).Flush())
		if abort {
			panic(http.ErrAbortHandler)
		}
	}))
	server.EnableHTTP2 = http2
	server.StartTLS()
	t.Cleanup(server.Close)
	client, err := kube.New(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	require.NoError(t, err)
	return client, func() string {
		mu.Lock()
		defer mu.Unlock()
		return strings.Join(seen, ", ")
	}
}

func TestAReplyThatIsCutShort(t *testing.T) {
	const secrets, named = "/api/v1/namespaces/n/secrets", `{"metadata":{"name":"s"}}`
	for name, test := range map[string]struct {
		method, path, body string
		statuses           []int
		requests           string
		status             int
		reply              string
		troubled           bool
	}{
		"a read":           {"GET", secrets + "/s", "", []int{200}, "GET s, GET s", 200, wholeSecret, false},
		"a patch":          {"PATCH", secrets + "/s", "{}", []int{200}, "PATCH s, GET s", 200, wholeSecret, false},
		"an update":        {"PUT", secrets + "/s", named, []int{200}, "PUT s, GET s", 200, wholeSecret, false},
		"a create":         {"POST", secrets, named, []int{201, 200}, "POST secrets, GET s", 201, wholeSecret, false},
		"a dry run":        {"POST", secrets + "?dryRun=All", named, []int{201}, "POST secrets, POST secrets", 201, wholeSecret, false},
		"a refusal":        {"POST", secrets, named, []int{422}, "POST secrets, POST secrets", 422, wholeSecret, false},
		"a review":         {"POST", "/apis/authorization.k8s.io/v1/reviews", "{}", []int{201}, "POST reviews, POST reviews", 201, wholeSecret, false},
		"a generated name": {"POST", secrets, `{"metadata":{"generateName":"s-"}}`, []int{201}, "POST secrets", 503, "cut short", true},
		"gone since":       {"POST", secrets, named, []int{201, 404}, "POST secrets, GET s", 503, "cut short", true},
	} {
		for how, cut := range map[string]struct{ http2, abort bool }{"closed": {false, true}, "reset": {true, true}, "ended": {true, false}} {
			t.Run(name+" "+how, func(t *testing.T) {
				t.Parallel()
				client, requests := cuttingServer(t, cut.http2, cut.abort, test.statuses...)
				proxy, err := Open(t.Context(), client)
				require.NoError(t, err)
				request, err := http.NewRequestWithContext(t.Context(), test.method, proxy.URL+test.path, strings.NewReader(test.body))
				require.NoError(t, err)
				response, err := http.DefaultClient.Do(request)
				require.NoError(t, err)
				reply, err := io.ReadAll(response.Body)
				require.NoError(t, err)
				require.NoError(t, response.Body.Close())
				assert.Equal(t, test.requests, requests())
				assert.Equal(t, test.status, response.StatusCode)
				assert.Contains(t, string(reply), test.reply)
				assert.Equal(t, test.troubled, proxy.Troubled())
			})
		}
	}
}

func TestACreateInProtobufIsReadBack(t *testing.T) {
	client, requests := cuttingServer(t, true, true, 201, 200)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}}
	err := client.Typed().CoreV1().RESTClient().Post().UseProtobufAsDefault().Namespace("n").Resource("secrets").Body(secret).Do(t.Context()).Into(secret)
	require.NoError(t, err)
	assert.EqualValues(t, "1", secret.UID)
	assert.Equal(t, "POST secrets, GET s", requests())
}

func TestADeleteThatWasDoneIsNotSentAgain(t *testing.T) {
	client, requests := cuttingServer(t, true, true, 200, 404)
	require.NoError(t, client.Typed().CoreV1().Secrets("n").Delete(t.Context(), "s", metav1.DeleteOptions{}))
	assert.Equal(t, "DELETE s", requests())
}
