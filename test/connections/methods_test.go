package connections

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"fleet/internal/fleettest"
	"fleet/internal/plan"
)

func TestToken(t *testing.T) {
	t.Parallel()
	p, a := oneCluster(t)
	token := a.Config.BearerToken
	p.Env = []string{"TOKEN=" + token, "STALE=a-stale-token"}
	p.WriteFile("token", token+"\n")
	with := func(reference string) {
		authenticate(p, "{serviceAccount: {masterUrl: %q, token: %s, caCertificate: {$file: ca.pem}}}", a.Config.Host, reference)
	}

	with("{$env: TOKEN}")
	assertKept(t, p, p.JSON(0, "up", "--log-dir", ".fleet/logs").Requires("a changed"), token)
	for _, reference := range []string{"{$file: token}", "{$exec: [cat, token]}"} {
		with(reference)
		p.JSON(0, "up").Requires("a unchanged")
	}
	assert.Equal(t, 1, a.Revision("coredns"), "another way to the credential changes nothing")

	with("{$env: STALE}")
	refused := p.JSON(1, "up")
	assert.Contains(t, refused.Cluster("a").Reason, "rejects the credentials")
	assertKept(t, p, refused, "a-stale-token")
}

func TestExecPlugin(t *testing.T) {
	t.Parallel()
	p, a := oneCluster(t)
	p.Configure(dnsOnly)
	p.Env = []string{"TOKEN=" + a.Config.BearerToken}
	p.WriteFile("kubeconfig", fmt.Sprintf(`
clusters: [{name: a, cluster: {server: %q, certificate-authority: ca.pem}}]
contexts: [{name: a, context: {cluster: a, user: a}}]
users: [{name: a, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login, interactiveMode: Never}}}]
`, a.Config.Host))

	script(p, "login", `echo "your session has expired" >&2; exit 1`)
	refused := p.JSON(1, "up")
	assert.Contains(t, refused.Cluster("a").Reason, "exit code 1")
	assert.Contains(t, refused.Stderr, "your session has expired")

	script(p, "login", `echo ran >> logins
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "'"$TOKEN"'"}}'`)
	assertKept(t, p, p.JSON(0, "up").Requires("a changed"), a.Config.BearerToken)
	assert.Equal(t, "ran\n", p.ReadFile("logins"), "the provider and the probe share fleet's login")
}

func TestBasicAuthThroughAGateway(t *testing.T) {
	t.Parallel()
	p, a := oneCluster(t)
	const password, prefix = "open: sesame & more", "/clusters/a"
	target, err := url.Parse(a.Config.Host)
	require.NoError(t, err)
	trust, err := rest.TLSConfigFor(a.Config)
	require.NoError(t, err)
	forward := http.StripPrefix(prefix, &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Set("Authorization", "Bearer "+a.Config.BearerToken)
		},
		Transport: &http.Transport{TLSClientConfig: trust}, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	})
	var tunnels atomic.Int32
	gateway, authority := serveTLS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); user != "ops" || given != password {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if strings.HasSuffix(r.URL.Path, "/portforward") {
			tunnels.Add(1)
		}
		forward.ServeHTTP(w, r)
	}))
	p.WriteFile("ca.pem", authority)
	p.Configure(fmt.Sprintf(`
clusters:
  - name: a
    authentication:
      usernamePassword: {masterUrl: %q, username: ops, password: {$env: PASSWORD}, caCertificate: {$file: ca.pem}}`, gateway+prefix))

	p.Env = []string{"PASSWORD=not the password"}
	assert.Contains(t, p.JSON(1, "up").Cluster("a").Reason, "rejects the credentials")

	p.Env = []string{"PASSWORD=" + password}
	result := p.JSON(0, "up").Requires("a changed")
	assert.Positive(t, tunnels.Load(), "the DNS probe goes through the gateway")
	assert.Equal(t, "deployed", a.Release("certManager").Status)
	assertKept(t, p, result, password, base64.StdEncoding.EncodeToString([]byte("ops:"+password)))
}

