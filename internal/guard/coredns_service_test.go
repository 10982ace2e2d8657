package guard

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFurtherServices(t *testing.T) {
	const pods, dns = "selector: {k8s-app: coredns}, ", "ports: [{name: u, port: 53, protocol: UDP}, {name: t, port: 53}]"
	t.Parallel()
	c := newCluster(t)
	chart := standIn(t, "coredns")
	deployed := c.install(t, chart.release(t, pinned))
	for name, spec := range map[string]string{
		"no selector":        dns,
		"headless":           pods + "clusterIP: None, " + dns,
		"an external name":   "type: ExternalName, externalName: dns.example.com",
		"unlabelled metrics": pods + "ports: [{port: 9153}]",
		"another port":       pods + "ports: [{port: 8080}]",
		"other pods":         "selector: {app: other}, " + dns,
		"a load balancer":    pods + "type: LoadBalancer, ports: [{port: 53, protocol: UDP}]",
	} {
		further := parse(t, fmt.Sprintf(`{apiVersion: v1, kind: Service, spec: {%s},
  metadata: {name: a, labels: {k8s-app: kube-dns, kubernetes.io/cluster-service: "true"}}}`, spec))
		for _, isFirst := range []bool{true, false} {
			with := func(r Release) Release {
				if r.Objects = slices.Concat(r.Objects, further); isFirst {
					slices.Reverse(r.Objects)
				}
				return r
			}
			t.Run(name, func(t *testing.T) {
				for _, settings := range []string{"", pinned} {
					r := with(chart.release(t, settings))
					w, err := workloadsOf(r.Objects, r.Namespace)
					require.NoError(t, err)
					assert.Equal(t, "coredns", coreDNSOf(r.Objects, w).service.Name)
					assert.Empty(t, Static(r))
				}
				c.assertLive(t, with(deployed).over(deployed))
				c.assertLive(t, deployed.over(with(deployed)))
				assertFindings(t, Static(with(chart.release(t, raw("service: {clusterIP: 10.96.0.10, selector: {a: b}}")))), selectsNoPod)
				c.assertLive(t, with(chart.release(t, "service: {name: dns}")).over(with(deployed)), RemovesDNS, dnsAddressUnconfirmed)
			})
		}
	}

	// Of two Services that are both fit to serve, the kubelet's address says which does.
	second := parse(t, "{apiVersion: v1, kind: Service, metadata: {name: second}, spec: {clusterIP: 10.96.0.53, "+pods+dns+"}}")
	both := deployed
	both.Objects = slices.Concat(deployed.Objects, second)
	c.install(t, both)
	c.assertLive(t, deployed.over(both))
	c.with(t, "pods ask the second", kubeletConfig("10.96.0.53", "cluster.local"), func(t *testing.T) {
		c.assertLive(t, both.over(both))
		c.assertLive(t, deployed.over(both), RemovesDNS)
	})
}
