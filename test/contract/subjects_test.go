package contract

import (
	"cmp"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"

	"fleet/internal/addon/builtin"
	"fleet/internal/addon/coredns"
	"fleet/internal/chart"
	"fleet/internal/cluster"
	"fleet/internal/config"
	"fleet/internal/engine"
	"fleet/internal/fleettest"
	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/plan"
	"fleet/internal/reconcile"
	"fleet/internal/record"
	"fleet/internal/sandbox"
	"fleet/internal/secret"
	"fleet/internal/simulation"
)

type fake struct{ world *simulation.World }

func newFake() subject {
	return fake{simulation.NewWorld(&simulation.Cluster{Name: "a", Env: "default"})}
}

func (f fake) open(wanted file, goal plan.Goal) reconcile.Cluster {
	process := &simulation.Process{World: f.world, Goal: goal, Addons: simulation.BuiltIn, File: simulation.File{
		{Addon: "dns", Key: "value"}:    wanted.value,
		{Addon: "certs", Key: "issuer"}: wanted.issuer,
	}}
	return process.Open("a")
}

func (f fake) editByHand() { f.world.EditByHand("a", "dns") }
func (f fake) helmByHand() { f.world.HelmByHand("a", "dns") }
func (f fake) unhold()     { f.world.SetHolds("a") }
func (f fake) loseState()  { f.world.LoseState() }

// actual is a sandbox cluster and the real engine, wired as package cli wires them.
type actual struct {
	*fleettest.Project
	a *fleettest.Cluster
}

func newReal(t *testing.T, charts fleettest.Charts) subject {
	p := fleettest.New(t, charts, "a")
	t.Setenv("HOME", p.Home)
	t.Setenv("KUBECONFIG", p.Path("kubeconfig"))
	a := p.Clusters["a"]
	a.Create("{apiVersion: v1, kind: Namespace, metadata: {name: cert-manager}}")
	a.Create("{apiVersion: v1, kind: Secret, metadata: {name: root, namespace: cert-manager}, stringData: {tls.crt: any, tls.key: any}}")
	return actual{p, a}
}

// Each word of a file becomes the settings that do what it does on the fake.
var (
	badValues = map[string]string{
		caught:  "image: {tag: " + sandbox.TagCrashLoop + "}",
		crashes: "image: {tag: other}, probe: {names: [nowhere.invalid]}", // a trial asks only for what is answered now
		refused: "image: {tag: other}, service: {annotations: {not a key: x}}",
	}
	issuers = map[string]string{
		"one":   "selfSigned: {}",
		"two":   "ca: {secretName: root}",
		crashes: "ca: {secretName: missing}",
	}
)

func (r actual) open(wanted file, goal plan.Goal) reconcile.Cluster {
	r.Configure("addons: {coredns: {" + cmp.Or(badValues[wanted.value], "image: {tag: "+wanted.value+"}") + "}, " +
		"certManager: {clusterIssuers: {own: {" + issuers[wanted.issuer] + "}}}}")
	addons, secrets := builtin.List(), secret.NewResolver()
	fleet, err := config.Load(r.Path("fleet.yaml"), addons.Kinds())
	require.NoError(r.T, err)
	charts, err := chart.NewStore(fleet.Dir)
	require.NoError(r.T, err)
	state, err := engine.Open(r.T.Context(), engine.Options{Project: fleet.Name, Dir: fleet.Dir, Addons: addons.Kinds()})
	require.NoError(r.T, err)

	access := &cluster.Access{
		Fleet: fleet, Inspector: &inspect.Inspector{Addons: addons, Charts: charts, Secrets: secrets}, Connector: kube.NewConnector(secrets), Engine: state,
		Depth:  inspect.Depth{Compare: goal == plan.ToConverge, Changes: goal == plan.ToConverge, Drift: goal == plan.ToRollBack, Removal: goal == plan.ToDestroy},
		Losses: []string{coredns.RemovesDNS},
		Author: func() record.Audit { return record.Audit{By: "the test", At: time.Now()} },
		Say:    func(string, string) {}, Warn: func(warning string) { r.T.Log(warning) },
	}
	opened := access.Open(fleet.Clusters[0], fleet.Clusters[0].Addons)
	r.T.Cleanup(opened.Close)
	return opened
}

func (r actual) editByHand() {
	r.a.Edit(fleettest.Ref("Deployment", "kube-system", "coredns"), "{spec: {replicas: 1}}")
}

func (r actual) helmByHand() {
	loaded, err := loader.Load(r.Path("charts/coredns"))
	require.NoError(r.T, err)
	upgrade := action.NewUpgrade(r.a.Helm("kube-system"))
	upgrade.ReuseValues = true
	_, err = upgrade.Run("coredns", loaded, map[string]any{"podLabels": map[string]any{"by": "hand"}})
	require.NoError(r.T, err)
}

func (r actual) unhold() { r.JSON(0, "unhold", "-c", "a") }

func (r actual) loseState() { require.NoError(r.T, os.RemoveAll(r.Path(".fleet"))) }
