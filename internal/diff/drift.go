package diff

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Rules say what counts as drift in one object.
type Rules struct {
	Ignore []Pattern
	// Foreign are the paths of fields that something else rightly adds.
	Foreign [][]string
	// SharedData lets programs add keys to a ConfigMap, as they always may to a Secret.
	SharedData bool
	// Self is fleet's name in managedFields.
	Self string
	// Leftovers also counts the fields that fleet itself set and no longer wants, as a
	// failed revision leaves them. The server credits its defaults to the writer, so they count too.
	Leftovers bool
}

// Drift returns the edits that bring a live object back to wanted, which is Canonical. It
// leaves out what other controllers rightly write, and the fields that no client set. The rest
// may still be the server's own doing, which Edit.Untouched and Edit.Survives tell.
func Drift(wanted map[string]any, live *unstructured.Unstructured, rules Rules) []Edit {
	d := &drift{Rules: rules, kind: live.GetKind(), wanted: wanted, live: live.Object}
	return compare(d, nil, live.Object, wanted)
}

type drift struct {
	Rules
	kind         string
	wanted, live map[string]any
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
	case d.kind == "Secret" && (path.is("data") && isZero(want) || path.is("data", last) && want == ""), last == "caBundle" && have != nil && isStandIn(want):
		// The chart leaves a place for a certificate, and one of its programs fills that in.
		if have != nil {
			d.spared++
		}
		return same{}
	case last == "namespaceSelector" && strings.HasSuffix(d.kind, "WebhookConfiguration"):
		return withAKS(have, want)
	case d.kind == "Service" && (path.is("spec", "clusterIPs") || path.is("spec", "ipFamilies")) && extends(have, want):
		// The server adds a dual-stack Service's second family. It can't be asked about
		// that, because it refuses every write that leaves the second one out again.
		return same{}
	}
	return want
}

func (d *drift) missing(path Path, want any) (edits []Edit) {
	if list, ok := want.([]any); ok && len(list) == 0 {
		return nil
	}
	// A CRD is not made canonical, so its zeros are still there.
	if _, isMap := want.(map[string]any); isZero(want) && !isMap && d.kind == "CustomResourceDefinition" {
		return nil
	}
	if fields, ok := want.(map[string]any); ok && len(fields) > 0 && !path[len(path)-1].Item && len(compareMaps(d, path, nil, fields)) == 0 {
		return nil
	}
	edit := Edit{Path: path, To: want}
	// A client that removes a field also ends its owner's claim to it. Admission doesn't.
	if owner := ownerOf(d.live, path, d.Self); owner.manager == d.Self && owner.depth == len(path) && !owner.byPlace {
		edit.origin = origin{kind: ownWrite, at: owner.at}
	}
	return []Edit{edit}
}

func (d *drift) unequal(path Path, have, want any) []Edit {
	edit := d.credited(Edit{Path: path, From: have, To: want})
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
		slices.ContainsFunc(d.Foreign, func(keys []string) bool { return path.is(keys...) }),
		d.kind == "ServiceAccount" && (path[0].Key == "secrets" || path[0].Key == "imagePullSecrets"),
		path.is("spec", last) && slices.Contains(bindings[d.kind], last),
		(d.kind == "Secret" || d.kind == "ConfigMap" && d.SharedData) && path.is("data", last) && d.isByProgram(path):
		d.spared++
		return nil
	case path.back(2) == "metadata" && (path.back(1) == "labels" || path.back(1) == "annotations"):
		if !d.Leftovers || ownerOf(d.live, path, d.Self).manager != d.Self {
			d.spared++
			return nil
		}
	case item:
		return d.unequal(path, have, nil)
	}

	if fields, ok := have.(map[string]any); ok && len(fields) > 0 {
		spared := d.spared
		edits := compareMaps(d, path, fields, nil)
		if len(edits) == 0 || d.spared > spared {
			return edits
		}
		// The map goes whole, in the name of the last other client that wrote to it, if any did.
		whole := edits[0]
		for _, edit := range edits {
			if edit.By != d.Self && (whole.By == d.Self || edit.At.After(whole.At)) {
				whole = edit
			}
		}
		whole.Path, whole.From = path, have
		return []Edit{whole}
	}
	edit := d.credited(Edit{Path: path, From: have})
	if edit.By == "" || edit.By == d.Self && !d.Leftovers {
		return nil
	}
	return []Edit{edit}
}

// bindings are the fields of a spec in which Kubernetes notes what it has given an object. None can be taken back.
var bindings = map[string][]string{
	"PersistentVolumeClaim": {"volumeName", "storageClassName"}, "PersistentVolume": {"claimRef"}, "Pod": {"nodeName"},
}

// isByProgram tells a field that neither fleet nor a hand has written, such as the key that a server makes at its first start.
func (d *drift) isByProgram(path Path) bool {
	manager := ownerOf(d.live, path, d.Self).manager
	return manager != d.Self && manager != "helm" && !strings.HasPrefix(manager, "kubectl")
}

// credited adds to an edit what managedFields says of the live value.
func (d *drift) credited(edit Edit) Edit {
	owner := ownerOf(d.live, edit.Path, d.Self)
	edit.By, edit.At = owner.manager, owner.at
	switch {
	case owner.manager == "":
		if edit.To == nil && len(managedFields(d.live)) > 0 {
			edit.origin.kind = noWrite
		}
	case owner.byPlace, edit.To != nil && !owner.whole:
		// Reordering a list, or taking an item out, leaves no trace in managedFields.
	case owner.manager == d.Self:
		edit.origin = origin{kind: ownWrite, at: owner.at}
	default:
		edit.origin.kind = otherWrite
	}
	return edit
}

// isStandIn tells a caBundle such as Cg==, which is too short to be a certificate.
func isStandIn(value any) bool {
	text, isText := value.(string)
	return isText && len(text) < 64
}

// extends tells whether a live list starts with all of a wanted one.
func extends(have, want any) bool {
	live, _ := have.([]any)
	wanted, _ := want.([]any)
	return len(wanted) > 0 && len(live) > len(wanted) && equal(live[:len(wanted)], wanted)
}

func isAutoscaler(manager string) bool {
	return manager == "kube-controller-manager" || strings.Contains(manager, "autoscaler") || strings.HasPrefix(manager, "keda")
}

// withAKS adds to a webhook's wanted namespaceSelector the terms that AKS has put in the live one.
func withAKS(have, want any) any {
	live, _ := have.(map[string]any)
	terms, _ := live["matchExpressions"].([]any)
	wanted, _ := want.(map[string]any)
	wantedTerms, _ := wanted["matchExpressions"].([]any)
	all := slices.Clone(wantedTerms)
	for i, term := range terms {
		fields, _ := term.(map[string]any)
		byAKS := fields["key"] == "control-plane" || fields["key"] == "kubernetes.azure.com/managedby"
		if byAKS && !slices.ContainsFunc(wantedTerms, func(t any) bool { return equal(t, term) }) {
			all = slices.Insert(all, min(i, len(all)), term)
		}
	}
	if len(all) == len(wantedTerms) {
		return want
	}
	return map[string]any{"matchExpressions": all, "matchLabels": wanted["matchLabels"]}
}
