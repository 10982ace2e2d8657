package guard

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"fleet/internal/kube"
	"fleet/internal/manifest"
)

// What a deletion would take with it for good: a CRD's objects, or the cluster's DNS.

// Loss says why one of r's objects must not be deleted now, or "" if it may be.
// Deployed is all that r may have in the cluster, and Objects is what stays of it.
func Loss(ctx context.Context, c *kube.Client, r Release, live *unstructured.Unstructured) (reason string, err error) {
	if manifest.RefOf(live).IsCRD() && !slices.Contains(r.Allow, DeletesCertificates) {
		held, err := objectsOf(ctx, c, live)
		switch {
		case apierrors.IsForbidden(err):
			return "the account may not list its objects, which would be deleted with it", nil
		case err != nil:
			return "", err
		case held != "":
			return "deleting it would delete all " + held, nil
		}
	}
	deployment, service, err := leavingDNS(ctx, c, r)
	switch {
	case err != nil:
		return "", err
	case deployment != nil: // its pods need the Corefile and their permissions too
		return fmt.Sprintf("Deployment %s serves the cluster's DNS", nameOf(deployment)), nil
	case service != nil && service.UID == live.GetUID():
		return "it serves the cluster's DNS", nil
	}
	return "", nil
}

// StopsDNS tells whether deleting what r leaves out of Deployed would take away a DNS that has ready pods.
func StopsDNS(ctx context.Context, c *kube.Client, r Release) (bool, error) {
	deployment, service, err := leavingDNS(ctx, c, r)
	return deployment != nil || service != nil, err
}

// KubeletsAsk tells whether the kubelets are known to send pods to one of these addresses for DNS.
func KubeletsAsk(ctx context.Context, c *kube.Client, addresses []string) (bool, error) {
	kubelet, err := readKubeletConfig(ctx, c)
	return overlap(canonical(kubelet.ClusterDNS), canonical(addresses)), err
}

// leavingDNS returns the Deployment and the Service, if any, that don't stay and that the cluster's DNS can't do without.
func leavingDNS(ctx context.Context, c *kube.Client, r Release) (deployment *appsv1.Deployment, service *corev1.Service, err error) {
	if r.Addon != "coredns" || slices.Contains(r.Allow, RemovesDNS) {
		return nil, nil, nil
	}
	_, err = survey(ctx, review{Release: r, client: c}, []liveCheck{func(ctx context.Context, v *review) error {
		cluster, err := v.readClusterDNS(ctx)
		if err != nil {
			return err
		}
		asked := []*corev1.Service{cluster.service}
		if cluster.service == nil { // nothing else could be the cluster's DNS, so the release is taken at its word
			asked = slices.DeleteFunc(slices.Clone(cluster.running.services), func(s *corev1.Service) bool {
				return !coreDNS{service: s}.isClusterService() || len(dnsProtocols(s)) == 0
			})
		}
		deployment = onlyLeaving(slices.DeleteFunc(slices.Clone(cluster.running.deployments), func(d *appsv1.Deployment) bool {
			return !slices.ContainsFunc(asked, func(s *corev1.Service) bool { return selects(s, d) }) ||
				d.Status.ReadyReplicas == 0 && namesake(v.wanted.deployments, d) == nil
		}), v.wanted.deployments)
		if leaving := onlyLeaving(asked, v.wanted.services); leaving != nil && namesake(v.deployed.services, leaving) != nil {
			ready, err := hasReadyEndpoint(ctx, c, leaving)
			if ready {
				service = leaving
			}
			return err
		}
		return nil
	}})
	return deployment, service, err
}

// onlyLeaving returns the first of serving, unless one of them stays to do the job.
func onlyLeaving[T object](serving, staying []T) (none T) {
	if len(serving) == 0 || slices.ContainsFunc(serving, func(o T) bool { return namesake(staying, o) != none }) {
		return none
	}
	return serving[0]
}

func hasReadyEndpoint(ctx context.Context, c *kube.Client, service *corev1.Service) (bool, error) {
	list, err := c.Typed().DiscoveryV1().EndpointSlices(service.Namespace).
		List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service.Name})
	if err != nil {
		return false, fmt.Errorf("listing the endpoints of Service %s: %w", nameOf(service), err)
	}
	return slices.ContainsFunc(list.Items, func(slice discoveryv1.EndpointSlice) bool {
		return slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) })
	}), nil
}

// objectsOf describes a live CRD's objects, as in "certificates (such as shop/web)", or returns "" if it has none.
func objectsOf(ctx context.Context, c *kube.Client, live *unstructured.Unstructured) (string, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &crd); err != nil {
		return "", err
	}
	served := slices.DeleteFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return !v.Served })
	if len(served) == 0 {
		return crd.Spec.Names.Plural + " that are stored, which can't be listed while no version is served", nil
	}
	// The stored version needs no conversion webhook, which may be gone by now.
	at := max(0, slices.IndexFunc(served, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Storage }))
	resource := schema.GroupVersionResource{Group: crd.Spec.Group, Version: served[at].Name, Resource: crd.Spec.Names.Plural}
	list, err := c.Metadata.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil && !apierrors.IsNotFound(err) {
		return "", fmt.Errorf("listing %s: %w", crd.Name, err)
	}
	if err != nil || len(list.Items) == 0 {
		return "", nil
	}
	return fmt.Sprintf("%s (such as %s)", resource.Resource, nameOf(&list.Items[0])), nil
}

// checkDroppedCRDs follows Helm's upgrade, which reads the keep annotation from the live object.
func checkDroppedCRDs(ctx context.Context, v *review) error {
	dropped := slices.DeleteFunc(v.Deployed.OfKind(crdKind), func(crd *manifest.Object) bool { return v.Objects.Find(crdKind, crd.Name) != nil })
	return v.checkDeletion(ctx, dropped, isKept,
		"Keep the CRDs in the release. To hand them to something else, first apply "+keepSetting)
}

// checkCRDRemoval follows Helm's uninstall, which reads the keep annotation from the stored manifest.
func checkCRDRemoval(ctx context.Context, v *review) error {
	return v.checkDeletion(ctx, slices.DeleteFunc(v.Deployed.OfKind(crdKind), (*manifest.Object).Kept), func(metav1.Object) bool { return false },
		"To keep them, first run `fleet up` with "+keepSetting)
}

const keepSetting = "crds.keep: true, or the chart's own way to annotate them with " + kube.PolicyAnnotation + ": keep."

func (v *review) checkDeletion(ctx context.Context, crds manifest.Set, spared func(live metav1.Object) bool, fix string) error {
	lost := make([]string, len(crds))
	err := all(crds, func(crd *manifest.Object) error {
		live, err := v.client.Get(ctx, crd.Ref, "")
		if err != nil || live == nil || spared(live) {
			return err
		}
		if lost[slices.Index(crds, crd)], err = objectsOf(ctx, v.client, live); apierrors.IsForbidden(err) {
			return nil // Loss keeps a CRD whose objects can't be listed
		}
		return err
	})
	if lost = slices.DeleteFunc(lost, func(s string) bool { return s == "" }); len(lost) > 0 {
		v.add(DeletesCertificates, crdSettings, "the CRDs would be deleted, and with them all "+strings.Join(lost, " and "), fix)
	}
	return err
}
