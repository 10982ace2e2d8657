package charts

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"fleet/internal/fleettest"
	"fleet/internal/plan"
	"fleet/internal/sandbox"
)

func TestWhatAChartMakesUpIsNoChangeAndIsNeverShown(t *testing.T) {
	p := oneCluster(t)
	settings, password := fleettest.Ref("ConfigMap", "keys", "settings"), fleettest.Ref("Secret", "keys", "password")
	var made, printed []string
	note := func() {
		made = append(made, p.Field(settings, "data", "ca").(string)[200:260])
		words := strings.Fields(p.Field(settings, "data", "settings").(string))
		made = append(made, words[3], words[5], base64.StdEncoding.EncodeToString([]byte(words[3])))
	}
	run := func(args ...string) *fleettest.Result {
		result := p.JSON(0, args...)
		printed = append(printed, result.Stdout+result.Stderr)
		return result
	}
	p.WriteFile("post", "#!/bin/sh\ncat\n")
	require.NoError(t, os.Chmod(p.Path("post"), 0o700))
	use := func(level string) {
		p.has("keys: {helmOptions: {chart: own/keys, postrender: ./post, values: {level: " + level + "}}}")
	}
	use("info")
	run("up", "--full")
	note()
	kept := p.Field(password, "data", "password")
	p.rests()

	use("debug")
	changes := run("preview", "--full", "--out", "plan.json").Addon("a", "keys").Changes
	require.Equal(t, []string{"update ConfigMap settings"}, changed(changes), "the password is looked up, and stays")
	shown := map[string]string{}
	for _, field := range changes[0].Fields {
		shown[field.Path] = fmt.Sprint(field.To, field.Lines)
	}
	assert.Equal(t, "(generated)[]", shown["data.ca"])
	assert.Contains(t, shown["data.settings"], "+level debug")
	run("up", "--plan", "plan.json").Requires("a changed")
	note()
	assert.Equal(t, kept, p.Field(password, "data", "password"))
	p.rests()

	was := p.Field(settings, "data")
	p.Edit(settings, "{data: {ca: null, settings: by hand}}")
	assert.Equal(t, plan.Drifted, run("up", "--full").Addon("a", "keys").State)
	assert.Equal(t, was, p.Field(settings, "data"), "a repair brings back the very keys")
	assert.NotEmpty(t, run("rollback", "--all", "--full").Addon("a", "keys").Changes)

	for _, key := range made {
		assert.NotContains(t, strings.Join(printed, "")+p.ReadFile("plan.json")+fmt.Sprint(p.Record()), key)
	}
}

func TestAChartThatCantBeRenderedWithoutItsCluster(t *testing.T) {
	p := oneCluster(t)
	p.WriteFile("own/raw/templates/needs.yaml", `{{- if not (.Capabilities.APIVersions.Has "example.com/v1/Widget") }}{{ fail "install the CRD" }}{{ end }}
{{- if not (lookup "v1" "Namespace" "" "kube-system") }}{{ fail "this is no cluster" }}{{ end }}`)
	p.has(addon("operator", "operator", ""), raw("picky", "a: "+configMap("a", "")))
	assert.Contains(t, p.JSON(0, "validate").Addon("a", "picky").Skipped, "looks up")
	p.up()
	p.rests()
}

