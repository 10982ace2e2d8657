package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleet/internal/manifest"
)

type permission = authorizationv1.ResourceAttributes

// Needs collects the permissions that a change takes.
type Needs struct{ permissions []permission }

// NewNeeds starts with what every write takes: the Lease and the record.
func NewNeeds() *Needs {
	needs := &Needs{}
	needs.Add("coordination.k8s.io", "leases", Namespace, "get", "create", "update")
	needs.Add("", "secrets", Namespace, "get", "create", "patch")
	return needs
}

// Add notes verbs on a resource, which may be written "pods/portforward".
func (n *Needs) Add(group, resource, namespace string, verbs ...string) {
	resource, subresource, _ := strings.Cut(resource, "/")
	for _, verb := range verbs {
		need := permission{Verb: verb, Group: group, Resource: resource, Subresource: subresource, Namespace: namespace}
		if !slices.Contains(n.permissions, need) {
			n.permissions = append(n.permissions, need)
		}
	}
}

// AddObjects notes verbs on each of a release's objects.
func (n *Needs) AddObjects(ctx context.Context, c *Client, objects manifest.Set, namespace string, verbs ...string) error {
	for _, object := range objects {
		at, err := c.Locate(ctx, object.Ref, namespace)
		if errors.Is(err, ErrNotServed) {
			continue
		}
		if err != nil {
			return err
		}
		n.Add(at.Resource.Group, at.Resource.Resource, at.Namespace, verbs...)
	}
	return nil
}

// MissingError names the permissions that an account lacks.
type MissingError struct{ Missing []string }

func (e *MissingError) Error() string {
	return "the account lacks permissions: " + strings.Join(e.Missing, "; ") + ". Grant them (docs/connecting.md has the roles)"
}

// CheckAccess returns a *MissingError unless the account may do all that is needed.
func (c *Client) CheckAccess(ctx context.Context, needs *Needs) error {
	if admin, err := c.allowed(ctx, permission{Verb: "*", Group: "*", Resource: "*"}); admin || err != nil {
		return err
	}
	var mu sync.Mutex
	verbs := map[string][]string{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, need := range needs.permissions {
		group.Go(func() error {
			allowed, err := c.allowed(ctx, need)
			if err == nil && !allowed {
				mu.Lock()
				defer mu.Unlock()
				verbs[describe(need)] = append(verbs[describe(need)], need.Verb)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil || len(verbs) == 0 {
		return err
	}
	lacking := &MissingError{}
	for _, resource := range slices.Sorted(maps.Keys(verbs)) {
		slices.Sort(verbs[resource])
		lacking.Missing = append(lacking.Missing, strings.Join(verbs[resource], ", ")+" "+resource)
	}
	return lacking
}

func describe(need permission) string {
	text := strings.TrimSuffix(need.Resource+"."+need.Group, ".") + strings.TrimSuffix("/"+need.Subresource, "/")
	if need.Namespace != "" {
		text += " in " + need.Namespace
	}
	return text
}

func (c *Client) allowed(ctx context.Context, need permission) (bool, error) {
	review, err := c.Typed().AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
		&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &need}},
		metav1.CreateOptions{})
	if err != nil {
		return false, fmt.Errorf("checking permissions (skipValidation turns this off): %w", err)
	}
	return review.Status.Allowed, nil
}
