package certmanager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"fleet/internal/kube"
	"fleet/internal/probe"
	"fleet/internal/workload"
)

const (
	// probeName is the throwaway Issuer's, Certificate's and Secret's. They go in fleet's own
	// namespace: cert-manager's is often labelled to be exempt from the webhook.
	probeName = "fleet-probe"
	// probeTimeout covers CA injection, and a new controller's wait for the leader's lease.
	probeTimeout     = 90 * time.Second
	admissionTimeout = 10 * time.Second
	cleanupTimeout   = 20 * time.Second
)

// ProbeNeeds adds the permissions that Probe takes.
func (certManager) ProbeNeeds(t probe.Target, needs *kube.Needs) {
	if len(t.Beside.OfKind(clusterIssuerKind)) > 0 {
		needs.Add(certManagerGroup, clusterIssuers.Resource, "", "get")
	}
	needs.Add(certManagerGroup, certificates.Resource, kube.Namespace, "create")
	if t.Issue {
		needs.Add(certManagerGroup, certificates.Resource, kube.Namespace, "get", "delete")
		needs.Add(certManagerGroup, issuers.Resource, kube.Namespace, "create", "delete")
		needs.Add("", "secrets", kube.Namespace, "delete")
	}
}

// Rights covers the checks, the health of Certificates, an adoption and the escort.
func (m certManager) Rights(t probe.Target, read, write *kube.Needs) {
	for _, resource := range []schema.GroupVersionResource{certificates, issuers, clusterIssuers} {
		read.Add(certManagerGroup, resource.Resource, "", "list")
	}
	read.Add("apiextensions.k8s.io", "customresourcedefinitions", "", "get")
	read.Add("", "nodes", "", "list")
	read.Add("", "pods", t.Namespace, "list")
	read.Add("", "configmaps", t.Namespace, "get")
	read.AddNamed("", "services", metav1.NamespaceDefault, "kubernetes", "get")
	write.AddNamed(certManagerGroup, issuers.Resource, kube.Namespace, probeName, "get")
	for program, lease := range leaseNames {
		if d, o, _ := m.electing(context.Background(), nil, t, program); d != nil {
			write.AddNamed("coordination.k8s.io", "leases", o.leaseNamespace, lease, "get", "delete")
		}
	}
}

func throwaway(kind string, spec map[string]any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": certificates.GroupVersion().String(), "kind": kind,
		"metadata": map[string]any{"name": probeName}, "spec": spec,
	}}
}

func throwawayCertificate() *unstructured.Unstructured {
	return throwaway("Certificate", map[string]any{
		"secretName": probeName, "dnsNames": []any{probeName + ".invalid"}, "issuerRef": map[string]any{"name": probeName, "kind": "Issuer"},
	})
}

// Probe sees the pods stay up, has the webhook admit a Certificate, waits for the issuers that the change touched, and on request issues one.
func (certManager) Probe(ctx context.Context, c *kube.Client, t probe.Target) error {
	// The controller has no readiness probe, so it is ready before it has read its settings.
	if !t.Recovering {
		if err := probe.AwaitSettled(ctx, c, t); err != nil {
			return err
		}
	}
	// The shared client would take the 500 of a failed webhook for the API server's own, and retry it unseen.
	direct, err := corev1client.NewForConfig(c.Config)
	if err != nil {
		return probe.Unchecked(err)
	}
	timeout := t.Timeout(probeTimeout)
	if err := probe.Retry(ctx, timeout, func(ctx context.Context) error { return dryRunCertificate(ctx, direct.RESTClient()) }); err != nil {
		return fmt.Errorf("waiting for the webhook to admit a Certificate: %w", err)
	}
	if err := awaitIssuers(ctx, c, t); err != nil {
		return err
	}
	if t.Issue {
		return issueThrowaway(ctx, c, timeout)
	}
	// A killed run may have left its throwaway objects. An account that may not read them leaves them.
	if _, err := c.Metadata.Resource(issuers).Namespace(kube.Namespace).Get(ctx, probeName, metav1.GetOptions{}); err == nil {
		return removeThrowaway(ctx, c)
	}
	return nil
}

func dryRunCertificate(ctx context.Context, api rest.Interface) error {
	body, err := throwawayCertificate().MarshalJSON()
	if err != nil {
		return probe.Unchecked(err)
	}
	// The server's timeout comes first, so that a silent webhook isn't taken for a silent server.
	ctx, cancel := context.WithTimeout(ctx, 2*admissionTimeout)
	defer cancel()
	err = api.Post().AbsPath("apis", certificates.Group, certificates.Version).Namespace(kube.Namespace).Resource(certificates.Resource).
		Param("dryRun", metav1.DryRunAll).Param("timeout", admissionTimeout.String()).
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).MaxRetries(0).Do(ctx).Error()
	if apierrors.IsAlreadyExists(err) { // which is found out after admission
		return nil
	}
	return blame(err)
}

// blame tells cert-manager's failure to admit an object from anything else's, such as a policy's.
func blame(err error) error {
	answer, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return probe.Unchecked(err)
	}
	details := cmp.Or(answer.ErrStatus.Details, &metav1.StatusDetails{})
	if strings.Contains(err.Error(), `"webhook.cert-manager.io"`) || apierrors.IsTimeout(err) || apierrors.IsNotFound(err) && details.Kind != "namespaces" {
		return err
	}
	return probe.Unchecked(err)
}

func issueThrowaway(ctx context.Context, c *kube.Client, timeout time.Duration) (err error) {
	if err := removeThrowaway(ctx, c); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, removeThrowaway(ctx, c)) }()

	create := func(ctx context.Context, resource schema.GroupVersionResource, object *unstructured.Unstructured) error {
		_, err := c.Dynamic.Resource(resource).Namespace(kube.Namespace).Create(ctx, object, metav1.CreateOptions{FieldManager: kube.Manager})
		if apierrors.IsAlreadyExists(err) {
			return nil
		}
		return blame(err)
	}
	created := false
	err = probe.Retry(ctx, timeout, func(ctx context.Context) error {
		if !created {
			if err := create(ctx, issuers, throwaway("Issuer", map[string]any{"selfSigned": map[string]any{}})); err != nil {
				return err
			}
			if err := create(ctx, certificates, throwawayCertificate()); err != nil {
				return err
			}
			created = true
		}
		certificate, err := c.Dynamic.Resource(certificates).Namespace(kube.Namespace).Get(ctx, probeName, metav1.GetOptions{})
		if err != nil {
			return probe.Unchecked(err)
		}
		if ready := workload.ConditionOf(certificate, "Ready"); !ready.Holds() {
			return errors.New(reasonOf(ready))
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("waiting for a self-signed Certificate to be issued: %w", err)
	}
	return nil
}

// removeThrowaway goes on after ctx has ended. The Issuer goes last, since the next probe looks for it to find leftovers.
func removeThrowaway(ctx context.Context, c *kube.Client) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	for _, resource := range []schema.GroupVersionResource{certificates, corev1.SchemeGroupVersion.WithResource("secrets"), issuers} {
		err := c.Metadata.Resource(resource).Namespace(kube.Namespace).Delete(ctx, probeName, metav1.DeleteOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return probe.Unchecked(fmt.Errorf("removing the throwaway %s/%s from %s: %w", resource.Resource, probeName, kube.Namespace, err))
		}
	}
	return nil
}
