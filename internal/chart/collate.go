package chart

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"

	"fleet/internal/manifest"
)

// document is one YAML document that a template wrote.
type document struct {
	template, text string
	// object is nil for a document of comments, which Helm keeps all the same.
	object *manifest.Object
}

// collate turns the templates' output into a release's manifest and hooks. It
// agrees with releaseutil.SortManifests, which parses every byte of every CRD.
func collate(outputs map[string]string) (*Rendered, error) {
	var documents []document
	size := 0
	for _, template := range slices.Sorted(maps.Keys(outputs)) {
		if strings.HasSuffix(template, "NOTES.txt") {
			continue
		}
		for _, text := range splitDocuments(outputs[template]) {
			objects, err := manifest.Documents(text)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", template, err)
			}
			next := document{template: template, text: text}
			if len(objects) > 0 {
				next.object = objects[0]
			}
			documents = append(documents, next)
			size += len(sourceLine) + len(template) + len(text) + len("\n\n")
		}
	}
	slices.SortStableFunc(documents, func(a, b document) int { return compareKinds(a.kind(), b.kind()) })

	rendered := &Rendered{templates: make(map[manifest.Ref]string, len(documents))}
	var text strings.Builder
	text.Grow(size)
	for _, document := range documents {
		if document.object != nil {
			items, err := document.object.Items()
			if err != nil {
				return nil, fmt.Errorf("%s: %w", document.template, err)
			}
			for _, item := range items {
				rendered.templates[item.Ref] = document.template
			}
			if events, isHook := document.object.Annotations[release.HookAnnotation]; isHook {
				if areHookEvents(events) {
					rendered.Hooks = append(rendered.Hooks, items...)
				}
				continue
			}
			rendered.Objects = append(rendered.Objects, items...)
		}
		for _, part := range []string{sourceLine, document.template, "\n", document.text, "\n"} {
			text.WriteString(part)
		}
	}
	rendered.Manifest = text.String()
	return rendered, nil
}

const sourceLine = "---\n# Source: "

func (d document) kind() string {
	if d.object == nil {
		return ""
	}
	return d.object.Kind
}

// splitDocuments cuts exactly as releaseutil.SplitManifests does, without its
// slow regular expression. A separator takes the blanks after it, so the second
// of two in a row stays in the text.
func splitDocuments(text string) []string {
	var documents []string
	text = strings.TrimPrefix(strings.TrimSpace(text), "---")
	for {
		if text = strings.TrimLeft(text, " \t\n\f\r"); text == "" {
			return documents
		}
		var document string
		document, text, _ = strings.Cut(text, "\n---")
		documents = append(documents, strings.TrimSpace(document))
	}
}

// compareKinds is Helm's install order, followed by unknown kinds by name.
func compareKinds(a, b string) int {
	return cmp.Or(manifest.Rank(a)-manifest.Rank(b), cmp.Compare(a, b))
}

// areHookEvents is false for a hook that Helm drops because it names an unknown event.
func areHookEvents(events string) bool {
	for event := range strings.SplitSeq(events, ",") {
		switch release.HookEvent(strings.ToLower(strings.TrimSpace(event))) {
		case release.HookPreInstall, release.HookPostInstall, release.HookPreUpgrade, release.HookPostUpgrade,
			release.HookPreRollback, release.HookPostRollback, release.HookPreDelete, release.HookPostDelete,
			release.HookTest, "test-success":
		default:
			return false
		}
	}
	return true
}
