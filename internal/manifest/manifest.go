// Package manifest holds the Kubernetes objects of a rendered or deployed release.
package manifest

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/release"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	sigsyaml "sigs.k8s.io/yaml"

	"fleet/internal/memo"
)

// Ref names an object. Namespace is empty where the manifest leaves it out.
type Ref struct {
	APIVersion, Kind, Namespace, Name string
}

// RefOf names a decoded object.
func RefOf(u *unstructured.Unstructured) Ref {
	return Ref{u.GetAPIVersion(), u.GetKind(), u.GetNamespace(), u.GetName()}
}

// GVK is the object's group, version and kind.
func (r Ref) GVK() schema.GroupVersionKind { return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind) }

// IsCRD tells whether the object is a CustomResourceDefinition.
func (r Ref) IsCRD() bool { return r.Kind == "CustomResourceDefinition" }

// Key is "Kind/name".
func (r Ref) Key() string { return r.Kind + "/" + r.Name }

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Object is one document of a manifest. It is shared between clusters, so
// neither it nor what its methods return may be changed.
type Object struct {
	Ref
	Labels, Annotations map[string]string
	// Text is the YAML as it was rendered, without Helm's "# Source" line.
	Text   string
	Digest [sha256.Size]byte

	content func() (map[string]any, error)
	key     string
}

// Key is how the record and a stack know an object that goes beside a release.
func (o *Object) Key() string { return cmp.Or(o.key, o.Ref.Key()) }

// WithKey returns the object under a key of the caller's.
func (o *Object) WithKey(key string) *Object {
	if key == o.Key() {
		return o
	}
	other := *o
	other.key = key
	return &other
}

// String names the object, and never shows its text.
func (o *Object) String() string { return o.Ref.String() }

// Content is the whole object. A CRD's is decoded on first use: CRDs are
// nearly all of a manifest's bytes, and most runs never look inside them.
func (o *Object) Content() (map[string]any, error) { return o.content() }

// MarshalJSON gives the object as Kubernetes would.
func (o *Object) MarshalJSON() ([]byte, error) { return sigsyaml.YAMLToJSON([]byte(o.Text)) }

// Into decodes the object into one of the k8s.io/api types.
func (o *Object) Into(typed any) error {
	content, err := o.Content()
	if err != nil {
		return err
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, typed); err != nil {
		return fmt.Errorf("%s: %w", o.Ref, err)
	}
	return nil
}

// Kept tells whether Helm leaves the object in place when its release drops it.
func (o *Object) Kept() bool { return o.Annotations["helm.sh/resource-policy"] == "keep" }

// Expires tells a Job that is deleted some time after it has ended. It is not missed then, nor made again.
func (o *Object) Expires() bool {
	if o.Kind != "Job" {
		return false
	}
	content, _ := o.Content() // only a CRD is left to decode by now
	_, limited, _ := unstructured.NestedFieldNoCopy(content, "spec", "ttlSecondsAfterFinished")
	return limited
}

// Set is the objects of a release, in the order in which Helm applies them.
type Set []*Object

// OfKind returns the objects of one kind.
func (s Set) OfKind(kind string) Set {
	return slices.DeleteFunc(slices.Clone(s), func(o *Object) bool { return o.Kind != kind })
}

// Find returns the object of that kind and name, or nil.
func (s Set) Find(kind, name string) *Object {
	if i := slices.IndexFunc(s, func(o *Object) bool { return o.Kind == kind && o.Name == name }); i >= 0 {
		return s[i]
	}
	return nil
}

// Parse splits a stream of YAML documents into objects. It skips the empty ones, and takes a List for its items, as Helm does.
func Parse(text string) (set Set, err error) {
	documents, err := Documents(text)
	for _, document := range documents {
		items, err := document.Items()
		if err != nil {
			return nil, err
		}
		set = append(set, items...)
	}
	return set, err
}

// Documents is Parse, but leaves a List whole.
func Documents(text string) (set Set, err error) {
	for _, document := range split(text) {
		object, err := shared(document)
		if err != nil {
			return nil, err
		}
		if object != nil {
			set = append(set, object)
		}
	}
	return set, nil
}

