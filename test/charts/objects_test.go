package charts

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/plan"
	"fleet/internal/sandbox"
)

const privateCA = `certManager:
  clusterIssuers: {self: {selfSigned: {}}, ca: {ca: {secretName: root}}}
  objects:
    root: {apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: root},
      spec: {isCA: true, commonName: root, secretName: root, issuerRef: {name: self, kind: ClusterIssuer}}}`

func TestAPrivateCAComesUpInOneRun(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := newProject(t, charts, "a")
		p.has(privateCA).up()
		ca := fleettest.Ref("ClusterIssuer", "", "ca")
		assert.Contains(t, fmt.Sprint(p.Field(ca, "status", "conditions")), "status:True")
		p.rests()

		// The shorthand and the manifest that it stands for are the same object.
		p.has(strings.Replace(privateCA, ", ca: {ca: {secretName: root}}", "", 1) +
			"\n    ca: {apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: ca}, spec: {ca: {secretName: root}}}")
		assert.Empty(t, leftBehind(p.rests()))

		p.has("certManager: {clusterIssuers: {self: {selfSigned: {}}}}")
		assert.Equal(t, []string{"certManager Certificate cert-manager/root", "certManager ClusterIssuer ca"}, leftBehind(p.rests()))
		assert.Len(t, p.JSON(0, "prune", "--all", "--dry-run").Requires("a pending").Addon("a", "certManager").Changes, 2)
		assert.Contains(t, p.Text(1, "prune", "--yes").Stderr, "say which clusters")
		assert.Contains(t, p.Text(1, "prune", "--all").Stderr, "--yes")
		require.NotNil(t, p.Get(ca))
		p.JSON(0, "prune", "--all", "--yes").Requires("a changed")
		assert.Nil(t, p.Get(ca))
		assert.NotNil(t, p.Get(fleettest.Ref("ClusterIssuer", "", "self")))
		assert.Empty(t, leftBehind(p.rests()))
		assert.NotContains(t, p.ReadFile(".fleet/state/.pulumi/stacks/test/a.json"), "ClusterIssuer::ca")
	})
}

