package faults

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/record"
)

// s3 is an S3 server on loopback, with the bucket "state".
type s3 struct {
	*s3mem.Backend
	server *httptest.Server
	url    string
	env    []string
	// stalls, if set, picks requests that get no answer.
	stalls atomic.Pointer[func(*http.Request) bool]
}

func newS3(t *testing.T) *s3 {
	store := &s3{Backend: s3mem.New(), env: []string{
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true", "AWS_MAX_ATTEMPTS=1",
	}}
	require.NoError(t, store.CreateBucket("state"))
	serve := gofakes3.New(store.Backend).Server()
	store.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if stalls := store.stalls.Load(); stalls != nil && (*stalls)(r) {
			_, _ = io.Copy(io.Discard, r.Body) // only then does the server notice that the client has gone
			<-r.Context().Done()
			return
		}
		serve.ServeHTTP(w, r)
	}))
	t.Cleanup(store.server.Close)
	store.url = "s3://state/prefix?region=us-east-1&s3ForcePathStyle=true&endpoint=" + store.server.URL
	return store
}

func (s *s3) keys(t *testing.T, prefix string) []*gofakes3.Content {
	list, err := s.ListBucket("state", &gofakes3.Prefix{HasPrefix: true, Prefix: "prefix/" + prefix}, gofakes3.ListBucketPage{})
	require.NoError(t, err)
	return list.Contents
}

// newVault serves as much of Vault's transit engine as Pulumi uses. It encrypts nothing.
func newVault(t *testing.T) (env []string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked struct{ Plaintext, Ciphertext string }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&asked))
		_, _ = fmt.Fprintf(w, `{"data": {"ciphertext": %q, "plaintext": %q}}`, asked.Plaintext, asked.Ciphertext)
	}))
	t.Cleanup(server.Close)
	return []string{"VAULT_SERVER_URL=" + server.URL, "VAULT_ADDR=" + server.URL, "VAULT_SERVER_TOKEN=test"}
}

func TestS3FromCleanRunners(t *testing.T) {
	t.Parallel()
	s, store := newScene(t, chartsAtHand(), "b"), newS3(t)
	s.Env = append(newVault(t), store.env...)
	run := func(code int, provider, settings string, args ...string) *fleettest.Result {
		runner := s.elsewhere()
		runner.Configure(dnsOnly(settings) + fmt.Sprintf("state: {backend: %q, secretsProvider: %s}", store.url, cmp.Or(provider, "null")))
		result := runner.JSON(code, append(args, "--log-dir", "logs")...)
		assert.NotContains(t, fmt.Sprint(result.Stdout, result.Stderr, filesIn(t, runner.Path("logs"))), "X-Amz-", "a presigned link")
		assert.NoDirExists(t, runner.Path(".fleet"))
		return result
	}

	run(0, "hashivault://fleet", "", "up", "-c", "a").Requires("a changed")
	run(0, "hashivault://fleet", "", "up", "-c", "a").Requires("a unchanged")

	t.Log("the secrets provider stays, for new stacks too")
	assert.Contains(t, run(1, "passphrase", "replicaCount: 3", "up", "-c", "a").Cluster("a").Reason, "encrypted with hashivault://fleet")
	for update := range 30 {
		key := fmt.Sprintf("prefix/.pulumi/history/test/a/a-10000000000000000%02d.history.json", update)
		_, err := store.PutObject("state", key, nil, strings.NewReader("{}"), 2, nil)
		require.NoError(t, err)
	}
	run(0, "", "replicaCount: 3", "up").Requires("a changed, b changed")

	t.Log("history is bounded, and destroy leaves none")
	assert.Len(t, store.keys(t, ".pulumi/history/test/a/"), 20)
	assert.Empty(t, store.keys(t, ".pulumi/backups"))
	assert.Empty(t, store.keys(t, ".pulumi/locks"))
	run(0, "", "", "destroy", "--all", "--yes", "--remove-dns").Requires("a changed, b changed")
	assert.Empty(t, store.keys(t, ".pulumi/history"))
	assert.Empty(t, store.keys(t, ".pulumi/stacks"))
}

func TestABackendThatStallsRejectsNothing(t *testing.T) {
	t.Parallel()
	s, store := newScene(t, chartsAtHand()), newS3(t)
	s.Env = append(store.env, "PULUMI_CONFIG_PASSPHRASE=test", "FLEET_STATE_BACKEND="+store.url)
	s.JSON(0, "up")
	s.Configure(dnsOnly("replicaCount: 3"))
	var stalled atomic.Bool
	store.stalls.Store(new(func(r *http.Request) bool {
		release := s.a.Release("coredns")
		return r.Method == http.MethodPut && release.Revision == 2 && release.Status == "deployed" && !stalled.Swap(true)
	}))

	assert.Contains(t, s.JSON(1, "up", "--timeout", "20s").Requires("a failed").Cluster("a").Reason, "took more than 20s")
	assert.Nil(t, s.a.Record().Addons["coredns"].Rejected)
	s.JSON(0, "up")
	assert.Equal(t, 2, s.a.Revision("coredns"))
}

func stockPulumi(t *testing.T) string {
	if path := os.Getenv("FLEET_TEST_PULUMI"); path != "" {
		return path
	}
	path, err := exec.CommandContext(t.Context(), "go", "tool", "-n", "pulumi").Output()
	require.NoError(t, err)
	return strings.TrimSpace(string(path))
}

func TestTheStockCLIReadsTheState(t *testing.T) {
	t.Parallel()
	binary := stockPulumi(t)
	s := newScene(t, chartsAtHand())
	s.Configure(dnsOnly("podAnnotations: {note: a-value}"))
	for _, runner := range []*scene{s, s.elsewhere()} { // the second one's state is rebuilt, not made by the engine
		runner.JSON(0, "up").Requires("a changed")
		pulumi := func(args ...string) []byte {
			var complaint strings.Builder
			command := exec.CommandContext(t.Context(), binary, append(args, "--stack", "organization/test/a", "--non-interactive")...)
			command.Dir, command.Stderr, command.Env = t.TempDir(), &complaint, []string{
				"HOME=" + t.TempDir(), "USER=test", "PULUMI_SKIP_UPDATE_CHECK=true", "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true",
				"PULUMI_BACKEND_URL=file://" + runner.Path(".fleet/state"), "PULUMI_CONFIG_PASSPHRASE_FILE=" + runner.Path(".fleet/key"),
			}
			text, err := command.Output()
			require.NoError(t, err, complaint.String())
			return text
		}
		var outputs map[string]*record.ReleaseStatus
		require.NoError(t, json.Unmarshal(pulumi("stack", "output", "--json"), &outputs))
		assert.Equal(t, map[string]*record.ReleaseStatus{"coredns": s.a.Release("coredns")}, outputs)
		exported := string(pulumi("stack", "export", "--show-secrets"))
		assert.Contains(t, exported, "kubernetes:helm.sh/v3:Release::coredns")
		assert.Equal(t, runner == s, strings.Contains(exported, "a-value"))
	}
}
