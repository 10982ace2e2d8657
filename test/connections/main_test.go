// Package connections tests, through the binary, each way in to a cluster and each source of charts.
// The API servers are real. The identity provider, the gateway, the Helm repository and the
// OCI registry are small servers on loopback.
package connections

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { os.Exit(sandboxtest.Main(m)) }

// dnsOnly keeps a test quick where one add-on shows as much as two.
const dnsOnly = "addons: {certManager: {enabled: false}}\n"

// oneCluster returns a project on the stand-ins with the cluster "a", whose CA is in ca.pem.
func oneCluster(t *testing.T) (*fleettest.Project, *fleettest.Cluster) {
	t.Helper()
	p := fleettest.New(t, fleettest.StandIns, "a")
	p.WriteFile("ca.pem", string(p.Clusters["a"].Config.CAData))
	return p, p.Clusters["a"]
}

// authenticate writes a fleet.yaml whose one cluster, "a", has this authentication.
func authenticate(p *fleettest.Project, format string, args ...any) {
	p.T.Helper()
	p.Configure(dnsOnly + "clusters: [{name: a, authentication: " + fmt.Sprintf(format, args...) + "}]")
}

// script writes a shell script into the project.
func script(p *fleettest.Project, name, body string) {
	p.T.Helper()
	p.WriteFile(name, "#!/bin/sh\n"+body+"\n")
	require.NoError(p.T, os.Chmod(p.Path(name), 0o700))
}

// serveTLS serves until the test ends, and returns the address and the CA that vouches for it.
func serveTLS(t *testing.T, handler http.Handler) (address, authority string) {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

// assertKept looks for secrets in a command's output, and in the state, the home and the temp directory.
func assertKept(t *testing.T, p *fleettest.Project, result *fleettest.Result, secrets ...string) {
	t.Helper()
	places := map[string][]byte{"the output": []byte(result.Stdout + result.Stderr)}
	for _, dir := range []string{p.Path(".fleet"), p.Home, p.Temp} {
		require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				places[path], err = os.ReadFile(path)
			}
			return err
		}))
	}
	for place, content := range places {
		for _, secret := range secrets {
			assert.False(t, bytes.Contains(content, []byte(secret)), "a secret is in %s", place)
		}
	}
}
