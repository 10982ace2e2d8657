// Package workload holds a release's Deployments and Services as typed objects, and answers
// the questions that checks and probes ask of them.
package workload

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/memo"
)

// Set is a release's Deployments and Services, each with its namespace filled in.
type Set struct {
	Deployments []*appsv1.Deployment
	Services    []*corev1.Service
}

// Of decodes the workloads among a release's objects.
func Of(objects manifest.Set, namespace string) (w Set, err error) {
	if w.Deployments, err = decodeAll[appsv1.Deployment](objects, "Deployment", namespace); err != nil {
		return Set{}, err
	}
	w.Services, err = decodeAll[corev1.Service](objects, "Service", namespace)
	return w, err
}

var controllerKinds = []string{"Deployment", "DaemonSet", "StatefulSet"}

// IsController tells an object that keeps pods running.
func IsController(ref manifest.Ref) bool {
	return slices.Contains(controllerKinds, ref.Kind) && !ref.IsCustom()
}

// Controllers returns a release's Deployments, DaemonSets and StatefulSets. Each has the shape of
// a Deployment, for the selector and the template that they all have, and its own Kind.
func Controllers(objects manifest.Set, namespace string) (all []*appsv1.Deployment, err error) {
	for _, kind := range controllerKinds {
		some, err := decodeAll[appsv1.Deployment](objects, kind, namespace)
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}

// RefOf names one of Controllers.
func RefOf(d *appsv1.Deployment) manifest.Ref {
	return manifest.Ref{APIVersion: d.APIVersion, Kind: d.Kind, Namespace: d.Namespace, Name: d.Name}
}

type placed struct {
	object    *manifest.Object
	namespace string
}

// decoded lets clusters share typed objects, as they share documents. None may be changed.
var decoded = memo.New[placed, metav1.Object](256)

func decodeAll[T any, P interface {
	*T
	metav1.Object
}](objects manifest.Set, kind, namespace string) ([]P, error) {
	var all []P
	for _, object := range objects.OfKind(kind) {
		if object.IsCustom() { // as Knative's Service is
			continue
		}
		typed, err := decoded.Get(placed{object, namespace}, func() (metav1.Object, error) {
			typed := P(new(T))
			err := object.Into(typed)
			typed.SetNamespace(cmp.Or(object.Namespace, namespace))
			return typed, err
		})
		if err != nil {
			return nil, err
		}
		all = append(all, typed.(P))
	}
	return all, nil
}

// Read returns the live counterparts of two sets, without those that don't exist.
func Read(ctx context.Context, c *kube.Client, a, b Set) (live Set, err error) {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		live.Deployments, err = readAll(slices.Concat(a.Deployments, b.Deployments), func(d *appsv1.Deployment) (*appsv1.Deployment, error) {
			return c.Typed().AppsV1().Deployments(d.Namespace).Get(ctx, d.Name, metav1.GetOptions{})
		})
		return err
	})
	group.Go(func() (err error) {
		live.Services, err = readAll(slices.Concat(a.Services, b.Services), func(s *corev1.Service) (*corev1.Service, error) {
			return c.Typed().CoreV1().Services(s.Namespace).Get(ctx, s.Name, metav1.GetOptions{})
		})
		return err
	})
	err = group.Wait()
	return live, err
}

// Object is a pointer to a typed Kubernetes object.
type Object interface {
	comparable
	metav1.Object
}

func readAll[T Object](objects []T, get func(T) (T, error)) ([]T, error) {
	var group errgroup.Group
	live := make([]T, len(objects))
	for i, o := range objects {
		if Namesake(objects, o) != o {
			continue
		}
		group.Go(func() error {
			found, err := get(o)
			if err == nil {
				live[i] = found
			} else if !apierrors.IsNotFound(err) {
				return fmt.Errorf("reading %s: %w", NameOf(o), err)
			}
			return nil
		})
	}
	err := group.Wait()
	var missing T
	return slices.DeleteFunc(live, func(o T) bool { return o == missing }), err
}

// Namesake returns the first of objects with the namespace and name of like, or nil.
func Namesake[T Object](objects []T, like T) T {
	return First(objects, func(o T) bool { return o.GetName() == like.GetName() && o.GetNamespace() == like.GetNamespace() })
}

// First returns the first item that matches, or the zero value.
func First[T any](items []T, matches func(T) bool) (found T) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		found = items[i]
	}
	return found
}

// NameOf gives "namespace/name", or the name alone for a cluster-wide object.
func NameOf(o metav1.Object) string { return strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/") }

// Addresses returns a Service's cluster IPs, in canonical form.
func Addresses(service *corev1.Service) []string {
	if service == nil {
		return nil
	}
	return CanonicalIPs(append([]string{service.Spec.ClusterIP}, service.Spec.ClusterIPs...))
}

// CanonicalIPs drops repeats, and all that is no address: "None", or a secret's placeholder.
func CanonicalIPs(addresses []string) []string {
	var ips []string
	for _, text := range addresses {
		if ip, err := netip.ParseAddr(text); err == nil && !slices.Contains(ips, ip.String()) {
			ips = append(ips, ip.String())
		}
	}
	return ips
}

// Overlap tells whether two lists, as of addresses, have an item in common.
func Overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
}

// Selects tells whether a Service sends traffic to a Deployment's pods.
func Selects(service *corev1.Service, d *appsv1.Deployment) bool {
	return service.Namespace == d.Namespace && len(service.Spec.Selector) > 0 &&
		labels.SelectorFromValidatedSet(service.Spec.Selector).Matches(labels.Set(d.Spec.Template.Labels))
}

// IsScaledToZero tells whether a Deployment asks for no pods.
func IsScaledToZero(d *appsv1.Deployment) bool {
	return d.Spec.Replicas != nil && *d.Spec.Replicas == 0
}

// ReadAPIService returns the Service through which pods reach the API server.
func ReadAPIService(ctx context.Context, c *kube.Client) (*corev1.Service, error) {
	service, err := c.Typed().CoreV1().Services(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading Service default/kubernetes: %w", err)
	}
	return service, nil
}
