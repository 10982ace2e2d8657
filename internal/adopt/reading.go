package adopt

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"fleet/internal/kube"
	"fleet/internal/manifest"
)

// DeploymentRef names a Deployment.
func DeploymentRef(namespace, name string) manifest.Ref {
	return manifest.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: namespace, Name: name}
}

// Reading gathers the plain objects of an add-on.
type Reading struct {
	ctx     context.Context
	client  *kube.Client
	Objects []*unstructured.Unstructured
}

// Take adds an object, if it exists, and returns it.
func (r *Reading) Take(ref manifest.Ref) (*unstructured.Unstructured, error) {
	object, err := r.client.Get(r.ctx, ref, "")
	if object != nil {
		r.Objects = append(r.Objects, object)
	}
	return object, err
}

// List returns the objects of ref's kind in its namespace, or in all, that a label selector matches.
func (r *Reading) List(ref manifest.Ref, selector string) ([]*unstructured.Unstructured, error) {
	at, err := r.client.Locate(r.ctx, ref, "")
	if err != nil {
		return nil, err
	}
	list, err := r.client.In(at).List(r.ctx, metav1.ListOptions{LabelSelector: selector})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", at.Resource.Resource, err)
	}
	objects := make([]*unstructured.Unstructured, len(list.Items))
	for i := range list.Items {
		objects[i] = &list.Items[i]
	}
	return objects, nil
}

// TakeFirst adds the first object of ref's kind that fits, and returns it.
func TakeFirst[T any](r *Reading, ref manifest.Ref, fits func(*T) bool) (*T, error) {
	objects, err := r.List(ref, "")
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		typed, err := Decode[T](object)
		if err != nil {
			return nil, err
		}
		if fits(typed) {
			r.Objects = append(r.Objects, object)
			return typed, nil
		}
	}
	return nil, nil
}

// Decode turns a live object into one of the k8s.io/api types.
func Decode[T any](object *unstructured.Unstructured) (*T, error) {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return nil, fmt.Errorf("%s: %w", manifest.RefOf(object), err)
	}
	return typed, nil
}
