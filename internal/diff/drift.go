package diff

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/kube"
)

// Rules say what counts as drift in one object.
type Rules struct {
	Ignore []Pattern
	// Leftovers also counts the fields that fleet itself set and no longer wants,
	// as a failed revision leaves them. A default that fleet doesn't know looks the
	// same, so such a field is worth removing once but proves nothing by coming back.
	Leftovers bool
}

// Drift returns the edits that bring a live object back to wanted, which is Canonical.
// What the server, admission webhooks and controllers add is not drift.
func Drift(wanted map[string]any, live *unstructured.Unstructured, rules Rules) []Edit {
	d := &drift{Rules: rules, kind: live.GetKind(), wanted: wanted, owners: ownersOf(live)}
	return compare(d, nil, live.Object, wanted)
}

type drift struct {
	Rules
	kind   string
	wanted map[string]any
	owners owners
	// spared counts the fields that belong to others, so that a map with one in it isn't removed whole.
	spared int
}

func (d *drift) ignored(path Path) bool {
	return slices.ContainsFunc(d.Ignore, func(p Pattern) bool { return p.matches(path) })
}

// adjust wants whatever is there for the fields that aren't fleet's to want.
func (d *drift) adjust(path Path, have, want any) any {
	switch last := path.back(0); {
	case d.ignored(path),
		path.is("status"), path.is("apiVersion"), path.is("kind"),
		len(path) == 2 && path[0].Key == "metadata" && last != "labels" && last != "annotations",
		path.is("rules") && d.wanted["aggregationRule"] != nil:
		if have != nil {
			d.spared++
		}
		return same{}
	case last == "namespaceSelector" && strings.HasSuffix(d.kind, "WebhookConfiguration"):
		return withAKS(have, want)
	case last == "apiGroup" && want == "":
		return nil
	}
	return want
}

func (d *drift) missing(path Path, want any) (edits []Edit) {
	if list, ok := want.([]any); ok && len(list) == 0 {
		return nil
	}
	// A CRD is not made canonical, so its zeros are still there.
	if _, isMap := want.(map[string]any); isZero(want) && (!isMap && d.kind == "CustomResourceDefinition" || isMap && isServerDefault(path, want)) {
		return nil
	}
	if fields, ok := want.(map[string]any); ok && len(fields) > 0 && !path[len(path)-1].Item && len(compareMaps(d, path, nil, fields)) == 0 {
		return nil
	}
	return []Edit{{Path: path, To: want}}
}

func (d *drift) unequal(path Path, have, want any) []Edit {
	edit := Edit{Path: path, From: have, To: want}
	edit.By, edit.At = d.owners.of(path)
	if path.is("spec", "replicas") && isAutoscaler(edit.By) {
		return nil
	}
	return []Edit{edit}
}

func (d *drift) surplus(path Path, have any) []Edit {
	last, item := path.back(0), path[len(path)-1].Item
	switch {
	case path.is("spec", "replicas") && !equal(have, int64(0)), // no autoscaler wakes a Deployment that has none
		last == "caBundle" && (path.back(1) == "clientConfig" || d.kind == "APIService"),
		d.kind == "ConfigMap" && path.is("data", "NodeHosts"), // k3s keeps its nodes beside the Corefile
		d.kind == "ServiceAccount" && (path[0].Key == "secrets" || path[0].Key == "imagePullSecrets"):
		d.spared++
		return nil
	case path.back(2) == "metadata" && (path.back(1) == "labels" || path.back(1) == "annotations"):
		if !d.Leftovers || !d.isOwn(path) {
			d.spared++
			return nil
		}
	case item:
		return d.unequal(path, have, nil)
	case last == "targetPort" && d.kind == "Service" && d.targetsOwnPort(path, have), isServerDefault(path, have):
		return nil
	}

	if fields, ok := have.(map[string]any); ok && len(fields) > 0 {
		spared := d.spared
		edits := compareMaps(d, path, fields, nil)
		if len(edits) == 0 || d.spared > spared {
			return edits
		}
		return []Edit{{Path: path, From: have, By: edits[0].By, At: edits[0].At}}
	}
	edit := Edit{Path: path, From: have}
	if edit.By, edit.At = d.owners.of(path); edit.By == "" || edit.By == kube.Manager && !d.Leftovers {
		return nil
	}
	return []Edit{edit}
}

func (d *drift) isOwn(path Path) bool {
	manager, _ := d.owners.of(path)
	return manager == kube.Manager && path.back(0) != kube.ManagedByLabel
}

func (d *drift) targetsOwnPort(path Path, target any) bool {
	ports, _, _ := unstructured.NestedFieldNoCopy(d.owners.live.Object, "spec", "ports")
	list, _ := ports.([]any)
	if at := path[len(path)-2].find(list); at >= 0 {
		port, _ := list[at].(map[string]any)
		return equal(port["port"], target)
	}
	return false
}
