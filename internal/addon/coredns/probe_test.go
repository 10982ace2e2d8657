package coredns

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fleet/internal/addon/addontest"
	"fleet/internal/probe"
	"fleet/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { os.Exit(sandboxtest.Main(m)) }

func TestVerifyAsksRealDNS(t *testing.T) {
	t.Parallel()
	addontest.OnBothCharts(t, Addon, func(t *testing.T, chart addontest.Chart) {
		c := addontest.NewCluster(t)
		target := c.Install(t, chart.Release(t, "")).Target()
		target.Names = []string{"example.com"}
		require.NoError(t, addontest.Verify(c.LeastAccount(t, target), target, time.Minute))

		target.Names = []string{"example.com", "nowhere.invalid"}
		c.AssertFails(t, target, "nowhere.invalid gave NXDOMAIN")

		broken := chart.Release(t, addontest.Raw(servers(usual("template ANY ANY cluster.local | rcode NXDOMAIN"))))
		assert.Empty(t, broken.Static())
		c.AssertFails(t, c.Install(t, broken).Target(), "kubernetes.default.svc.cluster.local gave NXDOMAIN")
	})
}

func TestVerifyOnOtherCorefiles(t *testing.T) {
	t.Parallel()
	c, chart := addontest.NewCluster(t), addontest.StandIn(t, Addon)
	install := func(values string) probe.Target {
		return c.Install(t, chart.Release(t, addontest.Raw("replicaCount: 1, "+values))).Target()
	}

	elsewhere := install(strings.NewReplacer("cluster.local", "k8s.example", "port: 53", "port: 1053, servicePort: 53").Replace(servers(usual())))
	assert.NoError(t, addontest.Verify(c.Client, elsewhere, time.Minute))

	t.Run("without permission to port-forward", func(t *testing.T) {
		rules := rbacv1.PolicyRule{APIGroups: []string{"", "apps", "discovery.k8s.io"}, Verbs: []string{"get", "list"},
			Resources: []string{"pods", "services", "deployments", "replicasets", "endpointslices"}}
		err := addontest.Verify(c.Account(t, "onlooker", rules), elsewhere, time.Minute)
		assert.ErrorIs(t, err, probe.ErrUnchecked)
		assert.True(t, apierrors.IsForbidden(err), "%v", err)
	})
	t.Run("a Corefile from outside the release", func(t *testing.T) {
		outside := elsewhere
		outside.Objects = append(elsewhere.Objects.OfKind("Service"), elsewhere.Objects.OfKind("Deployment")...)
		outside.Names = []string{"kubernetes.default.svc.k8s.example"}
		assert.NoError(t, addontest.Verify(c.Client, outside, time.Minute))
	})

	zone := install(authoritative)
	zone.Names = []string{"www.example.org"}
	assert.NoError(t, addontest.Verify(c.Client, zone, time.Minute))

	c.AssertFails(t, install(servers(usual("hosts | 192.0.2.1 kubernetes.default.svc.cluster.local"))), "gave 192.0.2.1, not the API Service's address 10.96.0.1")
	c.AssertFails(t, install("service: {selector: {nothing: here}}"), "name none of its pods")
	assert.ErrorContains(t, addontest.Verify(c.Client, install(servers(usual("cache soon later | what"))), time.Minute), "CrashLoopBackOff")
}
