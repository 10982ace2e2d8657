package diff

import (
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"fleet/internal/kube"
)

// owners answers who set a live object's fields. It reads managedFields only when asked.
type owners struct {
	live    *unstructured.Unstructured
	entries func() []owner
}

type owner struct {
	metav1.ManagedFieldsEntry
	fields map[string]any
}

func ownersOf(live *unstructured.Unstructured) owners {
	return owners{live, sync.OnceValue(func() (all []owner) {
		for _, entry := range live.GetManagedFields() {
			one := owner{ManagedFieldsEntry: entry}
			if entry.Subresource != "status" && entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.Raw, &one.fields) == nil {
				all = append(all, one)
			}
		}
		return all
	})}
}

// of returns the manager of the field at path, or "" for a field that nobody set:
// the API server or an admission webhook put it there.
func (o owners) of(path Path) (manager string, at time.Time) {
	deepest := 0
	for _, entry := range o.entries() {
		depth := reach(entry.fields, o.live.Object, path)
		if depth > deepest || depth == deepest && manager == kube.Manager {
			deepest, manager, at = depth, entry.Manager, time.Time{}
			if entry.Time != nil {
				at = entry.Time.Time
			}
		}
	}
	return manager, at
}

// reach returns how many steps of path a field set names before it ends in a
// field that it owns whole, or 0 if it parts from the path.
func reach(fields map[string]any, node any, path Path) int {
	for depth, step := range path {
		if depth > 0 && len(fields) == 0 {
			return depth
		}
		var next any
		if step.Item {
			list, _ := node.([]any)
			at := step.find(list)
			if at < 0 {
				return 0
			}
			node = list[at]
			next = itemFields(fields, node)
		} else {
			parent, _ := node.(map[string]any)
			node, next = parent[step.Key], fields["f:"+step.Key]
		}
		var ok bool
		if fields, ok = next.(map[string]any); !ok {
			return 0
		}
	}
	return len(path)
}

// itemFields finds a list item's entry, which is keyed as in k:{"name":"coredns"}.
func itemFields(fields map[string]any, item any) any {
	have, _ := item.(map[string]any)
	for key, below := range fields {
		var identity map[string]any
		text, ok := strings.CutPrefix(key, "k:")
		if !ok || json.Unmarshal([]byte(text), &identity) != nil {
			continue
		}
		for name, value := range identity {
			ok = ok && equal(have[name], value)
		}
		if ok {
			return below
		}
	}
	return nil
}
