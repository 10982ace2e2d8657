package guard

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"fleet/internal/addon"
	"fleet/internal/chart"
	"fleet/internal/charttest"
	"fleet/internal/config"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/memo"
	"fleet/internal/plan"
	"fleet/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { os.Exit(sandboxtest.Main(m)) }

const sandboxKubernetes = "v1.34.3"

// charted renders one add-on's chart from settings as they stand in fleet.yaml.
type charted struct {
	kind     *addon.Addon
	chart    *chart.Chart
	official bool
}

var loaded = memo.New[string, *chart.Chart](0)

func load(t testing.TB, key, path string) charted {
	kind, _ := addon.Named(key)
	c, err := loaded.Get(path, func() (*chart.Chart, error) {
		store, err := chart.NewStore(t.TempDir())
		if err != nil {
			return nil, err
		}
		return store.Get(t.Context(), chart.Source{Chart: path, Local: true})
	})
	require.NoError(t, err)
	return charted{kind, c, !strings.HasSuffix(c.Version, "-standin")}
}

func standIn(t testing.TB, name string) charted { return load(t, name, sandboxtest.Chart(t, name)) }

func official(t testing.TB, name string) charted {
	kind, _ := addon.Named(name)
	return load(t, name, charttest.Official(t, name, kind.Version))
}

func onBothCharts(t *testing.T, name string, test func(*testing.T, charted)) {
	t.Run("stand-in", func(t *testing.T) { test(t, standIn(t, name)) })
	t.Run("official", func(t *testing.T) { test(t, official(t, name)) })
}

// release puts settings on line 6 of a fleet.yaml, and renders them as `fleet validate` does.
func (c charted) release(t testing.TB, settings string) Release {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fleet.yaml")
	file := fmt.Sprintf("apiVersion: fleet/v1\nname: test\nclusters: [{name: one, context: one}]\naddons:\n  %s:\n    %s\n",
		c.kind.Key, strings.ReplaceAll(settings, "\n", "\n    "))
	if settings == "" {
		file += "    enabled: true\n"
	}
	require.NoError(t, os.WriteFile(path, []byte(file), 0o600))
	fleet, err := config.Load(path)
	require.NoError(t, err)
	configured := first(fleet.Clusters[0].Addons, func(a *config.Addon) bool { return a.Kind == c.kind })
	values, err := configured.Values(addon.Chart{Version: c.chart.Version, Defaults: c.chart.Defaults})
	require.NoError(t, err)
	chartValues, extras := values.Masked()
	rendered, err := c.chart.Render(t.Context(), chart.Release{Name: c.kind.Release, Namespace: c.kind.Namespace, Values: chartValues})
	require.NoError(t, err)

	r := Release{
		Addon: c.kind.Key, Name: c.kind.Release, Namespace: c.kind.Namespace, Version: c.chart.Version, AppVersion: c.chart.AppVersion,
		Objects: rendered.Objects, Hooks: rendered.Hooks, Rendered: rendered, Values: chartValues, Allow: configured.Allow, Source: values.Source,
	}
	for _, extra := range extras {
		text, err := json.Marshal(extra)
		require.NoError(t, err)
		r.Extras = append(r.Extras, parse(t, string(text))...)
	}
	return r
}

// raw spells chart values so that no typed setting corrects or refuses them.
func raw(values string) string { return "helmOptions: {values: {" + values + "}}" }

func parse(t testing.TB, text string) manifest.Set {
	objects, err := manifest.Parse(text)
	require.NoError(t, err)
	return objects
}

func (r Release) over(deployed Release) Release {
	r.Deployed, r.DeployedAppVersion = deployed.Objects, deployed.AppVersion
	return r
}

func (r Release) target() Target {
	return Target{Addon: r.Addon, Name: r.Name, Namespace: r.Namespace, Objects: r.Objects}
}

// assertFindings compares the set of names, and holds each finding to having a cause and a fix.
func assertFindings(t *testing.T, findings []plan.Finding, want ...string) {
	t.Helper()
	var names []string
	for _, f := range findings {
		assert.True(t, f.Cause != "" && f.Fix != "" && f.Severity != "", "incomplete: %+v", f)
		if !slices.Contains(names, f.Name) {
			names = append(names, f.Name)
		}
	}
	assert.ElementsMatch(t, want, names, "%+v", findings)
}

