//go:build node

package node

import (
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleet/internal/fleettest"
)

func TestTheRealCertManager(t *testing.T) {
	if _, err := exec.LookPath("cert-manager-controller"); err != nil {
		t.Skip("the real cert-manager is optional: put its programs on PATH, as test/node/node names them, and set FLEET_TEST_CHARTS")
	}
	n := start(t)
	up := func(t *testing.T, settings string) outcome {
		n.Configure("clusters: [{name: a, context: a}]\naddons: {coredns: {enabled: false}, certManager: {probe: {issue: true}, " + settings + "}}")
		return n.run(t, "", "up")
	}
	n.isGood(t, up(t, ""))

	t.Run("a controller that is ready, and then crashes", func(t *testing.T) {
		o := up(t, "extraArgs: [--acme-http01-solver-resource-limits-cpu=much]")
		require.Equal(t, 1, o.code, o.output)
		assert.Contains(t, o.output, "rolled back")
		assert.Contains(t, o.output, "CrashLoopBackOff")
	})
	t.Run("a reinstall", func(t *testing.T) {
		n.isGood(t, up(t, ""))
		n.Text(0, "destroy", "--all", "--yes")
		require.Eventually(t, func() bool {
			pods, err := n.a.Client.Typed().CoreV1().Pods("cert-manager").List(t.Context(), metav1.ListOptions{})
			return err == nil && len(pods.Items) == 0
		}, time.Minute, 200*time.Millisecond)
		require.NotNil(t, n.a.Get(fleettest.Ref("Lease", "kube-system", "cert-manager-controller")))
		o := up(t, "")
		n.isGood(t, o)
		assert.Less(t, o.took, time.Minute, "which is how long the old Leases last")
	})
}
