package guard

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// server spells a server of the chart's. Each plugin is "NAME [PARAMETERS] [| BLOCK]".
func server(zone string, port int, plugins ...string) string {
	var list []string
	for _, plugin := range plugins {
		plugin, block, _ := strings.Cut(plugin, " | ")
		name, parameters, _ := strings.Cut(plugin, " ")
		list = append(list, fmt.Sprintf("{name: %q, parameters: %q, configBlock: %q}", name, parameters, block))
	}
	return fmt.Sprintf("{port: %d, zones: [{zone: %q, use_tcp: true}], plugins: [%s]}", port, zone, strings.Join(list, ", "))
}

func servers(list ...string) string { return "servers: [" + strings.Join(list, ", ") + "]" }

// usual is a working server with more plugins.
func usual(more ...string) string {
	return server(".", 53, append([]string{"health", "ready", "kubernetes cluster.local in-addr.arpa"}, more...)...)
}

const toNode = "forward . /etc/resolv.conf"

var authoritative = servers(server("example.org", 53, "health", "ready", "file /etc/coredns/example.db")) +
	`, zoneFiles: [{filename: example.db, contents: "example.org. 60 IN SOA ns.example.org. dns.example.org. 1 60 60 60 60\nwww.example.org. 60 IN A 192.0.2.7\n"}]`

func TestOrdinaryDNSPasses(t *testing.T) {
	onBothCharts(t, "coredns", func(t *testing.T, chart charted) {
		for name, settings := range map[string]string{
			"stub domains":           "stubDomains: {corp.example: [10.0.0.2], lab.example: ['10.0.0.3:5353']}",
			"another cluster domain": "clusterDomain: k8s.example",
			"metrics":                "prometheus: {service: {enabled: true}}",
			"autoscaling":            "hpa: {enabled: true}",
			"a secret upstream":      "upstreams: [{$env: UPSTREAM}]",
			"a secret address":       "service: {clusterIP: {$env: DNS_IP}}",
			"a secret quantity":      raw("resources: {limits: {cpu: {$env: CPU}}}"),
			"one zone on two ports":  raw(servers(usual(toNode), server(".", 5353, toNode))),
			"views":                  raw(servers(server(".", 53, "view inside | expr incidr(client_ip(), '10.0.0.0/8')", toNode), usual(toNode))),
			"hosts":                  raw(servers(usual("hosts | 192.0.2.1 a.example\nfallthrough", toNode))),
			"rewrites":               raw(servers(usual("rewrite name a.example b.example", "rewrite name c.example d.example", toNode))),
			"templates":              raw(servers(usual(`template IN A a.example | answer "{{ .Name }} 60 IN A 192.0.2.1"`, "template ANY AAAA | rcode NOERROR"))),
			"a cache on the node":    raw(servers(usual("forward . 169.254.20.10"))),
			"a sidecar":              raw(servers(usual("forward . 127.0.0.1:5353"))),
			"its own other server":   raw(servers(usual("forward . 127.0.0.1:5353"), server(".", 5353, toNode))),
			"bound off loopback":     raw(servers(usual("bind 169.254.20.10", "forward . 127.0.0.1"))),
			"a cache for DNS":        raw(servers(server(".", 53, "health", "ready", toNode), server("cluster.local", 53, "forward . 10.96.0.10"))),
			"authoritative only":     raw(authoritative),
			"a second server":        raw("isClusterService: false, " + servers(server(".", 5353, "health", "ready", toNode))),
			"probes off":             raw("readinessProbe: {enabled: false}, livenessProbe: {enabled: false}, " + servers(server(".", 53, "kubernetes cluster.local"))),
			"probes by address":      raw(servers(server(".", 53, "health :8080", "ready 0.0.0.0:8181", "kubernetes cluster.local"))),
			"imports":                raw("extraConfig: {import: {parameters: /opt/*.server}}, " + servers(server(".", 53, "import /opt/*.override"))),
			"variables":              raw(servers(usual("forward . {$UPSTREAM}"))),
			"ClusterFirst, unused":   raw("deployment: {dnsPolicy: ClusterFirst}, " + servers(usual("forward . 192.0.2.1"))),
			"a high port":            raw(strings.Replace(servers(usual(toNode)), "port: 53", "port: 1053, servicePort: 53", 1)),
		} {
			t.Run(name, func(t *testing.T) { assert.Empty(t, Static(chart.release(t, settings))) })
		}
	})
}

