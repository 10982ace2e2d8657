package addontest

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"fleet/internal/check"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/probe"
	"fleet/internal/sandbox/sandboxtest"
)

// Cluster is a real API server. Its node is simulated, and runs the real CoreDNS.
type Cluster struct {
	*kube.Client
	// Reader is an account that may get and list, and nothing else.
	Reader func() *kube.Client
}

// NewCluster leases a clean cluster for the length of a test.
func NewCluster(t *testing.T) Cluster {
	c, err := kube.New(sandboxtest.Clusters(t, 1)[0].Config)
	require.NoError(t, err)
	require.NoError(t, c.EnsureNamespace(t.Context(), kube.Namespace))
	return Cluster{c, sync.OnceValue(func() *kube.Client {
		return Cluster{Client: c}.Account(t, "reader", rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list"}})
	})}
}

// Account returns a client that may do only what rules say.
func (c Cluster) Account(t *testing.T, name string, rules ...rbacv1.PolicyRule) *kube.Client {
	meta := metav1.ObjectMeta{Name: name}
	_, err := c.Typed().RbacV1().ClusterRoles().Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}, metav1.CreateOptions{})
	require.NoError(t, err)
	_, err = c.Typed().RbacV1().ClusterRoleBindings().Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: name}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)

	config := rest.CopyConfig(c.Config)
	config.Impersonate.UserName = name
	client, err := kube.New(config)
	require.NoError(t, err)
	eventually(t, func(t *assert.CollectT) {
		needs := &kube.Needs{}
		for _, rule := range rules {
			needs.Add(rule.APIGroups[0], rule.Resources[0], "", rule.Verbs[0])
		}
		assert.NoError(t, client.CheckAccess(context.Background(), needs))
	})
	return client
}

func eventually(t *testing.T, holds func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, holds, time.Minute, 20*time.Millisecond)
}

// Apply stands in for Helm, which takes much longer.
func (c Cluster) Apply(t *testing.T, namespace string, objects manifest.Set) {
	t.Helper()
	require.NoError(t, c.EnsureNamespace(t.Context(), namespace))
	for _, object := range objects {
		content, err := object.Content()
		require.NoError(t, err)
		eventually(t, func(collect *assert.CollectT) { // a CRD or a webhook may be on its way
			at, err := c.Locate(t.Context(), object.Ref, namespace)
			require.NoError(collect, err)
			_, err = c.In(at).Apply(t.Context(), object.Name, &unstructured.Unstructured{Object: content}, metav1.ApplyOptions{FieldManager: "test", Force: true})
			assert.NoError(collect, err)
		})
	}
	require.NoError(t, c.AwaitAPIs(t.Context(), objects.APIs()))
}

// Install applies a release's objects.
func (c Cluster) Install(t *testing.T, r Release) Release {
	t.Helper()
	c.Apply(t, r.Namespace, r.Objects)
	return r
}

// Remove deletes objects.
func (c Cluster) Remove(t *testing.T, namespace string, objects manifest.Set) {
	for _, object := range objects {
		at, err := c.Locate(t.Context(), object.Ref, namespace)
		require.NoError(t, err)
		require.NoError(t, c.In(at).Delete(t.Context(), object.Name, metav1.DeleteOptions{}))
	}
}

// With adds objects for the length of a test.
func (c Cluster) With(t *testing.T, name, text string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		objects := Parse(t, text)
		c.Apply(t, metav1.NamespaceSystem, objects)
		defer c.Remove(t, metav1.NamespaceSystem, objects)
		test(t)
	})
}

// AssertLive wants just these findings of the live checks, made by the reader.
func (c Cluster) AssertLive(t *testing.T, r Release, want ...string) []plan.Finding {
	t.Helper()
	findings, err := check.Live(t.Context(), c.Reader(), r.Release, Kubernetes)
	require.NoError(t, err)
	AssertFindings(t, findings, want...)
	return findings
}

// AssertRemoval wants just these findings of an uninstall.
func (c Cluster) AssertRemoval(t *testing.T, r Release, want ...string) {
	t.Helper()
	findings, err := check.Removal(t.Context(), c.Reader(), check.Release{Addon: r.Addon, Namespace: r.Namespace, Deployed: r.Objects})
	require.NoError(t, err)
	AssertFindings(t, findings, want...)
}

// Verify is probe.Verify with a timeout, and with no escort.
func Verify(c *kube.Client, target probe.Target, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return probe.Verify(ctx, c, target, probe.NoEscort{})
}

// AssertFails waits for Verify to fail in a certain way, without sitting out its timeout.
func (c Cluster) AssertFails(t *testing.T, target probe.Target, says string) {
	t.Helper()
	timeout := 200 * time.Millisecond
	eventually(t, func(t *assert.CollectT) {
		timeout += 100 * time.Millisecond
		err := Verify(c.Client, target, timeout)
		assert.ErrorContains(t, err, says)
		assert.NotErrorIs(t, err, probe.ErrUnchecked)
	})
}

// LeastAccount returns a client with just the permissions that Needs names.
func (c Cluster) LeastAccount(t *testing.T, target probe.Target) *kube.Client {
	needs := &kube.Needs{}
	probe.Needs(target, needs)
	lacking, ok := errors.AsType[*kube.MissingError](c.Account(t, "nobody").CheckAccess(t.Context(), needs))
	require.True(t, ok)
	var rules []rbacv1.PolicyRule
	for _, missing := range lacking.Missing { // such as "create, get certificates.cert-manager.io in fleet-system"
		missing, _, _ = strings.Cut(missing, " in ")
		words := strings.Fields(strings.ReplaceAll(missing, ",", ""))
		resource := schema.ParseGroupResource(words[len(words)-1])
		rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{resource.Group}, Resources: []string{resource.Resource}, Verbs: words[:len(words)-1]})
	}
	return c.Account(t, "least", rules...)
}