func TestCRDsOfTheFolder(t *testing.T) {
	p := oneCluster(t)
	const file = "own/operator/crds/widgets.yaml"
	original := p.ReadFile(file)
	p.Create(strings.Replace(original, "size: {type: integer, default: 1}", "size: {type: number}", 1))
	p.has(addon("operator", "operator", ""))
	assert.Contains(t, p.JSON(1, "up").Requires("a blocked").Cluster("a").Reason, "skipCrds", "somebody else's CRD is not written over")
	p.JSON(0, "adopt", "--all", "--yes").Requires("a changed")
	schema := func() string { return fmt.Sprint(p.Field(widgets, "spec", "versions")) }
	right := schema()
	assert.Contains(t, right, "type:integer")
	p.rests()

	p.Edit(widgets, "[{op: remove, path: /spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/note}]")
	p.Delete(gadgets)
	assert.ElementsMatch(t, []string{"update CustomResourceDefinition widgets.example.com", "create CustomResourceDefinition gadgets.example.com"},
		changed(p.up().Addon("a", "operator").Drift))
	assert.Equal(t, right, schema())
	p.Delete(widgets)
	p.up()
	assert.NotNil(t, p.Get(ref("example.com/v1", "Widget", "operator/main")), "its objects come back in the same run")
	assert.Equal(t, 1, p.revision("operator", "operator"))

	p.WriteFile(file, strings.Replace(original, "name: v1\n", "name: v2\n", 1))
	p.replace("own/operator/templates/operator.yaml", "apiVersion: example.com/v1", "apiVersion: example.com/v2")
	assert.Contains(t, p.blocked("operator", "drops-stored-version").Cause, "version v1")
	p.WriteFile(file, strings.Replace(p.ReadFile(file), "  versions:\n", "  versions:\n    - {name: v1, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}\n", 1))
	p.up()

	// The old chart has no v2, in which the cluster now stores.
	p.JSON(0, "rollback", "--all")
	p.JSON(0, "unhold", "--all")
	p.WriteFile(file, original)
	p.replace("own/operator/templates/operator.yaml", "apiVersion: example.com/v2", "apiVersion: example.com/v1")
	assert.Contains(t, fmt.Sprint(p.JSON(0, "up").Warnings), "is left as it is")

	p.has(addon("operator", "operator", "agent: {enabled: false}"))
	p.blocked("operator", "drops-stored-version")
}

func TestChangesThatLoseDataOrCantBeMade(t *testing.T) {
	p := oneCluster(t)
	all := map[string]string{
		"claim": "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}",
		"space": "{apiVersion: v1, kind: Namespace, metadata: {name: tenants}}",
		"own":   "{apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {own: 'yes'}}}",
		"crd":   p.asJSON(p.ReadFile("own/operator/crds/widgets.yaml")),
		"set":   workload("StatefulSet", "db", "1", "serviceName: db"),
		"job":   "{apiVersion: batch/v1, kind: Job, metadata: {name: seed}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: 'seed:1'}]}}}}",
		"once":  "{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}",
		"cert":  "{apiVersion: v1, kind: Secret, metadata: {name: cert}}",
	}
	const widget = "objects: {w: {apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {zone: %s}}}"
	use := func(key, text string, settings ...string) {
		var manifests []string
		for name, object := range all {
			if name == key {
				object = text
			}
			if object != "" {
				manifests = append(manifests, name+": "+object)
			}
		}
		p.has(with(raw("store", manifests...), append(settings, fmt.Sprintf(widget, map[bool]string{true: text, false: "a"}[key == "zone"]))...))
	}
	use("", "")
	p.up()
	require.Eventually(t, func() bool { return p.Get(ref("batch/v1", "Job", "store/once")) == nil }, time.Minute, 50*time.Millisecond)
	p.EditAs("cert-controller", fleettest.Ref("Secret", "store", "cert"), "{stringData: {tls.key: made-by-the-operator}}")
	p.rests() // neither a Job that has expired nor the data of an empty Secret is drift

	for _, row := range [][4]string{
		{"claim", "", "deletes-volume", "PersistentVolumeClaim data"},
		{"space", "", "deletes-namespace", "Namespace tenants"},
		{"set", workload("StatefulSet", "db", "1", "serviceName: other"), "immutable-field", "spec.serviceName"},
		{"job", strings.Replace(all["job"], "seed:1", "seed:2", 1), "immutable-field", "containers[a].image"},
		{"zone", "b", "immutable-field", "spec.zone"},
	} {
		use(row[0], row[1])
		assert.Contains(t, p.blocked("store", row[2]).Cause, row[3])
	}
	use("crd", "")
	assert.Contains(t, p.blocked("store", "deletes-objects").Cause, "store/w")
	assert.Equal(t, 1, p.revision("store", "store"))

	// A change that fails is rolled back, and what it has made to hold data stays.
	claim := fleettest.Ref("PersistentVolumeClaim", "store", "more")
	all["more"] = strings.Replace(all["claim"], "name: data", "name: more", 1)
	use("set", workload("StatefulSet", "db", sandbox.TagCrashLoop, "serviceName: db"))
	reason := p.JSON(1, "up").Requires("a rolledBack").Cluster("a").Reason
	assert.Contains(t, reason, "pod db-0 is in CrashLoopBackOff")
	assert.NotNil(t, p.Get(claim))
	assert.EqualValues(t, 1, p.Field(ref("apps/v1", "StatefulSet", "store/db"), "status", "readyReplicas"))

	delete(all, "more")
	use("claim", "", "allow: [deletes-volume]")
	p.up()
	require.Eventually(t, func() bool { return p.Get(fleettest.Ref("PersistentVolumeClaim", "store", "data")) == nil }, time.Minute, 50*time.Millisecond)
	assert.Contains(t, p.JSON(1, "destroy", "--all", "--yes").Cluster("a").Reason, "pass --delete-data")
}

