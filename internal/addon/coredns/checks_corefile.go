package coredns

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"fleet/internal/addon/coredns/corefile"
	"fleet/internal/check"
	"fleet/internal/workload"
)

// stockPlugins are in the official image since 1.8, by its plugin.cfg.
var stockPlugins = []string{
	"acl", "any", "auto", "autopath", "azure", "bind", "bufsize", "cache", "cancel", "chaos", "clouddns", "debug",
	"dns64", "dnssec", "dnstap", "erratic", "errors", "etcd", "file", "forward", "grpc", "health", "hosts",
	"k8s_external", "kubernetes", "loadbalance", "local", "log", "loop", "metadata", "minimal", "nsid", "on", "pprof",
	"prometheus", "ready", "reload", "rewrite", "root", "route53", "secondary", "sign", "template", "tls", "trace",
	"transfer", "whoami",
}

// laterPlugins have the first version that ships them.
var laterPlugins = map[string]string{
	"geoip": "1.8.5", "header": "1.8.5", "tsig": "1.9.4", "view": "1.10.0", "timeouts": "1.10.1", "multisocket": "1.12.0",
	"quic": "1.12.2", "nomad": "1.13.0", "grpc_server": "1.14.0", "https": "1.14.0", "https3": "1.14.0",
	"proxyproto": "1.14.3", "shed": "1.14.7",
}

// removedPlugins have what to do instead.
var removedPlugins = map[string]string{
	"proxy":      "Use forward instead.",
	"federation": "Remove it.",
	"reverse":    "Use template instead.",
}

// oncePerServer are the plugins whose setup refuses a second use in a server block.
var oncePerServer = []string{"cache", "dnssec", "errors", "grpc", "hosts", "kubernetes", "loop", "nsid", "pprof", "prometheus", "ready", "tls", "tsig", "view"}

// serverSettings returns where the Corefile's server i is set, and below it a path.
func (d release) serverSettings(i int, below string) check.Settings {
	for _, server := range d.servers[:i] {
		if len(server.Zones) == 0 {
			i-- // an import, which extraConfig writes
		}
	}
	return check.Settings{fmt.Sprintf("servers.%d.%s", i, below)}
}

func (d release) pluginSettings(server, plugin int) check.Settings {
	return d.serverSettings(server, fmt.Sprintf("plugins.%d", plugin))
}

func checkPlugins(v *check.Review, d release) {
	_, tag, _ := strings.Cut(path.Base(d.container.Image), ":")
	image, _ := version.ParseGeneric(tag) // nil for a tag such as latest
	for i, server := range d.servers {
		for j, p := range server.Plugins {
			since, later := laterPlugins[p.Name]
			switch {
			case p.Name == corefile.Import || isOpaque(p.Name):
			case removedPlugins[p.Name] != "":
				v.Add(removedPlugin, d.pluginSettings(i, j), fmt.Sprintf("CoreDNS no longer has the %s plugin, and would not start", p.Name), removedPlugins[p.Name])
			case later && image != nil && image.LessThan(version.MustParseGeneric(since)):
				v.Add(unknownPlugin, d.pluginSettings(i, j), fmt.Sprintf("CoreDNS %s has no %s plugin, and would not start", image, p.Name),
					fmt.Sprintf("Set image.tag to %s or later.", since))
			case !later && !slices.Contains(stockPlugins, p.Name):
				v.Add(unknownPlugin, d.pluginSettings(i, j), fmt.Sprintf("CoreDNS has no plugin %q, and would not start", p.Name), fixPluginName(p.Name))
			case slices.Contains(oncePerServer, p.Name) && slices.ContainsFunc(server.Plugins[:j], func(q corefile.Plugin) bool { return q.Name == p.Name }):
				v.Add(repeatedPlugin, d.pluginSettings(i, j), fmt.Sprintf("a server has the %s plugin twice, so CoreDNS would not start", p.Name), "Merge the two.")
			}
		}
	}
}

func fixPluginName(name string) string {
	const custom = "If your image has this plugin, add allow: [" + unknownPlugin + "]."
	distance := func(plugin string) int { return levenshtein.Distance(name, plugin, nil) }
	if nearest := slices.MinFunc(stockPlugins, func(a, b string) int { return distance(a) - distance(b) }); distance(nearest) <= 2 {
		return fmt.Sprintf("Did you mean %q? %s", nearest, custom)
	}
	return "Correct the name. " + custom
}

