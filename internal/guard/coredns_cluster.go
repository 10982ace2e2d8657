package guard

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"fleet/internal/kube"
)

// clusterDNS is where a cluster's pods send their questions, as far as its API tells.
type clusterDNS struct {
	addresses []string
	// domain is known only from kubelet-config.
	domain string
	// service holds one of the addresses. It is nil on a cluster with no DNS Service.
	service *corev1.Service
	// running is the release's own live objects.
	running workloads
	// onEachNode is set where the platform answers on every node, and asks no Service.
	onEachNode bool
}

type kubeletDNS struct {
	ClusterDNS    []string `json:"clusterDNS"`
	ClusterDomain string   `json:"clusterDomain"`
}

// readKubeletConfig returns what kubeadm gives the kubelets. It is empty on other clusters.
func readKubeletConfig(ctx context.Context, c *kube.Client) (kubelet kubeletDNS, err error) {
	config, err := c.Typed().CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "kubelet-config", metav1.GetOptions{})
	if err == nil {
		err = yaml.Unmarshal([]byte(config.Data["kubelet"]), &kubelet)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return kubelet, fmt.Errorf("reading ConfigMap kube-system/kubelet-config: %w", err)
	}
	return kubelet, nil
}

func (v *review) readClusterDNS(ctx context.Context) (clusterDNS, error) {
	var cluster clusterDNS
	var system *corev1.ServiceList
	var kubelet kubeletDNS
	core := v.client.Typed().CoreV1()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		cluster.running, err = v.running()
		return err
	})
	group.Go(func() (err error) {
		cluster.onEachNode, err = v.platform.IsAutoMode(ctx)
		return err
	})
	group.Go(func() (err error) {
		if system, err = core.Services(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{}); err != nil {
			return fmt.Errorf("listing the Services of kube-system: %w", err)
		}
		return nil
	})
	group.Go(func() (err error) {
		kubelet, err = readKubeletConfig(ctx, v.client)
		return err
	})
	if err := group.Wait(); err != nil {
		return clusterDNS{}, err
	}

	services := slices.Clone(cluster.running.services)
	for i := range system.Items {
		services = append(services, &system.Items[i])
	}
	cluster.domain = strings.ToLower(strings.TrimSuffix(kubelet.ClusterDomain, "."))
	// A link-local address is a cache on each node, in front of the real Service.
	cluster.addresses = slices.DeleteFunc(canonical(kubelet.ClusterDNS), func(ip string) bool { return netip.MustParseAddr(ip).IsLinkLocalUnicast() })
	for _, sign := range []func(*corev1.Service) bool{
		func(s *corev1.Service) bool { return overlap(addressesOf(s), cluster.addresses) },
		func(s *corev1.Service) bool { return nameOf(s) == "kube-system/kube-dns" },
		func(s *corev1.Service) bool { return isLabelledDNS(s) && len(s.Spec.Selector) > 0 },
		isLabelledDNS,
	} {
		if cluster.service = first(services, sign); cluster.service != nil {
			cluster.addresses = append(cluster.addresses, addressesOf(cluster.service)...)
			break
		}
	}
	return cluster, nil
}

// isLabelledDNS leaves out a headless Service, which has no address for the kubelet to give to pods.
func isLabelledDNS(s *corev1.Service) bool {
	return s.Labels["k8s-app"] == "kube-dns" && len(dnsProtocols(s)) > 0 && len(addressesOf(s)) > 0
}

// addressesFor returns the addresses that one of a release's Services has, or will have.
func (v *review) addressesFor(cluster clusterDNS, service *corev1.Service) []string {
	if service == nil {
		return nil
	}
	if live := namesake(cluster.running.services, service); live != nil {
		return addressesOf(live)
	}
	return slices.Concat(addressesOf(service), canonical(v.ServiceIPs[service.Name]))
}

// isAsked tells whether pods are known to reach a release, by its own Service or by the cluster's.
func (v *review) isAsked(cluster clusterDNS, d coreDNS) bool {
	return overlap(v.addressesFor(cluster, d.service), cluster.addresses) ||
		cluster.service != nil && d.deployment != nil && selects(cluster.service, d.deployment)
}

