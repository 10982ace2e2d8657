package diff

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/secret"
)

func object(t *testing.T, text string) *manifest.Object {
	t.Helper()
	set, err := manifest.Parse(text)
	require.NoError(t, err)
	return set[0]
}

func TestApplyingADiffGivesTheWantedObject(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var value func(depth int) any
	fields := func(depth int) map[string]any {
		all := map[string]any{}
		for range random.IntN(4) {
			all[string(rune('a'+random.IntN(3)))] = value(depth - 1)
		}
		return all
	}
	value = func(depth int) any {
		list := []any{}
		switch kind := random.IntN(5); {
		case depth == 0 || kind == 0:
			return int64(random.IntN(2))
		case kind == 1:
			for range random.IntN(3) {
				list = append(list, value(depth-1))
			}
			return list
		case kind == 2:
			for _, name := range random.Perm(4)[:random.IntN(4)] {
				item := fields(depth)
				item["name"] = string(rune('p' + name))
				list = append(list, item)
			}
			return list
		}
		return fields(depth)
	}
	for range 5000 {
		from, to := fields(3), fields(3)
		require.Equal(t, to, Apply(from, compare(exact{}, nil, from, to)), "from %v", from)
		require.Empty(t, compare(exact{}, nil, to, to))
	}
}

func TestDrift(t *testing.T) {
	const pod = "apiVersion: apps/v1\nkind: Deployment\nspec: "
	for name, test := range map[string]struct {
		wanted, live, owner, owned string
		rules                      Rules
		paths                      []string
	}{
		"equal quantities": {
			wanted: "{template: {spec: {containers: [{name: a, resources: {limits: {cpu: 0.5, memory: 1024Mi}}}]}}}",
			live:   "{template: {spec: {containers: [{name: a, resources: {limits: {cpu: 500m, memory: 1Gi}}}]}}}",
		},
		"zeros that the server omits": {wanted: "{paused: false, template: {spec: {hostNetwork: false, tolerations: [], nodeSelector: {}}}}", live: "{template: {spec: {}}}"},
		"a false that means something": {
			wanted: "{template: {spec: {automountServiceAccountToken: false}}}", live: "{template: {spec: {}}}",
			paths: []string{"spec.template.spec.automountServiceAccountToken"},
		},
		"a field that somebody added":       {wanted: "{}", live: "{revisionHistoryLimit: 2}", owner: "kubectl", owned: `{"f:revisionHistoryLimit":{}}`, paths: []string{"spec.revisionHistoryLimit"}},
		"a field that a webhook set":        {wanted: "{}", live: "{minReadySeconds: 5}"},
		"a default that fleet doesn't know": {wanted: "{}", live: "{future: 5}", owner: "fleet", owned: `{"f:future":{}}`},
		"a failed revision's leftover":      {wanted: "{}", live: "{paused: true}", owner: "fleet", owned: `{"f:paused":{}}`, rules: Rules{Leftovers: true}, paths: []string{"spec.paused"}},
		"a field newer than the Go types":   {wanted: "{future: 5}", live: "{future: 6}", paths: []string{"spec.future"}},
		"replicas left to an autoscaler":    {wanted: "{}", live: "{replicas: 7}", owner: "kubectl", owned: `{"f:replicas":{}}`},
		"but not none":                      {wanted: "{}", live: "{replicas: 0}", owner: "kubectl", owned: `{"f:replicas":{}}`, paths: []string{"spec.replicas"}},
		"replicas set by an autoscaler":     {wanted: "{replicas: 2}", live: "{replicas: 7}", owner: "cluster-proportional-autoscaler", owned: `{"f:replicas":{}}`},
		"an added probe goes whole": {
			wanted: "{template: {spec: {containers: [{name: a}]}}}",
			live:   "{template: {spec: {containers: [{name: a, startupProbe: {periodSeconds: 10, tcpSocket: {port: 53}}}]}}}",
			owner:  "kubectl", owned: `{"f:template":{"f:spec":{"f:containers":{"k:{\"name\":\"a\"}":{"f:startupProbe":{}}}}}}`,
			paths: []string{"spec.template.spec.containers[a].startupProbe"},
		},
		"an ignored field": {
			wanted: "{template: {spec: {containers: [{name: a, image: x, args: [v]}]}}}", live: "{template: {spec: {containers: [{name: a, image: z, args: [w]}]}}}",
			rules: Rules{Ignore: []Pattern{{"spec", "template", "spec", "containers", "*", "image"}}}, paths: []string{"spec.template.spec.containers[a].args"},
		},
	} {
		wanted, err := Canonical(object(t, pod+test.wanted))
		require.NoError(t, err)
		if test.owner != "" {
			test.live += "\nmetadata: {managedFields: [{manager: " + test.owner + `, fieldsV1: {"f:spec": ` + test.owned + "}}]}"
		}
		live, err := object(t, pod+test.live).Content()
		require.NoError(t, err)
		var paths []string
		test.rules.Self = "fleet"
		for _, edit := range Drift(wanted, &unstructured.Unstructured{Object: live}, test.rules) {
			paths = append(paths, edit.Path.String())
		}
		assert.Equal(t, test.paths, paths, name)
	}
}

func TestPatternsReadAsPathsPrint(t *testing.T) {
	path := Path{}.key("spec").key("containers").item(2, "a.b").key("labels").key("example.com/x").item(1, "")
	assert.Equal(t, `spec.containers[a.b].labels["example.com/x"][1]`, path.String())
	for text, matches := range map[string]bool{
		path.String(): true, "": true, ".spec": true, "spec.containers[*].labels": true, "spec.containers[2]": true, "spec.*.*.labels": true,
		"spec.containers[0]": false, "spe": false, path.String() + ".more": false,
	} {
		pattern, err := ParsePattern(text)
		require.NoError(t, err, text)
		assert.Equal(t, matches, pattern.matches(path), text)
	}
	for _, text := range []string{"/spec/replicas", "spec..replicas", "spec[", `a["b]`} {
		_, err := ParsePattern(text)
		assert.ErrorContains(t, err, "is not a path", text)
	}
}

func TestDescriptionsHoldNoSecret(t *testing.T) {
	secrets := secret.NewResolver()
	secrets.Add("hunter2-new")
	describer := Describer{Secrets: secrets, Full: true}
	var changes []plan.Change
	for _, pair := range [][2]string{
		{"kind: Secret\nstringData: {a: hunter-unknown}", "kind: Secret\nstringData: {a: hunter-other, b: hunter-more}"},
		{"kind: ConfigMap\ndata: {url: 'https://hunter-old@x'}", "kind: ConfigMap\ndata: {url: 'https://hunter2-new@x', b64: aHVudGVyMi1uZXc=}"},
		{"kind: Pod", "kind: Pod\nmetadata: {annotations: {checksum/config: hunter-hash}}\nspec: {containers: [{name: a, args: [--token=hunter2-new]}]}"},
	} {
		to := object(t, "apiVersion: v1\n"+pair[1])
		edits, err := Between(object(t, "apiVersion: v1\n"+pair[0]), to)
		require.NoError(t, err)
		require.NotEmpty(t, edits)
		created, err := describer.Created(to)
		require.NoError(t, err)
		changes = append(changes, describer.Updated(to.Ref, edits), created)
	}
	text, err := json.Marshal(changes)
	require.NoError(t, err)
	assert.NotRegexp(t, "hunter|aHVudGVy", string(text))
	assert.Contains(t, string(text), "--token=(secret)")
}