func TestDelegate(t *testing.T) {
	t.Parallel()
	outside := fleettest.New(t, fleettest.StandIns, "a", "b")
	b := outside.Clusters["b"]
	outside.Configure(dnsOnly + "clusters: [{name: a, context: a}, {name: b, authentication: {delegateSelectors: [shop, b]}}]")
	inside := outside.Copy(false)

	skipped := outside.JSON(0, "up", "--report", "outside.json").Requires("a changed, b skipped")
	assert.Contains(t, skipped.Cluster("b").Reason, "--delegate shop,b")
	assert.Nil(t, b.Release("coredns"))
	assert.Contains(t, outside.JSON(1, "up", "--delegate", "shop,b").Cluster("b").Reason, "works only in a pod")

	server, err := url.Parse(b.Config.Host)
	require.NoError(t, err)
	inside.WriteFile("kubeconfig", "")
	inside.WriteFile("account/token", grant(t, b, "write.yaml"))
	inside.WriteFile("account/ca.crt", string(b.Config.CAData))
	inside.Env = []string{
		"FLEET_SERVICE_ACCOUNT_DIR=" + inside.Path("account"),
		"KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port(),
	}
	inside.Text(3, "up", "--delegate", "shop")
	inside.JSON(0, "reconcile", "--delegate", "shop,b,eu").Requires("b changed")
	inside.Text(0, "up", "--delegate", "shop,b", "--report", outside.Path("inside.json"))

	merged := outside.JSON(0, "report", "outside.json", "inside.json").Requires("a changed, b unchanged")
	assert.Equal(t, b.Release("coredns"), merged.Addon("b", "coredns").Status)
}

func TestAMissingContextIsNeverTheCurrentOne(t *testing.T) {
	t.Parallel()
	p, a := oneCluster(t)
	proxy := fleettest.NewProxy(t, a.Config)
	p.Connect(map[string]*rest.Config{"eu-1": proxy.Config})
	p.WriteFile("kubeconfig", strings.Replace(p.ReadFile("kubeconfig"), `current-context: ""`, "current-context: eu-1", 1))
	require.Contains(t, p.ReadFile("kubeconfig"), "current-context: eu-1")

	for entry, message := range map[string]string{
		"{name: a, context: eu-2}":                      `there is no context \"eu-2\"`,
		"{name: a, context: eu-1, kubeconfig: nowhere}": "nowhere",
		"{name: a, context: ''}":                        "never falls back",
		"{name: a}":                                     "never falls back",
	} {
		p.Configure("clusters: [" + entry + "]")
		assert.Contains(t, p.JSON(1, "up").Stdout, message)
	}
	assert.Empty(t, proxy.Requests())
}

func TestSkipValidation(t *testing.T) {
	t.Parallel()
	p := fleettest.New(t, fleettest.StandIns, "a", "b")
	a, b := p.Clusters["a"], p.Clusters["b"]
	proxy := fleettest.NewProxy(t, a.Config)
	p.Configure(dnsOnly + "clusters: [{name: a, context: a, skipValidation: true}]")

	untrusted := rest.CopyConfig(proxy.Config)
	untrusted.CAData = b.Config.CAData
	p.Connect(map[string]*rest.Config{"a": untrusted})
	assert.Contains(t, p.JSON(1, "up").Cluster("a").Reason, "certificate")
	assert.Empty(t, proxy.Requests(), "TLS is still verified")

	p.Connect(map[string]*rest.Config{"a": proxy.Config})
	p.JSON(0, "up").Requires("a changed")
	assert.NotContains(t, strings.Join(proxy.Requests(), "\n"), "selfsubjectaccessreviews")

	p.Connect(map[string]*rest.Config{"a": b.Config})
	p.JSON(1, "up").Requires("a blocked")
	assert.Nil(t, b.Get(fleettest.Ref("Namespace", "", "fleet-system")), "the cluster's identity is still checked")
}

func TestUsageScopes(t *testing.T) {
	t.Parallel()
	p, a := oneCluster(t)
	scoped := func(scopes string) {
		p.Configure("environments: {prod: {production: true}}\nclusters: [{name: a, env: prod, context: a, usageScopes: " + scopes + "}]")
	}

	scoped("[{environmentFilterType: NON_PRODUCTION_ENVIRONMENTS}]")
	assert.Regexp(t, `fleet.yaml:\d+.*none covers the environment "prod"`, p.Text(1, "validate").Stderr)

	scoped("[{application: coredns, environmentFilterType: PRODUCTION_ENVIRONMENTS}]")
	result := p.JSON(0, "up").Requires("a changed")
	assert.Contains(t, result.Addon("a", "certManager").Skipped, "usageScopes")
	assert.Nil(t, a.Release("certManager"))

	scoped("[{application: certManager, environment: prod}]")
	p.Run("destroy", "--all", "--remove-dns", "--yes")
	assert.Equal(t, 1, a.Revision("coredns"), "destroy keeps to the scopes too")
	assert.Equal(t, plan.Absent, p.JSON(0, "preview").Addon("a", "certManager").State)
}
