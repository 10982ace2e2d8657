package chartvalues

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"fleet/internal/addon/translate"
	"fleet/internal/values"
)

// takeIssuers turns issuerSecrets and clusterIssuers, which are not the chart's, into objects.
func takeIssuers(d *translate.Draft) []*values.Node {
	var objects []*values.Node
	secrets, issuers := d.Take("issuerSecrets"), d.Take("clusterIssuers")
	for _, name := range checkedNames(d, secrets, "issuerSecrets", "at least one key") {
		data := secrets.Get(name)
		for _, key := range data.Keys() {
			if len(validation.IsConfigMapKey(key)) > 0 {
				d.Refuse(data.Get(key), values.Path{"issuerSecrets", name, key}.String(), "is not a Secret's key; use letters, digits, '-', '_' and '.'")
			}
		}
		objects = append(objects, translate.From(data, map[string]any{
			"apiVersion": "v1",
			"kind":       "Secret",
			"metadata":   map[string]any{"name": name, "namespace": resourceNamespace(d)},
			"type":       "Opaque",
			"stringData": data,
		}))
	}
	for _, name := range checkedNames(d, issuers, "clusterIssuers", "a spec, such as {selfSigned: {}}") {
		objects = append(objects, translate.From(issuers.Get(name), map[string]any{
			"apiVersion": "cert-manager.io/v1",
			"kind":       "ClusterIssuer",
			"metadata":   map[string]any{"name": name},
			"spec":       issuers.Get(name),
		}))
	}
	return objects
}

// checkedNames lists, in order, the entries that can become objects.
func checkedNames(d *translate.Draft, entries *values.Node, key, content string) []string {
	var names []string
	for _, name := range entries.Keys() {
		switch entry, path := entries.Get(name), (values.Path{key, name}).String(); {
		case !entry.IsSet():
		case len(validation.IsDNS1123Subdomain(name)) > 0:
			d.Refuse(entry, path, "is not an object's name; use lower-case letters, digits, '-' and '.'")
		case !entry.Truthy():
			d.Refuse(entry, path, "needs %s, or null to leave it out", content)
		default:
			names = append(names, name)
		}
	}
	return names
}

// resourceNamespace is where the controller looks for a ClusterIssuer's Secrets. Its last flag wins.
func resourceNamespace(d *translate.Draft) *values.Node {
	namespace := values.FromAny(d.Chart.Namespace, values.Origin{})
	for _, path := range []string{"namespace", "clusterResourceNamespace"} {
		if value := d.Effective(path); value.Truthy() {
			namespace = value
		}
	}
	for _, flag := range d.Get("extraArgs").Elements() {
		if value, ok := strings.CutPrefix(flag.Text(), "--cluster-resource-namespace="); ok && value != "$(POD_NAMESPACE)" {
			namespace = translate.Text(value, flag)
		}
	}
	return namespace
}
