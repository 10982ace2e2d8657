package coredns

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/addon/addontest"
	"fleet/internal/workload"
)

func TestFurtherServices(t *testing.T) {
	const pods, dns = "selector: {k8s-app: coredns}, ", "ports: [{name: u, port: 53, protocol: UDP}, {name: t, port: 53}]"
	t.Parallel()
	c := addontest.NewCluster(t)
	chart := addontest.StandIn(t, Addon)
	deployed := c.Install(t, chart.Release(t, pinned))
	for name, spec := range map[string]string{
		"no selector":        dns,
		"headless":           pods + "clusterIP: None, " + dns,
		"an external name":   "type: ExternalName, externalName: dns.example.com",
		"unlabelled metrics": pods + "ports: [{port: 9153}]",
		"another port":       pods + "ports: [{port: 8080}]",
		"other pods":         "selector: {app: other}, " + dns,
		"a load balancer":    pods + "type: LoadBalancer, ports: [{port: 53, protocol: UDP}]",
	} {
		further := addontest.Parse(t, fmt.Sprintf(`{apiVersion: v1, kind: Service, spec: {%s},
  metadata: {name: a, labels: {k8s-app: kube-dns, kubernetes.io/cluster-service: "true"}}}`, spec))
		for _, isFirst := range []bool{true, false} {
			with := func(r addontest.Release) addontest.Release {
				if r.Objects = slices.Concat(r.Objects, further); isFirst {
					slices.Reverse(r.Objects)
				}
				return r
			}
			t.Run(name, func(t *testing.T) {
				for _, settings := range []string{"", pinned} {
					r := with(chart.Release(t, settings))
					w, err := workload.Of(r.Objects, r.Namespace)
					require.NoError(t, err)
					assert.Equal(t, "coredns", releaseOf(r.Objects, w).service.Name)
					assert.Empty(t, r.Static())
				}
				c.AssertLive(t, with(deployed).Over(deployed))
				c.AssertLive(t, deployed.Over(with(deployed)))
				addontest.AssertFindings(t, with(chart.Release(t, addontest.Raw("service: {clusterIP: 10.96.0.10, selector: {a: b}}"))).Static(), selectsNoPod)
				c.AssertLive(t, with(chart.Release(t, "service: {name: dns}")).Over(with(deployed)), RemovesDNS, dnsAddressUnconfirmed)
			})
		}
	}

	// Of two Services that are both fit to serve, the kubelet's address says which does.
	second := addontest.Parse(t, "{apiVersion: v1, kind: Service, metadata: {name: second}, spec: {clusterIP: 10.96.0.53, "+pods+dns+"}}")
	both := deployed
	both.Objects = slices.Concat(deployed.Objects, second)
	c.Install(t, both)
	c.AssertLive(t, deployed.Over(both))
	c.With(t, "pods ask the second", kubeletConfig("10.96.0.53", "cluster.local"), func(t *testing.T) {
		c.AssertLive(t, both.Over(both))
		c.AssertLive(t, deployed.Over(both), RemovesDNS)
	})
}
