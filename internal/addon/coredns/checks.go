package coredns

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"fleet/internal/addon/coredns/corefile"
	"fleet/internal/check"
	"fleet/internal/workload"
)

func checkDNS(v *check.Review) {
	d := releaseOf(v.Objects, v.Wanted)
	if d.corefileErr != nil {
		v.Add(corefileSyntax, check.Settings{"servers", "extraConfig"}, d.corefileErr.Error(), "Correct it; `fleet render` shows the Corefile.")
	}
	if d.deployment == nil {
		return
	}
	checkPlugins(v, d)
	checkZones(v, d)
	if d.isWhole() {
		checkProbe(v, d, missingReadyPlugin, "readinessProbe", d.container.ReadinessProbe, "ready", 8181)
		checkProbe(v, d, missingHealthPlugin, "livenessProbe", d.container.LivenessProbe, "health", 8080)
	}
	addLoops(v, d.loops(d.ownAddresses(workload.Addresses), d.isClusterService()))
	checkSelectors(v, d)
	if d.isClusterService() {
		checkClusterService(v, d)
	}
}

// checkProbe finds a probe of the kubelet's that no plugin answers.
func checkProbe(v *check.Review, d release, finding, setting string, kubelet *corev1.Probe, plugin string, defaultPort int) {
	if kubelet == nil || kubelet.HTTPGet == nil || kubelet.HTTPGet.Path != "/"+plugin {
		return
	}
	port := d.containerPort(kubelet.HTTPGet.Port)
	for _, server := range d.servers {
		for _, p := range server.Plugins {
			if p.Name == plugin && (len(p.Args) == 0 && port == defaultPort || len(p.Args) > 0 && isReachableAt(p.Args[0], port)) {
				return
			}
		}
	}
	v.Add(finding, check.Settings{"servers", setting},
		fmt.Sprintf("the %s asks port %d of the pod, where no %s plugin listens", setting, port, plugin),
		fmt.Sprintf("Add {name: %s} to a server's plugins, with no parameters. A servers list replaces the chart's whole list.", plugin))
}

// isReachableAt tells whether listening on address lets the kubelet in on a port.
func isReachableAt(address string, port int) bool {
	host, number, _ := net.SplitHostPort(address)
	ip, _ := netip.ParseAddr(host)
	return isOpaque(address) || number == strconv.Itoa(port) && host != "localhost" && !ip.IsLoopback()
}

const fixSelector = "Select labels that the pods have, or add the labels with podLabels."

func checkServiceSelector(v *check.Review, d release) {
	if d.service != nil && !workload.Selects(d.service, d.deployment) {
		v.Add(selectsNoPod, check.Settings{"service.selector"},
			fmt.Sprintf("Service %s selects %s, which its pods don't carry", d.service.Name, labels.Set(d.service.Spec.Selector)), fixSelector)
	}
}

func checkSelectors(v *check.Review, d release) {
	checkServiceSelector(v, d)
	pods := labels.Set(d.deployment.Spec.Template.Labels)
	if selector, err := metav1.LabelSelectorAsSelector(d.deployment.Spec.Selector); err == nil && !selector.Matches(pods) {
		v.Add(selectsNoPod, check.Settings{"deployment.selector"},
			fmt.Sprintf("Deployment %s selects %s, which its pods don't carry", d.deployment.Name, selector), fixSelector)
	}
}

func checkClusterService(v *check.Review, d release) {
	if workload.IsScaledToZero(d.deployment) {
		v.Add(check.NoReplicas, check.Settings{"replicaCount"}, "the cluster's DNS would run no pods", "Set replicaCount to 2 or more.")
	}
	if d.lacksKubernetes() {
		addMissingKubernetes(v)
	}
	for _, protocol := range []corev1.Protocol{corev1.ProtocolUDP, corev1.ProtocolTCP} {
		if !slices.Contains(dnsProtocols(d.service), protocol) {
			v.Add(missingDNSPort, check.Settings{"servers"},
				fmt.Sprintf("Service %s has no %s port 53; pods ask on UDP 53, and again on TCP 53 for a long answer", d.service.Name, protocol), fixDNSPort)
		}
	}
}

const fixDNSPort = "Give a server port 53, or servicePort: 53, and a zone with use_tcp: true."

func addMissingKubernetes(v *check.Review) {
	v.Add(missingKubernetesPlugin, check.Settings{"servers"}, "no server has the kubernetes plugin, so no Service's name would resolve",
		"Add it to a server's plugins. For a server that isn't the cluster's DNS, set isClusterService: false.")
}

// lacksKubernetes tells whether a cluster service has no kubernetes plugin, and no good reason for that.
func (d release) lacksKubernetes() bool {
	return d.isClusterService() && d.isWhole() && !d.uses("kubernetes") && !d.isAuthoritativeOnly() && !d.forwardsClusterDomain()
}

func (d release) isAuthoritativeOnly() bool {
	return !d.uses("forward", "grpc") && d.uses("file", "auto", "secondary", "hosts", "template", "etcd", "route53", "azure", "clouddns")
}

// forwardsClusterDomain tells whether the release is a cache in front of the cluster's real DNS.
func (d release) forwardsClusterDomain() bool {
	const domain = "cluster.local."
	return slices.ContainsFunc(d.servers, func(s corefile.Server) bool {
		own := slices.ContainsFunc(s.Zones, func(z corefile.Zone) bool { return dns.CanonicalName(z.Name) == domain })
		return slices.ContainsFunc(s.Plugins, func(p corefile.Plugin) bool {
			return p.Name == "forward" && len(p.Args) > 0 && (own || dns.CanonicalName(p.Args[0]) == domain)
		})
	})
}