func TestBrokenDNSIsFound(t *testing.T) {
	onBothCharts(t, "coredns", func(t *testing.T, chart charted) {
		for _, c := range []struct{ want, values, says string }{
			{corefileSyntax, servers(usual("cache 30 }")), "Corefile:"},
			{unknownPlugin, servers(usual("forwrad . 192.0.2.1")), `Did you mean "forward"?`},
			{unknownPlugin, "image: {tag: 1.11.3}, " + servers(usual("multisocket")), "1.12.0 or later"},
			{removedPlugin, servers(usual("proxy . 192.0.2.1")), "Use forward"},
			{repeatedPlugin, servers(usual("cache 30", "cache 60")), "cache plugin twice"},
			{repeatedZone, servers(usual(), server("Corp.example", 53, "whoami"), server("dns://corp.example.", 53, "whoami")), "served twice"},
			{missingReadyPlugin, servers(server(".", 53, "health", "kubernetes cluster.local")), "8181"},
			{missingReadyPlugin, servers(server(".", 53, "health", "ready localhost:8181", "kubernetes cluster.local")), "8181"},
			{missingHealthPlugin, servers(server(".", 53, "ready", "kubernetes cluster.local")), "8080"},
			{missingHealthPlugin, servers(server(".", 53, "health :8081", "ready", "kubernetes cluster.local")), "8080"},
			{missingKubernetesPlugin, servers(server(".", 53, "health", "ready", toNode)), "isClusterService"},
			{forwardsToItself, servers(usual("forward . 192.0.2.1 127.0.0.53")), "127.0.0.53"},
			{forwardsToItself, servers(usual("forward . dns://[::1]:53")), "::1"},
			{forwardsToItself, "service: {clusterIP: 10.96.0.10}, " + servers(usual("forward . 10.96.0.10")), "10.96.0.10"},
			{forwardsToItself, "env: [{name: TO, value: 127.0.0.1}], " + servers(usual("forward . {$TO}")), "127.0.0.1"},
			{forwardsToItself, "deployment: {dnsPolicy: ClusterFirst}", "dnsPolicy"},
			{selectsNoPod, "service: {selector: {k8s-app: kube-dns}}", "Service coredns"},
			{selectsNoPod, "deployment: {selector: {matchLabels: {k8s-app: kube-dns}}}", "Deployment coredns"},
			{noReplicas, "replicaCount: 0", "no pods"},
			{missingDNSPort, strings.Replace(servers(usual()), "use_tcp: true", "use_tcp: false", 1), "no TCP port 53"},
			{malformedObject, "resources: {limits: {cpu: lots}}", "Deployment"},
		} {
			t.Run(c.want, func(t *testing.T) {
				findings := Static(chart.release(t, raw(c.values)))
				assertFindings(t, findings, c.want)
				assert.Contains(t, fmt.Sprint(findings), c.says)
			})
		}
	})
}

func TestAFindingHasItsLineAndCanBeWaived(t *testing.T) {
	const settings = `extraConfig: {import: {parameters: /opt/*.server}}
servers:
  - zones: [{zone: .}]
    plugins:
      - name: ready
      - name: alternate`
	chart := standIn(t, "coredns")
	findings := Static(chart.release(t, settings))
	require.Len(t, findings, 1)
	assert.True(t, findings[0].Blocks())
	assert.True(t, strings.HasSuffix(findings[0].Source, "fleet.yaml:11"), findings[0].Source)

	findings = Static(chart.release(t, settings+"\nallow: [unknown-plugin]"))
	require.Len(t, findings, 1)
	assert.True(t, findings[0].Waived)
}

func kubeletConfig(address, domain string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: kubelet-config}, data: {kubelet: "clusterDNS: [%s]\nclusterDomain: %s"}}`, address, domain)
}

func dnsService(namespace, name, address, app string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {namespace: %s, name: %s},
  spec: {clusterIP: %s, selector: {k8s-app: %s}, ports: [{port: 53, protocol: UDP}]}}`, namespace, name, address, app)
}

const pinned = "service: {clusterIP: 10.96.0.10}"

