// Package trial runs short-lived pods beside a release's own. Such a pod is made from a Deployment's template, but
// nothing that serves clients takes it for one of the Deployment's, and it has ConfigMaps and Secrets of its own.
//
// All that the package makes has the label fleet/trial. A pod ends by itself after three minutes, and [Sweep] removes the rest.
package trial

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleet/internal/kube"
	"fleet/internal/probe"
	"fleet/internal/workload"
)

// Label is on a pod and on all that was made for it. Its value is the pod's name. [RenamePorts] uses it too.
const Label = "fleet/trial"

var (
	pods       = corev1.SchemeGroupVersion.WithResource("pods")
	configMaps = corev1.SchemeGroupVersion.WithResource("configmaps")
	secrets    = corev1.SchemeGroupVersion.WithResource("secrets")
	policies   = networkingv1.SchemeGroupVersion.WithResource("networkpolicies")
	endpoints  = discoveryv1.SchemeGroupVersion.WithResource("endpointslices")
	made       = []schema.GroupVersionResource{pods, configMaps, secrets, policies}
)

// Failure says that a pod doesn't work. Whether a change is to blame is for a pod without that change to show.
type Failure struct{ Reason string }

func (f *Failure) Error() string { return f.Reason }

// Obstacle says that a pod can't be run, for a reason that says nothing of its template.
type Obstacle struct{ Reason string }

func (o *Obstacle) Error() string { return o.Reason }

// Needs adds the permissions that a trial takes.
func Needs(namespace string, needs *kube.Needs) {
	for _, resource := range made {
		needs.Add(resource.Group, resource.Resource, namespace, "get", "list", "create", "delete")
	}
	needs.Add("", "services", namespace, "get", "list")
	needs.Add("", "events", namespace, "list")
}

// Site is a release's namespace, as a place for such pods.
type Site struct {
	client *kube.Client
	target probe.Target
	// avoid are the selectors that must match none of the pods.
	avoid    []labels.Selector
	policies []networkingv1.NetworkPolicy
}

// Open clears what a run that died has left, and reads what selects pods in the namespace.
func Open(ctx context.Context, c *kube.Client, t probe.Target) (*Site, error) {
	s := &Site{client: c, target: t}
	var services *corev1.ServiceList
	var live *networkingv1.NetworkPolicyList
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return Sweep(ctx, c, t.Namespace) })
	group.Go(func() (err error) {
		services, err = c.Typed().CoreV1().Services(t.Namespace).List(ctx, metav1.ListOptions{})
		return err
	})
	group.Go(func() (err error) {
		live, err = c.Typed().NetworkingV1().NetworkPolicies(t.Namespace).List(ctx, metav1.ListOptions{LabelSelector: "!" + Label})
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, s.hindered(ctx, err)
	}
	release, err := workload.Of(slices.Concat(t.Objects, t.Before), t.Namespace)
	for i := range services.Items {
		release.Services = append(release.Services, &services.Items[i])
	}
	s.avoid, s.policies = selectorsOf(release), live.Items
	return s, probe.Unchecked(err)
}

// hindered sorts a request's error: the cluster won't have it, or it couldn't be asked.
func (s *Site) hindered(ctx context.Context, err error) error {
	if kube.IsRefusal(err) {
		return &Obstacle{s.quote(ctx, err.Error())}
	}
	return probe.Unchecked(err)
}

// quote makes the cluster's words about a pod safe to show. The pod is gone by the time that they are read.
func (s *Site) quote(ctx context.Context, text string) string {
	return s.target.Quote(ctx, text, "run `kubectl -n "+s.target.Namespace+" describe pods -l "+Label+"` during a trial")
}

// Sweep removes all that this package has made in a namespace, as far as the account may list it.
func Sweep(ctx context.Context, c *kube.Client, namespace string) error {
	return remove(ctx, c, namespace, Label)
}

func remove(ctx context.Context, c *kube.Client, namespace, selector string) error {
	return probe.All(append(slices.Clone(made), endpoints), func(resource schema.GroupVersionResource) error {
		collection := c.Metadata.Resource(resource).Namespace(namespace)
		found, err := collection.List(ctx, metav1.ListOptions{LabelSelector: selector})
		if apierrors.IsForbidden(err) {
			return nil
		}
		if err != nil {
			return err
		}
		return probe.All(found.Items, func(object metav1.PartialObjectMetadata) error {
			// No client asks the pod, so there is nothing to wait for.
			err := collection.Delete(ctx, object.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
			if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("deleting %s/%s: %w", resource.Resource, object.Name, err)
			}
			return nil
		})
	})
}