func TestObjectsOfAnyKind(t *testing.T) {
	p := oneCluster(t)
	const token = "correct-horse-battery"
	p.Env = []string{"TOKEN=" + token}
	reader := "d: " + workload("Deployment", "app", "1", "", "envFrom: [{secretRef: {name: login}}]")
	objects := map[string]string{
		"login":     "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {token: {$env: TOKEN}}}",
		"own":       "{apiVersion: v1, kind: Namespace, metadata: {name: app, labels: {team: a}}}",
		"space":     "{apiVersion: v1, kind: Namespace, metadata: {name: far}}",
		"here":      "{apiVersion: v1, kind: ConfigMap, metadata: {name: same, annotations: {note: {$env: TOKEN}}}, data: {at: here}}",
		"there":     "{apiVersion: v1, kind: ConfigMap, metadata: {name: same, namespace: far}, data: {at: there, token: {$env: TOKEN}}}",
		"balancer":  "{apiVersion: v1, kind: Service, metadata: {name: lb}, spec: {type: LoadBalancer, selector: {app: none}, ports: [{port: 80}]}}",
		"companion": workload("Deployment", "companion", "1", ""),
	}
	entry := func(key string, manifests ...string) string {
		var listed []string
		for name, object := range objects {
			listed = append(listed, name+": "+object)
		}
		return with(raw(key, manifests...), "objects: {"+strings.Join(listed, ", ")+"}")
	}
	printed := p.has(entry("app", reader)).JSON(0, "up", "--full").Requires("a changed").Stdout
	here, there := fleettest.Ref("ConfigMap", "app", "same"), fleettest.Ref("ConfigMap", "far", "same")
	assert.Equal(t, []any{"here", "there"}, []any{p.Field(here, "data", "at"), p.Field(there, "data", "at")})
	assert.Nil(t, p.Field(fleettest.Ref("Service", "app", "lb"), "metadata", "annotations"))
	p.rests()

	p.Edit(there, "{data: {at: elsewhere}}")
	assert.Equal(t, []string{"update ConfigMap far/same"}, changed(p.up().Addon("a", "app").Drift))

	app := ref("apps/v1", "Deployment", "app/app")
	p.Env = []string{"TOKEN=" + token + "-staple"}
	printed += p.up().Stdout
	assert.NotNil(t, p.Field(app, "spec", "template", "metadata", "annotations"), "the pods that read the Secret are restarted")

	// A change that fails is undone whole.
	good := maps.Clone(objects)
	objects["companion"] = workload("Deployment", "companion", sandbox.TagCrashLoop, "")
	objects["here"] = strings.Replace(objects["here"], "annotations: {", "labels: {new: label}, annotations: {", 1)
	objects["added"] = configMap("added", "")
	printed += p.has(entry("app", reader)).JSON(1, "up").Requires("a rolledBack").Stdout
	assert.Nil(t, p.Field(here, "metadata", "labels"))
	assert.Nil(t, p.Get(fleettest.Ref("ConfigMap", "app", "added")))
	objects = good
	p.has(entry("app", reader)).rests()
	assert.NotContains(t, printed+p.ReadFile(".fleet/state/.pulumi/stacks/test/a.json")+fmt.Sprint(p.Record()), token)

	// One that moves to another add-on is neither in that one's way, nor left behind.
	moved := objects["there"]
	delete(objects, "there")
	delete(objects, "own")
	delete(objects, "space")
	p.has(entry("app", reader), with(raw("next"), "objects: {there: "+moved+"}"))
	p.JSON(0, "prune", "--all", "--yes", "--addon", "app").Requires("a unchanged")
	assert.Empty(t, leftBehind(p.up()))

	p.has(entry("app", reader), raw("next"))
	assert.Contains(t, p.JSON(1, "prune", "--all", "--yes").Cluster("a").Reason, "Namespace far would be deleted, and with it all that is in it; pass --delete-data")
	p.JSON(0, "hold", "--all", "--reason", "wait")
	p.JSON(0, "prune", "--all", "--yes", "--delete-data").Requires("a skipped")
	p.JSON(0, "unhold", "--all")
	p.JSON(0, "prune", "--all", "--yes", "--delete-data").Requires("a changed")
	assert.NotNil(t, p.Field(fleettest.Ref("Namespace", "", "far"), "metadata", "deletionTimestamp"))
	assert.Nil(t, p.Field(fleettest.Ref("Namespace", "", "app"), "metadata", "deletionTimestamp"), "the release lives in it")
}

func TestSomebodyElsesObjectIsNeitherWrittenNorPruned(t *testing.T) {
	p := oneCluster(t)
	theirs := "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: default}, data: {by: %s}}"
	at := fleettest.Ref("ConfigMap", "default", "c")
	p.Create(fmt.Sprintf(theirs, "them"))
	p.has(with(raw("app"), "objects: {c: "+fmt.Sprintf(theirs, "fleet")+"}"))
	assert.Equal(t, plan.Unmanaged, p.JSON(1, "up").Addon("a", "app").State)
	p.JSON(0, "adopt", "--all", "--yes")
	assert.Equal(t, "fleet", p.Field(at, "data", "by"))

	p.has(raw("app"))
	p.Delete(at)
	p.Create(fmt.Sprintf(theirs, "them"))
	p.JSON(0, "prune", "--all", "--yes").Requires("a unchanged")
	assert.Equal(t, "them", p.Field(at, "data", "by"))
}

func TestACertificateThatThePodsMountComesFirst(t *testing.T) {
	p := oneCluster(t)
	p.has(privateCA, with(raw("app", "d: "+workload("Deployment", "app", "1", "", "envFrom: [{secretRef: {name: tls}}]")),
		"objects: {c: {apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: tls}, "+
			"spec: {secretName: tls, dnsNames: [app.example.com], issuerRef: {name: ca, kind: ClusterIssuer}}}}")).up()
	p.rests()
}
