// Package adopt finds out what a cluster already runs, who manages it, and which settings would
// keep it as it is. It also writes a first fleet.yaml. It only reads from clusters.
package adopt

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"fleet/internal/addon/spec"
	"fleet/internal/kube"
	"fleet/internal/kube/helm"
	"fleet/internal/manifest"
)

// The labels that charts put on their objects, and the API of their roles.
const (
	NameLabel      = "app.kubernetes.io/name"
	InstanceLabel  = "app.kubernetes.io/instance"
	ComponentLabel = "app.kubernetes.io/component"
	VersionLabel   = "app.kubernetes.io/version"
	chartLabel     = "helm.sh/chart"

	RBACVersion = "rbac.authorization.k8s.io/v1"
)

// Addon is what an add-on tells this package.
type Addon interface {
	// Kind says which add-on it is, and how its settings become a release.
	Kind() *spec.Kind
	// Adoption says how to recognise and read an install that fleet didn't make.
	Adoption() Profile
}

// Profile is how one add-on is recognised and read. Each field may be left out: the zero
// Profile finds a Deployment that the add-on's chart made, and suggests its release's values.
type Profile struct {
	// Likeness is above zero for the add-on's main Deployment. Of several, the highest is taken.
	Likeness func(deployment metav1.Object) int
	// Remnant is an object that shows part of the add-on to be there without its Deployment.
	Remnant manifest.Ref
	// ReadPlain gathers the objects of an install that isn't a Helm release, and works out their settings.
	ReadPlain func(r *Reading, main *unstructured.Unstructured, s *Suggestion) error
	// ReadRelease adds the settings that keep fleet's own defaults from changing a Helm release.
	ReadRelease func(r DeployedRelease, s *Suggestion)

	// Manager recognises a manager that only this add-on has.
	Manager func(object metav1.Object) (Controller, bool)
	// Handover has, by a Controller's name, what else it takes to make that one let go of this add-on.
	Handover map[string]string

	// Advise changes what a starter file would say of the add-on on a cluster.
	Advise func(cluster Cluster, usual Advice) Advice
	// Unseen is the starter file's advice for a cluster that couldn't be looked at.
	Unseen string

	// Components are the chart's top-level keys that repeat the top level's own, one for each of its programs.
	Components []string
	// Harmless are patterns of further places in the values that hold only names and addresses.
	Harmless []string
	// WellKnown are strings that are no secret wherever they stand.
	WellKnown []string
	// SecretParts returns the parts of a string that may be secret, at the places whose format the add-on knows.
	SecretParts func(at Place, text string) (parts []string, known bool)
}

// Found is an add-on that a cluster already runs.
type Found struct {
	// Release is zero for plain objects.
	Release helm.Release
	// Objects make up the add-on. For a release they are only enough to ask Manager.
	Objects []*unstructured.Unstructured
	// Suggested is the part of a fleet.yaml, from addons: on, that keeps the add-on as it is.
	// Clusters that need the same settings get the same text.
	Suggested string
}

// Existing returns the add-on that a cluster runs, or nil. Unless reveal is set,
// the suggested settings have a secret reference in place of each string that may be secret.
func Existing(ctx context.Context, c *kube.Client, a Addon, reveal bool) (*Found, error) {
	deployments, err := listDeployments(ctx, c)
	if err != nil {
		return nil, err
	}
	main, err := locate(ctx, c, a, deployments)
	if main == nil {
		return nil, err
	}
	stored, err := currentRevision(ctx, c, helm.ReleaseOf(main))
	if err != nil {
		return nil, err
	}

	found, s := &Found{}, newSuggestion(a)
	if stored != nil {
		found.Release, found.Objects = helm.ReleaseOf(main), []*unstructured.Unstructured{main}
		err = suggestRelease(stored, s)
	} else if s.profile.ReadPlain == nil {
		found.Objects = []*unstructured.Unstructured{main}
	} else {
		r := &Reading{ctx: ctx, client: c}
		err = s.profile.ReadPlain(r, main, s)
		found.Objects = r.Objects
	}
	if err != nil {
		return nil, err
	}
	if found.Suggested, err = s.text(reveal); err != nil {
		return nil, fmt.Errorf("writing the settings of %s: %w", a.Kind().Key, err)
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
func locate(ctx context.Context, c *kube.Client, a Addon, deployments []metav1.Object) (*unstructured.Unstructured, error) {
	p := a.Adoption()
	if p.Likeness == nil {
		p.Likeness = func(d metav1.Object) int {
			if MadeBy(d, a.Kind().Chart) {
				return 1
			}
			return 0
		}
	}
	if len(deployments) > 0 {
		best := slices.MaxFunc(deployments, func(a, b metav1.Object) int { return cmp.Compare(p.Likeness(a), p.Likeness(b)) })
		if p.Likeness(best) > 0 {
			return c.Get(ctx, DeploymentRef(best.GetNamespace(), best.GetName()), "")
		}
	}
	if p.Remnant.Name == "" {
		return nil, nil
	}
	return c.Get(ctx, p.Remnant, "")
}
