package proxy

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

const workloadPath = "/apis/apps/v1/namespaces/ns/deployments/dns"

func protectorOver(replicas int64, rules Protection) *Proxy {
	p := &Proxy{protector: newProtector(func(context.Context, string) (*unstructured.Unstructured, error) {
		return &unstructured.Unstructured{Object: map[string]any{
			"kind": "Deployment", "metadata": map[string]any{"name": "dns"}, "spec": map[string]any{"replicas": replicas},
		}}, nil
	})}
	p.Protect(rules)
	return p
}

func TestTheProxyHoldsReplicas(t *testing.T) {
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
		p := protectorOver(c.live, Protection{MayShrink: func(*unstructured.Unstructured) bool { return c.mayShrink }})
		contentType := map[string]string{http.MethodPatch: string(types.StrategicMergePatchType), http.MethodPut: "application/json"}[c.method]
		body, err := p.protector.withReplicas(t.Context(), c.method, contentType, workloadPath, []byte(`{"spec":`+c.spec+`}`))
		require.NoError(t, err, c.name)
		assert.JSONEq(t, `{"spec":`+c.want+`}`, string(body), c.name)
	}
}

func TestTheProxyKeeps(t *testing.T) {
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
		p := protectorOver(1, c.rules)
		hidden, err := p.protector.hides(t.Context(), http.MethodDelete, c.at)
		assert.Equal(t, []bool{c.hidden, c.failed}, []bool{hidden, err != nil}, c.name)
		assert.Equal(t, c.kept, strings.Join(p.Kept(), "; "), c.name)
		hidden, _ = p.protector.hides(t.Context(), http.MethodGet, c.at)
		assert.Equal(t, c.hidden, hidden, "%s: Helm's wait for it to go", c.name)
		p.Protect(c.rules)
		hidden, _ = p.protector.hides(t.Context(), http.MethodGet, c.at)
		assert.False(t, hidden, "%s: the next operation", c.name)
	}
}
