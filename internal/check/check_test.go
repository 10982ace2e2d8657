package check

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/manifest"
)

func widget(version, hook string) string {
	if hook != "" {
		hook = "helm.sh/hook: '" + hook + "'"
	}
	return fmt.Sprintf("{apiVersion: example.com/%s, kind: Widget, metadata: {name: w, annotations: {%s}}}", version, hook)
}

const widgetCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
  spec: {group: example.com, names: {kind: Widget}, versions: [{name: v1, served: true}, {name: v0, served: false}]}}`

func TestKinds(t *testing.T) {
	for name, c := range map[string]struct {
		objects, hooks, crds, served string
		upgrade                      bool
		says                         string
	}{
		"served":                   {objects: widget("v1", ""), served: "example.com/v1/Widget"},
		"not served":               {objects: widget("v1", ""), says: "Widget of example.com/v1"},
		"only its group":           {objects: widget("v1", ""), served: "example.com/v1/Gadget", says: "Install the CRD"},
		"at another version":       {objects: widget("v1", ""), served: "example.com/v2/Widget", says: "serves it as example.com/v2"},
		"from crds/":               {objects: widget("v1", ""), crds: widgetCRD},
		"crds/ doesn't serve it":   {objects: widget("v0", ""), crds: widgetCRD, says: "example.com/v0"},
		"crds/ is upgraded first":  {objects: widget("v1", ""), crds: widgetCRD, served: "example.com/v0/Widget"},
		"beside its own CRD":       {objects: widgetCRD + "\n---\n" + widget("v1", ""), says: "add the object again"},
		"in a List":                {objects: "{apiVersion: v1, kind: List, items: [" + widget("v1", "") + "]}", says: "Widget"},
		"served, in a List":        {objects: "{apiVersion: v1, kind: List, items: [" + widget("v1", "") + "]}", served: "example.com/v1/Widget"},
		"a hook":                   {hooks: widget("v1", "post-install"), says: "Widget"},
		"a hook after its CRD":     {hooks: widget("v1", "post-install"), objects: widgetCRD},
		"a hook before its CRD":    {hooks: widget("v1", "pre-install"), objects: widgetCRD, says: "Widget"},
		"a test":                   {hooks: widget("v1", "test")},
		"a hook that doesn't run":  {hooks: widget("v1", "pre-install"), upgrade: true},
		"a hook that upgrades run": {hooks: widget("v1", "test, Pre-Upgrade"), upgrade: true, says: "Widget"},
	} {
		t.Run(name, func(t *testing.T) {
			v := &Review{Release: Release{Objects: parse(t, c.objects), Hooks: parse(t, c.hooks), CRDs: parse(t, c.crds)}}
			if c.upgrade {
				v.Deployed = manifest.Set{}
			}
			v.Platform.APIVersions = func() ([]string, error) {
				return []string{"apiextensions.k8s.io/v1/CustomResourceDefinition", c.served}, nil
			}
			require.NoError(t, checkKinds(t.Context(), v))
			assertSays(t, v, KindNotServed, c.says)
		})
	}
}

func parse(t *testing.T, text string) manifest.Set {
	objects, err := manifest.Parse(text)
	require.NoError(t, err)
	return objects
}

// assertSays wants only that finding, with that text, or none where the text is empty.
func assertSays(t *testing.T, v *Review, finding, text string) {
	t.Helper()
	assert.Equal(t, text == "", len(v.Findings) == 0, "%+v", v.Findings)
	assert.Contains(t, fmt.Sprint(v.Findings), text)
	for _, f := range v.Findings {
		assert.Equal(t, finding, f.Name)
		assert.True(t, f.Cause != "" && f.Fix != "" && f.Severity != "", "incomplete: %+v", f)
	}
}

func TestSizes(t *testing.T) {
	const mebibyte = 1 << 20
	text := func(length int) string { return strings.Repeat("x", length) }
	encoded := func(length int) string { return base64.StdEncoding.EncodeToString([]byte(text(length))) }
	for name, c := range map[string]struct{ kind, rest, says string }{
		"a full ConfigMap":      {"ConfigMap", "data: {a: " + text(mebibyte) + "}", ""},
		"a byte more":           {"ConfigMap", "data: {a: " + text(mebibyte) + "}, binaryData: {b: " + encoded(1) + "}", "1048577 bytes"},
		"a full Secret":         {"Secret", "data: {a: " + encoded(mebibyte) + "}", ""},
		"a Secret":              {"Secret", "data: {a: " + encoded(mebibyte) + "}, stringData: {b: x}", "the data of Secret"},
		"annotations":           {"Service", "metadata: {annotations: {a: " + text(256<<10) + "}}", "the annotations of Service"},
		"a pod's":               {"Job", "spec: {template: {metadata: {annotations: {a: " + text(256<<10) + "}}}}", "spec.template"},
		"any other object":      {"Widget", "spec: {a: " + text(objectLimit) + "}", "at most 1572864"},
		"a large one that fits": {"Widget", "spec: {a: " + text(mebibyte+1) + "}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			v := &Review{Release: Release{Hooks: parse(t, "{apiVersion: v1, kind: "+c.kind+", "+c.rest+"}")}}
			checkSizes(v)
			assertSays(t, v, TooLarge, c.says)
		})
	}
}

func TestTheValueBehindASizeIsOneInThatObject(t *testing.T) {
	note, zone := strings.Repeat("note", 1000), strings.Repeat("zone", 2000)
	values := map[string]any{"annotations": map[string]any{"a.b/c": note}, "files": []any{map[string]any{"name": "db", "contents": zone}}}
	path, _ := heaviest(values, "annotations: "+note)
	assert.Equal(t, []string{"annotations", "a.b/c"}, path)
	path, _ = heaviest(values, "")
	assert.Equal(t, []string{"files", "0", "contents"}, path)
}
