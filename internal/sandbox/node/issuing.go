package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"fleet/internal/sandbox/selfsigned"
)

const (
	defaultDuration = 90 * 24 * time.Hour
	issuingManager  = "cert-manager"
)

var (
	certManagerV1  = schema.GroupVersion{Group: "cert-manager.io", Version: "v1"}
	issuers        = certManagerV1.WithResource("issuers")
	clusterIssuers = certManagerV1.WithResource("clusterissuers")
	certificates   = certManagerV1.WithResource("certificates")
	secrets        = corev1.SchemeGroupVersion.WithResource("secrets")
)

type issuer struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		SelfSigned *struct{} `json:"selfSigned"`
		ACME       *struct{} `json:"acme"`
		CA         *struct {
			SecretName string `json:"secretName"`
		} `json:"ca"`
	} `json:"spec"`
	Status issuingStatus `json:"status"`
}

type certificate struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		SecretName  string   `json:"secretName"`
		CommonName  string   `json:"commonName"`
		DNSNames    []string `json:"dnsNames"`
		IPAddresses []string `json:"ipAddresses"`
		Duration    string   `json:"duration"`
		IssuerRef   struct {
			Name string `json:"name"`
			Kind string `json:"kind"`
		} `json:"issuerRef"`
	} `json:"spec"`
	Status issuingStatus `json:"status"`
}

type issuingStatus struct {
	Conditions []metav1.Condition `json:"conditions"`
	NotAfter   string             `json:"notAfter,omitempty"`
}

// nameSet holds objects' namespaces and names. A ClusterIssuer's namespace is empty.
type nameSet map[[2]string]bool

// issue brings every issuer's status up to date, and then every Certificate.
func (n *Node) issue(ctx context.Context, clusterNamespace string) error {
	secretList, err := n.metadata.Resource(secrets).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	haveSecret, readyIssuers := nameSet{}, nameSet{}
	for _, secret := range secretList.Items {
		haveSecret[[2]string{secret.Namespace, secret.Name}] = true
	}
	var failures error
	for _, resource := range []schema.GroupVersionResource{issuers, clusterIssuers} {
		found, err := list[issuer](ctx, n, resource)
		if err != nil {
			return err
		}
		for _, i := range found {
			ready := i.readiness(haveSecret, cmp.Or(i.Metadata.Namespace, clusterNamespace))
			readyIssuers[[2]string{i.Metadata.Namespace, i.Metadata.Name}] = ready.Status == metav1.ConditionTrue
			failures = errors.Join(failures, n.setReady(ctx, resource, i.Metadata, i.Status, ready, ""))
		}
	}
	found, err := list[certificate](ctx, n, certificates)
	for _, c := range found {
		failures = errors.Join(failures, n.syncCertificate(ctx, c, haveSecret, readyIssuers))
	}
	return errors.Join(failures, err)
}

func (i issuer) readiness(haveSecret nameSet, namespace string) metav1.Condition {
	switch spec := i.Spec; {
	case spec.SelfSigned != nil:
		return readyBecause("IsReady", "")
	case spec.ACME != nil:
		return readyBecause("ACMEAccountRegistered", "The ACME account is simulated")
	case spec.CA == nil:
		return notReadyBecause("ErrInitIssuer", "The sandbox knows only selfSigned, ca and acme issuers")
	case haveSecret[[2]string{namespace, spec.CA.SecretName}]:
		return readyBecause("KeyPairVerified", "Signing CA verified")
	default:
		return notReadyBecause("ErrGetKeyPair", fmt.Sprintf("Error getting keypair for CA issuer: secrets %q not found", spec.CA.SecretName))
	}
}

func (n *Node) syncCertificate(ctx context.Context, c certificate, haveSecret, readyIssuers nameSet) error {
	last := meta.FindStatusCondition(c.Status.Conditions, "Ready")
	if last != nil && last.Status == metav1.ConditionTrue && last.ObservedGeneration == c.Metadata.Generation &&
		haveSecret[[2]string{c.Metadata.Namespace, c.Spec.SecretName}] {
		return nil
	}
	issuerName := [2]string{c.Metadata.Namespace, c.Spec.IssuerRef.Name}
	if c.Spec.IssuerRef.Kind == "ClusterIssuer" {
		issuerName[0] = ""
	}
	if !readyIssuers[issuerName] {
		waiting := notReadyBecause("DoesNotExist", fmt.Sprintf("Waiting for the issuer %q to be ready", c.Spec.IssuerRef.Name))
		return n.setReady(ctx, certificates, c.Metadata, c.Status, waiting, "")
	}
	duration, err := time.ParseDuration(cmp.Or(c.Spec.Duration, defaultDuration.String()))
	if err != nil {
		return n.setReady(ctx, certificates, c.Metadata, c.Status, notReadyBecause("BadConfig", err.Error()), "")
	}
	pair, err := selfsigned.New(c.Spec.CommonName, duration, slices.Concat(c.Spec.DNSNames, c.Spec.IPAddresses)...)
	if err != nil {
		return err
	}
	secret := applycorev1.Secret(c.Spec.SecretName, c.Metadata.Namespace).WithType(corev1.SecretTypeTLS).
		WithAnnotations(map[string]string{"cert-manager.io/certificate-name": c.Metadata.Name}).
		WithData(map[string][]byte{corev1.TLSCertKey: pair.Cert, corev1.TLSPrivateKeyKey: pair.Key, "ca.crt": pair.Cert})
	if _, err := n.client.CoreV1().Secrets(c.Metadata.Namespace).Apply(ctx, secret, metav1.ApplyOptions{FieldManager: issuingManager, Force: true}); err != nil {
		return err
	}
	issued := readyBecause("Ready", "Certificate is up to date and has not expired")
	return n.setReady(ctx, certificates, c.Metadata, c.Status, issued, pair.NotAfter.Format(time.RFC3339))
}

// setReady writes the Ready condition, and notAfter unless it is empty, where that changes anything.
func (n *Node) setReady(ctx context.Context, resource schema.GroupVersionResource, object metav1.ObjectMeta,
	status issuingStatus, ready metav1.Condition, notAfter string) error {
	ready.Type, ready.ObservedGeneration = "Ready", object.Generation
	if !meta.SetStatusCondition(&status.Conditions, ready) && notAfter == "" {
		return nil
	}
	status.NotAfter = notAfter
	return n.patch(ctx, resource, object, types.MergePatchType, issuingManager, map[string]any{"status": status}, "status")
}

func readyBecause(reason, message string) metav1.Condition {
	return metav1.Condition{Status: metav1.ConditionTrue, Reason: reason, Message: message}
}

func notReadyBecause(reason, message string) metav1.Condition {
	return metav1.Condition{Status: metav1.ConditionFalse, Reason: reason, Message: message}
}
