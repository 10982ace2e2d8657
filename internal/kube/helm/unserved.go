package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"

	"fleet/internal/kube"
	"fleet/internal/manifest"
)

// asideMark makes a comment of each line of a stored document that Helm must not read.
const asideMark = "\n#unserved# "

// SetAsideUnserved lets Helm work with a revision that has kinds which the cluster no longer
// serves: it refuses to upgrade, roll back or uninstall one. Their documents become comments,
// which Stored reads as the documents again, so nothing is lost if the kind comes back.
func SetAsideUnserved(ctx context.Context, c *kube.Client, of Release, revision int) error {
	records := Storage(c, of.Namespace)
	stored, err := records.Get(of.Name, revision)
	if err != nil {
		return fmt.Errorf("reading revision %d of release %s: %w", revision, of, err)
	}
	var failure error
	unserved := func(document string) bool {
		objects, err := manifest.Parse(document)
		for i := 0; err == nil && i < len(objects); i++ {
			_, err = c.Locate(ctx, objects[i].Ref, of.Namespace)
		}
		if !errors.Is(err, kube.ErrNotServed) && failure == nil {
			failure = err
		}
		return errors.Is(err, kube.ErrNotServed)
	}
	text, hooks := stored.Manifest, len(stored.Hooks)
	stored.Manifest = setAside(bringBack(text), unserved)
	// Helm fails on a hook with no object in it, so such a hook has to go.
	stored.Hooks = slices.DeleteFunc(stored.Hooks, func(hook *release.Hook) bool { return unserved(hook.Manifest) })
	if failure != nil || stored.Manifest == text && len(stored.Hooks) == hooks {
		return failure
	}
	if err := records.Update(stored); err != nil {
		return fmt.Errorf("setting aside the kinds in revision %d that aren't served: %w", revision, err)
	}
	return nil
}

func setAside(text string, chosen func(document string) bool) string {
	documents := strings.Split("\n"+text, "\n---")
	for i, document := range documents {
		if chosen(document) {
			documents[i] = strings.ReplaceAll(document, "\n", asideMark)
		}
	}
	return strings.Join(documents, "\n---")[1:]
}

func bringBack(text string) string { return strings.ReplaceAll("\n"+text, asideMark, "\n")[1:] }
