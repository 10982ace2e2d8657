// Package survey finds out what a cluster already runs, who manages it, and which
// settings would keep it as it is. It only reads.
package survey

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"fleet/internal/addon"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/stacks/certmanager"
	"fleet/stacks/coredns"
)

const (
	nameLabel      = "app.kubernetes.io/name"
	instanceLabel  = "app.kubernetes.io/instance"
	componentLabel = "app.kubernetes.io/component"
	versionLabel   = "app.kubernetes.io/version"
	chartLabel     = "helm.sh/chart"

	rbacVersion = "rbac.authorization.k8s.io/v1"
)

// Found is an add-on that a cluster already runs.
type Found struct {
	// Release is zero for plain objects.
	Release kube.Release
	// Objects make up the add-on. For a release they are only enough to ask Manager.
	Objects []*unstructured.Unstructured
	// Suggested is the part of a fleet.yaml, from addons: on, that keeps the add-on as it is.
	// Clusters that need the same settings get the same text.
	Suggested string
}

// profile is how one add-on is recognised and read.
type profile struct {
	// likeness is above zero for the add-on's main Deployment. Of several, the highest is taken.
	likeness func(deployment metav1.Object) int
	// remnant, if any, shows that part of the add-on is there without its Deployment.
	remnant manifest.Ref
	// readPlain gathers the add-on's plain objects, and works out their settings.
	readPlain func(r *reading, main *unstructured.Unstructured, s *suggestion) error
	// holdDefaults keeps fleet's own defaults from changing a release.
	holdDefaults func(r deployedRelease, s *suggestion)
}

func profileOf(kind *addon.Addon) profile {
	return map[string]profile{
		coredns.Chart:     {likeness: likeCoreDNS, readPlain: readCoreDNS, holdDefaults: holdReplicas},
		certmanager.Chart: {likeness: likeCertManager, remnant: crdRef("certificates"), readPlain: readCertManager, holdDefaults: holdCRDs},
	}[kind.Chart]
}

// Existing returns the add-on that a cluster runs, or nil. Unless reveal is set,
// the suggested settings have a secret reference in place of each Unvouched string.
func Existing(ctx context.Context, c *kube.Client, kind *addon.Addon, reveal bool) (*Found, error) {
	deployments, err := listDeployments(ctx, c)
	if err != nil {
		return nil, err
	}
	main, err := locate(ctx, c, kind, deployments)
	if main == nil {
		return nil, err
	}
	stored, err := currentRevision(ctx, c, kube.ReleaseOf(main))
	if err != nil {
		return nil, err
	}

	found, s := &Found{}, newSuggestion(kind)
	if stored != nil {
		found.Release, found.Objects = kube.ReleaseOf(main), []*unstructured.Unstructured{main}
		err = suggestRelease(stored, s)
	} else {
		r := &reading{ctx: ctx, client: c}
		err = profileOf(kind).readPlain(r, main, s)
		found.Objects = r.objects
	}
	if err != nil {
		return nil, err
	}
	if found.Suggested, err = s.text(reveal); err != nil {
		return nil, fmt.Errorf("writing the settings of %s: %w", kind.Key, err)
	}
	return found, nil
}

// listDeployments returns the metadata of all Deployments: a release's names and labels are its user's choice.
func listDeployments(ctx context.Context, c *kube.Client) ([]metav1.Object, error) {
	var all []metav1.Object
	err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.Metadata.Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).List(ctx, options)
	}).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		all = append(all, item.(metav1.Object))
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("listing Deployments: %w", err)
	}
	return all, nil
}

// locate returns the object that stands for an add-on, or nil.
func locate(ctx context.Context, c *kube.Client, kind *addon.Addon, deployments []metav1.Object) (*unstructured.Unstructured, error) {
	p := profileOf(kind)
	if len(deployments) > 0 {
		best := slices.MaxFunc(deployments, func(a, b metav1.Object) int { return cmp.Compare(p.likeness(a), p.likeness(b)) })
		if p.likeness(best) > 0 {
			return c.Get(ctx, deploymentRef(best.GetNamespace(), best.GetName()), "")
		}
	}
	if p.remnant.Name == "" {
		return nil, nil
	}
	return c.Get(ctx, p.remnant, "")
}

func deploymentRef(namespace, name string) manifest.Ref {
	return manifest.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: namespace, Name: name}
}

// reading gathers the plain objects of an add-on.
type reading struct {
	ctx     context.Context
	client  *kube.Client
	objects []*unstructured.Unstructured
}

// take adds an object, if it exists, and returns it.
func (r *reading) take(ref manifest.Ref) (*unstructured.Unstructured, error) {
	object, err := r.client.Get(r.ctx, ref, "")
	if object != nil {
		r.objects = append(r.objects, object)
	}
	return object, err
}

// list returns the objects of ref's kind in its namespace, or in all, that a label selector matches.
func (r *reading) list(ref manifest.Ref, selector string) ([]*unstructured.Unstructured, error) {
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

// takeFirst adds the first object of ref's kind that fits, and returns it.
func takeFirst[T any](r *reading, ref manifest.Ref, fits func(*T) bool) (*T, error) {
	objects, err := r.list(ref, "")
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		typed, err := decode[T](object)
		if err != nil {
			return nil, err
		}
		if fits(typed) {
			r.objects = append(r.objects, object)
			return typed, nil
		}
	}
	return nil, nil
}

func decode[T any](object *unstructured.Unstructured) (*T, error) {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return nil, fmt.Errorf("%s: %w", manifest.RefOf(object), err)
	}
	return typed, nil
}
