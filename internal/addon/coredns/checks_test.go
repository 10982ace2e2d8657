package coredns

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fleet/internal/addon/addontest"
	"fleet/internal/check"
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
	addontest.OnBothCharts(t, Addon, func(t *testing.T, chart addontest.Chart) {
		for name, settings := range map[string]string{
			"stub domains":           "stubDomains: {corp.example: [10.0.0.2], lab.example: ['10.0.0.3:5353']}",
			"another cluster domain": "clusterDomain: k8s.example",
			"metrics":                "prometheus: {service: {enabled: true}}",
			"autoscaling":            "hpa: {enabled: true}",
			"a secret upstream":      "upstreams: [{$env: UPSTREAM}]",
			"a secret address":       "service: {clusterIP: {$env: DNS_IP}}",
			"a secret quantity":      addontest.Raw("resources: {limits: {cpu: {$env: CPU}}}"),
			"one zone on two ports":  addontest.Raw(servers(usual(toNode), server(".", 5353, toNode))),
			"views":                  addontest.Raw(servers(server(".", 53, "view inside | expr incidr(client_ip(), '10.0.0.0/8')", toNode), usual(toNode))),
			"hosts":                  addontest.Raw(servers(usual("hosts | 192.0.2.1 a.example\nfallthrough", toNode))),
			"rewrites":               addontest.Raw(servers(usual("rewrite name a.example b.example", "rewrite name c.example d.example", toNode))),
			"templates":              addontest.Raw(servers(usual(`template IN A a.example | answer "{{ .Name }} 60 IN A 192.0.2.1"`, "template ANY AAAA | rcode NOERROR"))),
			"a cache on the node":    addontest.Raw(servers(usual("forward . 169.254.20.10"))),
			"a sidecar":              addontest.Raw(servers(usual("forward . 127.0.0.1:5353"))),
			"its own other server":   addontest.Raw(servers(usual("forward . 127.0.0.1:5353"), server(".", 5353, toNode))),
			"bound off loopback":     addontest.Raw(servers(usual("bind 169.254.20.10", "forward . 127.0.0.1"))),
			"a cache for DNS":        addontest.Raw(servers(server(".", 53, "health", "ready", toNode), server("cluster.local", 53, "forward . 10.96.0.10"))),
			"authoritative only":     addontest.Raw(authoritative),
			"a second server":        addontest.Raw("isClusterService: false, " + servers(server(".", 5353, "health", "ready", toNode))),
			"probes off":             addontest.Raw("readinessProbe: {enabled: false}, livenessProbe: {enabled: false}, " + servers(server(".", 53, "kubernetes cluster.local"))),
			"probes by address":      addontest.Raw(servers(server(".", 53, "health :8080", "ready 0.0.0.0:8181", "kubernetes cluster.local"))),
			"imports":                addontest.Raw("extraConfig: {import: {parameters: /opt/*.server}}, " + servers(server(".", 53, "import /opt/*.override"))),
			"variables":              addontest.Raw(servers(usual("forward . {$UPSTREAM}"))),
			"ClusterFirst, unused":   addontest.Raw("deployment: {dnsPolicy: ClusterFirst}, " + servers(usual("forward . 192.0.2.1"))),
			"a high port":            addontest.Raw(strings.Replace(servers(usual(toNode)), "port: 53", "port: 1053, servicePort: 53", 1)),
		} {
			t.Run(name, func(t *testing.T) { assert.Empty(t, chart.Release(t, settings).Static()) })
		}
	})
}

