package connections

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"fleet/internal/fleettest"
)

// The issuer is a stand-in that takes each refresh token once. A proxy before
// each API server stands in for its check of the ID token.
func TestARotatedRefreshTokenIsKept(t *testing.T) {
	t.Parallel()
	token := func(life time.Duration) string {
		signed, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.RegisteredClaims{ExpiresAt: jwt.NewNumericDate(time.Now().Add(life))}).SignedString([]byte("key"))
		require.NoError(t, err)
		return signed
	}
	expired, fresh := token(-time.Hour), token(time.Hour)
	var mu sync.Mutex
	unspent := map[string]bool{"ops-refresh": true, "dev-refresh": true}
	issuer, authority := serveTLS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		switch given := r.FormValue("refresh_token"); {
		case r.URL.Path != "/token":
			_ = json.NewEncoder(w).Encode(map[string]string{"token_endpoint": "https://" + r.Host + "/token"})
		case unspent[given]:
			delete(unspent, given)
			_ = json.NewEncoder(w).Encode(map[string]string{"access_token": "unused", "id_token": fresh, "refresh_token": given + "-rotated"})
		default:
			t.Errorf("the refresh token %q is spent", given)
			w.WriteHeader(http.StatusBadRequest)
		}
	}))

	p, users := fleettest.New(t, fleettest.StandIns, "a", "b", "c"), map[string]string{"a": "ops", "b": "ops", "c": "dev"}
	p.Configure(dnsOnly)
	var clusters, contexts, logins string
	for name, cluster := range p.Clusters {
		proxy := fleettest.NewProxy(t, cluster.Config)
		proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Header.Get("Authorization") == "Bearer "+fresh {
				r.Header.Set("Authorization", "Bearer "+cluster.Config.BearerToken)
			}
			return false
		})
		clusters += fmt.Sprintf("- {name: %s, cluster: {server: %q, certificate-authority-data: %s}}\n", name, proxy.Config.Host, base64.StdEncoding.EncodeToString(proxy.Config.CAData))
		contexts += fmt.Sprintf("- {name: %s, context: {cluster: %[1]s, user: %s}}\n", name, users[name])
	}
	for _, user := range []string{"ops", "dev"} {
		logins += fmt.Sprintf("- {name: %s, user: {auth-provider: {name: oidc, config: {refresh-token: %[1]s-refresh, id-token: %s, client-id: fleet, idp-issuer-url: %q, idp-certificate-authority-data: %s}}}}\n",
			user, expired, issuer, base64.StdEncoding.EncodeToString([]byte(authority)))
	}
	shared := "clusters:\n" + clusters + "contexts:\n" + contexts
	p.WriteFile("kubeconfig", shared)
	p.WriteFile("users", "users:\n"+logins)
	p.Env = []string{"KUBECONFIG=" + p.Path("kubeconfig") + string(os.PathListSeparator) + p.Path("users")}

	for range 2 {
		p.JSON(0, "preview").Requires("a pending, b pending, c pending")
	}
	saved, err := clientcmd.LoadFromFile(p.Path("users"))
	require.NoError(t, err)
	for _, user := range []string{"ops", "dev"} {
		assert.Equal(t, user+"-refresh-rotated", saved.AuthInfos[user].AuthProvider.Config["refresh-token"])
	}
	assert.Equal(t, shared, p.ReadFile("kubeconfig"), "only the file that defines the users is written")
}
