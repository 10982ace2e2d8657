package config

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validation/path"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"fleet/internal/addon/translate"
	"fleet/internal/manifest"
	"fleet/internal/values"
)

// Object is one of the objects that go beside a release: one under `objects`, or one that a typed setting stands for.
type Object struct {
	// Key is how the record and the stack know it: "Kind/name", or "Kind/namespace/name"
	// for one under `objects` that names another namespace than the release's.
	Key string
	// Early marks one that the release's own pods may need in order to start.
	Early  bool
	Origin Origin

	node *values.Node
}

// earlyKinds are Kubernetes' own kinds that a pod, or the making of one, may wait for.
var earlyKinds = []string{
	"Namespace", "Secret", "ConfigMap", "ServiceAccount", "PersistentVolumeClaim", "StorageClass.storage.k8s.io",
	"PriorityClass.scheduling.k8s.io", "RuntimeClass.node.k8s.io", "ResourceQuota",
	"Role.rbac.authorization.k8s.io", "RoleBinding.rbac.authorization.k8s.io",
	"ClusterRole.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io",
}

// supplyingKinds are the well-known custom kinds from which another add-on makes a pod's Secret.
var supplyingKinds = []string{
	"Issuer", "Certificate", "SecretStore", "ExternalSecret", "SealedSecret", "SecretProviderClass", "OnePasswordItem",
	"VaultAuth", "VaultStaticSecret", "VaultDynamicSecret",
}

// objects joins what typed settings made with what the layers declare, in the order of writing. The registry may be nil.
func (a *Addon) objects(d *decoder, typed []*values.Node, declared, registry *values.Node) (all []Object) {
	for _, n := range typed {
		all = append(all, Object{Key: refOf(n).Key(), Origin: n.Origin, node: n})
	}
	for _, key := range declared.Keys() {
		n := withoutNulls(declared.Fields[key])
		if !n.IsSet() || !d.isManifest("objects."+key, n) {
			continue
		}
		if registry != nil {
			n = translate.MirrorObject(registry, n)
		}
		if isBare(n) { // the API server notes who wrote an object only along with some field, and fleet knows its own by that note
			n = n.With([]string{"metadata", "labels", "app.kubernetes.io/managed-by"}, values.FromAny("fleet", n.Origin))
		}
		ref := refOf(n)
		early := slices.Contains(earlyKinds, ref.GVK().GroupKind().String()) || slices.Contains(supplyingKinds, ref.Kind) && !a.Kind.IsBuiltIn()
		object := Object{Key: ref.Key(), Early: early, Origin: n.Origin, node: n}
		if ref.Namespace != "" && ref.Namespace != a.Helm.Namespace {
			object.Key = ref.Kind + "/" + ref.Namespace + "/" + ref.Name
		}
		if i := slices.IndexFunc(all, func(other Object) bool { return other.Key == object.Key || refOf(other.node) == ref }); i >= 0 {
			d.fail(n.Origin, "objects.%s: %s already names %s; keep one of them", key, all[i].Origin, ref)
			continue
		}
		all = append(all, object)
	}
	slices.SortStableFunc(all, func(a, b Object) int { return manifest.Rank(refOf(a.node).Kind) - manifest.Rank(refOf(b.node).Kind) })
	return all
}

func refOf(n *values.Node) manifest.Ref {
	return manifest.Ref{
		APIVersion: n.Get("apiVersion").Text(), Kind: n.Get("kind").Text(),
		Namespace: n.Get("metadata", "namespace").Text(), Name: n.Get("metadata", "name").Text(),
	}
}

// isBare tells a manifest that only names its object.
func isBare(n *values.Node) bool {
	bare := true
	n.Walk(func(path values.Path, leaf *values.Node) {
		bare = bare && (!leaf.Is(values.Scalar) || slices.Contains(identity, path.String()))
	})
	return bare
}

var identity = []string{"apiVersion", "kind", "metadata.name", "metadata.namespace"}

// withoutNulls drops the nulls, which have done their work on the layers below.
func withoutNulls(n *values.Node) *values.Node {
	kept := translate.Each(n, func(_ int, item *values.Node) *values.Node { return withoutNulls(item) })
	for key, field := range n.Fields {
		if field.IsSet() {
			kept = kept.With([]string{key}, withoutNulls(field))
		} else {
			kept = kept.Without([]string{key})
		}
	}
	return kept
}

// isManifest checks all that fleet itself reads of an object. The rest is the API server's to judge.
func (d *decoder) isManifest(name string, n *values.Node) bool {
	before := len(d.problems)
	text := func(value *values.Node, key string) {
		if _, isText := value.Value.(string); !isText {
			d.fail(value.Origin, "%s: %s must be text; put it in quotes", name, key)
		}
	}
	for _, key := range identity {
		switch value := n.Get(strings.Split(key, ".")...); {
		case !value.Truthy() && key == "metadata.namespace":
		case !value.Truthy():
			d.fail(n.Origin, "%s: %s is required; write the whole manifest, or null to leave it out", name, key)
		case value.Secret:
			d.fail(value.Origin, "%s: fleet needs %s in order to plan, so it can't be or hold a secret reference; write it out", name, key)
		default:
			text(value, key)
		}
	}
	for _, section := range []string{"labels", "annotations"} {
		for _, key := range n.Get("metadata", section).Keys() {
			text(n.Get("metadata", section, key), values.Path{"metadata", section, key}.String())
		}
	}
	ref := refOf(n)
	switch _, err := schema.ParseGroupVersion(ref.APIVersion); {
	case len(d.problems) > before:
	case err != nil || strings.ContainsAny(ref.APIVersion, " :$"):
		d.fail(n.Get("apiVersion").Origin, "%s: %q is not an apiVersion; write one such as v1 or apps/v1", name, ref.APIVersion)
	case ref.Kind == "List":
		d.fail(n.Get("kind").Origin, "%s: a List is not one object; give each object a key of its own", name)
	case len(validation.IsDNS1035Label(strings.ToLower(ref.Kind))) > 0:
		d.fail(n.Get("kind").Origin, "%s: %q is not a kind; write one such as ConfigMap", name, ref.Kind)
	case len(path.IsValidPathSegmentName(ref.Name)) > 0:
		d.fail(n.Get("metadata", "name").Origin, "%s: %q can't name an object", name, ref.Name)
	case ref.Namespace != "" && len(validation.IsDNS1123Label(ref.Namespace)) > 0:
		d.fail(n.Get("metadata", "namespace").Origin, "%s: %q can't name a namespace; use at most 63 lower-case letters, digits and '-'", name, ref.Namespace)
	}
	return len(d.problems) == before
}
