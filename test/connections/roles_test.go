package connections

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"fleet/internal/adopt/layouts"
	"fleet/internal/fleettest"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/sandbox"
)

// grant applies a file of examples/rbac as its comment says, and returns its account's token.
func grant(t *testing.T, c *fleettest.Cluster, file string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(fleettest.Root(), "examples", "rbac", file))
	require.NoError(t, err)
	objects, err := manifest.Parse(string(text))
	require.NoError(t, err)
	for _, namespace := range []string{kube.Namespace, "cert-manager"} {
		require.NoError(t, c.Client.EnsureNamespace(t.Context(), namespace))
	}
	c.Create(string(text))
	request, err := c.Client.Typed().CoreV1().ServiceAccounts(kube.Namespace).
		CreateToken(t.Context(), objects.OfKind("ServiceAccount")[0].Name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	require.NoError(t, err)

	// The file's last binding is the last to reach the authorizer.
	account := clientAs(t, c, request.Status.Token)
	require.Eventually(t, func() bool {
		_, err := account.Typed().CoordinationV1().Leases(kube.Namespace).Get(t.Context(), "none", metav1.GetOptions{})
		return err != nil && strings.Contains(err.Error(), "not found")
	}, time.Minute, 20*time.Millisecond)
	return request.Status.Token
}

func withToken(config *rest.Config, token string) *rest.Config {
	config = rest.CopyConfig(config)
	config.BearerToken = token
	return config
}

func clientAs(t *testing.T, c *fleettest.Cluster, token string) *kube.Client {
	client, err := kube.New(withToken(c.Config, token))
	require.NoError(t, err)
	return client
}

func TestTheDocumentedRoles(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		proxy := fleettest.NewProxy(t, a.Config)
		reader, writer := grant(t, a, "read-only.yaml"), grant(t, a, "write.yaml")
		as := func(token string) *fleettest.Project {
			p.Connect(map[string]*rest.Config{"a": withToken(proxy.Config, token)})
			proxy.Requests()
			p.Env = []string{"FLEET_STATE_BACKEND=file://" + p.Path("state")}
			if token == writer { // a reader needs no key to the state
				p.Env = append(p.Env, "PULUMI_CONFIG_PASSPHRASE=the-passphrase")
			}
			return p
		}
		configure := func(coredns string) {
			p.Configure(`
addons:
  coredns: ` + coredns + `
  certManager:
    probe: {issue: true}
    clusterIssuers: {own: {selfSigned: {}}}
    issuerSecrets: {dns: {token: not-much-of-a-secret}}`)
		}
		configure("{}")

		preview := as(reader).JSON(2, "preview", "--detailed-exitcode", "--out", "plan.json").Requires("a pending")
		assert.Empty(t, proxy.Writes())
		assert.NotContains(t, preview.Stdout, "forbidden")

		as(reader).Env = nil // with a state that it can write, it gets as far as the cluster
		reason := p.JSON(1, "up").Cluster("a").Reason
		for _, missing := range []string{"create, update leases.coordination.k8s.io in fleet-system", "create, delete, patch deployments.apps in kube-system", "create pods/portforward"} {
			assert.Contains(t, reason, missing)
		}
		assert.Empty(t, slices.DeleteFunc(proxy.Writes(), isAccessReview), "what is missing is named before any write")

		as(writer).JSON(0, "up", "--plan", "plan.json").Requires("a changed")
		a.Edit(fleettest.Ref("ConfigMap", "kube-system", "coredns"), "{data: {Corefile: '.:53 {}'}}")
		status := as(reader).Run("status")
		assert.Contains(t, status.Stdout, string(plan.Drifted))
		assert.NotContains(t, status.Stdout+status.Stderr, "forbidden")
		p.JSON(0, "history", "a")
		p.JSON(0, "outputs")
		assert.Equal(t, plan.InSync, p.JSON(0, "preview").Addon("a", "certManager").State)
		assert.Empty(t, proxy.Writes())

		configure("{replicaCount: 3}")
		as(writer).JSON(0, "up").Requires("a changed")
		p.JSON(0, "rollback", "--all").Requires("a changed")
		assert.EqualValues(t, 2, a.Field(fleettest.Ref("Deployment", "kube-system", "coredns"), "spec", "replicas"))
		p.JSON(0, "unhold", "--all")
		configure("{image: {tag: " + sandbox.TagCrashLoop + "}}")
		assert.Contains(t, p.JSON(1, "up").Requires("a failed").Cluster("a").Reason, "failed its trial")
		configure("{probe: {trial: false}, image: {tag: " + sandbox.TagCrashLoop + "}}")
		p.JSON(1, "up", "--retry").Requires("a rolledBack")

		p.JSON(0, "destroy", "--all", "--remove-dns", "--yes").Requires("a changed")
		assert.Nil(t, a.Release("coredns"))
		assert.Nil(t, a.Release("certManager"))

		_, err := clientAs(t, a, writer).Typed().CoreV1().Secrets("default").List(t.Context(), metav1.ListOptions{})
		assert.ErrorContains(t, err, "forbidden", "the role is narrower than cluster-admin")
	})
}

