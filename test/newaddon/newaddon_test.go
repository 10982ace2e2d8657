// Package newaddon shows that an add-on needs nothing but the interface. Its add-on exists
// only here, so the test binary also serves as fleet and as fleet's engine.
package newaddon

import (
	"log"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/addon/builtin"
	"fleet/internal/cli"
	"fleet/internal/engine"
	"fleet/internal/fleettest"
	"fleet/internal/plan"
	"fleet/internal/sandbox/sandboxtest"
	"fleet/internal/tether"
)

func TestMain(m *testing.M) {
	switch args := os.Args[1:]; {
	case tether.Program(args) != "":
		os.Exit(tether.Main(args))
	case os.Args[0] == engine.ProcessName:
		os.Exit(engine.Main(args))
	case len(args) > 0 && !strings.HasPrefix(args[0], "-test."):
		os.Exit(cli.Main(append(builtin.List(), newGreeter()), args, os.Stdin, os.Stdout, os.Stderr))
	}
	self, err := os.Executable()
	if err == nil {
		err = os.Setenv("FLEET_TEST_BINARY", self)
	}
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(sandboxtest.Main(m))
}

func TestAThirdAddonGetsAllThatFleetDoes(t *testing.T) {
	p := fleettest.New(t, fleettest.StandIns, "a")
	require.NoError(t, os.CopyFS(p.Path("charts/greeter"), os.DirFS("testdata/greeter")))
	a, config := p.Clusters["a"], fleettest.Ref("ConfigMap", "greetings", "greeter")
	configure := func(settings string) {
		p.Configure("addons: {greeter: {helmOptions: {chart: charts/greeter}, " + settings + "}}")
	}
	greeting := func() any { return a.Field(config, "data", "greeting") }

	t.Log("its settings are typed")
	configure("greting: hi")
	assert.Contains(t, p.Text(1, "validate").Stderr, `did you mean "greeting"?`)

	t.Log("it is installed beside the others, under its own component, and then rests")
	configure("greeting: hi")
	assert.Len(t, p.JSON(0, "up").Requires("a changed").Cluster("a").Addons, 3)
	assert.Equal(t, "hi", greeting())
	assert.Contains(t, p.ReadFile(".fleet/state/.pulumi/stacks/test/a.json"), "::test:addons:Greeter$kubernetes:helm.sh/v3:Release::greeter")
	assert.Equal(t, plan.InSync, p.JSON(0, "up").Requires("a unchanged").Addon("a", "greeter").State)

	t.Log("its drift is repaired")
	a.Edit(config, "{data: {greeting: yo}}")
	assert.Equal(t, 1, p.JSON(0, "reconcile").Requires("a changed").Addon("a", "greeter").Status.Revision)
	assert.Equal(t, "hi", greeting())

	t.Log("its check blocks a change, until that is waived")
	configure("greeting: hi!")
	findings := p.JSON(1, "up").Requires("a blocked").Addon("a", "greeter").Findings
	require.Len(t, findings, 1)
	assert.Equal(t, shouting, findings[0].Name)
	assert.Equal(t, "hi", greeting())
	configure("greeting: hi!, allow: [shouting]")
	p.Text(0, "validate")

	t.Log("its probe rolls a change back")
	configure("greeting: goodbye")
	assert.Contains(t, p.JSON(1, "up").Requires("a rolledBack").Cluster("a").Reason, "sends its visitors away")
	assert.Equal(t, "hi", greeting())
}
