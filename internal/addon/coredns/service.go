package coredns

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"fleet/internal/addon/coredns/corefile"
	"fleet/internal/check"
	"fleet/internal/workload"
)

const metricsPort = 9153

// likeliestService returns the Service that clients most likely ask, by what each one is
// and not by its place in the chart. Only a cluster can tell for sure: see askedAt.
func (d release) likeliestService() *corev1.Service {
	candidates := slices.DeleteFunc(slices.Clone(d.services), d.isForMetrics)
	if len(candidates) == 0 {
		return nil
	}
	// The weightiest sign comes first. That a selector matches comes late, so that a wrong one is still found.
	signs := []func(*corev1.Service) bool{
		func(s *corev1.Service) bool {
			return len(s.Spec.Selector) > 0 && s.Spec.Type != corev1.ServiceTypeExternalName
		},
		d.carriesDNS,
		func(s *corev1.Service) bool { return s.Spec.ClusterIP != corev1.ClusterIPNone },
		func(s *corev1.Service) bool { return s.Labels[clusterServiceLabel] == "true" },
		func(s *corev1.Service) bool { return len(dnsProtocols(s)) > 0 },
		func(s *corev1.Service) bool { return s.Spec.ClusterIP != "" || len(s.Spec.ClusterIPs) > 0 },
		func(s *corev1.Service) bool { return d.deployment != nil && workload.Selects(s, d.deployment) },
		func(s *corev1.Service) bool { return len(dnsProtocols(s)) > 1 },
	}
	for _, sign := range signs {
		if slices.ContainsFunc(candidates, sign) {
			candidates = slices.DeleteFunc(candidates, func(s *corev1.Service) bool { return !sign(s) })
		}
	}
	// Charts name a further Service by adding to the main one's name.
	return slices.MinFunc(candidates, func(a, b *corev1.Service) int {
		return cmp.Or(len(a.Name)-len(b.Name), strings.Compare(a.Name, b.Name))
	})
}

// carriesDNS tells whether a Service has port 53, or leads to a port of the Corefile's.
func (d release) carriesDNS(service *corev1.Service) bool {
	return slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
		target := cmp.Or(d.containerPort(port.TargetPort), int(port.Port))
		return port.Port == dnsPort || slices.ContainsFunc(d.servers, func(s corefile.Server) bool {
			return slices.ContainsFunc(s.Zones, func(zone corefile.Zone) bool { return zone.Port == target })
		})
	})
}

func (d release) isForMetrics(service *corev1.Service) bool {
	return !d.carriesDNS(service) && (service.Labels["app.kubernetes.io/component"] == "metrics" ||
		slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == metricsPort || strings.Contains(p.Name, "metrics") }))
}

// through returns the release as seen through the first of its Services that matches, if one does.
func (d release) through(matches func(*corev1.Service) bool) release {
	d.service = cmp.Or(workload.First(d.services, matches), d.service)
	return d
}

// askedAt returns the release as seen through the Service that has, or will have, the address that pods ask.
func askedAt(v *check.Review, cluster clusterDNS, d release) release {
	return d.through(func(s *corev1.Service) bool { return workload.Overlap(addressesFor(v, cluster, s), cluster.addresses) })
}

// ownAddresses returns the addresses at which a question comes to the release's own pods.
func (d release) ownAddresses(of func(*corev1.Service) []string) (addresses []string) {
	for _, service := range d.services {
		if service == d.service || d.deployment != nil && workload.Selects(service, d.deployment) && d.carriesDNS(service) {
			addresses = append(addresses, of(service)...)
		}
	}
	return addresses
}