func TestFirstInstallOfDNS(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	onBothCharts(t, "coredns", func(t *testing.T, chart charted) {
		defaults := chart.release(t, "")
		assert.False(t, c.assertLive(t, defaults, dnsAddressUnconfirmed)[0].Blocks())
		c.assertLive(t, chart.release(t, pinned))

		c.with(t, "beside the distribution's", dnsService("kube-system", "kube-dns", "10.96.0.10", "kube-dns"), func(t *testing.T) {
			c.assertLive(t, defaults, unusedDNS)
			c.assertLive(t, chart.release(t, pinned), serviceIPTaken)
			c.assertLive(t, chart.release(t, "isClusterService: false"))
			c.assertLive(t, chart.release(t, "k8sAppLabelOverride: kube-dns")) // its Service selects these pods too
			c.assertRemoval(t, defaults)
			c.with(t, "behind a cache on each node", kubeletConfig("169.254.20.10", "cluster.local"), func(t *testing.T) {
				c.assertLive(t, defaults, unusedDNS)
			})
		})
		c.with(t, "the address is held elsewhere", dnsService("default", "other", "10.96.0.10", "other"), func(t *testing.T) {
			assert.Contains(t, c.assertLive(t, chart.release(t, pinned), serviceIPTaken)[0].Cause, "default/other")
		})
		c.with(t, "kubeadm without its DNS", kubeletConfig("10.96.0.10", "k8s.example"), func(t *testing.T) {
			assert.Contains(t, c.assertLive(t, defaults, dnsAddressUnconfirmed)[0].Fix, "10.96.0.10")
			c.assertLive(t, chart.release(t, pinned), wrongClusterDomain)
			c.assertLive(t, chart.release(t, pinned+"\nclusterDomain: k8s.example"))
			c.assertLive(t, chart.release(t, pinned+"\nclusterDomain: k8s.example\nisClusterService: false"), forwardsToItself)
		})
	})

	t.Run("a failed read is no pass", func(t *testing.T) {
		blind := c.account(t, "blind", rbacv1.PolicyRule{APIGroups: []string{"", "apps"}, Resources: []string{"services", "deployments"}, Verbs: []string{"get", "list"}})
		_, err := Live(t.Context(), blind, standIn(t, "coredns").release(t, ""), sandboxKubernetes)
		assert.True(t, apierrors.IsForbidden(err), "%v", err)
	})
}

func TestChangesToServingDNS(t *testing.T) {
	t.Parallel()
	onBothCharts(t, "coredns", func(t *testing.T, chart charted) {
		c := newCluster(t)
		deployed := c.install(t, chart.release(t, pinned))
		changes := map[string][]string{
			"":                                     nil,
			"replicaCount: 5, podLabels: {a: b}":   nil,
			pinned:                                 nil,
			"service: {clusterIP: 10.96.0.11}":     {serviceIPChanged},
			"service: {clusterIP: None}":           {serviceIPChanged},
			"service: {name: dns}":                 {RemovesDNS, dnsAddressUnconfirmed},
			"deployment: {name: dns}":              {RemovesDNS},
			"replicaCount: 0":                      {RemovesDNS},
			"isClusterService: false":              {RemovesDNS, selectorChanged},
			"k8sAppLabelOverride: kube-dns":        {RemovesDNS, selectorChanged},
			authoritative:                          {missingKubernetesPlugin},
			servers(usual("forward . 10.96.0.10")): {forwardsToItself},

			"podLabels: {a: b}, service: {selector: {a: b}}":                        {RemovesDNS},
			strings.Replace(servers(usual()), "use_tcp: true", "use_tcp: false", 1): {dnsPortRemoved},
			strings.Replace(servers(usual()), "cluster.local", "k8s.example", 1):    {clusterDomainChanged},
		}
		if chart.official {
			changes["deployment: {enabled: false}"] = []string{RemovesDNS}
			changes["prometheus: {service: {enabled: true}}, autoscaler: {enabled: true}"] = nil
		}
		for values, want := range changes {
			t.Run(fmt.Sprint(want), func(t *testing.T) { c.assertLive(t, chart.release(t, raw(values)).over(deployed), want...) })
		}
		c.assertRemoval(t, deployed, RemovesDNS)

		c.with(t, "not the one that pods ask", dnsService("kube-system", "kube-dns", "10.96.0.53", "kube-dns"), func(t *testing.T) {
			c.assertRemoval(t, deployed)
			c.assertLive(t, chart.release(t, "deployment: {name: dns}\nisClusterService: false").over(deployed))
			c.with(t, "unless the kubelet says so", kubeletConfig("10.96.0.10", "cluster.local"), func(t *testing.T) {
				c.assertRemoval(t, deployed, RemovesDNS)
			})
		})

		c.remove(t, deployed.Namespace, deployed.Objects.OfKind("Service"))
		comingBack := func(settings string) Release {
			r := chart.release(t, settings).over(deployed)
			r.ServiceIPs = map[string][]string{"coredns": {"10.96.0.10"}}
			return r
		}
		c.assertLive(t, comingBack(pinned))
		c.assertLive(t, comingBack("")) // it is made at the recorded address before Helm runs
		repair := comingBack("")
		c.assertLive(t, repair.over(repair))
		c.assertLive(t, comingBack("service: {clusterIP: 10.96.0.11}"), serviceIPChanged)
		c.with(t, "its address was taken meanwhile", dnsService("default", "other", "10.96.0.10", "other"), func(t *testing.T) {
			c.assertLive(t, repair.over(repair), serviceIPTaken)
		})
	})
}
