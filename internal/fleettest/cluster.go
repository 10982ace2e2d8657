package fleettest

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"fleet/internal/addon/builtin"
	"fleet/internal/addon/coredns"
	"fleet/internal/kube"
	"fleet/internal/kube/helm"
	"fleet/internal/manifest"
	"fleet/internal/probe"
	"fleet/internal/record"
	"fleet/internal/record/store"
	"fleet/internal/sandbox"
	"fleet/internal/sandbox/sandboxtest"
	"fleet/internal/trial"
)

// Hand is the field manager of a test's own edits.
const Hand = "kubectl-edit"

// Cluster is a sandbox cluster, with the means to look at it and edit it by hand.
type Cluster struct {
	*sandbox.Cluster
	Client *kube.Client
	t      testing.TB
}

// NewCluster wraps a running cluster.
func NewCluster(t testing.TB, cluster *sandbox.Cluster) *Cluster {
	client, err := kube.New(cluster.Config)
	require.NoError(t, err)
	return &Cluster{cluster, client, t}
}

// Ref names an object of a kind that the charts have. The namespace is "" for a cluster-wide one.
func Ref(kind, namespace, name string) manifest.Ref {
	version, ok := map[string]string{
		"Deployment": "apps/v1", "ClusterRole": "rbac.authorization.k8s.io/v1", "ClusterRoleBinding": "rbac.authorization.k8s.io/v1",
		"CustomResourceDefinition": "apiextensions.k8s.io/v1", "ClusterIssuer": "cert-manager.io/v1", "Certificate": "cert-manager.io/v1",
		"ValidatingWebhookConfiguration": "admissionregistration.k8s.io/v1", "Lease": "coordination.k8s.io/v1",
		"NetworkPolicy": "networking.k8s.io/v1", "EndpointSlice": "discovery.k8s.io/v1",
	}[kind]
	if !ok {
		version = "v1"
	}
	return manifest.Ref{APIVersion: version, Kind: kind, Namespace: namespace, Name: name}
}

func (c *Cluster) collection(ref manifest.Ref) dynamic.ResourceInterface {
	c.t.Helper()
	var at kube.Collection
	require.Eventually(c.t, func() bool { // a kind is served a moment after its CRD is made
		var err error
		at, err = c.Client.Locate(c.t.Context(), ref, "default")
		return err == nil
	}, time.Minute, 20*time.Millisecond, "the cluster doesn't serve %s", ref.Kind)
	return c.Client.In(at)
}

// Get returns an object, or nil.
func (c *Cluster) Get(ref manifest.Ref) *unstructured.Unstructured {
	c.t.Helper()
	live, err := c.Client.Get(c.t.Context(), ref, "default")
	require.NoError(c.t, err)
	return live
}

// Field returns a field of an object that must exist, or nil.
func (c *Cluster) Field(ref manifest.Ref, path ...string) any {
	c.t.Helper()
	live := c.Get(ref)
	require.NotNil(c.t, live, "there is no %s", ref)
	value, _, _ := unstructured.NestedFieldNoCopy(live.Object, path...)
	return value
}

// Edit patches an object by hand. The patch is YAML: a list for a JSON patch, else a merge patch.
func (c *Cluster) Edit(ref manifest.Ref, patch string) { c.t.Helper(); c.EditAs(Hand, ref, patch) }

// EditAs is Edit by another field manager.
func (c *Cluster) EditAs(manager string, ref manifest.Ref, patch string) {
	c.t.Helper()
	body, err := yaml.YAMLToJSON([]byte(patch))
	require.NoError(c.t, err)
	kind := types.MergePatchType
	if body[0] == '[' {
		kind = types.JSONPatchType
	}
	_, err = c.collection(ref).Patch(c.t.Context(), ref.Name, kind, body, metav1.PatchOptions{FieldManager: manager})
	require.NoError(c.t, err)
}

// Create makes the objects in a YAML stream by hand.
func (c *Cluster) Create(text string) { c.t.Helper(); c.CreateAs(Hand, text) }

