package export

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/inspect"
)

// addObjects adds the Secrets and the other objects that go beside a release.
//
// Pulumi YAML has no type for a custom resource, so those go in a ConfigGroup. That takes the
// place of the add-on's component, even when it is empty: its children inherit the alias, and
// so the names that the other objects have in fleet's stack.
func (d *draft) addObjects(wanted *inspect.Wanted, objects []map[string]any, release string) error {
	key := wanted.Kind.Key
	group := resource{Type: groupType, Name: key, Options: d.inPlaceOf(key, wanted.Kind.Component)}
	group.Options.DependsOn, group.Options.RetainOnDelete = []string{release}, true
	custom, secretive := []map[string]any{}, false
	for _, beside := range objects {
		object := unstructured.Unstructured{Object: beside}
		isSecret := object.GetKind() == "Secret"
		if isSecret {
			d.hideLiterals(object)
		}
		content, err := escapeMap(beside)
		if err != nil {
			return err
		}
		if !isSecret {
			custom, secretive = append(custom, content), secretive || holdsSecret(beside)
			continue
		}
		delete(content, "apiVersion")
		delete(content, "kind")
		name := object.GetName()
		secret := resource{Type: secretType, Name: name, Properties: content, Options: d.inPlaceOf(name, wanted.Kind.Component, secretType)}
		secret.Options.DependsOn, secret.Options.RetainOnDelete = []string{release}, true
		group.Options.DependsOn = append(group.Options.DependsOn, d.add(identifier("secret", name), secret))
	}
	group.Properties = groupProperties(key, custom, secretive)
	d.add(key+"Objects", group)
	return nil
}

func groupProperties(release string, custom []map[string]any, secretive bool) map[string]any {
	properties := map[string]any{}
	if secretive {
		properties["yaml"] = sealed(custom)
	} else {
		properties["objs"] = custom
	}
	if len(custom) > 0 {
		// No prefix, but one that is unknown until the release has an ID: a preview would fail for want of the CRDs.
		properties["resourcePrefix"] = map[string]any{"fn::select": []any{0, []string{"", reference(release + ".id")}}}
	}
	return properties
}

// hideLiterals makes config of a Secret's data even where the file has it as plain text.
func (d *draft) hideLiterals(secret unstructured.Unstructured) {
	data, _ := secret.Object["stringData"].(map[string]any)
	for key, value := range data {
		if value != nil && !holdsSecret(value) {
			data[key] = d.setting(identifier("data", secret.GetName()+"/"+key), "the key "+key+" of "+secret.GetName()+", a Secret beside the release")
		}
	}
}

// sealed works around ConfigGroup, which unwraps its secret inputs and would store them in state
// as plain text. Passed as text, a spec in Pulumi's own encoding of a secret reaches the engine as one.
func sealed(objects []map[string]any) any {
	items := make([]map[string]any, len(objects))
	for i, object := range objects {
		items[i] = maps.Clone(object)
		items[i]["spec"] = map[string]any{"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "value": object["spec"]}
	}
	return map[string]any{"fn::toJSON": map[string]any{"apiVersion": "v1", "kind": "List", "items": items}}
}
