package coredns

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

	"fleet/internal/check"
	"fleet/internal/kube"
	"fleet/internal/workload"
)

// clusterDNS is where a cluster's pods send their questions, as far as its API tells.
type clusterDNS struct {
	addresses []string
	// domain is known only from kubelet-config.
	domain string
	// service holds one of the addresses. It is nil on a cluster with no DNS Service.
	service *corev1.Service
	// running is the release's own live objects.
	running workload.Set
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

func readClusterDNS(ctx context.Context, v *check.Review) (clusterDNS, error) {
	var cluster clusterDNS
	var system *corev1.ServiceList
	var kubelet kubeletDNS
	core := v.Client.Typed().CoreV1()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		cluster.running, err = v.Running()
		return err
	})
	group.Go(func() (err error) {
		cluster.onEachNode, err = v.Platform.IsAutoMode(ctx)
		return err
	})
	group.Go(func() (err error) {
		if system, err = core.Services(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{}); err != nil {
			return fmt.Errorf("listing the Services of kube-system: %w", err)
		}
		return nil
	})
	group.Go(func() (err error) {
		kubelet, err = readKubeletConfig(ctx, v.Client)
		return err
	})
	if err := group.Wait(); err != nil {
		return clusterDNS{}, err
	}

	services := slices.Clone(cluster.running.Services)
	for i := range system.Items {
		services = append(services, &system.Items[i])
	}
	cluster.domain = strings.ToLower(strings.TrimSuffix(kubelet.ClusterDomain, "."))
	// A link-local address is a cache on each node, in front of the real Service.
	cluster.addresses = slices.DeleteFunc(workload.CanonicalIPs(kubelet.ClusterDNS), func(ip string) bool { return netip.MustParseAddr(ip).IsLinkLocalUnicast() })
	for _, sign := range []func(*corev1.Service) bool{
		func(s *corev1.Service) bool { return workload.Overlap(workload.Addresses(s), cluster.addresses) },
		func(s *corev1.Service) bool { return workload.NameOf(s) == "kube-system/kube-dns" },
		func(s *corev1.Service) bool { return isLabelledDNS(s) && len(s.Spec.Selector) > 0 },
		isLabelledDNS,
	} {
		if cluster.service = workload.First(services, sign); cluster.service != nil {
			cluster.addresses = append(cluster.addresses, workload.Addresses(cluster.service)...)
			break
		}
	}
	return cluster, nil
}

// isLabelledDNS leaves out a headless Service, which has no address for the kubelet to give to pods.
func isLabelledDNS(s *corev1.Service) bool {
	return s.Labels["k8s-app"] == "kube-dns" && len(dnsProtocols(s)) > 0 && len(workload.Addresses(s)) > 0
}

// addressesFor returns the addresses that one of a release's Services has, or will have.
func addressesFor(v *check.Review, cluster clusterDNS, service *corev1.Service) []string {
	if service == nil {
		return nil
	}
	if live := workload.Namesake(cluster.running.Services, service); live != nil {
		return workload.Addresses(live)
	}
	return slices.Concat(workload.Addresses(service), workload.CanonicalIPs(v.ServiceIPs[service.Name]))
}

// isAsked tells whether pods are known to reach a release, by its own Service or by the cluster's.
func isAsked(v *check.Review, cluster clusterDNS, d release) bool {
	return workload.Overlap(addressesFor(v, cluster, d.service), cluster.addresses) ||
		cluster.service != nil && d.deployment != nil && workload.Selects(cluster.service, d.deployment)
}

// isServing tells whether a release is the cluster's DNS. Where the cluster shows no DNS Service, the release's own label decides.
func isServing(v *check.Review, cluster clusterDNS, d release) bool {
	return isAsked(v, cluster, d) || cluster.service == nil && d.isClusterService()
}

func checkDNSRemoval(ctx context.Context, v *check.Review) error {
	cluster, err := readClusterDNS(ctx, v)
	if err == nil && isServing(v, cluster, askedAt(v, cluster, releaseOf(v.Deployed, v.Current))) {
		v.Add(RemovesDNS, nil, "this release is the cluster's DNS: without it no pod can resolve a name",
			"To stop managing it and leave it running, use `fleet forget`.")
	}
	return err
}