// isServing takes a release at its word where nothing else could be the cluster's DNS.
func (v *review) isServing(cluster clusterDNS, d coreDNS) bool {
	return v.isAsked(cluster, d) || cluster.service == nil && d.isClusterService()
}

func checkDNSRemoval(ctx context.Context, v *review) error {
	cluster, err := v.readClusterDNS(ctx)
	if err == nil && v.isServing(cluster, v.askedAt(cluster, coreDNSOf(v.Deployed, v.deployed))) {
		v.add(RemovesDNS, nil, "this release is the cluster's DNS: without it no pod can resolve a name",
			"To stop managing it and leave it running, use `fleet forget`.")
	}
	return err
}

func checkClusterDNS(ctx context.Context, v *review) error {
	cluster, err := v.readClusterDNS(ctx)
	if err != nil {
		return err
	}
	static := coreDNSOf(v.Objects, v.wanted)
	wanted, deployed := v.askedAt(cluster, static), v.askedAt(cluster, coreDNSOf(v.Deployed, v.deployed))
	serving := v.isServing(cluster, deployed)
	if serving {
		// The Service that serves now is the one to keep, whatever others the change adds.
		wanted = wanted.through(func(s *corev1.Service) bool { return deployed.service != nil && nameOf(s) == nameOf(deployed.service) })
		v.checkKeepsServing(cluster, deployed, wanted)
	}
	if wanted.deployment == nil || wanted.service == nil {
		return nil
	}

	asked := v.isAsked(cluster, wanted)
	if wanted.service != static.service { // or Static has said so
		v.checkServiceSelector(wanted)
	}
	if len(static.loops(static.ownAddresses(addressesOf), static.isClusterService())) == 0 { // likewise
		v.addLoops(wanted.loops(wanted.ownAddresses(func(s *corev1.Service) []string { return v.addressesFor(cluster, s) }), asked))
	}
	if serving || asked {
		v.checkDomain(cluster, deployed, wanted)
	}
	switch {
	case !wanted.isClusterService():
	case cluster.onEachNode:
		v.add(unusedDNS, settings{"isClusterService"},
			"every node is EKS Auto Mode's and answers its pods' DNS itself, so this CoreDNS would be healthy and unused",
			"Leave DNS to the platform with enabled: false. For a second server, set isClusterService: false.")
	case !asked:
		v.checkUsed(cluster, wanted, serving)
	}
	return nil
}

// checkKeepsServing finds the changes that take the cluster's DNS away from its pods.
func (v *review) checkKeepsServing(cluster clusterDNS, deployed, wanted coreDNS) {
	removes := func(behind settings, cause, fix string) { v.add(RemovesDNS, behind, cause, fix) }
	if deployed.service != nil {
		if wanted.service == nil || nameOf(wanted.service) != nameOf(deployed.service) {
			removes(settings{"service.name", "fullnameOverride", "nameOverride", "deployment.enabled"},
				fmt.Sprintf("Service %s serves the cluster's DNS, and would be deleted", nameOf(deployed.service)),
				fmt.Sprintf("Keep deployment.enabled true, and set service.name to %s.", deployed.service.Name))
		} else {
			v.checkKeepsService(cluster, deployed, wanted)
		}
	}
	switch {
	case deployed.deployment == nil:
	case wanted.deployment == nil || nameOf(wanted.deployment) != nameOf(deployed.deployment):
		removes(settings{"deployment.name", "fullnameOverride", "nameOverride", "deployment.enabled"},
			fmt.Sprintf("Deployment %s serves the cluster's DNS, and would be deleted", nameOf(deployed.deployment)),
			fmt.Sprintf("Keep deployment.enabled true, and set deployment.name to %s.", deployed.deployment.Name))
	case isScaledToZero(wanted.deployment) && !isScaledToZero(deployed.deployment):
		removes(settings{"replicaCount"},
			fmt.Sprintf("Deployment %s serves the cluster's DNS, and would be scaled to zero", nameOf(deployed.deployment)),
			"Set replicaCount to 2 or more.")
	}
}