func TestARoleThatMayNotRunATrial(t *testing.T) {
	t.Parallel()
	p, a := oneCluster(t)
	configure := func(settings string) {
		p.Configure("addons: {certManager: {enabled: false}, coredns: {" + settings + "}}")
	}
	configure("")
	p.JSON(0, "up")
	writer := grant(t, a, "write.yaml")
	roles := a.Client.Typed().RbacV1().ClusterRoles()
	role, err := roles.Get(t.Context(), "fleet-write-releases", metav1.GetOptions{})
	require.NoError(t, err)
	for i, rule := range role.Rules {
		if slices.Contains(rule.Resources, "pods") {
			role.Rules[i].Verbs = []string{"get", "list"}
		}
	}
	_, err = roles.Update(t.Context(), role, metav1.UpdateOptions{})
	require.NoError(t, err)
	needs := &kube.Needs{}
	needs.Add("", "pods", "kube-system", "create")
	require.Eventually(t, func() bool { return clientAs(t, a, writer).CheckAccess(t.Context(), needs) != nil }, time.Minute, 20*time.Millisecond)
	proxy := fleettest.NewProxy(t, a.Config)
	p.Connect(map[string]*rest.Config{"a": withToken(proxy.Config, writer)})

	configure("podLabels: {a: b}")
	assert.Contains(t, p.JSON(1, "up").Requires("a blocked").Cluster("a").Reason, "create, delete pods in kube-system")
	assert.Empty(t, slices.DeleteFunc(proxy.Writes(), isAccessReview))

	configure("podLabels: {a: b}, probe: {trial: false}")
	assert.Contains(t, strings.Join(p.JSON(0, "up").Requires("a changed").Warnings, "\n"), "only on their own loopback addresses")
}

func TestTheReadingRoleSeesWhatIsNotFleets(t *testing.T) {
	t.Parallel()
	p, a := oneCluster(t)
	layouts.Kubeadm(t).Apply(t, a.Config)
	reader := withToken(a.Config, grant(t, a, "read-only.yaml"))
	byAdministrator := p.JSON(1, "preview").Addon("a", "coredns")
	assert.Equal(t, plan.Unmanaged, byAdministrator.State)
	adoption := p.JSON(1, "adopt", "--all", "--dry-run").Addon("a", "coredns")
	assert.NotEmpty(t, adoption.Suggested)

	p.Connect(map[string]*rest.Config{"a": reader})
	assert.Equal(t, byAdministrator, p.JSON(1, "preview").Addon("a", "coredns"))
	assert.Equal(t, adoption, p.JSON(1, "adopt", "--all", "--dry-run").Addon("a", "coredns"))
}

func isAccessReview(request string) bool {
	return strings.Contains(request, "selfsubjectaccessreviews")
}

// Without these two verbs the API server refuses the chart's roles in the middle of the install.
func TestEscalateAndBindAreNamedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	p, a := oneCluster(t)
	p.Configure(dnsOnly)
	proxy := fleettest.NewProxy(t, a.Config)
	p.Connect(map[string]*rest.Config{"a": withToken(proxy.Config, grant(t, a, "write.yaml"))})
	a.Edit(fleettest.Ref("ClusterRole", "", "fleet-write"),
		"[{op: test, path: /rules/9/verbs, value: [bind, escalate]}, {op: remove, path: /rules/9}]")

	assert.Contains(t, p.JSON(1, "up").Cluster("a").Reason, "bind, escalate clusterroles")
	assert.Empty(t, slices.DeleteFunc(proxy.Writes(), isAccessReview))

	// Kubernetes asks for neither where the account holds all that the chart's role grants.
	a.Edit(fleettest.Ref("ClusterRole", "", "fleet-write"),
		"[{op: add, path: /rules/-, value: {apiGroups: ['', discovery.k8s.io], resources: ['*'], verbs: [get, list, watch]}}]")
	p.JSON(0, "up").Requires("a changed")
}