func TestBrokenDNSIsFound(t *testing.T) {
	addontest.OnBothCharts(t, Addon, func(t *testing.T, chart addontest.Chart) {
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
			{check.NoReplicas, "replicaCount: 0", "no pods"},
			{missingDNSPort, strings.Replace(servers(usual()), "use_tcp: true", "use_tcp: false", 1), "no TCP port 53"},
			{check.MalformedObject, "resources: {limits: {cpu: lots}}", "Deployment"},
		} {
			t.Run(c.want, func(t *testing.T) {
				findings := chart.Release(t, addontest.Raw(c.values)).Static()
				addontest.AssertFindings(t, findings, c.want)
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
	chart := addontest.StandIn(t, Addon)
	findings := chart.Release(t, settings).Static()
	require.Len(t, findings, 1)
	assert.True(t, findings[0].Blocks())
	assert.True(t, strings.HasSuffix(findings[0].Source, "fleet.yaml:11"), findings[0].Source)

	findings = chart.Release(t, settings+"\nallow: [unknown-plugin]").Static()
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
	c := addontest.NewCluster(t)
	addontest.OnBothCharts(t, Addon, func(t *testing.T, chart addontest.Chart) {
		defaults := chart.Release(t, "")
		assert.False(t, c.AssertLive(t, defaults, dnsAddressUnconfirmed)[0].Blocks())
		c.AssertLive(t, chart.Release(t, pinned))

		c.With(t, "beside the distribution's", dnsService("kube-system", "kube-dns", "10.96.0.10", "kube-dns"), func(t *testing.T) {
			c.AssertLive(t, defaults, unusedDNS)
			c.AssertLive(t, chart.Release(t, pinned), check.ServiceIPTaken)
			c.AssertLive(t, chart.Release(t, "isClusterService: false"))
			c.AssertLive(t, chart.Release(t, "k8sAppLabelOverride: kube-dns")) // its Service selects these pods too
			c.AssertRemoval(t, defaults)
			c.With(t, "behind a cache on each node", kubeletConfig("169.254.20.10", "cluster.local"), func(t *testing.T) {
				c.AssertLive(t, defaults, unusedDNS)
			})
		})
		c.With(t, "the address is held elsewhere", dnsService("default", "other", "10.96.0.10", "other"), func(t *testing.T) {
			assert.Contains(t, c.AssertLive(t, chart.Release(t, pinned), check.ServiceIPTaken)[0].Cause, "default/other")
		})
		c.With(t, "kubeadm without its DNS", kubeletConfig("10.96.0.10", "k8s.example"), func(t *testing.T) {
			assert.Contains(t, c.AssertLive(t, defaults, dnsAddressUnconfirmed)[0].Fix, "10.96.0.10")
			c.AssertLive(t, chart.Release(t, pinned), wrongClusterDomain)
			c.AssertLive(t, chart.Release(t, pinned+"\nclusterDomain: k8s.example"))
			c.AssertLive(t, chart.Release(t, pinned+"\nclusterDomain: k8s.example\nisClusterService: false"), forwardsToItself)
		})
	})

	t.Run("a failed read is no pass", func(t *testing.T) {
		blind := c.Account(t, "blind", rbacv1.PolicyRule{APIGroups: []string{"", "apps"}, Resources: []string{"services", "deployments"}, Verbs: []string{"get", "list"}})
		_, err := check.Live(t.Context(), blind, addontest.StandIn(t, Addon).Release(t, "").Release, addontest.Kubernetes)
		assert.True(t, apierrors.IsForbidden(err), "%v", err)
	})
}

func TestChangesToServingDNS(t *testing.T) {
	t.Parallel()
	addontest.OnBothCharts(t, Addon, func(t *testing.T, chart addontest.Chart) {
		c := addontest.NewCluster(t)
		deployed := c.Install(t, chart.Release(t, pinned))
		changes := map[string][]string{
			"":                                     nil,
			"replicaCount: 5, podLabels: {a: b}":   nil,
			pinned:                                 nil,
			"service: {clusterIP: 10.96.0.11}":     {check.ServiceIPChanged},
			"service: {clusterIP: None}":           {check.ServiceIPChanged},
			"service: {name: dns}":                 {RemovesDNS, dnsAddressUnconfirmed},
			"deployment: {name: dns}":              {RemovesDNS},
			"replicaCount: 0":                      {RemovesDNS},
			"isClusterService: false":              {RemovesDNS, check.SelectorChanged},
			"k8sAppLabelOverride: kube-dns":        {RemovesDNS, check.SelectorChanged},
			authoritative:                          {missingKubernetesPlugin},
			servers(usual("forward . 10.96.0.10")): {forwardsToItself},

			"podLabels: {a: b}, service: {selector: {a: b}}":                                {RemovesDNS},
			strings.Replace(servers(usual()), "use_tcp: true", "use_tcp: false", 1):         {dnsPortRemoved},
			strings.Replace(servers(usual()), "cluster.local", "k8s.example", 1):            {clusterDomainChanged},
			strings.Replace(servers(usual()), "port: 53", "port: 1053, servicePort: 53", 1): {dnsPortMoved},
			servers(usual(), server(".", 1053, toNode)):                                     nil,
		}
		if chart.IsOfficial {
			changes["deployment: {enabled: false}"] = []string{RemovesDNS}
			changes["prometheus: {service: {enabled: true}}, autoscaler: {enabled: true}"] = nil
		}
		for values, want := range changes {
			t.Run(fmt.Sprint(want), func(t *testing.T) { c.AssertLive(t, chart.Release(t, addontest.Raw(values)).Over(deployed), want...) })
		}
		c.AssertRemoval(t, deployed, RemovesDNS)

		c.With(t, "not the one that pods ask", dnsService("kube-system", "kube-dns", "10.96.0.53", "kube-dns"), func(t *testing.T) {
			c.AssertRemoval(t, deployed)
			c.AssertLive(t, chart.Release(t, "deployment: {name: dns}\nisClusterService: false").Over(deployed))
			c.With(t, "unless the kubelet says so", kubeletConfig("10.96.0.10", "cluster.local"), func(t *testing.T) {
				c.AssertRemoval(t, deployed, RemovesDNS)
			})
		})

		c.Remove(t, deployed.Namespace, deployed.Objects.OfKind("Service"))
		comingBack := func(settings string) addontest.Release {
			r := chart.Release(t, settings).Over(deployed)
			r.ServiceIPs = map[string][]string{"coredns": {"10.96.0.10"}}
			return r
		}
		c.AssertLive(t, comingBack(pinned))
		c.AssertLive(t, comingBack("")) // it is made at the recorded address before Helm runs
		repair := comingBack("")
		c.AssertLive(t, repair.Over(repair))
		c.AssertLive(t, comingBack("service: {clusterIP: 10.96.0.11}"), check.ServiceIPChanged)
		c.With(t, "its address was taken meanwhile", dnsService("default", "other", "10.96.0.10", "other"), func(t *testing.T) {
			c.AssertLive(t, repair.Over(repair), check.ServiceIPTaken)
		})
	})
}

func TestARolloutThatCouldNeverStart(t *testing.T) {
	t.Parallel()
	addontest.OnBothCharts(t, Addon, func(t *testing.T, chart addontest.Chart) {
		c := addontest.NewCluster(t)
		const alone = pinned + "\nreplicaCount: 1\naffinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution:" +
			" [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {k8s-app: coredns}}}]}}\n"
		deployed := c.Install(t, chart.Release(t, alone))
		require.NoError(t, addontest.Verify(c.Client, deployed.Target(), time.Minute))

		changed := chart.Release(t, alone+"podLabels: {a: b}").Over(deployed)
		c.AssertLive(t, changed, noRoomForNewPod)
		c.AssertLive(t, chart.Release(t, alone+"podLabels: {a: b}\nrollingUpdate: {maxUnavailable: 1}").Over(deployed))
		c.AssertLive(t, chart.Release(t, alone+"rollingUpdate: {maxSurge: 1}").Over(deployed))
		c.With(t, "a second node", "{apiVersion: v1, kind: Node, metadata: {name: second}}", func(t *testing.T) { c.AssertLive(t, changed) })
	})
}

func TestTheDefaultThatKeepsOnePod(t *testing.T) {
	addontest.OnBothCharts(t, Addon, func(t *testing.T, chart addontest.Chart) {
		for settings, want := range map[string]string{
			"":                "1",
			"replicaCount: 1": "0",
			"replicaCount: 1\nrollingUpdate: {maxUnavailable: 1}": "1",
			"replicaCount: 1\nrollingUpdate: {maxSurge: 0}":       "1", // the API server refuses two zeros
			"hpa: {enabled: true, minReplicas: 1}":                "0",
			"hpa: {enabled: true, minReplicas: 2}":                "1",
		} {
			r := chart.Release(t, settings)
			assert.Equal(t, want, releaseIn(r.Objects, r.Namespace).deployment.Spec.Strategy.RollingUpdate.MaxUnavailable.String(), settings)
		}
	})
}
