// Package layouts gives tests CoreDNS and cert-manager as they are found on real
// clusters: plain objects, laid out as kubeadm, EKS, k3s and the static manifests have them.
package layouts

import (
	"context"
	"embed"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"
	"text/template"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"fleet/internal/chart"
	"fleet/internal/kube"
	"fleet/internal/kube/helm"
	"fleet/internal/manifest"
)

// DNSAddress is the IP of every layout's kube-dns Service. It is within the sandbox's range.
const DNSAddress = "10.96.0.10"

//go:embed *.yaml
var files embed.FS

// Layout is a set of plain objects.
type Layout struct {
	YAML string
	// Manager is the field manager that applies them.
	Manager string
}

// Kubeadm is CoreDNS as kubeadm installs it.
func Kubeadm(t testing.TB) Layout { return Layout{coreDNS(t, "kubeadm"), "kubeadm"} }

// EKS is CoreDNS as EKS's managed add-on. It can be adopted after Release.
func EKS(t testing.TB) Layout { return Layout{coreDNS(t, "eks"), "eks"} }

// K3s is CoreDNS as a k3s server deploys it, with NodeHosts. It can be adopted after Release.
func K3s(t testing.TB) Layout {
	l := Layout{coreDNS(t, "k3s"), "deploy@server-1"}
	return l.edited(t, func(object *unstructured.Unstructured) {
		for path, value := range map[[2]string]string{
			{"labels", objectSet + "hash"}:                 "5d41402abc4b2a76b9719d911017c592ae1f03c7",
			{"annotations", objectSet + "id"}:              "",
			{"annotations", objectSet + "owner-gvk"}:       "k3s.cattle.io/v1, Kind=Addon",
			{"annotations", objectSet + "owner-name"}:      "coredns",
			{"annotations", objectSet + "owner-namespace"}: "kube-system",
		} {
			require.NoError(t, unstructured.SetNestedField(object.Object, value, "metadata", path[0], path[1]))
		}
	})
}

const objectSet = "objectset.rio.cattle.io/"

func coreDNS(t testing.TB, distribution string) string {
	t.Helper()
	templates, err := template.ParseFS(files, "shared.yaml", distribution+".yaml")
	require.NoError(t, err)
	var text strings.Builder
	require.NoError(t, templates.ExecuteTemplate(&text, "shared.yaml", map[string]string{"Address": DNSAddress}))
	return text.String()
}

// CertManager is the static manifest that upstream makes of its chart, here of the
// one at chartPath: all that it renders with these values, less the hooks and Helm's marks.
func CertManager(t testing.TB, chartPath, namespace string, values map[string]any) Layout {
	t.Helper()
	text := fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %q}}\n", namespace)
	return static(t, text, render(t, chartPath, namespace, values))
}

// CertManagerCRDs is the static manifest of the CRDs alone.
func CertManagerCRDs(t testing.TB, chartPath string) Layout {
	t.Helper()
	return static(t, "", render(t, chartPath, "cert-manager", nil).OfKind("CustomResourceDefinition"))
}

func render(t testing.TB, chartPath, namespace string, values map[string]any) manifest.Set {
	t.Helper()
	store, err := chart.NewStore(t.TempDir())
	require.NoError(t, err)
	chartPath, err = filepath.Abs(chartPath)
	require.NoError(t, err)
	loaded, err := store.Get(t.Context(), chart.Source{Chart: chartPath, Local: true})
	require.NoError(t, err)
	all := map[string]any{"crds": map[string]any{"enabled": true}}
	maps.Copy(all, values)
	rendered, err := loaded.Render(t.Context(), chart.Release{Name: "cert-manager", Namespace: namespace, Values: all})
	require.NoError(t, err)
	return rendered.Objects
}

func static(t testing.TB, text string, objects manifest.Set) Layout {
	for _, object := range objects {
		text += "\n---\n" + object.Text
	}
	return Layout{text, "kubectl"}.edited(t, func(object *unstructured.Unstructured) {
		for _, label := range []string{helm.ManagedByLabel, "helm.sh/chart"} {
			unstructured.RemoveNestedField(object.Object, "metadata", "labels", label)
			unstructured.RemoveNestedField(object.Object, "spec", "template", "metadata", "labels", label)
		}
	})
}

func (l Layout) objects(t testing.TB) []*unstructured.Unstructured {
	t.Helper()
	set, err := manifest.Parse(l.YAML)
	require.NoError(t, err)
	objects := make([]*unstructured.Unstructured, len(set))
	for i, object := range set {
		content, err := object.Content()
		require.NoError(t, err)
		objects[i] = (&unstructured.Unstructured{Object: content}).DeepCopy()
	}
	return objects
}

func (l Layout) edited(t testing.TB, edit func(*unstructured.Unstructured)) Layout {
	t.Helper()
	var documents []string
	for _, object := range l.objects(t) {
		edit(object)
		document, err := yaml.Marshal(object.Object)
		require.NoError(t, err)
		documents = append(documents, string(document))
	}
	return Layout{strings.Join(documents, "---\n"), l.Manager}
}

// Apply puts the objects on a cluster, and doesn't wait for their pods.
func (l Layout) Apply(t testing.TB, cluster *rest.Config) {
	t.Helper()
	l.each(t, cluster, func(ctx context.Context, c *kube.Client, at kube.Collection, object *unstructured.Unstructured) error {
		_, err := c.In(at).Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: l.Manager, Force: true})
		return err
	})
}

// Release removes from the applied objects the marks that users are told to remove once EKS or k3s has let go.
func (l Layout) Release(t testing.TB, cluster *rest.Config) {
	t.Helper()
	patch := `{"metadata":{"labels":{"` + objectSet + `hash":null}}}`
	if l.Manager == "eks" {
		patch = `{"metadata":{"managedFields":[{}]}}`
	}
	l.each(t, cluster, func(ctx context.Context, c *kube.Client, at kube.Collection, object *unstructured.Unstructured) error {
		_, err := c.In(at).Patch(ctx, object.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "kubectl"})
		return err
	})
}

func (l Layout) each(t testing.TB, cluster *rest.Config, write func(context.Context, *kube.Client, kube.Collection, *unstructured.Unstructured) error) {
	t.Helper()
	c, err := kube.New(cluster)
	require.NoError(t, err)
	defer c.Close()
	for _, object := range l.objects(t) {
		at, err := c.Locate(t.Context(), manifest.RefOf(object), "")
		require.NoError(t, err)
		require.NoError(t, write(t.Context(), c, at, object), manifest.RefOf(object))
	}
}
