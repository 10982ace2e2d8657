package diff

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fleet/internal/manifest"
	"fleet/internal/secret"
)

// GeneratedMask is shown in place of what a chart makes up or takes from a Secret.
const GeneratedMask = "(generated)"

// Generated knows where a chart puts the keys, passwords and times that it makes up, or takes from a Secret in the
// cluster. At those places a diff shows only the lines that the chart renders each time. The zero value knows none.
type Generated struct {
	// places are hashed, since the record keeps them.
	places map[string]bool
	steady map[line]bool
}

type line struct {
	at   secret.Place
	text string
}

func hashOf(at secret.Place) string {
	sum := sha256.Sum256([]byte(at))
	return hex.EncodeToString(sum[:4])
}

// Compare takes in two renders of one release, and returns the places at which they differ, for Recall.
func (g *Generated) Compare(objects, twins manifest.Set) []string {
	ours, theirs := linesOf(objects, twins), linesOf(twins, objects)
	differing := map[string]bool{}
	if g.steady == nil {
		g.steady = map[line]bool{}
	}
	for one := range ours {
		if g.steady[one] = theirs[one]; !theirs[one] {
			differing[hashOf(one.at)] = true
		}
	}
	places := slices.Sorted(maps.Keys(differing))
	g.Recall(places)
	return places
}

// Recall takes in places that Compare has found before.
func (g *Generated) Recall(places []string) {
	for _, place := range places {
		if g.places == nil {
			g.places = map[string]bool{}
		}
		g.places[place] = true
	}
}

func (g *Generated) conceal(at secret.Place, text string) string {
	if g == nil || len(g.places) == 0 || !g.places[hashOf(at)] {
		return text
	}
	lines := strings.Split(text, "\n")
	for i, text := range lines {
		if text != "" && !g.steady[line{at, text}] {
			lines[i] = GeneratedMask
		}
	}
	return strings.Join(lines, "\n")
}

// linesOf returns each line of each value. It passes over the CRDs that others has too, which are large.
func linesOf(objects, others manifest.Set) map[line]bool {
	lines := map[line]bool{}
	var walk func(secret.Place, any)
	walk = func(at secret.Place, value any) {
		switch value := value.(type) {
		case nil:
		case map[string]any:
			for key, field := range value {
				walk(at.Field(key), field)
			}
		case []any:
			for _, item := range value {
				walk(at, item)
			}
		default:
			for text := range strings.SplitSeq(fmt.Sprint(value), "\n") {
				lines[line{at, text}] = true
			}
		}
	}
	for _, object := range objects {
		if !object.IsCRD() || !slices.ContainsFunc(others, func(other *manifest.Object) bool { return other.Digest == object.Digest }) {
			content, _ := Canonical(object) // an object that doesn't decode has no diff either
			walk(secret.Root(object.Kind), content)
		}
	}
	return lines
}
