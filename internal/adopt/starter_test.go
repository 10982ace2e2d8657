package adopt_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"fleet/internal/addon/builtin"
	"fleet/internal/adopt"
	"fleet/internal/adopt/layouts"
	"fleet/internal/config"
	"fleet/internal/kube"
	"fleet/internal/sandbox/sandboxtest"
	"fleet/internal/secret"
)

func starter(t *testing.T, contexts map[string]*rest.Config, offline bool) (fleet *config.Fleet, file, notes string) {
	t.Helper()
	t.Setenv("KUBECONFIG", sandboxtest.Kubeconfig(t, contexts))
	text, said, err := adopt.Starter(t.Context(), kube.NewConnector(secret.NewResolver()), builtin.List(), "My Clusters!", offline)
	require.NoError(t, err)
	t.Log("\n" + string(text))
	return load(t, string(text)), string(text), strings.Join(said, "\n")
}

func TestStarterNamesEveryContext(t *testing.T) {
	want := map[string]string{
		"arn:aws:eks:eu-west-1:123456789012:cluster/shop": "shop",
		"arn:aws:eks:eu-west-1:123456789012:cluster/prod": "prod-eu-west-1",
		"arn:aws:eks:us-east-1:123456789012:cluster/prod": "prod-us-east-1",
		"gke_acme-data_europe-west4-a_batch":              "batch",
		"me@edge.eu-north-1.eksctl.io":                    "edge",
		"kubernetes-admin@lab":                            "lab",
		"default/api-ocp-example-com:6443/kube:admin":     "ocp-example-com",
		"Dev": "dev", "dev": "dev-3", "dev-2": "dev-2",
		"no": "no", "1.10": "1.10", "../--x": "x", "日本": "cluster",
		"a: b # ${{ vars.c }}\n- \"d\"\u2028": "a-b-vars.c-d",
		strings.Repeat("long", 50):            strings.Repeat("long", 14),
	}
	contexts := map[string]*rest.Config{}
	for name := range want {
		contexts[name] = &rest.Config{Host: fmt.Sprintf("https://%d.invalid", len(contexts))}
	}
	contexts["z\nclusters: []"] = contexts["no"]

	fleet, _, notes := starter(t, contexts, true)
	got := map[string]string{}
	for _, cluster := range fleet.Clusters {
		got[cluster.Connection.Context] = cluster.Name
		assert.True(t, cluster.Addons[0].VersionNamed && cluster.Addons[1].VersionNamed)
	}
	assert.Equal(t, want, got)
	assert.Equal(t, "my-clusters", fleet.Name)
	assert.Contains(t, notes, "leads to the same cluster")
}

func TestStarterNeedsAContext(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	_, _, err := adopt.Starter(t.Context(), kube.NewConnector(secret.NewResolver()), builtin.List(), "acme", false)
	assert.ErrorContains(t, err, "point KUBECONFIG at")
}

func TestStarterLooksAtARealCluster(t *testing.T) {
	c := newCluster(t)
	layouts.Kubeadm(t).Apply(t, c.Config)
	crds := layouts.CertManagerCRDs(t, sandboxtest.Chart(t, "cert-manager"))
	crds.YAML = strings.ReplaceAll(crds.YAML, "v1.21.1", "v1.19.2")
	crds.Apply(t, c.Config)

	byName, expired := rest.CopyConfig(c.Config), rest.CopyConfig(c.Config)
	byName.Host, expired.BearerToken = strings.Replace(byName.Host, "127.0.0.1", "localhost", 1), "expired"
	locked := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer locked.Close()

	fleet, file, notes := starter(t, map[string]*rest.Config{"a-expired": expired, "lab": c.Config, "lab-too": byName, "locked": {Host: locked.URL}}, false)
	require.Len(t, fleet.Clusters, 2)
	lab := fleet.Clusters[0]
	assert.Equal(t, "lab", lab.Connection.Context)
	assert.Equal(t, "kubeadm", lab.Labels["distribution"])
	assert.True(t, lab.Addons[0].Enabled)
	assert.Equal(t, "v1.19.2", lab.Addons[1].Helm.Version)
	assert.Contains(t, file, "fleet adopt -c lab --addon coredns")
	assert.Contains(t, file, "# This cluster couldn't be reached")
	assert.Contains(t, notes, "locked couldn't be reached: the API server rejects")
}

// posingAs fakes a distribution: it gives another version in front of a real API server.
func posingAs(t *testing.T, cluster *rest.Config, gitVersion string) *rest.Config {
	transport, err := rest.TransportFor(cluster)
	require.NoError(t, err)
	target, err := url.Parse(cluster.Host)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = transport
	routes := http.NewServeMux()
	routes.Handle("/", proxy)
	routes.HandleFunc("/version", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintf(w, `{"gitVersion": %q}`, gitVersion) })
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL}
}

func TestStarterFitsThePlatform(t *testing.T) {
	c := newCluster(t)
	check := func(gitVersion, distribution, reason, certManagerVersion string) {
		fleet, file, _ := starter(t, map[string]*rest.Config{"it": posingAs(t, c.Config, gitVersion)}, false)
		cluster := fleet.Clusters[0]
		assert.Equal(t, distribution, cluster.Labels["distribution"], gitVersion)
		assert.Equal(t, reason == "", cluster.Addons[0].Enabled, gitVersion)
		assert.Contains(t, file, reason)
		assert.Equal(t, certManagerVersion != "", cluster.Addons[1].Enabled, gitVersion)
		if certManagerVersion != "" {
			assert.Equal(t, certManagerVersion, cluster.Addons[1].Helm.Version)
		}
	}
	check("v1.34.3", "", "", certManager.Kind().Version)
	check("v1.32.4-gke.1415000", "gke", "GKE manages this cluster's DNS", "v1.20.3")
	check("v1.24.17+rke2r1", "rke2", "RKE2 manages", "")

	eks := layouts.EKS(t)
	eks.Apply(t, c.Config)
	check("v1.31.9-eks-5d4a308", "eks", "managed by an EKS managed add-on", "v1.19.6")
	eks.Release(t, c.Config)
	check("v1.33.1-eks-5d4a308", "eks", "", certManager.Kind().Version)
}
