// Package diff compares Kubernetes objects field by field: two manifests for the
// intended change, and a manifest with a live object for drift.
package diff

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"fleet/internal/manifest"
	"fleet/internal/memo"
)

// Edit is one step from what there is to what is wanted. From is nil for a
// field to add, and To for one to remove. Its values may hold secrets.
type Edit struct {
	Path     Path
	From, To any
	// By and At say who last set the live field, where managedFields tells.
	By string
	At time.Time

	origin origin
}

// judge decides which differences count.
type judge interface {
	// adjust may replace the wanted value at path.
	adjust(path Path, have, want any) any
	// missing, surplus and unequal each return the edits that a difference calls for.
	missing(path Path, want any) []Edit
	surplus(path Path, have any) []Edit
	unequal(path Path, have, want any) []Edit
}

// same, as an adjusted value, is equal to anything.
type same struct{}

// exact counts every difference.
type exact struct{}

func (exact) adjust(_ Path, _, want any) any        { return want }
func (exact) missing(p Path, want any) []Edit       { return []Edit{{Path: p, To: want}} }
func (exact) surplus(p Path, have any) []Edit       { return []Edit{{Path: p, From: have}} }
func (exact) unequal(p Path, have, want any) []Edit { return []Edit{{Path: p, From: have, To: want}} }

// Between returns the edits that turn one manifest's object into another's.
// Many clusters ask the same, so the result is shared and must not be changed.
func Between(old, wanted *manifest.Object) ([]Edit, error) {
	return pairs.Get([2]*manifest.Object{old, wanted}, func() ([]Edit, error) {
		from, err := Canonical(old)
		if err != nil {
			return nil, err
		}
		to, err := Canonical(wanted)
		return compare(exact{}, nil, from, to), err
	})
}

var pairs = memo.New[[2]*manifest.Object, []Edit](256)

func compare(j judge, path Path, have, want any) []Edit {
	want = j.adjust(path, have, want)
	switch _, agreed := want.(same); {
	case agreed, have == nil && want == nil:
		return nil
	case have == nil:
		return j.missing(path, want)
	case want == nil:
		return j.surplus(path, have)
	}
	switch want := want.(type) {
	case map[string]any:
		if have, ok := have.(map[string]any); ok {
			return compareMaps(j, path, have, want)
		}
	case []any:
		if have, ok := have.([]any); ok {
			return compareLists(j, path, have, want)
		}
	}
	if equal(have, want) {
		return nil
	}
	return j.unequal(path, have, want)
}

func compareMaps(j judge, path Path, have, want map[string]any) (edits []Edit) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(have)), maps.Keys(want))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		edits = append(edits, compare(j, path.key(key), have[key], want[key])...)
	}
	return edits
}

func compareLists(j judge, path Path, have, want []any) (edits []Edit) {
	haveNames, wantNames := names(have), names(want)
	if haveNames != nil && wantNames != nil && inOrder(haveNames, wantNames) {
		for i, name := range haveNames {
			if !slices.Contains(wantNames, name) {
				edits = append(edits, compare(j, path.item(i, name), have[i], nil)...)
			}
		}
		for i, name := range wantNames {
			var item any
			if at := slices.Index(haveNames, name); at >= 0 {
				item = have[at]
			}
			edits = append(edits, compare(j, path.item(i, name), item, want[i])...)
		}
		return edits
	}
	if len(have) != len(want) {
		return j.unequal(path, have, want)
	}
	for i := range want {
		edits = append(edits, compare(j, path.item(i, ""), have[i], want[i])...)
	}
	// Items can't be added and removed by their place, and a list of words reads best whole.
	if slices.ContainsFunc(edits, func(e Edit) bool { return len(e.Path) == len(path)+1 }) {
		return j.unequal(path, have, want)
	}
	return edits
}

// names returns the items' names, or nil unless each has one of its own.
func names(list []any) []string {
	all := make([]string, 0, len(list))
	for _, item := range list {
		name := nameOf(item)
		if name == "" || slices.Contains(all, name) {
			return nil
		}
		all = append(all, name)
	}
	return all
}

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}

// inOrder tells whether the names that two lists share come in the same order.
func inOrder(a, b []string) bool {
	shared := func(of, with []string) []string {
		return slices.DeleteFunc(slices.Clone(of), func(name string) bool { return !slices.Contains(with, name) })
	}
	return slices.Equal(shared(a, b), shared(b, a))
}

func equal(a, b any) bool {
	number := func(v any) any {
		if whole, ok := v.(int64); ok {
			return float64(whole)
		}
		return v
	}
	return reflect.DeepEqual(number(a), number(b))
}

// Apply returns a copy of object with the edits made.
func Apply(object map[string]any, edits []Edit) map[string]any {
	var edited any = runtime.DeepCopyJSON(object)
	for _, edit := range edits {
		edited = set(edited, edit.Path, runtime.DeepCopyJSONValue(edit.To))
	}
	return edited.(map[string]any)
}

// set returns node with value at path, or with nothing there for a nil value.
func set(node any, path Path, value any) any {
	if len(path) == 0 {
		return value
	}
	step := path[0]
	if !step.Item {
		fields, ok := node.(map[string]any)
		if !ok {
			fields = map[string]any{}
		}
		if fields[step.Key] = set(fields[step.Key], path[1:], value); fields[step.Key] == nil {
			delete(fields, step.Key)
		}
		return fields
	}
	list, _ := node.([]any)
	at := step.find(list)
	if at < 0 {
		at = min(step.Index, len(list))
		list = slices.Insert(list, at, nil)
	}
	if list[at] = set(list[at], path[1:], value); list[at] == nil {
		list = slices.Delete(list, at, at+1)
	}
	return list
}

// find returns the place of the step's item in list, or -1.
func (s Step) find(list []any) int {
	if s.named {
		return slices.IndexFunc(list, func(item any) bool { return nameOf(item) == s.Key })
	}
	if s.Index < len(list) {
		return s.Index
	}
	return -1
}

// in returns what the step leads to from node, or nil.
func (s Step) in(node any) any {
	if !s.Item {
		fields, _ := node.(map[string]any)
		return fields[s.Key]
	}
	list, _ := node.([]any)
	if at := s.find(list); at >= 0 {
		return list[at]
	}
	return nil
}

// Overlaps tells whether two edits touch the same field, or one a field inside the other's.
func (e Edit) Overlaps(other Edit) bool {
	shared := min(len(e.Path), len(other.Path))
	return slices.EqualFunc(e.Path[:shared], other.Path[:shared], func(a, b Step) bool { return a.Key == b.Key })
}
