package charts

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"fleet/internal/charttest"
	"fleet/internal/fleettest"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/sandbox"
)

// account applies what `fleet rbac` prints, and returns the way in with just that.
func (p project) account(flags ...string) *rest.Config {
	t := p.T
	objects, err := manifest.Parse(p.Text(0, append([]string{"rbac"}, flags...)...).Stdout)
	require.NoError(t, err)
	for _, object := range objects {
		assert.NotContains(t, object.Text, "*", object.String())
		if p.Get(object.Ref) == nil {
			p.Create(object.Text)
		}
	}
	name := objects.OfKind("ServiceAccount")[0].Name
	request, err := p.Client.Typed().CoreV1().ServiceAccounts(kube.Namespace).CreateToken(t.Context(), name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	require.NoError(t, err)
	config := rest.CopyConfig(p.proxy.Config)
	config.BearerToken = request.Status.Token
	client, err := kube.New(config)
	require.NoError(t, err)
	last := objects[len(objects)-1].Namespace // its binding is the last to reach the authorizer
	require.Eventually(t, func() bool {
		_, err := client.Typed().CoreV1().Secrets(last).List(t.Context(), metav1.ListOptions{})
		return err == nil
	}, time.Minute, 20*time.Millisecond)
	_, err = client.Typed().CoreV1().Secrets("default").List(t.Context(), metav1.ListOptions{})
	assert.ErrorContains(t, err, "forbidden")
	return config
}

func (p project) as(account *rest.Config) project {
	p.Connect(map[string]*rest.Config{"a": account})
	p.proxy.Requests()
	return p
}

func TestRunningWithJustTheRolesThatFleetPrints(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := newProject(t, charts, "a")
		const own = "n: {apiVersion: v1, kind: Namespace, metadata: {name: store}}"
		use := func(value, tag, objects string) {
			p.has(
				"coredns: {podLabels: {v: "+value+"}}", privateCA+"\n  probe: {issue: true}",
				addon("operator", "operator", "widget: {note: "+value+"}", "probe: {ready: [{kind: Widget, expression: spec.size == 1}]}"),
				addon("keys", "keys", "level: "+value),
				with(raw("store", own, "s: "+workload("StatefulSet", "db", tag, "serviceName: "+map[bool]string{false: "db", true: "other"}[tag == "other"])), "objects: {"+objects+"}"))
		}
		use("one", "1", aGadget)
		reader, writer := p.account("--read-only"), p.account()

		assert.NotContains(t, p.as(reader).JSON(0, "preview").Requires("a pending").Stdout, "forbidden")
		assert.Empty(t, p.proxy.Writes())
		assert.Contains(t, p.JSON(1, "up").Cluster("a").Reason, "the account lacks permissions")
		assert.Empty(t, p.as(writer).up().Warnings)
		p.as(reader).rests()
		assert.NotContains(t, p.JSON(0, "status").Stdout, "forbidden")
		p.JSON(0, "history", "a")
		use("one", "other", aGadget)
		p.blocked("store", "immutable-field") // with no dry run to ask

		use("two", "1", aGadget)
		p.Delete(gadgets)
		p.JSON(0, "preview").Requires("a pending")
		assert.Empty(t, p.as(writer).up().Warnings)
		p.JSON(0, "rollback", "--all").Requires("a changed")
		p.JSON(0, "unhold", "--all")
		use("one", sandbox.TagCrashLoop, "")
		assert.Equal(t, plan.Outdated, p.JSON(1, "up").Requires("a rolledBack").Addon("a", "store").State)
		p.JSON(0, "prune", "--all", "--yes").Requires("a changed")
		assert.Empty(t, p.JSON(0, "destroy", "--all", "--yes", "--remove-dns", "--addon", "coredns,certManager,operator,keys").Requires("a changed").Warnings)
		p.JSON(0, "forget", "--cluster", "a", "--yes")
		assert.Nil(t, p.Get(fleettest.Ref("Secret", kube.Namespace, "fleet.1")))
	})
}

func TestThePlatformExampleOnOfficialCharts(t *testing.T) {
	t.Parallel()
	p := newProject(t, fleettest.Official, "a")
	require.NoError(t, os.Remove(p.Path("fleet.yaml")))
	require.NoError(t, os.CopyFS(p.Dir, os.DirFS(filepath.Join(fleettest.Root(), "examples", "platform"))))
	p.Vendor(func(chart, version string) string { return charttest.Official(t, chart, version) })
	p.replace("fleet.yaml", "name: staging-1, context: staging-1", "name: a, context: a")
	p.Env = []string{"CLOUDFLARE_API_TOKEN=not-a-real-one", "FLEET_CLUSTER=a"}
	assert.Empty(t, p.JSON(0, "validate").Warnings)
	result := p.as(p.account()).up()
	assert.Empty(t, result.Warnings)
	assert.Len(t, result.Cluster("a").Addons, 7)
	p.rests()
}
