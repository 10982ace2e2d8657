package coredns

import (
	"slices"
	"strings"

	"github.com/miekg/dns"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"fleet/internal/addon/coredns/corefile"
	"fleet/internal/manifest"
	"fleet/internal/secret"
	"fleet/internal/workload"
)

const (
	dnsPort             = 53
	clusterServiceLabel = "kubernetes.io/cluster-service"
)

// release is the parts of a release that answer DNS. Any of them may be missing.
type release struct {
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

// releaseIn is releaseOf for objects whose workloads may not decode. Such a release has no parts.
func releaseIn(objects manifest.Set, namespace string) release {
	w, _ := workload.Of(objects, namespace)
	return releaseOf(objects, w)
}

func releaseOf(objects manifest.Set, w workload.Set) release {
	d := release{services: w.Services}
	for _, deployment := range w.Deployments {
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
func (d *release) parse(text string) {
	for _, variable := range d.container.Env {
		if variable.ValueFrom == nil {
			text = strings.ReplaceAll(text, "{$"+variable.Name+"}", variable.Value)
		}
	}
	d.servers, d.corefileErr = corefile.Parse(text)
	d.parsed = d.corefileErr == nil
	if secret.HasPlaceholder(text) {
		d.corefileErr = nil
	}
}

// isClusterService tells whether the release offers itself as the cluster's DNS.
func (d release) isClusterService() bool {
	return d.service != nil && d.service.Labels[clusterServiceLabel] == "true"
}

func (d release) uses(names ...string) bool {
	return slices.ContainsFunc(d.servers, func(s corefile.Server) bool {
		return slices.ContainsFunc(s.Plugins, func(p corefile.Plugin) bool { return slices.Contains(names, p.Name) })
	})
}

// isWhole tells whether no import or variable hides a plugin. Only then can a plugin be called missing.
func (d release) isWhole() bool {
	return d.parsed && !d.uses(corefile.Import) && !slices.ContainsFunc(d.servers, func(s corefile.Server) bool {
		return slices.ContainsFunc(s.Plugins, func(p corefile.Plugin) bool { return isOpaque(p.Name) })
	})
}

// isOpaque tells whether only the running pod knows what a word of the Corefile says.
func isOpaque(word string) bool { return secret.HasPlaceholder(word) || corefile.HasVariable(word) }

// zonesOf returns the forward zones that a plugin serves, without the last dot:
// those among its arguments from that index on, or else its server's.
func (d release) zonesOf(plugin string, from int) []string {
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

func (d release) clusterDomains() []string { return d.zonesOf("kubernetes", 0) }

// containerPort resolves a port that may be given by name.
func (d release) containerPort(port intstr.IntOrString) int {
	if port.Type == intstr.Int {
		return port.IntValue()
	}
	return int(workload.First(d.container.Ports, func(p corev1.ContainerPort) bool { return p.Name == port.StrVal }).ContainerPort)
}

// behind returns the pod's port behind one of the Service's, or 0.
func (d release) behind(servicePort int) int {
	if d.service == nil {
		return 0
	}
	port := workload.First(d.service.Spec.Ports, func(p corev1.ServicePort) bool { return int(p.Port) == servicePort })
	if target := d.containerPort(port.TargetPort); target != 0 {
		return target
	}
	return int(port.Port)
}

// entrance is where clients ask plain DNS: a port of the Service, and the pod's port behind it.
type entrance struct {
	port, target int
	udp, tcp     bool
}

// entrance returns port 53, or else the first that leads to plain DNS. It is zero if there is none.
func (d release) entrance() (e entrance) {
	if d.service == nil || d.deployment == nil {
		return e
	}
	for _, port := range d.service.Spec.Ports {
		if port.Port == dnsPort || e.port == 0 && len(d.onPort(d.behind(int(port.Port))).servers) > 0 {
			e.port = int(port.Port)
		}
	}
	for _, port := range d.service.Spec.Ports {
		if int(port.Port) == e.port {
			e.target, e.udp, e.tcp = d.behind(e.port), e.udp || port.Protocol == corev1.ProtocolUDP, e.tcp || port.Protocol != corev1.ProtocolUDP
		}
	}
	return e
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
