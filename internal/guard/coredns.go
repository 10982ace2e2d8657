package guard

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"fleet/internal/corefile"
	"fleet/internal/manifest"
)

const (
	dnsPort             = 53
	clusterServiceLabel = "kubernetes.io/cluster-service"
)

// coreDNS is the parts of a release that answer DNS. Any of them may be missing.
type coreDNS struct {
	deployment *appsv1.Deployment
	container  corev1.Container
	// service is the one of services through which DNS is asked.
	service  *corev1.Service
	services []*corev1.Service

	// parsed is false where the Corefile is not part of the release, or has corefileErr.
	parsed      bool
	servers     []corefile.Server
	corefileErr error
}

func coreDNSOf(objects manifest.Set, w workloads) coreDNS {
	d := coreDNS{services: w.services}
	for _, deployment := range w.deployments {
		for _, container := range deployment.Spec.Template.Spec.Containers {
			if d.deployment == nil && (container.Name == "coredns" || slices.Contains(container.Args, "-conf")) {
				d.deployment, d.container = deployment, container
			}
		}
	}
	for _, object := range objects.OfKind("ConfigMap") {
		content, _ := object.Content() // only a CRD is left to decode by now
		if text, found, _ := unstructured.NestedString(content, "data", "Corefile"); found {
			d.parse(text)
			break
		}
	}
	d.service = d.likeliestService()
	return d
}

// parse reads a Corefile with the variables that the container's own spec gives.
func (d *coreDNS) parse(text string) {
	for _, variable := range d.container.Env {
		if variable.ValueFrom == nil {
			text = strings.ReplaceAll(text, "{$"+variable.Name+"}", variable.Value)
		}
	}
	d.servers, d.corefileErr = corefile.Parse(text)
	d.parsed = d.corefileErr == nil
	if isUnresolved(text) {
		d.corefileErr = nil
	}
}

// isClusterService tells whether the release offers itself as the cluster's DNS.
func (d coreDNS) isClusterService() bool {
	return d.service != nil && d.service.Labels[clusterServiceLabel] == "true"
}

func (d coreDNS) uses(names ...string) bool {
	return slices.ContainsFunc(d.servers, func(s corefile.Server) bool {
		return slices.ContainsFunc(s.Plugins, func(p corefile.Plugin) bool { return slices.Contains(names, p.Name) })
	})
}

// isWhole tells whether every plugin is in sight, so that one which isn't is missing.
func (d coreDNS) isWhole() bool {
	return d.parsed && !d.uses(corefile.Import) && !slices.ContainsFunc(d.servers, func(s corefile.Server) bool {
		return slices.ContainsFunc(s.Plugins, func(p corefile.Plugin) bool { return isOpaque(p.Name) })
	})
}

// isOpaque tells whether only the running pod knows what a word of the Corefile says.
func isOpaque(word string) bool { return isUnresolved(word) || corefile.HasVariable(word) }

// zonesOf returns the forward zones that a plugin serves, without the last dot:
// those among its arguments from that index on, or else its server's.
func (d coreDNS) zonesOf(plugin string, from int) []string {
	var zones []string
	for _, server := range d.servers {
		p, found := server.Plugin(plugin)
		if !found {
			continue
		}
		names := p.Args[min(from, len(p.Args)):]
		if len(names) == 0 {
			for _, zone := range server.Zones {
				names = append(slices.Clip(names), zone.Name)
			}
		}
		for _, name := range names {
			zone := dns.CanonicalName(name)
			reverse := dns.IsSubDomain("in-addr.arpa.", zone) || dns.IsSubDomain("ip6.arpa.", zone) || strings.Contains(zone, "/")
			if zone != "." && !reverse && !isOpaque(zone) {
				zones = append(zones, strings.TrimSuffix(zone, "."))
			}
		}
	}
	return zones
}

func (d coreDNS) clusterDomains() []string { return d.zonesOf("kubernetes", 0) }

// containerPort resolves a port that may be given by name.
func (d coreDNS) containerPort(port intstr.IntOrString) int {
	if port.Type == intstr.Int {
		return port.IntValue()
	}
	return int(first(d.container.Ports, func(p corev1.ContainerPort) bool { return p.Name == port.StrVal }).ContainerPort)
}

// behind returns the pod's port behind one of the Service's, or 0.
func (d coreDNS) behind(servicePort int) int {
	if d.service == nil {
		return 0
	}
	port := first(d.service.Spec.Ports, func(p corev1.ServicePort) bool { return int(p.Port) == servicePort })
	if target := d.containerPort(port.TargetPort); target != 0 {
		return target
	}
	return int(port.Port)
}

// dnsProtocols returns the protocols that a Service takes on port 53.
func dnsProtocols(service *corev1.Service) []corev1.Protocol {
	var protocols []corev1.Protocol
	for _, port := range service.Spec.Ports {
		if port.Port == dnsPort && port.Protocol == corev1.ProtocolUDP {
			protocols = append(protocols, corev1.ProtocolUDP)
		} else if port.Port == dnsPort {
			protocols = append(protocols, corev1.ProtocolTCP)
		}
	}
	return protocols
}