// cluster is a real API server. Its node is simulated, and runs the real CoreDNS.
type cluster struct {
	*kube.Client
	// reader is an account that may get and list, and nothing else.
	reader func() *kube.Client
}

func newCluster(t *testing.T) cluster {
	c, err := kube.New(sandboxtest.Clusters(t, 1)[0].Config)
	require.NoError(t, err)
	require.NoError(t, c.EnsureNamespace(t.Context(), kube.Namespace))
	return cluster{c, sync.OnceValue(func() *kube.Client {
		return cluster{Client: c}.account(t, "reader", rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list"}})
	})}
}

// account returns a client that may do only what rules say.
func (c cluster) account(t *testing.T, name string, rules ...rbacv1.PolicyRule) *kube.Client {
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

// apply stands in for Helm, which takes much longer.
func (c cluster) apply(t *testing.T, namespace string, objects manifest.Set) {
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
}

func (c cluster) install(t *testing.T, r Release) Release {
	t.Helper()
	c.apply(t, r.Namespace, r.Objects)
	return r
}

func (c cluster) remove(t *testing.T, namespace string, objects manifest.Set) {
	for _, object := range objects {
		at, err := c.Locate(t.Context(), object.Ref, namespace)
		require.NoError(t, err)
		require.NoError(t, c.In(at).Delete(t.Context(), object.Name, metav1.DeleteOptions{}))
	}
}

// with adds objects for the length of a test.
func (c cluster) with(t *testing.T, name, text string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		objects := parse(t, text)
		c.apply(t, metav1.NamespaceSystem, objects)
		defer c.remove(t, metav1.NamespaceSystem, objects)
		test(t)
	})
}

func (c cluster) assertLive(t *testing.T, r Release, want ...string) []plan.Finding {
	t.Helper()
	findings, err := Live(t.Context(), c.reader(), r, sandboxKubernetes)
	require.NoError(t, err)
	assertFindings(t, findings, want...)
	return findings
}

func (c cluster) assertRemoval(t *testing.T, r Release, want ...string) {
	t.Helper()
	findings, err := Removal(t.Context(), c.reader(), r.Addon, r.Namespace, r.Objects)
	require.NoError(t, err)
	assertFindings(t, findings, want...)
}

func TestDocsListEveryFinding(t *testing.T) {
	docs, err := os.ReadFile("../../docs/checks.md")
	require.NoError(t, err)
	documented := map[string]plan.Severity{}
	for line := range strings.Lines(string(docs)) {
		if cells := strings.Split(line, " | "); len(cells) == 5 && strings.HasPrefix(line, "| `") {
			documented[strings.Trim(cells[0], "| `")] = plan.Severity(strings.TrimSuffix(cells[1], "s"))
		}
	}
	assert.Equal(t, severities, documented)
	assert.Len(t, Names(), len(documented))
}

func TestEveryAddonIsKnown(t *testing.T) {
	for _, a := range addon.All {
		assert.Contains(t, known, a.Key)
	}
}

func TestDefaultsHaveNoFindings(t *testing.T) {
	for name, versions := range map[string][]string{"coredns": {"1.45.2", "1.46.2"}, "cert-manager": {"v1.19.6", "v1.20.3", "v1.21.1"}} {
		assert.Empty(t, Static(standIn(t, name).release(t, "")))
		for _, version := range versions {
			t.Run(name+" "+version, func(t *testing.T) {
				assert.Empty(t, Static(load(t, name, charttest.Official(t, name, version)).release(t, "")))
			})
		}
	}
}

func BenchmarkStatic(b *testing.B) {
	for name, settings := range map[string]string{"coredns": "", "cert-manager": letsEncrypt} {
		b.Run(name, func(b *testing.B) {
			r := official(b, name).release(b, settings)
			for b.Loop() {
				Static(r)
			}
		})
	}
}
