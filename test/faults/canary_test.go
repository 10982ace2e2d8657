package faults

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/client-go/rest"

	"fleet/internal/fleettest"
)

// Every secret is the canary and the name of its place, so one search finds them all and says which got out.
const canary = "Canary7f3aQ_"

// canaryForms are the canary as it is, and in base64 at each of the three offsets.
func canaryForms() []string {
	forms := []string{canary}
	for offset := range 3 {
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(canary[offset:offset+9])))
	}
	return forms
}

// mine is a scene with a canary in every place that can hold a secret.
type mine struct {
	*scene
	// given are the files that the test made, which alone may hold a canary or be readable by others.
	given map[string]string
	// server is the chart repository and the identity provider.
	server, version string
}

func newMine(t *testing.T) *mine {
	m := &mine{scene: newScene(t, chartsAtHand())}
	m.WriteFile("charts/coredns/templates/refuse.yaml", `{{ with .Values.podLabels.refuse }}{{ fail . }}{{ end }}`)
	chart, err := loader.Load(m.Path("charts/coredns"))
	require.NoError(t, err)
	archive, err := chartutil.Save(chart, t.TempDir())
	require.NoError(t, err)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch _, password, _ := r.BasicAuth(); {
		case r.URL.Path == "/.well-known/openid-configuration":
			_, _ = fmt.Fprintf(w, `{"issuer": "https://%s", "token_endpoint": "https://%[1]s/token"}`, r.Host)
		case r.URL.Path == "/token":
			_, _ = fmt.Fprintf(w, `{"access_token": "%sissued", "id_token": "%[1]sissued", "expires_in": 3600}`, canary)
		case password != canary+"REPOSITORY":
			http.Error(w, "wrong password "+password, http.StatusUnauthorized)
		case r.URL.Path == "/index.yaml":
			_, _ = fmt.Fprintf(w, `{"apiVersion": "v1", "entries": {"coredns": [{"version": %q, "urls": ["coredns.tgz"]}]}}`, chart.Metadata.Version)
		default:
			http.ServeFile(w, r, archive)
		}
	}))
	t.Cleanup(server.Close)
	m.server, m.version = server.URL, chart.Metadata.Version

	install := action.NewInstall(m.a.Helm("kube-system"))
	install.ReleaseName, install.Namespace = "coredns", "kube-system"
	_, err = install.Run(chart, map[string]any{
		"service": map[string]any{"clusterIP": "10.96.0.10"}, "podAnnotations": map[string]any{"theirs": canary + "adopted"},
	})
	require.NoError(t, err)

	m.Env = []string{"PULUMI_CONFIG_PASSPHRASE=" + canary + "passphrase"}
	for _, name := range strings.Fields("OLD NEW NEWER ECHOED VALUES_FILE ISSUER SPEC TOKEN PASSWORD CLIENT USER REPOSITORY") {
		m.Env = append(m.Env, name+"="+canary+name)
	}
	login := rest.CopyConfig(m.proxy.Config)
	login.BearerToken = canary + "kubeconfig"
	m.Connect(map[string]*rest.Config{"a": login})
	m.WriteFile("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	m.WriteFile("values.yaml", "podAnnotations: {fromValuesFile: {$env: VALUES_FILE}}")
	m.WriteFile("secret", canary+"file")
	m.WriteFile("other-secret", canary+"exec")
	m.given = filesIn(t, m.Dir)
	return m
}

// configure writes the file with a way in to the cluster, a variable for a value, and more settings for CoreDNS.
func (m *mine) configure(login, variable, more string) {
	at := fmt.Sprintf("masterUrl: %q, caCertificate: {$file: ca.pem}", m.proxy.Config.Host)
	m.Configure(fmt.Sprintf(`
clusters: [{name: a, %s}]
addons:
  coredns:
    podAnnotations: {rotated: {$env: %s}, file: {$file: secret}, exec: {$exec: [cat, other-secret]}}
    helmOptions:
      chart: coredns
      version: %s
      valueYamlFiles: [values.yaml]
      repositoryOpts: {repo: %q, caFile: ca.pem, username: robot, password: {$env: REPOSITORY}}
    %s
  certManager:
    issuerSecrets: {dns: {token: {$env: ISSUER}}}
    clusterIssuers: {own: {acme: {server: "https://acme.invalid", email: {$env: SPEC}, privateKeySecretRef: {name: account}}}}`,
		map[string]string{
			"context":  "context: a",
			"token":    "authentication: {serviceAccount: {" + at + ", token: {$env: TOKEN}}}",
			"password": "authentication: {usernamePassword: {" + at + ", username: ops, password: {$env: PASSWORD}}}",
			"oidc": "authentication: {oidc: {" + at + ", identityProviderUrl: '" + m.server +
				"', clientId: fleet, clientSecret: {$env: CLIENT}, username: ops, password: {$env: USER}}}",
		}[login], variable, m.version, m.server, more))
}

