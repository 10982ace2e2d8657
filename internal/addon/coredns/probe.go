package coredns

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"fleet/internal/addon/coredns/corefile"
	"fleet/internal/kube"
	"fleet/internal/probe"
	"fleet/internal/trial"
	"fleet/internal/workload"
)

const (
	// probeTimeout covers the lag of EndpointSlices, and of CoreDNS's own view of the cluster.
	probeTimeout = 15 * time.Second
	// answerTimeout outlasts the forward plugin's, so that a dead upstream shows as SERVFAIL.
	answerTimeout = 8 * time.Second
	maxPodsAsked  = 10
)

// question must get an answer, of one of its types.
type question struct {
	name  string
	types []uint16
	// address is what the answer must hold, if anything.
	address net.IP
}

// ProbeNeeds adds the permissions that Probe takes.
func (coreDNS) ProbeNeeds(t probe.Target, needs *kube.Needs) {
	needs.Add("", "services", metav1.NamespaceDefault, "get")
	needs.Add("", "configmaps", t.Namespace, "get")
	needs.Add("", "pods/portforward", t.Namespace, "create")
	needs.Add("discovery.k8s.io", "endpointslices", t.Namespace, "list")
}

// Rights covers the checks, an adoption, the trial and the escort.
func (coreDNS) Rights(t probe.Target, read, write *kube.Needs) {
	read.Add("", "nodes", "", "list")
	read.Add("", "services", "", "list")
	read.AddNamed("", "services", metav1.NamespaceDefault, "kubernetes", "get")
	read.AddNamed("", "configmaps", metav1.NamespaceSystem, "kubelet-config", "get")
	read.Add("", "pods", metav1.NamespaceSystem, "list")
	read.Add("policy", "poddisruptionbudgets", t.Namespace, "get")
	read.Add("", "serviceaccounts", t.Namespace, "get")
	read.Add("discovery.k8s.io", "endpointslices", t.Namespace, "list")
	trial.Needs(t.Namespace, write)
	write.Add("", "pods/portforward", t.Namespace, "get")
	write.Add("discovery.k8s.io", "endpointslices", t.Namespace, "create", "delete")
}

// Probe asks each pod behind the Service, on its own loopback address. What crosses the network is the escort's to ask.
func (coreDNS) Probe(ctx context.Context, c *kube.Client, t probe.Target) error {
	w, err := workload.Of(t.Objects, t.Namespace)
	if err != nil {
		return probe.Unchecked(err)
	}
	d := releaseOf(t.Objects, w)
	if d.deployment == nil || d.service == nil || workload.IsScaledToZero(d.deployment) {
		return nil // the release is meant to answer nothing
	}
	return probe.Retry(ctx, t.Timeout(probeTimeout), func(ctx context.Context) error {
		var pods []string
		var questions []question
		asked := d
		var group errgroup.Group
		group.Go(func() (err error) {
			pods, err = d.servingPods(ctx, c)
			return err
		})
		group.Go(func() (err error) {
			if err = asked.readCorefile(ctx, c); err == nil {
				questions, err = asked.questions(ctx, c, t.Names)
			}
			return err
		})
		if err := group.Wait(); err != nil {
			return probe.Unchecked(err)
		}
		if len(pods) == 0 {
			return fmt.Errorf("the EndpointSlices of Service %s name none of its pods as ready", workload.NameOf(d.service))
		}
		port := asked.probePort()
		if port == 0 && len(t.Names) > 0 {
			return probe.Final(probe.Unchecked(errors.New("probe.names can't be asked: no server takes plain DNS on the pod's loopback address")))
		}
		if port == 0 || len(questions) == 0 {
			return nil
		}
		return probe.All(pods[:min(len(pods), maxPodsAsked)], func(pod string) error {
			err := withTunnel(ctx, c, d.service.Namespace, pod, func(through *tunnel) error {
				return probe.All(questions, func(q question) error { return q.ask(through, port) })
			})
			if err != nil {
				return fmt.Errorf("asking pod %s: %w", pod, err)
			}
			return nil
		})
	})
}