func checkZones(v *check.Review, d release) {
	type listener struct {
		zone corefile.Zone
		bind string
	}
	served := map[listener]bool{}
	for i, server := range d.servers {
		if _, filtered := server.Plugin("view"); filtered {
			continue
		}
		bind, _ := server.Plugin("bind")
		for _, zone := range server.Zones {
			key := listener{corefile.Zone{Scheme: schemeOf(zone), Name: dns.CanonicalName(zone.Name), Port: zone.Port}, bind.Parameters()}
			if served[key] && !isOpaque(zone.Name) {
				v.Add(repeatedZone, d.serverSettings(i, "zones"),
					fmt.Sprintf("the zone %s is served twice on port %d, so CoreDNS would not start", zone.Name, zone.Port),
					"Merge the servers, or tell them apart by port or with the view plugin.")
			}
			served[key] = true
		}
	}
}

const dnsScheme = "dns://"

func schemeOf(zone corefile.Zone) string { return cmp.Or(zone.Scheme, dnsScheme) }

// listensOn tells whether a server takes plain DNS on a port.
func listensOn(server corefile.Server, port int) bool {
	return slices.ContainsFunc(server.Zones, func(z corefile.Zone) bool { return z.Port == port && schemeOf(z) == dnsScheme })
}

// takes tells whether a server that binds to certain addresses listens on one of the pod's loopback addresses.
func takes(server corefile.Server, loopback netip.Addr) bool {
	bind, bound := server.Plugin("bind")
	return !bound || workload.Overlap(bind.Args, []string{loopback.String(), "lo", "0.0.0.0", "::"})
}

// loop is a forward whose questions come back to the server that sent them.
type loop struct {
	behind     check.Settings
	cause, fix string
}

func addLoops(v *check.Review, loops []loop) {
	for _, l := range loops {
		v.Add(forwardsToItself, l.behind, l.cause, l.fix)
	}
}

// loops takes the Service's addresses, and whether pods are told to ask that Service.
func (d release) loops(serviceIPs []string, isClusterDNS bool) []loop {
	pod := d.deployment.Spec.Template.Spec
	asksClusterDNS := pod.DNSPolicy == corev1.DNSClusterFirstWithHostNet ||
		!pod.HostNetwork && cmp.Or(pod.DNSPolicy, corev1.DNSClusterFirst) == corev1.DNSClusterFirst

	var loops []loop
	for i, server := range d.servers {
		for j, p := range server.Plugins {
			if p.Name != "forward" || len(p.Args) < 2 {
				continue
			}
			upstreams := p.Args[1:]
			if slices.Contains(upstreams, "/etc/resolv.conf") {
				if isClusterDNS && asksClusterDNS && listensOn(server, d.behind(dnsPort)) {
					loops = append(loops, loop{check.Settings{"deployment.dnsPolicy", "isClusterService"},
						"CoreDNS forwards to /etc/resolv.conf, which under dnsPolicy ClusterFirst names CoreDNS itself",
						"Set deployment.dnsPolicy to Default; the chart applies it only with isClusterService: true."})
				}
				if pod.DNSConfig != nil {
					upstreams = slices.Concat(upstreams, pod.DNSConfig.Nameservers)
				}
			}
			for _, upstream := range upstreams {
				if d.comesBack(server, upstream, serviceIPs) {
					loops = append(loops, loop{d.pluginSettings(i, j),
						fmt.Sprintf("CoreDNS forwards to %s, which is its own address", upstream),
						"Forward to a resolver outside this release, or to /etc/resolv.conf."})
				}
			}
		}
	}
	return loops
}

func (d release) comesBack(server corefile.Server, upstream string, serviceIPs []string) bool {
	upstream = strings.TrimPrefix(upstream, dnsScheme)
	to, err := netip.ParseAddrPort(upstream)
	if err != nil {
		ip, _ := netip.ParseAddr(upstream)
		to = netip.AddrPortFrom(ip, dnsPort)
	}
	if ip := to.Addr(); ip.IsLoopback() || ip.IsUnspecified() {
		return listensOn(server, int(to.Port())) && takes(server, ip)
	}
	return slices.Contains(serviceIPs, to.Addr().String()) && listensOn(server, d.behind(int(to.Port())))
}