func (m *mine) search(place, text string) {
	m.T.Helper()
	for _, form := range canaryForms() {
		if at := strings.Index(text, form); at >= 0 {
			m.T.Errorf("a secret is in %s: …%s…", place, text[max(0, at-120):min(len(text), at+40)])
		}
	}
}

func (m *mine) searchFiles(dirs ...string) {
	m.T.Helper()
	for _, dir := range dirs {
		for path, text := range filesIn(m.T, dir) {
			if _, given := m.given[path]; !given {
				m.search(path, text)
			}
		}
	}
}

// run runs a command and searches its output, its files and, as it writes a Deployment, its arguments and temporary files.
func (m *mine) run(code int, line string) string {
	m.T.Helper()
	var fleet *process
	started := make(chan struct{})
	m.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		r.Header.Set("Authorization", "Bearer "+m.a.Config.BearerToken) // as a gateway does
		if <-started; !writesDeployment(r) {
			return false
		}
		engine := fleet.engine()
		m.search("the engine's arguments", describe(m.T, engine, "args"))
		m.searchFiles(m.Temp)
		if code == killed {
			_ = syscall.Kill(fleet.pid, syscall.SIGSTOP) // so that neither tidies up after the other
			_ = syscall.Kill(engine, syscall.SIGKILL)
			_ = syscall.Kill(fleet.pid, syscall.SIGKILL)
		}
		return false
	})
	fleet = launch(m.T, m.Command(strings.Fields(line)...))
	close(started)
	<-fleet.ended
	m.search("the output of "+line, fleet.output())
	m.searchFiles(m.Dir, m.Home, m.Temp)
	fleet.requireExit(code)
	return fleet.output()
}

// killed is the exit code of a process that has none.
const killed = -1

func TestNoSecretGetsOut(t *testing.T) {
	t.Parallel()
	m := newMine(t)
	const recorded = " --log-dir logs --report out/r.json --report out/r.md --report out/r.xml --report out/r.prom --report out/r.html"

	m.configure("context", "OLD", "")
	m.run(1, "preview --full"+recorded)
	m.run(0, "adopt --all --dry-run --full"+recorded)
	m.run(0, "adopt --all --yes --full"+recorded)
	m.run(0, "up --full"+recorded)
	assert.Equal(t, canary+"OLD", m.a.Field(dnsPods, "spec", "template", "metadata", "annotations", "rotated"))

	t.Log("a rotation, and drift in the fields that hold secrets")
	m.configure("token", "NEW", "")
	m.a.Edit(dnsPods, `{spec: {template: {metadata: {annotations: {file: null}}}}}`)
	m.a.Edit(fleettest.Ref("ClusterIssuer", "", "own"), `{spec: {acme: {email: edited}}}`)
	m.a.Delete(fleettest.Ref("Secret", "cert-manager", "dns"))
	for _, line := range []string{
		"validate", "values a coredns --explain", "values a certManager -o json", "render a", "images", "charts lock", "charts outdated",
		"charts vendor", "export --dir exported", "status", "outputs", "history a", "hold -c a --reason test", "unhold -c a",
		"preview --full --pulumi --out plan.json" + recorded, "report out/r.json -o html", "up --plan plan.json" + recorded,
	} {
		m.run(0, line)
	}

	t.Log("failures that quote a secret")
	m.configure("password", "NEW", "priorityClassName: {$env: ECHOED}")
	assert.Contains(t, m.run(1, "up"+recorded), "the API server refuses its pod")
	m.configure("password", "NEW", "priorityClassName: {$env: ECHOED}\n    probe: {trial: false}")
	assert.Contains(t, m.run(1, "up --retry"+recorded), "Invalid value")
	m.configure("password", "NEW", "podLabels: {refuse: {$env: ECHOED}}")
	assert.Contains(t, m.run(1, "up"+recorded), "refuse.yaml")

	t.Log("a kill")
	m.configure("oidc", "NEWER", "")
	m.run(killed, "up"+recorded)
	m.hurry()
	m.run(0, "reconcile"+recorded)
	m.run(0, "rollback -c a --yes --full"+recorded)
	assert.Contains(t, m.run(1, "preview --full"+recorded), "this change was rejected here")
	m.run(0, "unhold -c a")
	m.run(0, "destroy --all --yes --addon certManager"+recorded)
	m.run(0, "forget -c a --yes"+recorded)

	for _, dir := range []string{m.Dir, m.Home, m.Temp} {
		require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
			// Reports hold no secret, and follow the umask.
			if err != nil || path == "." || strings.HasPrefix(path, "out") || strings.HasPrefix(path, "charts") && !strings.HasSuffix(path, ".tgz") {
				return err
			}
			info, err := entry.Info()
			assert.Zero(t, info.Mode().Perm()&0o077, "others can read %s", filepath.Join(dir, path))
			return err
		}))
	}
}