// servingPods returns the release's pods that the Service's EndpointSlices name as ready.
// A slice that lags still names the old pods, whose answers would prove nothing.
func (d release) servingPods(ctx context.Context, c *kube.Client) ([]string, error) {
	endpoints, err := c.Typed().DiscoveryV1().EndpointSlices(d.service.Namespace).List(ctx,
		metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + d.service.Name})
	if err != nil {
		return nil, err
	}
	current, err := probe.ListPods(ctx, c, d.deployment.Namespace, d.deployment.Spec.Selector)
	if err != nil {
		return nil, err
	}
	serving := map[string]bool{}
	for _, slice := range endpoints.Items {
		for _, endpoint := range slice.Endpoints {
			target := endpoint.TargetRef
			if target != nil && ptr.Deref(endpoint.Conditions.Ready, true) && slices.ContainsFunc(current, func(p corev1.Pod) bool { return p.UID == target.UID }) {
				serving[target.Name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(serving)), nil
}

// readCorefile takes a Corefile that isn't part of the release from the ConfigMap that the pods mount.
func (d *release) readCorefile(ctx context.Context, c *kube.Client) error {
	for _, volume := range d.deployment.Spec.Template.Spec.Volumes {
		if d.parsed || volume.ConfigMap == nil {
			continue
		}
		config, err := c.Typed().CoreV1().ConfigMaps(d.deployment.Namespace).Get(ctx, volume.ConfigMap.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if text, found := config.Data["Corefile"]; found {
			d.parse(text)
			break
		}
	}
	return nil
}

// probePort returns the pod's port to ask, best the one behind the Service's port 53,
// or 0 if port-forward, which arrives on loopback, can reach none.
func (d release) probePort() int {
	ports := []int{d.behind(dnsPort)}
	for _, server := range d.servers {
		for _, zone := range server.Zones {
			ports = append(ports, zone.Port)
		}
	}
	loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	return workload.First(ports, func(port int) bool {
		listens := func(s corefile.Server) bool { return listensOn(s, port) }
		server := workload.First(d.servers, listens)
		// A server that an import or a variable hides is assumed to be where the Service points.
		return port != 0 && (listens(server) || !d.isWhole()) && takes(server, loopback)
	})
}

func (d release) questions(ctx context.Context, c *kube.Client, names []string) ([]question, error) {
	var questions []question
	addressTypes := []uint16{dns.TypeA, dns.TypeAAAA}
	if domains := d.clusterDomains(); len(domains) > 0 {
		api, err := workload.ReadAPIService(ctx, c)
		if err != nil {
			return nil, err
		}
		q := question{"kubernetes.default.svc." + domains[0], addressTypes[:1], net.ParseIP(api.Spec.ClusterIP)}
		if q.address.To4() == nil {
			q.types = addressTypes[1:]
		}
		questions = append(questions, q)
	} else if zones := d.onPort(d.probePort()).zonesOf("file", 1); len(zones) > 0 {
		questions = append(questions, question{name: zones[0], types: []uint16{dns.TypeSOA}})
	}
	for _, name := range names {
		questions = append(questions, question{name: name, types: addressTypes})
	}
	return questions, nil
}

// onPort keeps the servers that take plain DNS on a port.
func (d release) onPort(port int) release {
	d.servers = slices.DeleteFunc(slices.Clone(d.servers), func(s corefile.Server) bool { return !listensOn(s, port) })
	return d
}

func (q question) ask(through *tunnel, port int) (err error) {
	for _, kind := range q.types {
		var answer *dns.Msg
		if answer, err = through.exchange(port, answerTimeout, new(dns.Msg).SetQuestion(dns.Fqdn(q.name), kind)); err != nil {
			return fmt.Errorf("%s: %w", q.name, err)
		}
		if err = q.judge(answer); err == nil || answer.Rcode != dns.RcodeSuccess {
			break
		}
	}
	return err
}

func (q question) judge(answer *dns.Msg) error {
	if answer.Rcode != dns.RcodeSuccess {
		return fmt.Errorf("%s gave %s", q.name, dns.RcodeToString[answer.Rcode])
	}
	if len(answer.Answer) == 0 {
		return fmt.Errorf("%s gave an empty answer", q.name)
	}
	data := func(record dns.RR) string { return dns.Field(record, dns.NumField(record)) }
	if q.address != nil && !slices.ContainsFunc(answer.Answer, func(r dns.RR) bool { return q.address.Equal(net.ParseIP(data(r))) }) {
		return fmt.Errorf("%s gave %s, not the API Service's address %s", q.name, data(answer.Answer[len(answer.Answer)-1]), q.address)
	}
	return nil
}