func checkClusterDNS(ctx context.Context, v *check.Review) error {
	cluster, err := readClusterDNS(ctx, v)
	if err != nil {
		return err
	}
	static := releaseOf(v.Objects, v.Wanted)
	wanted, deployed := askedAt(v, cluster, static), askedAt(v, cluster, releaseOf(v.Deployed, v.Current))
	serving := isServing(v, cluster, deployed)
	if serving {
		// The Service that serves now is the one to keep, whatever others the change adds.
		wanted = wanted.through(func(s *corev1.Service) bool {
			return deployed.service != nil && workload.NameOf(s) == workload.NameOf(deployed.service)
		})
		checkKeepsServing(v, cluster, deployed, wanted)
	}
	if wanted.deployment == nil || wanted.service == nil {
		return nil
	}

	asked := isAsked(v, cluster, wanted)
	if wanted.service != static.service { // otherwise checkDNS has reported it
		checkServiceSelector(v, wanted)
	}
	if len(static.loops(static.ownAddresses(workload.Addresses), static.isClusterService())) == 0 { // otherwise checkDNS has reported them
		addLoops(v, wanted.loops(wanted.ownAddresses(func(s *corev1.Service) []string { return addressesFor(v, cluster, s) }), asked))
	}
	if serving || asked {
		checkDomain(v, cluster, deployed, wanted)
	}
	switch {
	case !wanted.isClusterService():
	case cluster.onEachNode:
		v.Add(unusedDNS, check.Settings{"isClusterService"},
			"every node is EKS Auto Mode's and answers its pods' DNS itself, so this CoreDNS would be healthy and unused",
			"Leave DNS to the platform with enabled: false. For a second server, set isClusterService: false.")
	case !asked:
		checkUsed(v, cluster, wanted, serving)
	}
	return nil
}

// checkKeepsServing finds the changes that take the cluster's DNS away from its pods.
func checkKeepsServing(v *check.Review, cluster clusterDNS, deployed, wanted release) {
	removes := func(behind check.Settings, cause, fix string) { v.Add(RemovesDNS, behind, cause, fix) }
	if deployed.service != nil {
		if wanted.service == nil || workload.NameOf(wanted.service) != workload.NameOf(deployed.service) {
			removes(check.Settings{"service.name", "fullnameOverride", "nameOverride", "deployment.enabled"},
				fmt.Sprintf("Service %s serves the cluster's DNS, and would be deleted", workload.NameOf(deployed.service)),
				fmt.Sprintf("Keep deployment.enabled true, and set service.name to %s.", deployed.service.Name))
		} else {
			checkKeepsService(v, cluster, deployed, wanted)
		}
	}
	switch {
	case deployed.deployment == nil:
	case wanted.deployment == nil || workload.NameOf(wanted.deployment) != workload.NameOf(deployed.deployment):
		removes(check.Settings{"deployment.name", "fullnameOverride", "nameOverride", "deployment.enabled"},
			fmt.Sprintf("Deployment %s serves the cluster's DNS, and would be deleted", workload.NameOf(deployed.deployment)),
			fmt.Sprintf("Keep deployment.enabled true, and set deployment.name to %s.", deployed.deployment.Name))
	case workload.IsScaledToZero(wanted.deployment) && !workload.IsScaledToZero(deployed.deployment):
		removes(check.Settings{"replicaCount"},
			fmt.Sprintf("Deployment %s serves the cluster's DNS, and would be scaled to zero", workload.NameOf(deployed.deployment)),
			"Set replicaCount to 2 or more.")
	}
}

