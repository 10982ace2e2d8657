package sandboxtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

// wiper returns a cluster to the objects that it started with.
type wiper struct {
	client   kubernetes.Interface
	metadata metadata.Interface
	original map[objectName]bool
}

type objectName struct {
	resource        schema.GroupVersionResource
	namespace, name string
}

type object struct {
	objectName
	finalizers []string
}

func (o object) isNamespace() bool {
	return o.resource.GroupResource() == corev1.Resource("namespaces")
}

func newWiper(ctx context.Context, config *rest.Config) (*wiper, error) {
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{}
	w := &wiper{original: map[objectName]bool{}}
	var err error
	if w.client, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	if w.metadata, err = metadata.NewForConfig(config); err != nil {
		return nil, err
	}
	objects, err := w.added(ctx)
	for _, o := range objects {
		w.original[o.objectName] = true
	}
	return w, err
}

// wipe removes objects until a look finds none, since controllers may be adding some meanwhile.
func (w *wiper) wipe(ctx context.Context) error {
	for {
		objects, err := w.added(ctx)
		if err == nil && len(objects) == 0 {
			return nil
		}
		emptied := err == nil && !slices.ContainsFunc(objects, func(o object) bool { return !o.isNamespace() })
		for _, o := range objects {
			if failure := w.remove(ctx, o, emptied); !apierrors.IsNotFound(failure) {
				err = errors.Join(err, failure)
			}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%v still there: %w", objects, errors.Join(ctx.Err(), err))
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (w *wiper) remove(ctx context.Context, o object, namespacesEmptied bool) error {
	client := w.metadata.Resource(o.resource).Namespace(o.namespace)
	// A CRD's finalizer is what removes its objects from etcd.
	if len(o.finalizers) > 0 && !slices.Equal(o.finalizers, []string{"customresourcecleanup.apiextensions.k8s.io"}) {
		if _, err := client.Patch(ctx, o.name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	err := client.Delete(ctx, o.name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err != nil || !o.isNamespace() || !namespacesEmptied {
		return err
	}
	// The namespace controller would take five seconds to do the same.
	_, err = w.client.CoreV1().Namespaces().Finalize(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: o.name}}, metav1.UpdateOptions{})
	return err
}

// added lists what the cluster didn't start with, in the order in which to remove it.
func (w *wiper) added(ctx context.Context) ([]object, error) {
	resources, err := w.resources()
	var objects []object
	for _, resource := range resources {
		list, failure := w.metadata.Resource(resource).List(ctx, metav1.ListOptions{})
		if failure != nil {
			if !apierrors.IsNotFound(failure) {
				err = errors.Join(err, failure)
			}
			continue
		}
		for _, item := range list.Items {
			name := objectName{resource, item.Namespace, item.Name}
			if !w.original[name] && !keptByAPIServer(item.ManagedFields) {
				objects = append(objects, object{name, item.Finalizers})
			}
		}
	}
	return objects, err
}

func (w *wiper) resources() ([]schema.GroupVersionResource, error) {
	lists, err := w.client.Discovery().ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	set, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists))
	var resources []schema.GroupVersionResource
	for resource := range set {
		if resource.Group != "events.k8s.io" { // The same objects as the core group's events.
			resources = append(resources, resource)
		}
	}
	// What could refuse a removal goes first, then what would replace a removed object.
	first := []string{"validatingwebhookconfigurations", "mutatingwebhookconfigurations", "apiservices", "namespaces", "deployments", "daemonsets", "statefulsets", "jobs", "replicasets", "services"}
	slices.Reverse(first)
	slices.SortFunc(resources, func(a, b schema.GroupVersionResource) int {
		return slices.Index(first, b.Resource) - slices.Index(first, a.Resource)
	})
	return resources, err
}

// keptByAPIServer tells the objects that the API server adds and removes by itself, such as its Lease.
func keptByAPIServer(writers []metav1.ManagedFieldsEntry) bool {
	return len(writers) > 0 && !slices.ContainsFunc(writers, func(w metav1.ManagedFieldsEntry) bool { return w.Manager != "kube-apiserver" })
}
