package diff

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/json"
)

// owner is a field manager's claim to a live field.
type owner struct {
	// manager is "" for a field that no client set: the API server or admission put it there.
	manager string
	at      time.Time
	// depth is how many steps of the path the claim names.
	depth int
	// whole tells that the claim ends in a value that is written as one, such as a number or a list of arguments.
	whole bool
	// byPlace tells that the path picks by its index an item that the server knows by a key.
	byPlace bool
}

// managedFields returns a live object's entries as they were decoded. Every run asks about
// every default, and converting them to their own types would cost more than the whole diff.
func managedFields(live map[string]any) []any {
	metadata, _ := live["metadata"].(map[string]any)
	entries, _ := metadata["managedFields"].([]any)
	return entries
}

// ownerOf returns the closest claim to the field at path. Of equal ones, somebody else's comes before self's.
func ownerOf(live map[string]any, path Path, self string) (closest owner) {
	for _, item := range managedFields(live) {
		entry, _ := item.(map[string]any)
		fields, _ := entry["fieldsV1"].(map[string]any)
		claim := reach(fields, live, path)
		if entry["subresource"] == "status" || claim.depth == 0 {
			continue
		}
		if claim.depth > closest.depth || claim.depth == closest.depth && closest.manager == self {
			closest = claim
			closest.manager, _ = entry["manager"].(string)
			at, _ := entry["time"].(string)
			closest.at, _ = time.Parse(time.RFC3339, at)
		}
	}
	return closest
}

// reach follows path through one manager's field set. The claim is empty if the set parts from the path.
func reach(fields map[string]any, node any, path Path) (claim owner) {
	for _, step := range path {
		var next any
		if node = step.in(node); step.Item {
			next = itemFields(fields, node)
			claim.byPlace = claim.byPlace || !step.named
		} else {
			next = fields["f:"+step.Key]
		}
		var ok bool
		if fields, ok = next.(map[string]any); !ok {
			return owner{}
		}
		claim.depth++
		if claim.whole = len(fields) == 0; claim.whole {
			break
		}
	}
	return claim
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