func checkKeepsService(v *check.Review, cluster clusterDNS, deployed, wanted release) {
	name := workload.NameOf(deployed.service)
	if deployed.isClusterService() && !wanted.isClusterService() {
		v.Add(RemovesDNS, check.Settings{"isClusterService"},
			fmt.Sprintf("Service %s serves the cluster's DNS, and would stop being a cluster service", name), "Keep isClusterService true.")
	}
	// The Service changes at once, and the pods only as the rollout goes.
	if deployed.deployment != nil && workload.Selects(deployed.service, deployed.deployment) && !workload.Selects(wanted.service, deployed.deployment) {
		v.Add(RemovesDNS, check.Settings{"service.selector", "k8sAppLabelOverride", "nameOverride"},
			fmt.Sprintf("Service %s serves the cluster's DNS, and its new selector matches none of the running pods", name),
			"Keep the current selector with service.selector, or first give the pods the new labels with podLabels.")
	}
	if port := wanted.behind(dnsPort); deployed.isWhole() && port != 0 && port != deployed.behind(dnsPort) && len(deployed.onPort(port).servers) == 0 && !namesItsTarget(wanted.service) {
		v.Add(dnsPortMoved, check.Settings{"servers"},
			fmt.Sprintf("Service %s would at once send questions to port %d, where the running pods don't listen", name, port),
			fmt.Sprintf("First add a block on port %d beside the current one. In a second change, give it servicePort: 53 and remove the other.", port))
	}
	current := deployed.service
	if live := workload.Namesake(cluster.running.Services, current); live != nil {
		current = live
	}
	for _, protocol := range dnsProtocols(current) {
		if !slices.Contains(dnsProtocols(wanted.service), protocol) {
			v.Add(dnsPortRemoved, check.Settings{"servers"}, fmt.Sprintf("Service %s would lose %s port 53, which pods use", name, protocol), fixDNSPort)
		}
	}
}

// namesItsTarget tells whether port 53 leads to a port by name, which each pod maps to a number of its own.
func namesItsTarget(service *corev1.Service) bool {
	return slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == dnsPort && p.TargetPort.StrVal != "" })
}

func checkDomain(v *check.Review, cluster clusterDNS, deployed, wanted release) {
	if !wanted.isWhole() {
		return
	}
	behind := check.Settings{"clusterDomain", "servers"}
	domains, before := wanted.clusterDomains(), deployed.clusterDomains()
	switch {
	case !wanted.uses("kubernetes"):
		if len(before) > 0 && !wanted.lacksKubernetes() { // otherwise checkDNS has reported it
			addMissingKubernetes(v)
		}
	case len(domains) == 0: // a variable gives it
	case cluster.domain != "" && !slices.Contains(domains, cluster.domain):
		v.Add(wrongClusterDomain, behind,
			fmt.Sprintf("pods look for Services under %s, but the kubernetes plugin serves %s", cluster.domain, strings.Join(domains, ", ")),
			fmt.Sprintf("Set clusterDomain to %s, or add it to the plugin's parameters.", cluster.domain))
	case cluster.domain == "" && len(before) > 0 && !slices.Contains(domains, before[0]):
		v.Add(clusterDomainChanged, behind,
			fmt.Sprintf("the kubernetes plugin would stop serving %s, where pods may still look for Services", before[0]),
			"Serve both domains until every kubelet has the new one.")
	}
}

// checkUsed is for a cluster service that no pod is known to ask.
func checkUsed(v *check.Review, cluster clusterDNS, wanted release, replacesServing bool) {
	behind := check.Settings{"service.clusterIP"}
	switch {
	case cluster.service != nil && !replacesServing:
		v.Add(unusedDNS, behind,
			fmt.Sprintf("pods ask Service %s, so this CoreDNS would be healthy and unused", workload.NameOf(cluster.service)),
			"Take the cluster's DNS over with `fleet adopt`, or leave it to the platform with enabled: false. For a second server, set isClusterService: false.")
	case cluster.service != nil:
	case len(cluster.addresses) > 0:
		v.Add(dnsAddressUnconfirmed, behind,
			fmt.Sprintf("the kubelet tells pods to ask %s, which is not this release's address", cluster.addresses[0]),
			fmt.Sprintf("Set service.clusterIP to %s before the first install, unless something on each node listens there.", cluster.addresses[0]))
	case len(addressesFor(v, cluster, wanted.service)) == 0:
		v.Add(dnsAddressUnconfirmed, behind,
			"the DNS Service will get an arbitrary address, and pods ask only the one in the kubelet's clusterDNS",
			"Set service.clusterIP to that address before the first install.")
	}
}
