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
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleet/internal/manifest"
)

type permission = authorizationv1.ResourceAttributes

// Needs collects the permissions that a change takes.
type Needs struct {
	permissions []permission
	// unlessHeld has the escalate and bind permissions. Kubernetes waives
	// each for an account that itself holds all that the role grants.
	unlessHeld map[permission][]permission
}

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
		if resource == "namespaces" {
			need.Name = namespace // as the API server sees a request for one, so that a rule may name it
		}
		if !slices.Contains(n.permissions, need) {
			n.permissions = append(n.permissions, need)
		}
	}
}

// AddNamed notes verbs on one object. The API server can't tell by a name whether something may be created or listed.
func (n *Needs) AddNamed(group, resource, namespace, name string, verbs ...string) {
	for _, verb := range verbs {
		if need := (permission{Verb: verb, Group: group, Resource: resource, Namespace: namespace, Name: name}); !slices.Contains(n.permissions, need) {
			n.permissions = append(n.permissions, need)
		}
	}
}

// All returns what has been noted, but for the rights to grant rights.
func (n *Needs) All() []authorizationv1.ResourceAttributes { return n.permissions }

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
		if at.Resource.Group == rbacv1.GroupName && slices.Contains(verbs, "create") {
			if err := n.addGrant(object, at.Namespace, objects); err != nil {
				return err
			}
		}
	}
	return nil
}

// addGrant notes what it takes to write a role, or a binding to one of the release's roles.
func (n *Needs) addGrant(object *manifest.Object, namespace string, release manifest.Set) error {
	verb, roleObject := "escalate", object
	if strings.HasSuffix(object.Kind, "Binding") {
		var binding rbacv1.RoleBinding
		if err := object.Into(&binding); err != nil {
			return err
		}
		if verb, roleObject = "bind", release.Find(binding.RoleRef.Kind, binding.RoleRef.Name); roleObject == nil {
			return nil
		}
	}
	var role rbacv1.Role
	if err := roleObject.Into(&role); err != nil {
		return err
	}
	need := permission{Verb: verb, Group: rbacv1.GroupName, Resource: strings.ToLower(roleObject.Kind) + "s", Namespace: namespace}
	if verb == "bind" {
		need.Name = role.Name
	}
	granted := Needs{permissions: n.unlessHeld[need]}
	for _, rule := range role.Rules {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				granted.Add(group, resource, namespace, rule.Verbs...)
			}
		}
	}
	if n.unlessHeld == nil {
		n.unlessHeld = map[permission][]permission{}
	}
	n.unlessHeld[need] = granted.permissions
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
	for _, need := range slices.AppendSeq(slices.Clone(needs.permissions), maps.Keys(needs.unlessHeld)) {
		group.Go(func() error {
			allowed, err := c.allowed(ctx, need)
			if granted, waivable := needs.unlessHeld[need]; waivable && err == nil && !allowed {
				allowed, err = c.allowedAll(ctx, granted)
			}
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
		lacking.Missing = append(lacking.Missing, strings.Join(slices.Compact(verbs[resource]), ", ")+" "+resource)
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

func (c *Client) allowedAll(ctx context.Context, needs []permission) (bool, error) {
	for _, need := range needs {
		if allowed, err := c.allowed(ctx, need); !allowed {
			return false, err
		}
	}
	return true, nil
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