func (v *review) checkKeepsService(cluster clusterDNS, deployed, wanted coreDNS) {
	name := nameOf(deployed.service)
	if deployed.isClusterService() && !wanted.isClusterService() {
		v.add(RemovesDNS, settings{"isClusterService"},
			fmt.Sprintf("Service %s serves the cluster's DNS, and would stop being a cluster service", name), "Keep isClusterService true.")
	}
	// The Service changes at once, and the pods only as the rollout goes.
	if deployed.deployment != nil && selects(deployed.service, deployed.deployment) && !selects(wanted.service, deployed.deployment) {
		v.add(RemovesDNS, settings{"service.selector", "k8sAppLabelOverride", "nameOverride"},
			fmt.Sprintf("Service %s serves the cluster's DNS, and its new selector matches none of the running pods", name),
			"Keep the current selector with service.selector, or first give the pods the new labels with podLabels.")
	}
	current := deployed.service
	if live := namesake(cluster.running.services, current); live != nil {
		current = live
	}
	for _, protocol := range dnsProtocols(current) {
		if !slices.Contains(dnsProtocols(wanted.service), protocol) {
			v.add(dnsPortRemoved, settings{"servers"}, fmt.Sprintf("Service %s would lose %s port 53, which pods use", name, protocol), fixDNSPort)
		}
	}
}

func (v *review) checkDomain(cluster clusterDNS, deployed, wanted coreDNS) {
	if !wanted.isWhole() {
		return
	}
	behind := settings{"clusterDomain", "servers"}
	domains, before := wanted.clusterDomains(), deployed.clusterDomains()
	switch {
	case !wanted.uses("kubernetes"):
		if len(before) > 0 && !wanted.lacksKubernetes() { // or Static has said so
			v.addMissingKubernetes()
		}
	case len(domains) == 0: // a variable gives it
	case cluster.domain != "" && !slices.Contains(domains, cluster.domain):
		v.add(wrongClusterDomain, behind,
			fmt.Sprintf("pods look for Services under %s, but the kubernetes plugin serves %s", cluster.domain, strings.Join(domains, ", ")),
			fmt.Sprintf("Set clusterDomain to %s, or add it to the plugin's parameters.", cluster.domain))
	case cluster.domain == "" && len(before) > 0 && !slices.Contains(domains, before[0]):
		v.add(clusterDomainChanged, behind,
			fmt.Sprintf("the kubernetes plugin would stop serving %s, where pods may still look for Services", before[0]),
			"Serve both domains until every kubelet has the new one.")
	}
}

// checkUsed is for a cluster service that no pod is known to ask.
func (v *review) checkUsed(cluster clusterDNS, wanted coreDNS, replacesServing bool) {
	behind := settings{"service.clusterIP"}
	switch {
	case cluster.service != nil && !replacesServing:
		v.add(unusedDNS, behind,
			fmt.Sprintf("pods ask Service %s, so this CoreDNS would be healthy and unused", nameOf(cluster.service)),
			"Take the cluster's DNS over with `fleet adopt`, or leave it to the platform with enabled: false. For a second server, set isClusterService: false.")
	case cluster.service != nil:
	case len(cluster.addresses) > 0:
		v.add(dnsAddressUnconfirmed, behind,
			fmt.Sprintf("the kubelet tells pods to ask %s, which is not this release's address", cluster.addresses[0]),
			fmt.Sprintf("Set service.clusterIP to %s before the first install, unless something on each node listens there.", cluster.addresses[0]))
	case len(v.addressesFor(cluster, wanted.service)) == 0:
		v.add(dnsAddressUnconfirmed, behind,
			"the DNS Service will get an arbitrary address, and pods ask only the one in the kubelet's clusterDNS",
			"Set service.clusterIP to that address before the first install.")
	}
}
