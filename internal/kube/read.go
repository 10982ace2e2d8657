package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"fleet/internal/manifest"
)

// Live maps a manifest's objects to the live ones. An object that doesn't exist has no entry.
type Live map[manifest.Ref]*unstructured.Unstructured

// Read returns the live counterparts of a release's objects, all requested at
// once, with one list where several share a kind and labels. Of a CRD it returns
// only the metadata: CRDs are most of the bytes, and their generation tells
// whether the rest is worth a Get.
func (c *Client) Read(ctx context.Context, objects manifest.Set, namespace string) (Live, error) {
	collections := map[Collection]manifest.Set{}
	for _, object := range objects {
		at, err := c.Locate(ctx, object.Ref, namespace)
		if errors.Is(err, ErrNotServed) {
			continue
		}
		if err != nil {
			return nil, err
		}
		collections[at] = append(collections[at], object)
	}

	var mu sync.Mutex
	live := Live{}
	keep := func(object *manifest.Object, found *unstructured.Unstructured) {
		mu.Lock()
		defer mu.Unlock()
		live[object.Ref] = found
	}
	group, ctx := errgroup.WithContext(ctx)
	for at, members := range collections {
		group.Go(func() error {
			listed, err := c.list(ctx, at, members)
			if err != nil {
				return fmt.Errorf("listing %s: %w", at.Resource.Resource, err)
			}
			for _, object := range members {
				if found := listed[object.Name]; found != nil {
					keep(object, found)
					continue
				}
				// The list also misses an object whose labels were edited.
				group.Go(func() error {
					one, err := OrNil(c.get(ctx, at, object))
					if err != nil {
						return fmt.Errorf("reading %s: %w", object.Ref, err)
					}
					if one != nil {
						keep(object, one)
					}
					return nil
				})
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return live, nil
}

// list returns, by name, the objects that carry the labels which all members share.
func (c *Client) list(ctx context.Context, at Collection, members manifest.Set) (map[string]*unstructured.Unstructured, error) {
	shared := maps.Clone(members[0].Labels)
	maps.DeleteFunc(shared, func(key, value string) bool {
		return slices.ContainsFunc(members, func(o *manifest.Object) bool { return o.Labels[key] != value })
	})
	selector, err := labels.ValidatedSelectorFromSet(shared)
	if len(members) < 2 || len(shared) == 0 || err != nil {
		return nil, nil
	}
	options := metav1.ListOptions{LabelSelector: selector.String()}

	byName := map[string]*unstructured.Unstructured{}
	if members[0].IsCRD() {
		list, err := c.Metadata.Resource(at.Resource).List(ctx, options)
		if err != nil {
			return nil, unlessRefused(err)
		}
		for i := range list.Items {
			if byName[list.Items[i].Name], err = fromMetadata(&list.Items[i], members[0].Ref); err != nil {
				return nil, err
			}
		}
		return byName, nil
	}
	list, err := c.In(at).List(ctx, options)
	if err != nil {
		return nil, unlessRefused(err)
	}
	for i := range list.Items {
		byName[list.Items[i].GetName()] = &list.Items[i]
	}
	return byName, nil
}

// unlessRefused lets an account that may only get its objects by name do so.
func unlessRefused(err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (c *Client) get(ctx context.Context, at Collection, object *manifest.Object) (*unstructured.Unstructured, error) {
	if !object.IsCRD() {
		return c.In(at).Get(ctx, object.Name, metav1.GetOptions{})
	}
	head, err := c.Metadata.Resource(at.Resource).Get(ctx, object.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return fromMetadata(head, object.Ref)
}

func fromMetadata(head *metav1.PartialObjectMetadata, kind manifest.Ref) (*unstructured.Unstructured, error) {
	head.APIVersion, head.Kind = kind.APIVersion, kind.Kind
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(head)
	return &unstructured.Unstructured{Object: content}, err
}
