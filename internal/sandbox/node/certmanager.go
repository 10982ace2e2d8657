package node

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// component is a ready container of cert-manager's.
type component struct {
	namespace string
	corev1.Container
}

// readyComponents finds the ready containers of "controller", "webhook" or "cainjector".
func readyComponents(pods []corev1.Pod, name string) []component {
	var found []component
	for _, pod := range pods {
		for _, container := range pod.Spec.Containers {
			if isServing(pod) && strings.Contains(container.Name+" "+container.Image, "cert-manager-"+name) {
				found = append(found, component{pod.Namespace, container})
			}
		}
	}
	return found
}

// syncCertManager does the work of those of cert-manager's pods that are ready.
func (n *Node) syncCertManager(ctx context.Context, pods []corev1.Pod) (err error) {
	if len(readyComponents(pods, "cainjector")) > 0 && len(readyComponents(pods, "webhook")) > 0 {
		err = n.injectCABundles(ctx, "cert-manager-cainjector", func(configuration metav1.ObjectMeta) bool {
			return configuration.Annotations["cert-manager.io/inject-ca-from-secret"]+configuration.Annotations["cert-manager.io/inject-ca-from"] != ""
		})
	}
	controllers := readyComponents(pods, "controller")
	if len(controllers) == 0 {
		if n.stopIssuing != nil {
			n.stopIssuing()
			n.stopIssuing = nil
		}
		return err
	}
	if n.stopIssuing == nil {
		var watching context.Context
		watching, n.stopIssuing = context.WithCancel(ctx)
		n.watch(watching, issuers, clusterIssuers, certificates)
	}
	return errors.Join(err, n.issue(ctx, controllers[0].clusterResourceNamespace()))
}

// clusterResourceNamespace is where a ClusterIssuer's Secrets are.
func (c component) clusterResourceNamespace() string {
	namespace := c.namespace
	for _, arg := range c.Args {
		if value, ok := strings.CutPrefix(arg, "--cluster-resource-namespace="); ok {
			namespace = strings.ReplaceAll(value, "$(POD_NAMESPACE)", c.namespace)
		}
	}
	return namespace
}

// list reads a resource's objects into a type of the caller's. A missing CRD has none.
func list[T any](ctx context.Context, n *Node, resource schema.GroupVersionResource) ([]T, error) {
	raw, err := n.dynamic.Resource(resource).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	objects := make([]T, len(raw.Items))
	for i, item := range raw.Items {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &objects[i]); err != nil {
			return nil, err
		}
	}
	return objects, nil
}
