package node

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"fleet/internal/sandbox/selfsigned"
)

var (
	validatingWebhooks = registrationv1.SchemeGroupVersion.WithResource("validatingwebhookconfigurations")
	mutatingWebhooks   = registrationv1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations")
)

// injectCABundles makes the API server trust the webhooks of the configurations that a program looks after.
func (n *Node) injectCABundles(ctx context.Context, program string, looksAfter func(metav1.ObjectMeta) bool) error {
	return errors.Join(n.injectInto(ctx, validatingWebhooks, program, looksAfter), n.injectInto(ctx, mutatingWebhooks, program, looksAfter))
}

// patchWebhooks does the work of a pod of kube-webhook-certgen, which the hooks of many charts run.
func (n *Node) patchWebhooks(ctx context.Context, container corev1.Container) error {
	const program = "kube-webhook-certgen"
	if !strings.Contains(container.Image, program) || !slices.Contains(container.Args, "patch") {
		return nil
	}
	return n.injectCABundles(ctx, program, func(configuration metav1.ObjectMeta) bool {
		return slices.Contains(container.Args, "--webhook-name="+configuration.Name)
	})
}

func (n *Node) injectInto(ctx context.Context, resource schema.GroupVersionResource, program string, looksAfter func(metav1.ObjectMeta) bool) error {
	// The validating kind has all the fields that are needed of the mutating one.
	configurations, err := list[registrationv1.ValidatingWebhookConfiguration](ctx, n, resource)
	for _, configuration := range configurations {
		if !looksAfter(configuration.ObjectMeta) {
			continue
		}
		var changes []any
		for _, webhook := range configuration.Webhooks {
			service := webhook.ClientConfig.Service
			if service == nil {
				continue
			}
			pair, err := n.certificateFor(serviceHost(service.Namespace, service.Name))
			if err != nil {
				return err
			}
			if !bytes.Equal(webhook.ClientConfig.CABundle, pair.Cert) {
				changes = append(changes, map[string]any{"name": webhook.Name, "clientConfig": map[string]any{"caBundle": pair.Cert}})
			}
		}
		if len(changes) > 0 {
			err = errors.Join(err, n.patch(ctx, resource, configuration.ObjectMeta, types.StrategicMergePatchType, program, map[string]any{"webhooks": changes}))
		}
	}
	return err
}

// patch changes an object, provided that it is still as it was read.
func (n *Node) patch(ctx context.Context, resource schema.GroupVersionResource, object metav1.ObjectMeta,
	kind types.PatchType, manager string, fields map[string]any, subresources ...string) error {
	fields["metadata"] = map[string]any{"resourceVersion": object.ResourceVersion}
	body, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	_, err = n.dynamic.Resource(resource).Namespace(object.Namespace).Patch(ctx, object.Name, kind, body, metav1.PatchOptions{FieldManager: manager}, subresources...)
	return err
}

// serviceAt returns the host name of the Service at an address, if a working pod is behind it.
func (n *Node) serviceAt(ctx context.Context, ip, port string) (string, error) {
	services, err := n.client.CoreV1().Services("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, service := range services.Items {
		hasPort := slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return strconv.Itoa(int(p.Port)) == port })
		if service.Spec.ClusterIP != ip || !hasPort || len(service.Spec.Selector) == 0 {
			continue
		}
		pods, err := n.client.CoreV1().Pods(service.Namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.Set(service.Spec.Selector).String()})
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return isServing(pod) && !tagged(pod.Spec.Containers[0], TagWebhookDown) }) {
			return serviceHost(service.Namespace, service.Name), nil
		}
	}
	return "", errRefused
}

// admit allows every request.
func admit(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "expected an AdmissionReview", http.StatusBadRequest)
		return
	}
	review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review)
}

func serviceHost(namespace, name string) string { return name + "." + namespace + ".svc" }

// certificateFor returns a host's serving certificate, which is the same for the node's whole life.
func (n *Node) certificateFor(host string) (selfsigned.Pair, error) {
	return n.serving.Get(host, func() (selfsigned.Pair, error) { return selfsigned.New("fleet sandbox", selfsigned.Year, host) })
}
