package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"fleet/internal/manifest"
)

// ErrNotServed says that a cluster has no such kind, as before its CRD is installed.
var ErrNotServed = errors.New("the cluster doesn't serve this kind")

// namespaced tells the scope of the kinds that charts commonly hold, which saves asking for it.
var namespaced = map[string]bool{
	"v1 ConfigMap": true, "v1 Secret": true, "v1 Service": true, "v1 ServiceAccount": true, "v1 Namespace": false,
	"apps/v1 Deployment": true, "apps/v1 DaemonSet": true, "batch/v1 Job": true,
	"autoscaling/v2 HorizontalPodAutoscaler": true, "policy/v1 PodDisruptionBudget": true,
	"networking.k8s.io/v1 NetworkPolicy":                             true,
	"rbac.authorization.k8s.io/v1 Role":                              true,
	"rbac.authorization.k8s.io/v1 RoleBinding":                       true,
	"rbac.authorization.k8s.io/v1 ClusterRole":                       false,
	"rbac.authorization.k8s.io/v1 ClusterRoleBinding":                false,
	"apiextensions.k8s.io/v1 CustomResourceDefinition":               false,
	"admissionregistration.k8s.io/v1 MutatingWebhookConfiguration":   false,
	"admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration": false,
	"cert-manager.io/v1 ClusterIssuer":                               false,
}

// Collection is where the objects of one kind live. Namespace is empty for a cluster-wide kind.
type Collection struct {
	Resource  schema.GroupVersionResource
	Namespace string
}

// Locate returns the collection of an object of a release in namespace.
func (c *Client) Locate(ctx context.Context, ref manifest.Ref, namespace string) (Collection, error) {
	resource, _ := meta.UnsafeGuessKindToResource(ref.GVK())
	inNamespace, known := namespaced[ref.APIVersion+" "+ref.Kind]
	if !known {
		served, err := c.served.Get(ref.APIVersion, func() (*metav1.APIResourceList, error) {
			return OrNil(c.Typed().Discovery().ServerResourcesForGroupVersion(ref.APIVersion))
		})
		if err = errors.Join(err, ctx.Err()); err != nil {
			return Collection{}, fmt.Errorf("looking up %s: %w", ref.APIVersion, err)
		}
		i := -1
		if served != nil {
			i = slices.IndexFunc(served.APIResources, func(r metav1.APIResource) bool {
				return r.Kind == ref.Kind && !strings.Contains(r.Name, "/")
			})
		}
		if i < 0 {
			c.served.Forget(ref.APIVersion) // this run may yet install it
			return Collection{}, fmt.Errorf("%s %s: %w", ref.APIVersion, ref.Kind, ErrNotServed)
		}
		resource.Resource, inNamespace = served.APIResources[i].Name, served.APIResources[i].Namespaced
	}
	return collectionOf(resource, inNamespace, ref, namespace), nil
}

func collectionOf(resource schema.GroupVersionResource, inNamespace bool, ref manifest.Ref, namespace string) Collection {
	if !inNamespace {
		return Collection{Resource: resource}
	}
	return Collection{resource, cmp.Or(ref.Namespace, namespace)}
}

// Guess is Locate with no cluster at hand, given the CRDs that are. For a kind that it doesn't
// know, sure is false, and the object counts as cluster-wide unless it names a namespace.
func Guess(ref manifest.Ref, namespace string, crds manifest.Set) (at Collection, sure bool) {
	resource, _ := meta.UnsafeGuessKindToResource(ref.GVK())
	if stem, ok := strings.CutSuffix(resource.Resource, "aies"); ok {
		resource.Resource = stem + "ays" // gateways
	}
	inNamespace, sure := namespaced[ref.APIVersion+" "+ref.Kind]
	if sure {
		return collectionOf(resource, inNamespace, ref, namespace), true
	}
	if !ref.IsCustom() {
		return collectionOf(resource, !ref.IsClusterWide(), ref, namespace), true
	}
	if d, defined := crds.Defining(ref.GVK().GroupKind()); defined {
		resource.Resource = d.Plural
		return collectionOf(resource, d.Namespaced, ref, namespace), true
	}
	return Collection{resource, ref.Namespace}, false
}

// In returns the client for a collection.
func (c *Client) In(at Collection) dynamic.ResourceInterface {
	return c.Dynamic.Resource(at.Resource).Namespace(at.Namespace)
}

// Get returns the live object of a release in namespace, or nil where there is none.
func (c *Client) Get(ctx context.Context, ref manifest.Ref, namespace string) (*unstructured.Unstructured, error) {
	at, err := c.Locate(ctx, ref, namespace)
	if errors.Is(err, ErrNotServed) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	live, err := c.In(at).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref, err)
	}
	return live, nil
}