func checkDNS(v *review) {
	d := coreDNSOf(v.Objects, v.wanted)
	if d.corefileErr != nil {
		v.add(corefileSyntax, settings{"servers", "extraConfig"}, d.corefileErr.Error(), "Correct it; `fleet render` shows the Corefile.")
	}
	if d.deployment == nil {
		return
	}
	v.checkPlugins(d)
	v.checkZones(d)
	if d.isWhole() {
		v.checkProbe(d, missingReadyPlugin, "readinessProbe", d.container.ReadinessProbe, "ready", 8181)
		v.checkProbe(d, missingHealthPlugin, "livenessProbe", d.container.LivenessProbe, "health", 8080)
	}
	v.addLoops(d.loops(d.ownAddresses(addressesOf), d.isClusterService()))
	v.checkSelectors(d)
	if d.isClusterService() {
		v.checkClusterService(d)
	}
}

// checkProbe finds a probe of the kubelet's that no plugin answers.
func (v *review) checkProbe(d coreDNS, finding, setting string, probe *corev1.Probe, plugin string, defaultPort int) {
	if probe == nil || probe.HTTPGet == nil || probe.HTTPGet.Path != "/"+plugin {
		return
	}
	port := d.containerPort(probe.HTTPGet.Port)
	for _, server := range d.servers {
		for _, p := range server.Plugins {
			if p.Name == plugin && (len(p.Args) == 0 && port == defaultPort || len(p.Args) > 0 && isReachableAt(p.Args[0], port)) {
				return
			}
		}
	}
	v.add(finding, settings{"servers", setting},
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

func (v *review) checkServiceSelector(d coreDNS) {
	if d.service != nil && !selects(d.service, d.deployment) {
		v.add(selectsNoPod, settings{"service.selector"},
			fmt.Sprintf("Service %s selects %s, which its pods don't carry", d.service.Name, labels.Set(d.service.Spec.Selector)), fixSelector)
	}
}

func (v *review) checkSelectors(d coreDNS) {
	v.checkServiceSelector(d)
	pods := labels.Set(d.deployment.Spec.Template.Labels)
	if selector, err := metav1.LabelSelectorAsSelector(d.deployment.Spec.Selector); err == nil && !selector.Matches(pods) {
		v.add(selectsNoPod, settings{"deployment.selector"},
			fmt.Sprintf("Deployment %s selects %s, which its pods don't carry", d.deployment.Name, selector), fixSelector)
	}
}

func (v *review) checkClusterService(d coreDNS) {
	if isScaledToZero(d.deployment) {
		v.add(noReplicas, settings{"replicaCount"}, "the cluster's DNS would run no pods", "Set replicaCount to 2 or more.")
	}
	if d.lacksKubernetes() {
		v.addMissingKubernetes()
	}
	for _, protocol := range []corev1.Protocol{corev1.ProtocolUDP, corev1.ProtocolTCP} {
		if !slices.Contains(dnsProtocols(d.service), protocol) {
			v.add(missingDNSPort, settings{"servers"},
				fmt.Sprintf("Service %s has no %s port 53; pods ask on UDP 53, and again on TCP 53 for a long answer", d.service.Name, protocol), fixDNSPort)
		}
	}
}

const fixDNSPort = "Give a server port 53, or servicePort: 53, and a zone with use_tcp: true."

func (v *review) addMissingKubernetes() {
	v.add(missingKubernetesPlugin, settings{"servers"}, "no server has the kubernetes plugin, so no Service's name would resolve",
		"Add it to a server's plugins. For a server that isn't the cluster's DNS, set isClusterService: false.")
}

// lacksKubernetes tells a cluster service that has no reason to go without the kubernetes plugin.
func (d coreDNS) lacksKubernetes() bool {
	return d.isClusterService() && d.isWhole() && !d.uses("kubernetes") && !d.isAuthoritativeOnly() && !d.forwardsClusterDomain()
}

func (d coreDNS) isAuthoritativeOnly() bool {
	return !d.uses("forward", "grpc") && d.uses("file", "auto", "secondary", "hosts", "template", "etcd", "route53", "azure", "clouddns")
}

// forwardsClusterDomain tells a cache in front of the cluster's real DNS.
func (d coreDNS) forwardsClusterDomain() bool {
	const domain = "cluster.local."
	return slices.ContainsFunc(d.servers, func(s corefile.Server) bool {
		own := slices.ContainsFunc(s.Zones, func(z corefile.Zone) bool { return dns.CanonicalName(z.Name) == domain })
		return slices.ContainsFunc(s.Plugins, func(p corefile.Plugin) bool {
			return p.Name == "forward" && len(p.Args) > 0 && (own || dns.CanonicalName(p.Args[0]) == domain)
		})
	})
}
