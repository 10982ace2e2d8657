package connections

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/sandbox"
	"fleet/internal/sandbox/sandboxtest"
)

const clientSecret, userPassword = "the client's secret", "the user's password"

// issuer is an OpenID provider with one client, "fleet", and one user, "ops".
type issuer struct {
	url, authority string
	key            *rsa.PrivateKey

	mu       sync.Mutex
	lifetime time.Duration
	tokens   []string
	expiry   time.Time
}

func newIssuer(t *testing.T) *issuer {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	i := &issuer{key: key, lifetime: time.Hour}
	i.url, i.authority = serveTLS(t, i)
	return i
}

func (i *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	self, answer := "https://"+r.Host, json.NewEncoder(w)
	client, secret, _ := r.BasicAuth()
	switch {
	case r.URL.Path == "/.well-known/openid-configuration":
		_ = answer.Encode(map[string]string{"issuer": self, "token_endpoint": self + "/token", "jwks_uri": self + "/keys"})
	case r.URL.Path == "/keys":
		_, _ = fmt.Fprintf(w, `{"keys": [{"kty": "RSA", "alg": "RS256", "e": "AQAB", "n": %q}]}`, base64.RawURLEncoding.EncodeToString(i.key.N.Bytes()))
	case client != "fleet" || secret != "the+client%27s+secret": // OAuth escapes it first
		http.Error(w, "", http.StatusUnauthorized)
	case r.FormValue("grant_type") == "client_credentials":
		_ = answer.Encode(map[string]string{"access_token": i.sign(self, "robot")})
	case r.FormValue("username") == "ops" && r.FormValue("password") == userPassword && r.FormValue("scope") == "openid groups":
		_ = answer.Encode(map[string]string{"access_token": "not for Kubernetes", "id_token": i.sign(self, "ops")})
	default:
		http.Error(w, "", http.StatusBadRequest)
	}
}

func (i *issuer) sign(self, subject string) string {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.expiry = time.Now().Add(i.lifetime)
	token, _ := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer: self, Subject: subject, Audience: []string{"fleet"}, ExpiresAt: jwt.NewNumericDate(i.expiry), ID: rand.Text(),
	}).SignedString(i.key)
	i.tokens = append(i.tokens, token)
	return token
}

// restart returns the tokens given since it was last called, and sets the lifetime of the next.
func (i *issuer) restart(lifetime time.Duration) (tokens []string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	tokens, i.tokens, i.lifetime = i.tokens, nil, lifetime
	return tokens
}

// outlive returns when every token given so far has expired.
func (i *issuer) outlive() {
	i.mu.Lock()
	expiry := i.expiry
	i.mu.Unlock()
	time.Sleep(time.Until(expiry))
}

func TestOIDC(t *testing.T) {
	t.Parallel()
	provider := newIssuer(t)
	authority := filepath.Join(t.TempDir(), "issuer.pem")
	require.NoError(t, os.WriteFile(authority, []byte(provider.authority), 0o600))
	a := fleettest.NewCluster(t, sandboxtest.Start(t, sandbox.Options{Names: []string{"a"}, APIServerArgs: []string{
		"--oidc-issuer-url=" + provider.url, "--oidc-client-id=fleet", "--oidc-ca-file=" + authority, "--oidc-username-prefix=oidc:",
	}}).Clusters[0])
	a.Create(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: oidc}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: User, name: "oidc:ops"}, {kind: User, name: "oidc:robot"}]`)

	proxy := fleettest.NewProxy(t, a.Config)
	p := fleettest.New(t, fleettest.StandIns)
	p.WriteFile("ca.pem", string(proxy.Config.CAData)+provider.authority)
	p.Env = []string{"SECRET=" + clientSecret, "PASSWORD=" + userPassword}
	with := func(user string) {
		authenticate(p, "{oidc: {masterUrl: %q, identityProviderUrl: %q, caCertificate: {$file: ca.pem}, clientId: fleet, clientSecret: {$env: SECRET}, %s}}",
			proxy.Config.Host, provider.url, user)
	}

	with("username: ops, password: not-the-password")
	refused := p.JSON(1, "preview")
	assert.Contains(t, refused.Cluster("a").Reason, "logging in at "+provider.url+": 40")
	assert.NotContains(t, refused.Stdout+refused.Stderr, "not-the-password")

	with("")
	// The API server fetches the issuer's keys some time after it is ready.
	for deadline := time.Now().Add(time.Minute); p.Run("preview").Code != 0 && time.Now().Before(deadline); {
		time.Sleep(time.Second)
	}
	provider.restart(time.Hour)
	p.JSON(0, "preview").Requires("a pending")
	assert.Len(t, provider.restart(3*time.Second), 1, "one login serves a run")

	// Helm's write of the Deployment is held until its token has expired, and is then refused.
	var once sync.Once
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request) (refused bool) {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/deployments") && !r.URL.Query().Has("dryRun") {
			once.Do(func() {
				provider.outlive()
				w.WriteHeader(http.StatusUnauthorized) // the real server remembers a good token for 10 s more
				refused = true
			})
		}
		return refused
	})
	with("username: ops, password: {$env: PASSWORD}, scopes: [groups]")
	result := p.JSON(0, "up").Requires("a changed")
	tokens := provider.restart(time.Hour)
	assert.Greater(t, len(tokens), 1)
	assert.Equal(t, 1, a.Revision("coredns"))
	assertKept(t, p, result, append(tokens, clientSecret, userPassword)...)
}
