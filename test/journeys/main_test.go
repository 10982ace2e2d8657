// Package journeys tests what users do, through the binary, on real API servers.
package journeys

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { os.Exit(sandboxtest.Main(m)) }

var (
	corefile   = fleettest.Ref("ConfigMap", "kube-system", "coredns")
	dnsPods    = fleettest.Ref("Deployment", "kube-system", "coredns")
	dnsService = fleettest.Ref("Service", "kube-system", "coredns")
	controller = fleettest.Ref("Deployment", "cert-manager", "cert-manager")
	issuerCRD  = fleettest.Ref("CustomResourceDefinition", "", "issuers.cert-manager.io")
	webhook    = fleettest.Ref("ValidatingWebhookConfiguration", "", "cert-manager-webhook")
)

// dnsOnly is a file's addons with only CoreDNS, which has these settings.
func dnsOnly(settings string) string {
	return "addons: {certManager: {enabled: false}, coredns: {" + settings + "}}\n"
}

// noTrial lets a bad change to CoreDNS be written, for a test of what comes after.
const noTrial = "probe: {trial: false}, "

// breaksDNS passes every check before a change, starts, becomes ready, and answers wrongly.
const breaksDNS = `servers: [{zones: [{zone: .}], plugins: [{name: health}, {name: ready},
  {name: template, parameters: ANY ANY cluster.local, configBlock: rcode NXDOMAIN},
  {name: kubernetes, parameters: cluster.local in-addr.arpa ip6.arpa}, {name: forward, parameters: . /etc/resolv.conf}]}]`

// TestScripts runs testdata/*.txtar. Each has the charts in ./charts, and a cluster
// with the context "a" once it says `cluster`. `exit N` runs fleet and requires that exit code.
func TestScripts(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		charts.Write(t, t.TempDir()) // skips here, where there are none
		scripts, err := filepath.Glob("testdata/*.txtar")
		require.NoError(t, err)
		for _, script := range scripts {
			t.Run(strings.TrimSuffix(filepath.Base(script), ".txtar"), func(t *testing.T) { runScript(t, charts, script) })
		}
	})
}

func runScript(t *testing.T, charts fleettest.Charts, script string) {
	var cluster *fleettest.Cluster
	testscript.Run(t, testscript.Params{
		Files: []string{script},
		Setup: func(env *testscript.Env) error {
			charts.Write(t, env.WorkDir)
			env.Setenv("HOME", t.TempDir())
			env.Setenv("KUBECONFIG", filepath.Join(env.WorkDir, "no-kubeconfig"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"cluster": func(ts *testscript.TestScript, _ bool, _ []string) {
				p := fleettest.New(t, charts, "a")
				cluster = p.Clusters["a"]
				ts.Setenv("KUBECONFIG", p.Path("kubeconfig"))
			},
			"exit": func(ts *testscript.TestScript, _ bool, args []string) {
				got := "exit status 0"
				if err := ts.Exec(fleettest.Binary(t), args[2:]...); err != nil {
					got = err.Error()
				}
				if got != "exit status "+args[0] {
					ts.Fatalf("%s, not %s", got, args[0])
				}
			},
			"edit-corefile": func(_ *testscript.TestScript, _ bool, args []string) {
				text := cluster.Field(corefile, "data", "Corefile").(string)
				cluster.Edit(corefile, `{"data": {"Corefile": `+strconv.Quote(strings.Replace(text, args[0], args[1], 1))+`}}`)
			},
			"corefile": func(ts *testscript.TestScript, _ bool, _ []string) {
				_, err := ts.Stdout().Write([]byte(cluster.Field(corefile, "data", "Corefile").(string)))
				ts.Check(err)
			},
		},
	})
}