// CreateAs is Create under another field manager's name.
func (c *Cluster) CreateAs(manager, text string) {
	c.t.Helper()
	objects, err := manifest.Parse(text)
	require.NoError(c.t, err)
	for _, object := range objects {
		content, err := object.Content()
		require.NoError(c.t, err)
		_, err = c.collection(object.Ref).Create(c.t.Context(), &unstructured.Unstructured{Object: content}, metav1.CreateOptions{FieldManager: manager})
		require.NoError(c.t, err)
	}
}

// Delete deletes an object and waits until it is gone.
func (c *Cluster) Delete(ref manifest.Ref) {
	c.t.Helper()
	require.NoError(c.t, c.collection(ref).Delete(c.t.Context(), ref.Name, metav1.DeleteOptions{}))
	require.Eventually(c.t, func() bool { return c.Get(ref) == nil }, time.Minute, 20*time.Millisecond)
}

// Helm returns Helm's own library, set up as the helm command would be.
func (c *Cluster) Helm(namespace string) *action.Configuration {
	c.t.Helper()
	flags := genericclioptions.NewConfigFlags(false)
	flags.KubeConfig = new(sandboxtest.Kubeconfig(c.t, map[string]*rest.Config{"it": c.Config}))
	flags.Context, flags.Namespace, flags.CacheDir = new("it"), &namespace, new(c.t.TempDir())
	flags.WrapConfigFn = func(config *rest.Config) *rest.Config {
		config.UserAgent, config.QPS = "helm", -1
		return config
	}
	helm := &action.Configuration{}
	require.NoError(c.t, helm.Init(flags, namespace, "secret", func(string, ...any) {}))
	return helm
}

// Release returns Helm's own record of an add-on's default release, or nil.
func (c *Cluster) Release(key string) *record.ReleaseStatus {
	c.t.Helper()
	kind, _ := builtin.List().Kinds().Named(key)
	history, _ := helm.Storage(c.Client, kind.Namespace).History(kind.Release)
	if len(history) == 0 {
		return nil
	}
	stored, err := helm.Storage(c.Client, kind.Namespace).Last(kind.Release)
	require.NoError(c.t, err)
	return new(helm.StatusOf(stored))
}

// Revision returns the number of an add-on's latest revision, or 0.
func (c *Cluster) Revision(key string) int {
	c.t.Helper()
	if status := c.Release(key); status != nil {
		return status.Revision
	}
	return 0
}

// Record returns fleet's record, or nil.
func (c *Cluster) Record() *record.Record {
	c.t.Helper()
	stored, err := new(store.Store).Load(c.t.Context(), c.Client)
	require.NoError(c.t, err)
	return stored
}

// EditRecord changes an add-on's entry in fleet's record.
func (c *Cluster) EditRecord(key string, edit func(*record.Entry)) {
	c.t.Helper()
	var records store.Store
	stored, err := records.Load(c.t.Context(), c.Client)
	require.NoError(c.t, err)
	entry := stored.Addons[key]
	edit(&entry)
	require.NoError(c.t, records.Save(c.t.Context(), c.Client, stored.With(key, entry)))
}

// RequireDNS asks the CoreDNS pods behind the Service a real question.
func (c *Cluster) RequireDNS() {
	c.t.Helper()
	stored, err := helm.Storage(c.Client, "kube-system").Deployed("coredns")
	require.NoError(c.t, err)
	objects, err := manifest.Parse(stored.Manifest)
	require.NoError(c.t, err)
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	require.NoError(c.t, probe.Verify(ctx, c.Client, probe.Target{Addon: coredns.Addon, Name: "coredns", Namespace: "kube-system", Objects: objects}, probe.NoEscort{}))
}

// TrialObjects names what there is of a trial in kube-system.
func (c *Cluster) TrialObjects() (names []string) {
	c.t.Helper()
	for _, kind := range []string{"Pod", "ConfigMap", "Secret", "NetworkPolicy", "EndpointSlice"} {
		found, err := c.collection(Ref(kind, "kube-system", "")).List(c.t.Context(), metav1.ListOptions{LabelSelector: trial.Label})
		require.NoError(c.t, err)
		for _, object := range found.Items {
			names = append(names, kind+" "+object.GetName())
		}
	}
	return names
}
