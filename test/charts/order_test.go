package charts

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/plan"
	"fleet/internal/sandbox"
)

const aGadget = "g: {apiVersion: example.com/v1, kind: Gadget, metadata: {name: g}}"

func TestAKindThatAnotherAddonBrings(t *testing.T) {
	p := oneCluster(t)
	p.has(raw("app", aGadget), addon("operator", "operator", ""))
	assert.Contains(t, p.blocked("app", "kind-not-served").Fix, "needs: [operator]")

	p.has(with(raw("app", aGadget), "needs: [operator]", "objects: {w: {apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}}"), addon("operator", "operator", ""))
	assert.Empty(t, p.JSON(0, "preview").Requires("a pending").Addon("a", "app").Findings)
	assert.Contains(t, p.JSON(1, "up", "--addon", "app").Requires("a blocked").Cluster("a").Reason, "kind-not-served")
	p.up()
	assert.NotNil(t, p.Get(ref("example.com/v1", "Widget", "app/w")))
	p.rests()

	assert.Contains(t, p.JSON(1, "destroy", "--all", "--yes", "--addon", "operator").Cluster("a").Reason, "needed by app")
	p.proxy.Requests()
	p.JSON(0, "destroy", "--all", "--yes")
	var order []string
	for _, write := range p.proxy.Writes() {
		if _, release, is := strings.Cut(write, "/secrets/sh.helm.release.v1."); is && strings.HasPrefix(write, "DELETE") {
			order = append(order, strings.Split(release, ".")[0])
		}
	}
	assert.Equal(t, []string{"app", "operator"}, order)
}

func TestAFailureHoldsBackWhatNeedsItAndTheOtherClusters(t *testing.T) {
	t.Parallel()
	p := newProject(t, fleettest.StandIns, "a", "b")
	use := func(tag, value string) {
		p.has(
			raw("base", "d: "+workload("Deployment", "base", tag, "")),
			with(raw("child", "c: "+configMap("c", "v: "+value)), "needs: [base]"),
			raw("other", "c: "+configMap("c", "v: "+value)))
	}
	value := func(cluster, namespace string) any {
		return p.Clusters[cluster].Field(fleettest.Ref("ConfigMap", namespace, "c"), "data", "v")
	}
	use("1", "one")
	assert.Contains(t, p.JSON(1, "up", "--addon", "child").Cluster("a").Reason, "it needs base, which is absent; add --addon base")
	p.JSON(0, "up").Requires("a changed, b changed")

	use(sandbox.TagCrashLoop, "two")
	result := p.JSON(1, "up").Requires("a rolledBack, b skipped")
	assert.Equal(t, "it needs base, which failed", result.Addon("a", "child").Skipped)
	assert.Equal(t, []any{"one", "two", "one"}, []any{value("a", "child"), value("a", "other"), value("b", "other")})
	assert.Equal(t, "it needs base, which is blocked", p.JSON(1, "up").Addon("a", "child").Skipped)

	use("1", "two")
	p.JSON(0, "up").Requires("a changed, b changed")
	assert.Equal(t, []any{"two", "two"}, []any{value("a", "child"), value("b", "child")})
	assert.Equal(t, 2, p.Record().Format, "three add-ons take more than one Secret")
}

func TestAChartThatCantBeHadLeavesDNSToBeRepaired(t *testing.T) {
	p := oneCluster(t)
	p.has("coredns: {}", raw("app", "c: "+configMap("c", ""))).up()
	corefile := fleettest.Ref("ConfigMap", "kube-system", "coredns")
	right := p.Field(corefile, "data")
	p.Edit(corefile, "{data: {Corefile: '.:53 {}'}}")
	require.NoError(t, os.RemoveAll(p.Path("own/raw/Chart.yaml")))

	result := p.JSON(1, "reconcile").Requires("a blocked")
	assert.Contains(t, result.Cluster("a").Reason, "app: chart ")
	assert.Equal(t, plan.Unknown, result.Addon("a", "app").State)
	assert.Equal(t, right, p.Field(corefile, "data"))
	assert.Equal(t, "deployed 1", statusOf(p.JSON(0, "outputs").Addon("a", "app")))
}

func TestTwoAddonsWithOneObject(t *testing.T) {
	p := oneCluster(t)
	const role = "r: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: shared}}"
	p.has(raw("one", role, "c: "+configMap("c", "")), raw("two", role, "c: "+configMap("c", "")))
	for _, command := range []string{"validate", "up"} {
		assert.Regexp(t, `one \(fleet.yaml:\d+\) and two \(fleet.yaml:\d+\) both have ClusterRole shared`, p.JSON(1, command).Cluster("a").Reason)
	}
	assert.Empty(t, p.proxy.Writes())

	object := func(value string) string {
		return "objects: {c: {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: default}, data: {v: " + value + "}}}"
	}
	p.has(with(raw("one"), object("one"))).up()
	p.has(with(raw("one"), object("one")), with(raw("two"), object("two")))
	assert.Contains(t, p.JSON(1, "up", "--addon", "two").Cluster("a").Reason, "one and two both have ConfigMap default/c")
}

func TestAnAddonThatLeavesTheFile(t *testing.T) {
	p := oneCluster(t)
	p.has(with(raw("old", "c: "+configMap("c", "")), "objects: {o: "+configMap("o", "")+"}")).up()
	p.has()
	assert.Equal(t, []string{"old", "old ConfigMap old/o"}, leftBehind(p.rests()))
	assert.Contains(t, p.Text(1, "destroy", "--all", "--yes", "--addon", "odl").Stderr, `there is no add-on "odl"`)
	p.JSON(0, "destroy", "--all", "--yes", "--addon", "old").Requires("a changed")
	assert.Equal(t, []string{"old ConfigMap old/o"}, leftBehind(p.rests()))
	p.JSON(0, "prune", "--all", "--yes").Requires("a changed")
	assert.Empty(t, leftBehind(p.rests()))
	assert.Nil(t, p.Get(fleettest.Ref("ConfigMap", "old", "o")))
}

func TestAChartThatAsksForALaterAddonsKind(t *testing.T) {
	p := oneCluster(t)
	p.WriteFile("own/raw/templates/optional.yaml", `{{ if .Capabilities.APIVersions.Has "example.com/v1" }}`+strings.TrimPrefix(aGadget, "g: ")+"{{ end }}")
	p.has(raw("app"), addon("operator", "operator", ""))
	assert.Contains(t, p.blocked("app", "kind-not-served").Fix, "needs: [operator]")
	p.has(with(raw("app"), "needs: [operator]"), addon("operator", "operator", "")).up()
	assert.NotNil(t, p.Get(ref("example.com/v1", "Gadget", "app/g")))

	p.WriteFile("fleet.yaml", p.ReadFile("fleet.yaml")+"imageRegistry: mirror.example.com\n")
	p.WriteFile("own/raw/templates/optional.yaml", configMap("settings", "helper: 'image=quay.io/example/helper:1'"))
	assert.Contains(t, p.blocked("app", "unmirrored-image").Cause, "quay.io/example/helper:1")
}

func TestARegistryThatMovesNothingIsToldOf(t *testing.T) {
	p := oneCluster(t)
	p.WriteFile("own/raw/templates/fixed.yaml", workload("Deployment", "fixed", "1", ""))
	p.has(raw("app")).up()
	p.WriteFile("fleet.yaml", p.ReadFile("fleet.yaml")+"imageRegistry: mirror.example.com\n")
	assert.Regexp(t, "imageRegistry doesn't reach the image example/app:1", p.rests().Warnings)
}
