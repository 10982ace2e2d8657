package node

import (
	"context"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	serviceCIDR  = "10.96.0.0/12"
	routeTimeout = 2 * time.Second
)

// routeTo returns the loopback address that stands for a DNS server: a pod or a Service, or else the one resolver outside the cluster.
func (n *Node) routeTo(to netip.AddrPort) (string, error) {
	inCluster := slices.ContainsFunc([]string{podCIDR, serviceCIDR}, func(network string) bool { return netip.MustParsePrefix(network).Contains(to.Addr()) })
	handler := dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) { n.pass(w, query, to) })
	if !inCluster {
		to, handler = netip.AddrPort{}, answerFromOutside
	}
	if n.routes[to] == nil {
		listening, err := listenDNS(handler)
		if err != nil {
			return "", err
		}
		n.routes[to] = listening
	}
	return n.routes[to].port.Address(), nil
}

// pass takes a question to a pod, or to one of a Service's. If there is none, it goes unanswered.
func (n *Node) pass(w dns.ResponseWriter, query *dns.Msg, to netip.AddrPort) {
	ctx, cancel := context.WithTimeout(context.Background(), routeTimeout)
	defer cancel()
	protocol, client := corev1.ProtocolUDP, dns.Client{Net: "udp"}
	if _, tcp := w.LocalAddr().(*net.TCPAddr); tcp {
		protocol, client.Net = corev1.ProtocolTCP, "tcp"
	}
	pods := []netip.AddrPort{to}
	if !netip.MustParsePrefix(podCIDR).Contains(to.Addr()) {
		pods = n.endpointsOf(ctx, to, protocol)
	}
	for _, i := range rand.Perm(len(pods)) {
		if address, running := n.addressOf(pods[i]); running {
			if reply, _, err := client.ExchangeContext(ctx, query, address); err == nil {
				_ = w.WriteMsg(reply)
				return
			}
		}
	}
}

// endpointsOf does what kube-proxy does.
func (n *Node) endpointsOf(ctx context.Context, to netip.AddrPort, protocol corev1.Protocol) (pods []netip.AddrPort) {
	services, err := n.client.CoreV1().Services("").List(ctx, metav1.ListOptions{FieldSelector: "spec.clusterIP=" + to.Addr().String()})
	if err != nil || len(services.Items) == 0 {
		return nil
	}
	service := services.Items[0]
	i := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == int32(to.Port()) && p.Protocol == protocol })
	list, err := n.client.DiscoveryV1().EndpointSlices(service.Namespace).List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service.Name})
	if err != nil || i < 0 {
		return nil
	}
	for _, slice := range list.Items {
		for _, port := range slice.Ports {
			for _, endpoint := range slice.Endpoints {
				address, err := netip.ParseAddr(endpoint.Addresses[0])
				if err == nil && ptr.Deref(port.Name, "") == service.Spec.Ports[i].Name && ptr.Deref(endpoint.Conditions.Ready, true) {
					pods = append(pods, netip.AddrPortFrom(address, uint16(ptr.Deref(port.Port, 0))))
				}
			}
		}
	}
	return pods
}

// addressOf returns the loopback address that stands for a port of a pod's CoreDNS.
func (n *Node) addressOf(pod netip.AddrPort) (string, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, server := range n.servers {
		if server.ip == pod.Addr().String() {
			return server.ports.address(int(pod.Port()))
		}
	}
	return "", false
}

// closeRoutes closes those to pods that are gone.
func (n *Node) closeRoutes(pods []corev1.Pod) {
	for to, route := range n.routes {
		if netip.MustParsePrefix(podCIDR).Contains(to.Addr()) && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Status.PodIP == to.Addr().String() }) {
			route.stop()
			delete(n.routes, to)
		}
	}
}
