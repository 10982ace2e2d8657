package charts

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/plan"
)

const claimSpec = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"

func TestWhatProgramsAddIsNoDrift(t *testing.T) {
	p := oneCluster(t)
	p.has(raw("app",
		"claim: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, "+claimSpec+"}",
		"volume: {apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /disk}}}",
		"keys: {apiVersion: v1, kind: Secret, metadata: {name: keys}, data: {given: YQ==, tls.crt: ''}}",
		"hosts: "+configMap("hosts", "given: a"))).up()
	keys, hosts := fleettest.Ref("Secret", "app", "keys"), fleettest.Ref("ConfigMap", "app", "hosts")
	p.EditAs("kube-controller-manager", fleettest.Ref("PersistentVolumeClaim", "app", "data"), "{spec: {volumeName: disk, storageClassName: standard}}")
	p.EditAs("kube-controller-manager", ref("v1", "PersistentVolume", "disk"), "{spec: {claimRef: {namespace: app, name: data}}}")
	p.EditAs("app-server", keys, "{stringData: {tls.crt: filled, admin.password: made}}")
	p.EditAs("app-server", hosts, "{data: {learned: b}}")
	p.rests()

	p.EditAs("kubectl-edit", keys, "{stringData: {typed: c}}")
	p.EditAs("app-server", hosts, "{data: {given: changed}}")
	assert.Len(t, p.up().Addon("a", "app").Drift, 2)
	assert.Len(t, p.Field(keys, "data"), 3)
	assert.Equal(t, map[string]any{"given": "a", "learned": "b"}, p.Field(hosts, "data"))
}

func TestNeitherAHookNorARepairDeletesAClaim(t *testing.T) {
	p := oneCluster(t)
	use := func(value string, settings ...string) {
		p.has(with(raw("app", "c: "+configMap("c", "v: "+value),
			"hook: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}, "+claimSpec+"}",
			"set: "+workload("StatefulSet", "db", "1", "replicas: 1, serviceName: db, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, "+
				"volumeClaimTemplates: [{metadata: {name: disk}, "+claimSpec+"}]")), settings...))
	}
	use("one")
	p.up()
	use("two")
	assert.Contains(t, p.blocked("app", "deletes-volume").Fix, "It is a hook")

	use("one")
	set := ref("apps/v1", "StatefulSet", "app/db")
	p.Edit(set, "{spec: {replicas: 2}}")
	assert.Contains(t, p.JSON(1, "reconcile").Cluster("a").Reason, "allow deletes-volume")
	assert.EqualValues(t, 2, p.Field(set, "spec", "replicas"))
	use("one", "allow: [deletes-volume]")
	p.up()
	assert.EqualValues(t, 1, p.Field(set, "spec", "replicas"))
}

func TestTheItemsOfAListAreObjectsOfTheRelease(t *testing.T) {
	p := oneCluster(t)
	use := func(items string) { p.has(raw("app", "list: {apiVersion: v1, kind: List, items: ["+items+"]}")) }
	first, second := fleettest.Ref("ConfigMap", "app", "first"), fleettest.Ref("ConfigMap", "app", "second")
	use(configMap("first", "v: a") + ", " + configMap("second", "v: a"))
	assert.Empty(t, p.up().Warnings)
	p.Edit(second, "{data: {v: b}}")
	assert.Equal(t, plan.Drifted, p.up().Addon("a", "app").State)

	use(configMap("first", "v: a"))
	assert.Equal(t, []string{"delete ConfigMap second"}, changed(p.up().Addon("a", "app").Changes))
	assert.Nil(t, p.Get(second))
	p.JSON(0, "destroy", "--all", "--yes")
	assert.Nil(t, p.Get(first))
}

func TestARenamedKeyLeavesNoReleaseBehind(t *testing.T) {
	p := oneCluster(t)
	const entry = ": {helmOptions: {chart: own/raw, name: app, namespace: app, values: {manifests: {c: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}}}}}}"
	p.has("old" + entry).up()
	p.has("new"+entry).JSON(0, "adopt", "--all", "--yes")
	assert.Empty(t, leftBehind(p.rests()))
	assert.Contains(t, p.Text(1, "destroy", "--all", "--yes", "--addon", "old").Stderr, `there is no add-on "old"`)
	assert.NotNil(t, p.Get(fleettest.Ref("ConfigMap", "app", "c")))
}

func TestAnErrorQuotesNoKeyThatTheChartLooksUp(t *testing.T) {
	p := oneCluster(t)
	const password = "zqxjkvbwpfgm"
	p.Create("{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: default}, stringData: {password: " + password + "}}")
	p.WriteFile("own/raw/files/note", `{{ dig "data" "password" "" (lookup "v1" "Secret" "default" "login") | b64dec }}`)
	p.WriteFile("own/raw/templates/widget.yaml",
		`{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {note: {{ tpl (.Files.Get "files/note") . | quote }}, {{ .Values.field }}: 2}}`)
	use := func(field string) {
		p.has(addon("operator", "operator", ""), addon("app", "raw", "field: "+field, "needs: [operator]"))
	}
	use("size")
	printed := p.JSON(0, "up", "--full").Stdout
	require.Equal(t, password, p.Field(ref("example.com/v1", "Widget", "app/w"), "spec", "note"))
	use("sise")
	result := p.JSON(1, "up", "--full")
	assert.Contains(t, result.Cluster("a").Reason, "spec.sise")
	assert.NotContains(t, printed+result.Stdout+result.Stderr+fmt.Sprint(p.Record()), password)
}

func TestARepairOutlastsTheConflictsOfARollout(t *testing.T) {
	p := oneCluster(t)
	p.has(raw("app", "c: "+configMap("c", "v: right"))).up()
	at := fleettest.Ref("ConfigMap", "app", "c")
	p.Edit(at, "{data: {v: wrong}}")
	var writes atomic.Int32
	p.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/configmaps/c") && writes.Add(1) < 10 {
			p.Edit(at, fmt.Sprintf("{metadata: {annotations: {busy: '%d'}}}", writes.Load()))
		}
		return false
	})
	p.up()
	assert.Equal(t, "right", p.Field(at, "data", "v"))
	assert.EqualValues(t, 10, writes.Load())
}
