package faults

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
)

// gs stands in for as much of Google Cloud Storage as Pulumi uses, with the bucket "state".
// Its caller runs one request at a time.
type gs struct {
	t       *testing.T
	objects map[string][]byte
}

func (g *gs) describe(name string) map[string]string {
	sum := binary.BigEndian.AppendUint32(nil, crc32.Checksum(g.objects[name], crc32.MakeTable(crc32.Castagnoli)))
	return map[string]string{"bucket": "state", "name": name, "size": strconv.Itoa(len(g.objects[name])), "crc32c": base64.StdEncoding.EncodeToString(sum)}
}

func (g *gs) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer := json.NewEncoder(w)
	name, isJSON := strings.CutPrefix(r.URL.Path, "/storage/v1/b/state/o/")
	name, copyTo, isCopy := strings.Cut(strings.TrimPrefix(name, "/state/"), "/rewriteTo/b/state/o/")
	data, exists := g.objects[name]
	switch {
	case r.URL.Path == "/upload/storage/v1/b/state/o":
		_, kind, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
		parts := multipart.NewReader(r.Body, kind["boundary"])
		name = r.URL.Query().Get("name")
		for part, err := parts.NextPart(); err == nil; part, err = parts.NextPart() {
			g.objects[name], _ = io.ReadAll(part) // the content is the last part
		}
		_ = answer.Encode(g.describe(name))
	case r.URL.Path == "/storage/v1/b/state/o":
		var items []map[string]string
		for _, name := range slices.Sorted(maps.Keys(g.objects)) {
			rest, under := strings.CutPrefix(name, r.FormValue("prefix"))
			if under && (r.FormValue("delimiter") == "" || !strings.Contains(rest, "/")) {
				items = append(items, g.describe(name))
			}
		}
		_ = answer.Encode(map[string][]map[string]string{"items": items})
	case !strings.HasPrefix(name, "prefix/"):
		g.t.Errorf("a request that is not for the bucket: %s %s%s", r.Method, r.Host, r.URL.Path)
		w.WriteHeader(http.StatusBadRequest)
	case !exists:
		w.WriteHeader(http.StatusNotFound)
	case isCopy:
		g.objects[copyTo] = data
		_ = answer.Encode(map[string]any{"done": true, "resource": g.describe(copyTo)})
	case r.Method == http.MethodDelete:
		delete(g.objects, name)
		w.WriteHeader(http.StatusNoContent)
	case isJSON:
		_ = answer.Encode(g.describe(name))
	default:
		w.Header().Set("Content-Length", strconv.Itoa(len(data)))
		_, _ = w.Write(data)
	}
}

// unsteady answers the first try of each distinct request with 503, and returns the methods that met one.
func unsteady(t *testing.T, backend http.Handler) (server *httptest.Server, refused func() []string) {
	var mu sync.Mutex
	seen, methods := map[string]bool{}, map[string]bool{}
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if request := r.Method + " " + r.URL.RequestURI(); !seen[request] {
			seen[request], methods[r.Method] = true, true
			_, _ = io.Copy(io.Discard, r.Body)
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Collect(maps.Keys(methods))
	}
}

func TestGoogleStorageThatIsBrieflyUnavailable(t *testing.T) {
	t.Parallel()
	s := newScene(t, fleettest.StandIns)
	server, refused := unsteady(t, &gs{t, map[string][]byte{}})
	// With a token at hand the client looks for no credentials. The last three would bring any other request here too.
	address := server.Listener.Addr().String()
	s.Env = []string{
		"PULUMI_CONFIG_PASSPHRASE=shared", "FLEET_STATE_BACKEND=gs://state/prefix", "STORAGE_EMULATOR_HOST=" + address, "GOOGLE_OAUTH_ACCESS_TOKEN=test",
		"GCE_METADATA_HOST=" + address, "HTTP_PROXY=" + server.URL, "HTTPS_PROXY=" + server.URL,
	}
	s.JSON(0, "up").Requires("a changed")
	s.JSON(0, "preview").Requires("a unchanged")
	assert.Subset(t, refused(), []string{http.MethodGet, http.MethodPost, http.MethodDelete})
}

func TestS3ThatIsBrieflyUnavailable(t *testing.T) {
	t.Parallel()
	p, store := fleettest.New(t, fleettest.StandIns), newS3(t)
	_, err := store.PutObject("state", "prefix/.pulumi/stacks/test/old.json", nil, strings.NewReader("{}"), 2, nil)
	require.NoError(t, err)
	server, refused := unsteady(t, gofakes3.New(store.Backend).Server())
	p.Env = slices.DeleteFunc(store.env, func(variable string) bool { return strings.HasPrefix(variable, "AWS_MAX_ATTEMPTS") })
	p.JSON(0, "forget", "-c", "old", "--yes", "--state-backend", strings.Replace(store.url, store.server.URL, server.URL, 1)).Requires("old changed")
	assert.Empty(t, store.keys(t, ".pulumi/stacks"))
	assert.Contains(t, refused(), http.MethodDelete)
}