func (p project) asJSON(text string) string {
	converted, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(p.T, err)
	return string(converted)
}

func TestAFailureIsToldInThePodsWords(t *testing.T) {
	p := oneCluster(t)
	p.has(addon("operator", "operator", "")).up()
	for values, reason := range map[string]string{
		"hookImage: 'migrate:crash-loop'":            "the hook Job operator-migrate: pod operator-migrate-",
		"agent: {image: {tag: no-such-image}}":       "DaemonSet operator-agent: pod operator-agent-",
		"image: {tag: " + sandbox.TagCrashLoop + "}": "simulated crash",
	} {
		p.has(addon("operator", "operator", values))
		assert.Contains(t, p.JSON(1, "up").Requires("a rolledBack").Cluster("a").Reason, reason)
	}
	p.has(addon("operator", "operator", "port: 444"))
	assert.Contains(t, p.JSON(1, "up", "--timeout", "8s").Requires("a rolledBack").Cluster("a").Reason, "APIService v1.metrics.example.com is not available")
}

func TestTheFilesOwnProbes(t *testing.T) {
	p := oneCluster(t)
	p.WriteFile("smoke", `#!/bin/sh
cp "$KUBECONFIG" "seen-$FLEET_CLUSTER"
while [ -e wait ]; do sleep 0.05; done
[ ! -e fail ] || { echo "the page is blank"; exit 3; }`)
	require.NoError(t, os.Chmod(p.Path("smoke"), 0o700))
	use := func(replicas, expression string) {
		p.has(addon("operator", "operator", "replicas: "+replicas, "probe: {exec: [./smoke], ready: [{kind: Deployment, expression: '"+expression+"'}]}"))
	}
	use("1", "status.availableReplicas >= 1")
	p.WriteFile("wait", "")
	var access *rest.Config
	go func() { // stands in for the program, while that waits
		defer func() { assert.NoError(t, os.Remove(p.Path("wait"))) }()
		assert.EventuallyWithT(t, func(c *assert.CollectT) {
			var err error
			access, err = clientcmd.BuildConfigFromFlags("", p.Path("seen-a"))
			require.NoError(c, err)
		}, time.Minute, 20*time.Millisecond)
		maps := kubernetes.NewForConfigOrDie(access).CoreV1().ConfigMaps("operator")
		_, err := maps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "smoke"}}, metav1.CreateOptions{})
		assert.NoError(t, errors.Join(err, maps.Delete(t.Context(), "smoke", metav1.DeleteOptions{})))
	}()
	p.up()
	assert.NotContains(t, p.ReadFile("seen-a"), p.Config.BearerToken)
	assert.Nil(t, p.Get(fleettest.Ref("ConfigMap", "operator", "smoke")))

	use("2", "status.availableReplicas == 1")
	assert.Contains(t, p.JSON(1, "up", "--timeout", "5s").Requires("a rolledBack").Cluster("a").Reason, "to meet status.availableReplicas == 1")
	use("3", "status.availableReplicas >= 1")
	p.WriteFile("fail", "")
	assert.Contains(t, p.JSON(1, "up").Requires("a rolledBack").Cluster("a").Reason, "probe.exec smoke failed: exit status 3: the page is blank")
	assert.EqualValues(t, 1, p.Field(operator, "spec", "replicas"))
}
