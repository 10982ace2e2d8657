package coredns

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"fleet/internal/check"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/workload"
)

// InUse keeps the Deployment and the Service that answer the cluster's DNS, unless another stays to do so.
func (coreDNS) InUse(ctx context.Context, v *check.Review, live *unstructured.Unstructured) (string, error) {
	if slices.Contains(v.Allow, RemovesDNS) {
		return "", nil
	}
	cluster, err := readClusterDNS(ctx, v)
	if err != nil {
		return "", err
	}
	asked := []*corev1.Service{cluster.service}
	if cluster.service == nil { // with no other DNS Service in sight, the release's own labels decide
		asked = slices.DeleteFunc(slices.Clone(cluster.running.Services), func(s *corev1.Service) bool {
			return !release{service: s}.isClusterService() || len(dnsProtocols(s)) == 0
		})
	}
	serving := slices.DeleteFunc(slices.Clone(cluster.running.Deployments), func(d *appsv1.Deployment) bool {
		return !slices.ContainsFunc(asked, func(s *corev1.Service) bool { return workload.Selects(s, d) }) ||
			d.Status.ReadyReplicas == 0 && workload.Namesake(v.Wanted.Deployments, d) == nil
	})
	// Every object is kept for the Deployment's sake, since its pods need the Corefile and their permissions too.
	if deployment := onlyLeaving(serving, v.Wanted.Deployments); deployment != nil {
		if live == nil {
			return "it already serves the cluster's DNS", nil
		}
		return fmt.Sprintf("Deployment %s serves the cluster's DNS", workload.NameOf(deployment)), nil
	}
	service := onlyLeaving(asked, v.Wanted.Services)
	if service == nil || workload.Namesake(v.Current.Services, service) == nil || live != nil && live.GetUID() != service.UID {
		return "", nil
	}
	if ready, err := hasReadyEndpoint(ctx, v.Client, service); !ready {
		return "", err
	}
	return "it serves the cluster's DNS", nil
}

// onlyLeaving returns the first of serving, unless one of them stays to do the job.
func onlyLeaving[T workload.Object](serving, staying []T) (none T) {
	if len(serving) == 0 || slices.ContainsFunc(serving, func(o T) bool { return workload.Namesake(staying, o) != none }) {
		return none
	}
	return serving[0]
}

func hasReadyEndpoint(ctx context.Context, c *kube.Client, service *corev1.Service) (bool, error) {
	list, err := c.Typed().DiscoveryV1().EndpointSlices(service.Namespace).
		List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service.Name})
	if err != nil {
		return false, fmt.Errorf("listing the endpoints of Service %s: %w", workload.NameOf(service), err)
	}
	return slices.ContainsFunc(list.Items, func(slice discoveryv1.EndpointSlice) bool {
		return slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) })
	}), nil
}

// MayRecreate refuses for a Service at the address that the kubelets give to pods.
func (coreDNS) MayRecreate(ctx context.Context, c *kube.Client, live *unstructured.Unstructured) error {
	addresses, _, _ := unstructured.NestedStringSlice(live.Object, "spec", "clusterIPs")
	if len(addresses) == 0 {
		return nil
	}
	kubelet, err := readKubeletConfig(ctx, c)
	if workload.Overlap(workload.CanonicalIPs(kubelet.ClusterDNS), workload.CanonicalIPs(addresses)) {
		return fmt.Errorf("it was kept: the kubelets send pods to its address, %s, for DNS; set service.clusterIP to that", addresses[0])
	}
	return err
}

// KeepsAddress holds for a Service on port 53, because pods know their DNS only by its address.
func (coreDNS) KeepsAddress(service *unstructured.Unstructured) bool {
	ports, _, _ := unstructured.NestedSlice(service.Object, "spec", "ports")
	return slices.ContainsFunc(ports, func(port any) bool {
		fields, _ := port.(map[string]any)
		return fields["port"] == int64(dnsPort)
	})
}

// ForeignFields has the key in which k3s keeps the nodes' addresses. It goes on writing that after it has let go of the rest.
func (coreDNS) ForeignFields(ref manifest.Ref) [][]string {
	if ref.Kind != "ConfigMap" {
		return nil
	}
	return [][]string{{"data", nodeHosts}}
}
