package guard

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
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/memo"
)

// workloads are a release's Deployments and Services, each with its namespace filled in.
type workloads struct {
	deployments []*appsv1.Deployment
	services    []*corev1.Service
}

func workloadsOf(objects manifest.Set, namespace string) (w workloads, err error) {
	if w.deployments, err = decodeAll[appsv1.Deployment](objects, "Deployment", namespace); err != nil {
		return workloads{}, err
	}
	w.services, err = decodeAll[corev1.Service](objects, "Service", namespace)
	return w, err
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

// readWorkloads returns those of the objects that exist, as they are now.
func readWorkloads(ctx context.Context, c *kube.Client, a, b workloads) (live workloads, err error) {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		live.deployments, err = readAll(slices.Concat(a.deployments, b.deployments), func(d *appsv1.Deployment) (*appsv1.Deployment, error) {
			return c.Typed().AppsV1().Deployments(d.Namespace).Get(ctx, d.Name, metav1.GetOptions{})
		})
		return err
	})
	group.Go(func() (err error) {
		live.services, err = readAll(slices.Concat(a.services, b.services), func(s *corev1.Service) (*corev1.Service, error) {
			return c.Typed().CoreV1().Services(s.Namespace).Get(ctx, s.Name, metav1.GetOptions{})
		})
		return err
	})
	err = group.Wait()
	return live, err
}

type object interface {
	comparable
	metav1.Object
}

func readAll[T object](objects []T, get func(T) (T, error)) ([]T, error) {
	var group errgroup.Group
	live := make([]T, len(objects))
	for i, o := range objects {
		if namesake(objects, o) != o {
			continue
		}
		group.Go(func() error {
			found, err := get(o)
			if err == nil {
				live[i] = found
			} else if !apierrors.IsNotFound(err) {
				return fmt.Errorf("reading %s: %w", nameOf(o), err)
			}
			return nil
		})
	}
	err := group.Wait()
	var missing T
	return slices.DeleteFunc(live, func(o T) bool { return o == missing }), err
}

// namesake returns the first of objects with the namespace and name of like, or nil.
func namesake[T object](objects []T, like T) T {
	return first(objects, func(o T) bool { return o.GetName() == like.GetName() && o.GetNamespace() == like.GetNamespace() })
}

// first returns the first item that matches, or the zero value.
func first[T any](items []T, matches func(T) bool) (found T) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		found = items[i]
	}
	return found
}

func nameOf(o metav1.Object) string { return strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/") }

// addressesOf returns a Service's cluster IPs, in canonical form.
func addressesOf(service *corev1.Service) []string {
	if service == nil {
		return nil
	}
	return canonical(append([]string{service.Spec.ClusterIP}, service.Spec.ClusterIPs...))
}

// canonical drops repeats, and all that is no address: "None", or a secret's placeholder.
func canonical(addresses []string) []string {
	var ips []string
	for _, text := range addresses {
		if ip, err := netip.ParseAddr(text); err == nil && !slices.Contains(ips, ip.String()) {
			ips = append(ips, ip.String())
		}
	}
	return ips
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
}

// selects tells whether a Service sends traffic to a Deployment's pods.
func selects(service *corev1.Service, d *appsv1.Deployment) bool {
	return service.Namespace == d.Namespace && len(service.Spec.Selector) > 0 &&
		labels.SelectorFromValidatedSet(service.Spec.Selector).Matches(labels.Set(d.Spec.Template.Labels))
}

func isScaledToZero(d *appsv1.Deployment) bool {
	return d.Spec.Replicas != nil && *d.Spec.Replicas == 0
}

// readAPIService returns the Service through which pods reach the API server.
func readAPIService(ctx context.Context, c *kube.Client) (*corev1.Service, error) {
	service, err := c.Typed().CoreV1().Services(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading Service default/kubernetes: %w", err)
	}
	return service, nil
}

// checkImmutable finds what the API server would refuse half-way through a release.
func checkImmutable(ctx context.Context, v *review) error {
	running, err := v.running()
	if err != nil {
		return err
	}
	for _, wanted := range v.wanted.deployments {
		if live := namesake(running.deployments, wanted); live != nil && !equality.Semantic.DeepEqual(live.Spec.Selector, wanted.Spec.Selector) {
			v.add(selectorChanged, settings{"deployment.selector", "k8sAppLabelOverride", "isClusterService", "nameOverride"},
				fmt.Sprintf("the selector of Deployment %s can't change from %s to %s",
					nameOf(live), metav1.FormatLabelSelector(live.Spec.Selector), metav1.FormatLabelSelector(wanted.Spec.Selector)),
				"Undo the setting that changes these labels. For CoreDNS, deployment.selector can spell out the current one.")
		}
	}

	claims := map[string]string{}
	for _, wanted := range v.wanted.services {
		live := namesake(running.services, wanted)
		ips, held := addressesOf(wanted), addressesOf(live)
		if live == nil {
			held = canonical(v.ServiceIPs[wanted.Name])
		}
		headless := wanted.Spec.ClusterIP == corev1.ClusterIPNone
		if len(held) > 0 && (headless || len(ips) > 0 && ips[0] != held[0]) {
			v.add(serviceIPChanged, settings{"service.clusterIP", "service.clusterIPs"},
				fmt.Sprintf("Service %s would move from %s, where its clients look for it, to %s", nameOf(wanted), held[0], cmp.Or(wanted.Spec.ClusterIP, strings.Join(ips, ", "))),
				fmt.Sprintf("Set service.clusterIP to %s.", held[0]))
		}
		if len(ips) == 0 {
			ips = held
		}
		for _, ip := range ips {
			if live == nil {
				claims[ip] = nameOf(wanted)
			}
		}
	}
	return v.checkAddressesFree(ctx, claims)
}

// checkAddressesFree takes the addresses that new Services need, each with its Service's name.
func (v *review) checkAddressesFree(ctx context.Context, claims map[string]string) error {
	if len(claims) == 0 {
		return nil
	}
	err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return v.client.Typed().CoreV1().Services("").List(ctx, options)
	}).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		holder := item.(*corev1.Service)
		for _, ip := range addressesOf(holder) {
			if claimant, claimed := claims[ip]; claimed {
				v.add(serviceIPTaken, settings{"service.clusterIP", "service.clusterIPs"},
					fmt.Sprintf("Service %s needs the address %s, which Service %s holds", claimant, ip, nameOf(holder)),
					"If that is the cluster's own DNS, take it over with `fleet adopt`. Otherwise free the address or choose another.")
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("listing Services: %w", err)
	}
	return nil
}
