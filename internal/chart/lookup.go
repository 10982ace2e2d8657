package chart

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"fleet/internal/manifest"
)

// Lookup answers a template's lookup: with an object, with a list of them where ref has no name, or with nil.
type Lookup func(ref manifest.Ref) (map[string]any, error)

// GetClientFor is how Helm's engine asks.
func (l Lookup) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	return lookupClient{lookup: l, ref: manifest.Ref{APIVersion: apiVersion, Kind: kind}}, true, nil
}

// lookupClient has the three methods that the engine calls.
type lookupClient struct {
	dynamic.ResourceInterface
	lookup Lookup
	ref    manifest.Ref
}

func (c lookupClient) Namespace(namespace string) dynamic.ResourceInterface {
	c.ref.Namespace = namespace
	return c
}

func (c lookupClient) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	c.ref.Name = name
	content, err := c.find()
	return &unstructured.Unstructured{Object: content}, err
}

func (c lookupClient) List(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	content, err := c.find()
	list := &unstructured.UnstructuredList{}
	list.SetUnstructuredContent(content)
	return list, err
}

// find says "not found" for nothing, of which the engine makes an empty map.
func (c lookupClient) find() (map[string]any, error) {
	content, err := c.lookup(c.ref)
	if content == nil && err == nil {
		err = apierrors.NewNotFound(schema.GroupResource{}, c.ref.Name)
	}
	return content, err
}
