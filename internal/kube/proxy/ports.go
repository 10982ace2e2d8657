package proxy

import (
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"fleet/internal/manifest"
)

// withWholePorts makes one of Helm's patches replace a list of ports that it would edit.
// A strategic merge knows a port by its number alone: adding TCP 53 overwrites UDP 53,
// and removing either removes both.
func (p *Proxy) withWholePorts(at string, body []byte) ([]byte, error) {
	objects := *p.expected.Load()
	i := slices.IndexFunc(objects, func(o *manifest.Object) bool {
		return o.Name == path.Base(at) && path.Base(path.Dir(at)) == strings.ToLower(o.Kind)+"s" &&
			(o.Namespace == "" || strings.Contains(at, "/namespaces/"+o.Namespace+"/"))
	})
	if i < 0 || !strings.Contains(string(body), `ports"`) {
		return body, nil
	}
	wanted, err := objects[i].Content()
	if err != nil {
		return nil, err
	}
	var patch map[string]any
	if err := json.Unmarshal(body, &patch); err != nil {
		return nil, err
	}
	if objects[i].Kind == "Service" {
		replacePorts(field[map[string]any](patch, "spec"), field[map[string]any](wanted, "spec"))
	}
	containers := []string{"spec", "template", "spec", "containers"}
	for _, patched := range field[[]any](patch, containers...) {
		for _, container := range field[[]any](wanted, containers...) {
			if field[string](patched, "name") == field[string](container, "name") {
				replacePorts(field[map[string]any](patched), field[map[string]any](container))
			}
		}
	}
	return json.Marshal(patch)
}

func replacePorts(patch, wanted map[string]any) {
	const order = "$setElementOrder/ports"
	if ports := field[[]any](wanted, "ports"); len(ports) > 0 && (patch["ports"] != nil || patch[order] != nil) {
		delete(patch, order)
		patch["ports"] = append(slices.Clip(ports), map[string]any{"$patch": "replace"})
	}
}

// field returns what is at path in an object, or the zero value.
func field[T any](object any, path ...string) T {
	content, _ := object.(map[string]any)
	value, _, _ := unstructured.NestedFieldNoCopy(content, path...)
	typed, _ := value.(T)
	return typed
}
