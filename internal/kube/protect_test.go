package kube

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleet/internal/manifest"
)

const workloadPath = "/apis/apps/v1/namespaces/ns/deployments/dns"

func protectorOver(replicas int64, rules Protection) *Gate {
	gate := &Gate{protector: newProtector(func(context.Context, string) (*unstructured.Unstructured, error) {
		return &unstructured.Unstructured{Object: map[string]any{
			"kind": "Deployment", "metadata": map[string]any{"name": "dns"}, "spec": map[string]any{"replicas": replicas},
		}}, nil
	})}
	gate.Protect(rules)
	return gate
}

func TestTheGateHoldsReplicas(t *testing.T) {
	for _, c := range []struct {
		name, method string
		live         int64
		mayShrink    bool
		spec, want   string
	}{
		{"the chart stops rendering them", http.MethodPatch, 4, true, `{"replicas":null}`, `{}`},
		{"an autoscaler has scaled up", http.MethodPatch, 4, false, `{"replicas":2,"paused":true}`, `{"paused":true}`},
		{"the file lowers them", http.MethodPatch, 4, true, `{"replicas":2}`, `{"replicas":2}`},
		{"more are always welcome", http.MethodPatch, 4, false, `{"replicas":5}`, `{"replicas":5}`},
		{"none would stay none", http.MethodPatch, 0, false, `{"replicas":null}`, `{"replicas":null}`},
		{"a patch of something else", http.MethodPatch, 4, false, `{"paused":true}`, `{"paused":true}`},
		{"a replacement without them", http.MethodPut, 4, true, `{}`, `{"replicas":4}`},
		{"a replacement with fewer", http.MethodPut, 4, false, `{"replicas":2}`, `{"replicas":4}`},
	} {
		gate := protectorOver(c.live, Protection{MayShrink: func(*unstructured.Unstructured) bool { return c.mayShrink }})
		contentType := map[string]string{http.MethodPatch: string(types.StrategicMergePatchType), http.MethodPut: "application/json"}[c.method]
		body, err := gate.protector.withReplicas(t.Context(), c.method, contentType, workloadPath, []byte(`{"spec":`+c.spec+`}`))
		require.NoError(t, err, c.name)
		assert.JSONEq(t, `{"spec":`+c.want+`}`, string(body), c.name)
	}
}

func TestTheGateKeeps(t *testing.T) {
	keep := func(reason string, err error) Protection {
		return Protection{Keep: func(context.Context, *unstructured.Unstructured) (string, error) { return reason, err }}
	}
	for _, c := range []struct {
		name           string
		rules          Protection
		at, kept       string
		hidden, failed bool
	}{
		{name: "what may go", rules: keep("", nil), at: workloadPath},
		{name: "what may not", rules: keep("it serves", nil), at: workloadPath, hidden: true, kept: "Deployment dns was kept: it serves"},
		{name: "what can't be judged", rules: keep("", errors.New("no answer")), at: workloadPath, failed: true,
			kept: "Deployment dns was kept: fleet couldn't tell whether it is safe to delete: no answer"},
		{name: "no rules", at: workloadPath, hidden: true, kept: "Deployment dns was kept: this step deletes nothing"},
		{name: "Helm's own record", at: "/api/v1/namespaces/ns/secrets/sh.helm.release.v1.dns.v1"},
	} {
		gate := protectorOver(1, c.rules)
		hidden, err := gate.protector.hides(t.Context(), http.MethodDelete, c.at)
		assert.Equal(t, []bool{c.hidden, c.failed}, []bool{hidden, err != nil}, c.name)
		assert.Equal(t, c.kept, strings.Join(gate.Kept(), "; "), c.name)
		hidden, _ = gate.protector.hides(t.Context(), http.MethodGet, c.at)
		assert.Equal(t, c.hidden, hidden, "%s: Helm's wait for it to go", c.name)
		gate.Protect(c.rules)
		hidden, _ = gate.protector.hides(t.Context(), http.MethodGet, c.at)
		assert.False(t, hidden, "%s: the next operation", c.name)
	}
}

func TestTheRecordSaysWhatIsFleets(t *testing.T) {
	older := []*Applied{{}}
	migrated := Entry{Revisions: older}
	migrated.Own("other", "")
	for _, c := range []struct {
		name, writer string
		entry        Entry
		owns         bool
	}{
		{"nothing recorded", Manager, Entry{}, false},
		{"the very object", "", Entry{Objects: map[string]string{"key": "uid"}}, true},
		{"somebody's under its name", "helm", Entry{Objects: map[string]string{"key": "earlier"}}, false},
		{"made again by a repair", Manager, Entry{Objects: map[string]string{"key": "earlier"}}, true},
		{"intended and made", Manager, Entry{Objects: map[string]string{"key": ""}}, true},
		{"intended, and made by somebody", "helm", Entry{Objects: map[string]string{"key": ""}}, false},
		{"never intended", Manager, Entry{Revisions: older, Objects: map[string]string{"other": ""}}, false},
		{"an older record's stamp", "", Entry{CRDs: map[string]string{"name": "uid/1/digest"}}, true},
		{"an older record's stamp of another", "helm", Entry{Destroyed: true, CRDs: map[string]string{"name": "earlier/1/digest"}}, false},
		{"an older fleet's atomic uninstall", Manager, Entry{Rejected: &Rejection{}}, true},
		{"an older record that has been added to", Manager, migrated, true},
		{"somebody's, beside an older record", "helm", migrated, false},
	} {
		live := &metav1.ObjectMeta{Name: "name", UID: "uid", ManagedFields: []metav1.ManagedFieldsEntry{{Manager: c.writer}}}
		assert.Equal(t, c.owns, c.entry.Owns("key", live), c.name)
	}
}

func TestWhatIsSetAsideComesBackAsItWas(t *testing.T) {
	const gone, stays = "# Source: a.yaml\napiVersion: x/v1\nkind: Gone\nspec: |\n  a\n\n  b\n", "apiVersion: v1\nkind: Stays\n"
	for _, text := range []string{gone + "---\n" + stays, "---\n" + stays + "---\n" + gone, "---\n" + gone + "---\n" + stays + "---\n" + gone} {
		aside := setAside(text, func(document string) bool { return strings.Contains(document, "Gone") })
		objects, err := manifest.Parse(aside)
		require.NoError(t, err)
		require.Len(t, objects, 1)
		assert.Equal(t, "Stays", objects[0].Kind)
		assert.Equal(t, text, bringBack(aside))
	}
}
