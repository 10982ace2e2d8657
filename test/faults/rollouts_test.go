package faults

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"fleet/internal/fleettest"
)

func TestAChangeThatCutsItsClusterOffReachesOne(t *testing.T) {
	t.Parallel()
	s := newScene(t, chartsAtHand(), "b")
	s.JSON(0, "up")
	s.Configure(dnsOnly("replicaCount: 3") + "rollout: {maxFailures: 1}\nunreachable: warn")
	s.proxy.Intercept(trouble(hanging).from(isProbe))
	assert.Contains(t, s.JSON(1, "up").Requires("a failed, b skipped").Cluster("b").Reason, "could not be verified")

	t.Log("later runs don't go on either, while it is out of reach")
	assert.Contains(t, s.JSON(1, "reconcile").Requires("a skipped, b blocked").Cluster("b").Reason, "written to a and is not verified")
	s.JSON(1, "up", "-c", "b").Requires("b blocked")
	assert.Equal(t, 1, s.Clusters["b"].Revision("coredns"))

	s.proxy.Intercept(nil)
	s.hurry()
	s.JSON(0, "up").Requires("a changed, b changed")
	assert.Equal(t, 2, s.a.Revision("coredns"))
}

func TestAClusterThatHangsDelaysNoOther(t *testing.T) {
	t.Parallel()
	s := newScene(t, chartsAtHand(), "b")
	other := fleettest.NewProxy(t, s.Clusters["b"].Config)
	s.Connect(map[string]*rest.Config{"a": s.proxy.Config, "b": other.Config})

	// After its first contact, a answers nothing until b is being written to.
	written := make(chan struct{})
	var writes, givenUp atomic.Int32
	other.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if isChange(r) && writes.Add(1) == 1 {
			close(written)
		}
		return false
	})
	s.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/namespaces/kube-system") {
			return false
		}
		select {
		case <-written:
			return false
		case <-r.Context().Done():
			givenUp.Add(1)
			return true
		}
	})
	s.JSON(0, "up").Requires("a changed, b changed")
	require.Zero(t, givenUp.Load(), "b waited until fleet gave a up")
}