// Items returns the objects of a List, which are hooks if that is one. Any other object is its own only item.
func (o *Object) Items() (Set, error) {
	if !strings.HasSuffix(o.Kind, "List") {
		return Set{o}, nil
	}
	content, _ := o.Content() // only a CRD is left to decode by now
	if _, isList := content["items"]; !isList {
		return Set{o}, nil
	}
	var list unstructured.UnstructuredList
	text, err := o.MarshalJSON()
	if err == nil {
		err = list.UnmarshalJSON(text)
	}
	var contents []map[string]any
	for _, item := range list.Items {
		if events, isHook := o.Annotations[release.HookAnnotation]; isHook {
			item.SetAnnotations(labels.Merge(item.GetAnnotations(), labels.Set{release.HookAnnotation: events}))
		}
		contents = append(contents, item.Object)
	}
	if err != nil {
		return nil, fmt.Errorf("a %s: %w", o.Kind, err)
	}
	return From(contents...)
}

// From turns decoded objects into a set.
func From(contents ...map[string]any) (Set, error) {
	var set Set
	for _, content := range contents {
		text, err := sigsyaml.Marshal(content)
		if err != nil {
			return nil, err
		}
		object, err := shared(string(text))
		if err != nil {
			return nil, err
		}
		set = append(set, object)
	}
	return set, nil
}

// String is the set as a stream of YAML documents.
func (s Set) String() string {
	var text strings.Builder
	for _, object := range s {
		text.WriteString("---\n" + strings.TrimSuffix(object.Text, "\n") + "\n")
	}
	return text.String()
}

// split cuts at "---" lines, as Helm does, but without its regular expression,
// which takes longer than rendering the chart.
func split(text string) []string {
	var documents []string
	for document := range strings.SplitSeq("\n"+text, "\n---") {
		document = strings.TrimSpace(document)
		for strings.HasPrefix(document, "# Source: ") {
			_, rest, _ := strings.Cut(document, "\n")
			document = strings.TrimSpace(rest)
		}
		if document != "" {
			documents = append(documents, document)
		}
	}
	return documents
}

// recent lets clusters share the documents that they have in common, and forgets
// the rest, so that memory doesn't grow with the fleet.
var recent = memo.New[[sha256.Size]byte, *Object](1024)

func shared(text string) (*Object, error) {
	digest := sha256.Sum256([]byte(text))
	// The copy keeps a small document from holding on to its whole manifest.
	return recent.Get(digest, func() (*Object, error) { return parse(strings.Clone(text), digest) })
}

func parse(text string, digest [sha256.Size]byte) (*Object, error) {
	decode := func(text string) (map[string]any, error) {
		var content map[string]any
		err := yaml.Unmarshal([]byte(text), &content)
		return content, err
	}
	object := &Object{Text: text, Digest: digest, content: sync.OnceValues(func() (map[string]any, error) { return decode(text) })}

	var head map[string]any
	var err error
	if before, ok := crdHead(text); ok {
		head, err = decode(before)
	} else {
		head, err = object.Content()
	}
	if err != nil || len(head) == 0 {
		return nil, err
	}
	var meta metav1.PartialObjectMetadata
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(head, &meta); err != nil {
		return nil, fmt.Errorf("%v: bad metadata: %w", head["kind"], err)
	}
	object.Ref = Ref{meta.APIVersion, meta.Kind, meta.Namespace, meta.Name}
	object.Labels, object.Annotations = meta.Labels, meta.Annotations
	if object.APIVersion == "" || object.Kind == "" {
		return nil, fmt.Errorf("a document has no apiVersion or kind (name %q)", meta.Name)
	}
	return object, nil
}

// crdHead returns what comes before a CRD's spec, if that names the object.
func crdHead(text string) (string, bool) {
	head, _, found := strings.Cut(text, "\nspec:\n")
	lines := "\n" + head + "\n"
	return head, found && strings.Contains(lines, "\nkind: CustomResourceDefinition\n") &&
		strings.Contains(lines, "\napiVersion:") && strings.Contains(lines, "\nmetadata:")
}

// StringsAt returns the strings of the map at a path in an object's content, or nil.
func StringsAt(content map[string]any, path ...string) map[string]string {
	found, _, _ := unstructured.NestedFieldNoCopy(content, path...)
	fields, _ := found.(map[string]any)
	if len(fields) == 0 {
		return nil
	}
	texts := make(map[string]string, len(fields))
	for key, field := range fields {
		texts[key], _ = field.(string)
	}
	return texts
}
