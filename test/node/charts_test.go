//go:build node

package node

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/manifest"
)

// The sandbox only simulates what kubelets and controllers make of these kinds.
func TestAnotherChartsWorkloads(t *testing.T) {
	n := start(t)
	require.NoError(t, os.CopyFS(n.Path("app"), os.DirFS("testdata/app")))
	use := func(values string) {
		n.Configure(fmt.Sprintf("clusters: [{name: a, context: a}]\n"+
			"addons: {coredns: {enabled: false}, certManager: {enabled: false}, app: {helmOptions: {chart: app, values: {%s}}}}", values))
	}
	use("")
	assert.Empty(t, n.JSON(0, "up").Requires("a changed").Warnings)

	use("store: 'echo no schema; exit 3', agent: '/busybox sleep 1d'")
	assert.Regexp(t, "pod store-0 .*exit code 3", n.JSON(1, "up").Requires("a rolledBack").Cluster("a").Reason)
	assert.EqualValues(t, 1, n.a.Field(manifest.Ref{APIVersion: "apps/v1", Kind: "StatefulSet", Namespace: "app", Name: "store"}, "status", "readyReplicas"))

	use("hook: 'exit 4'")
	assert.Regexp(t, "the hook Job migrate: .*exit code 4", n.JSON(1, "up").Requires("a rolledBack").Cluster("a").Reason)

	use("")
	require.Eventually(t, func() bool { // no pod mounts the claim, so nothing has waited for it
		return n.a.Field(fleettest.Ref("PersistentVolumeClaim", "app", "data"), "spec", "volumeName") == "disk"
	}, time.Minute, 100*time.Millisecond)
	n.JSON(0, "up").Requires("a unchanged")
}
