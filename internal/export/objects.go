package export

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/manifest"
)

// beside is an object that goes beside a release, with settings in the place of its secrets.
type beside struct {
	unstructured.Unstructured
	// name is its resource's in fleet's own stack.
	name string
}

// besidesOf gives each object its namespace, and sets apart those that are among first.
func besidesOf(wanted *inspect.Wanted, objects []map[string]any, first manifest.Set) (early, late []beside) {
	for i, content := range objects {
		object := beside{Unstructured: unstructured.Unstructured{Object: content}}
		object.name = strings.TrimPrefix(wanted.Settings.Objects[i].Key, object.GetKind()+"/")
		// The API server drops the namespace of a kind that turns out to have none.
		if at, sure := kube.Guess(manifest.RefOf(&object.Unstructured), wanted.Helm.Namespace, nil); object.GetNamespace() == "" && (!sure || at.Namespace != "") {
			object.SetNamespace(wanted.Helm.Namespace)
		}
		if slices.Contains(first, wanted.Beside[i]) {
			early = append(early, object)
		} else {
			late = append(late, object)
		}
	}
	return early, late
}

// addEarly adds the objects that come before a release, with its namespace, and returns what the release must wait for.
func (d *draft) addEarly(wanted *inspect.Wanted, objects []beside, after []string) ([]string, error) {
	if len(objects) == 0 {
		return after, nil
	}
	if wanted.Helm.CreatesNamespace() && wanted.Beside.Find("Namespace", wanted.Helm.Namespace) == nil {
		namespace := map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": wanted.Helm.Namespace}}
		objects = slices.Insert(objects, 0, beside{Unstructured: unstructured.Unstructured{Object: namespace}})
	}
	secrets, others := splitSecrets(objects)
	properties, err := groupProperties(others)
	if err != nil {
		return nil, err
	}
	after = d.rediscover(wanted.Kind.Key+"Prerequisites", objects, after)
	group := resource{Type: groupType, Properties: properties, Options: options{Version: providerVersion, Provider: reference(providerName), DependsOn: after, RetainOnDelete: true}}
	first := []string{d.add(wanted.Kind.Key+"Prerequisites", group)}
	added, err := d.addSecrets(wanted, secrets, first)
	return append(added, first...), err
}

// addObjects adds the other objects that go beside a release, and returns what stands for them all.
//
// Pulumi YAML has no type for a custom resource, so those go in a ConfigGroup. That takes the
// place of a built-in add-on's component, even when it is empty: its children inherit the alias, and
// so the names that the other objects have in fleet's stack.
func (d *draft) addObjects(wanted *inspect.Wanted, objects []beside, release string) (string, error) {
	key := wanted.Kind.Key
	secrets, others := splitSecrets(objects)
	after := d.rediscover(key+"Objects", objects, []string{reference(release)})
	added, err := d.addSecrets(wanted, secrets, after)
	if err != nil {
		return "", err
	}
	properties, err := groupProperties(others)
	if err != nil {
		return "", err
	}
	if len(others) > 0 {
		// No prefix, but one that is unknown until the release has an ID: a preview would fail for want of the CRDs.
		properties["resourcePrefix"] = map[string]any{"fn::select": []any{0, []string{"", reference(release + ".id")}}}
	}
	group := resource{Type: groupType, Name: key, Properties: properties, Options: d.inPlaceOf(key, wanted.Kind.Component)}
	if !wanted.Kind.IsBuiltIn() {
		group.Options.Aliases = nil // two add-ons' objects of one name would get the same URN, under parents of one type
	}
	group.Options.DependsOn, group.Options.RetainOnDelete = slices.Concat(after, added), true
	return d.add(key+"Objects", group), nil
}

// rediscover returns what a group of objects must wait for. The provider asks for the cluster's kinds only once, and a group
// fails on any that came later. Nothing but a Chart makes it ask again, so an empty one goes between.
func (d *draft) rediscover(group string, objects []beside, after []string) []string {
	stale := d.discovered
	d.discovered = d.discovered || len(objects) > 0
	if !stale || !slices.ContainsFunc(objects, func(o beside) bool { return manifest.RefOf(&o.Unstructured).IsCustom() }) {
		return after
	}
	const dir = "empty-chart"
	d.charts[dir+"/Chart.yaml"] = []byte("{apiVersion: v2, name: empty, version: 1.0.0, description: Has the provider look for new kinds.}\n")
	empty := resource{Type: chartType, Properties: map[string]any{"chart": "./" + dir, "name": "empty"}, Options: options{Version: providerVersion, Provider: reference(providerName), DependsOn: after}}
	return []string{d.add(group+"Kinds", empty)}
}

func splitSecrets(objects []beside) (secrets, others []beside) {
	for _, object := range objects {
		if object.GetKind() == "Secret" && object.GetAPIVersion() == "v1" {
			secrets = append(secrets, object)
		} else {
			others = append(others, object)
		}
	}
	return secrets, others
}

func (d *draft) addSecrets(wanted *inspect.Wanted, secrets []beside, after []string) (added []string, err error) {
	for _, object := range secrets {
		name := object.name
		if !wanted.Kind.IsBuiltIn() {
			name = wanted.Kind.Key + "/" + name // two add-ons may each have one of that name
		}
		d.hideLiterals(name, object.Object)
		content, err := escapeMap(object.Object)
		if err != nil {
			return nil, err
		}
		delete(content, "apiVersion")
		delete(content, "kind")
		secret := resource{Type: secretType, Name: name, Properties: content, Options: d.inPlaceOf(object.name, wanted.Kind.Component, secretType)}
		secret.Options.DependsOn, secret.Options.RetainOnDelete = after, true
		added = append(added, d.add(identifier("secret", name), secret))
	}
	return added, nil
}

func groupProperties(objects []beside) (map[string]any, error) {
	escaped, secretive := []map[string]any{}, false
	for _, object := range objects {
		content, err := escapeMap(object.Object)
		if err != nil {
			return nil, err
		}
		escaped, secretive = append(escaped, content), secretive || holdsSecret(object.Object)
	}
	if secretive {
		return map[string]any{"yaml": sealed(escaped)}, nil
	}
	return map[string]any{"objs": escaped}, nil
}

// hideLiterals makes config of a Secret's data even where the file has it as plain text.
func (d *draft) hideLiterals(name string, secret map[string]any) {
	for field, form := range map[string]string{"stringData": "", "data": ", in base64"} {
		data, _ := secret[field].(map[string]any)
		for key, value := range data {
			if value != nil && !holdsSecret(value) {
				data[key] = d.setting(identifier("data", name+"/"+key), "the key "+key+" of "+name+", a Secret beside the release"+form)
			}
		}
	}
}

// sealed works around ConfigGroup, which unwraps its secret inputs and would store them in state
// as plain text. Passed as text, a field in Pulumi's own encoding of a secret reaches the engine as one.
func sealed(objects []map[string]any) any {
	seal := func(fields map[string]any, plain ...string) map[string]any {
		fields = maps.Clone(fields)
		for key, value := range fields {
			if !slices.Contains(plain, key) {
				fields[key] = map[string]any{"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "value": value}
			}
		}
		return fields
	}
	items := make([]map[string]any, len(objects))
	for i, object := range objects {
		metadata, _ := object["metadata"].(map[string]any)
		items[i] = seal(object, "apiVersion", "kind", "metadata")
		items[i]["metadata"] = seal(metadata, "name", "namespace")
	}
	return map[string]any{"fn::toJSON": map[string]any{"apiVersion": "v1", "kind": "List", "items": items}}
}
