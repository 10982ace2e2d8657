package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleet/internal/chart"
	"fleet/internal/config"
	"fleet/internal/kube"
	"fleet/internal/kube/helm"
	"fleet/internal/manifest"
)

// This file is about how the add-ons of one cluster bear on each other.

// Share is what one add-on puts in a cluster, as rendered with no cluster in mind.
type Share struct {
	*config.Addon
	Objects manifest.Set
	// beside counts the last of Objects, which go beside the release.
	beside int
	// changing tells that its release is yet to be written.
	changing bool
}

// Share returns the add-on's, given a render.
func (w *Wanted) Share(rendered *chart.Rendered) Share {
	return Share{Addon: w.Addon, Objects: w.All(rendered), beside: len(w.Beside)}
}

// Shares are those of a cluster's add-ons, in the order of installation.
type Shares []Share

// CRDs returns all of their CRDs.
func (s Shares) CRDs() (crds manifest.Set) {
	for _, share := range s {
		crds = append(crds, share.Objects.OfKind("CustomResourceDefinition")...)
	}
	return crds
}

// Clashes says, for each add-on that has an object which another has too, which one that is.
// hasNoNamespace is asked about the custom kinds that none of the add-ons defines, and may be nil.
func (s Shares) Clashes(hasNoNamespace func(manifest.Ref) bool) map[string]string {
	type holder struct {
		Share
		object   *manifest.Object
		isBeside bool
	}
	clashes, byName := map[string]string{}, map[[2]string][]holder{}
	for _, share := range s {
		for i, object := range share.Objects {
			name, isBeside := [2]string{object.Kind, object.Name}, i >= len(share.Objects)-share.beside
			for _, other := range byName[name] {
				// What a chart renders twice, as a hook and as an object, is its own affair.
				if other.Addon == share.Addon && isBeside == other.isBeside {
					continue
				}
				if !s.isSame(object.Ref, share.Helm.Namespace, other.object.Ref, other.Helm.Namespace, hasNoNamespace) {
					continue
				}
				text := fmt.Sprintf("%s (%s) and %s (%s) both have %s; take it out of one of them", other.Kind.Key, other.Origin, share.Kind.Key, share.Origin, object)
				if other.Addon == share.Addon {
					text = fmt.Sprintf("the chart of %s (%s) renders %s, which is among its objects too; take it out of those", share.Kind.Key, share.Origin, object)
				} else if object.IsCRD() {
					text += ", with helmOptions.skipCrds if it is in a chart's crds/"
				}
				clashes[share.Kind.Key], clashes[other.Kind.Key] = cmp.Or(clashes[share.Kind.Key], text), cmp.Or(clashes[other.Kind.Key], text)
			}
			byName[name] = append(byName[name], holder{share, object, isBeside})
		}
	}
	return clashes
}

func (s Shares) isSame(a manifest.Ref, inA string, b manifest.Ref, inB string, hasNoNamespace func(manifest.Ref) bool) bool {
	if a.GVK().Group != b.GVK().Group {
		return false
	}
	if cmp.Or(a.Namespace, inA) == cmp.Or(b.Namespace, inB) {
		return true
	}
	if at, sure := kube.Guess(a, inA, s.CRDs()); sure {
		return at.Namespace == ""
	}
	return hasNoNamespace != nil && hasNoNamespace(a)
}

// relate sets the add-ons that are compared beside each other, once each has been rendered.
func (l *Look) relate(ctx context.Context) {
	for _, r := range l.Releases {
		if r.Target != nil {
			l.shares = append(l.shares, r.Spec.Share(r.Target))
			l.shares[len(l.shares)-1].changing = r.differs() || r.objectsDiffer()
		}
	}
	clashes := l.shares.Clashes(func(ref manifest.Ref) bool {
		at, err := l.Client.Locate(ctx, ref, "some")
		return err == nil && at.Namespace == ""
	})
	for _, r := range l.Releases {
		r.Clash = l.Secrets.Redact(clashes[r.Key()])
	}
}

// comingAPIs returns the APIs that will have been added by the time that Helm renders the release.
func (r *Release) comingAPIs() (apis []string) {
	if r.look.shares == nil { // nothing is known of the others yet
		return r.Spec.Chart.AskedAPIs()
	}
	for _, share := range r.look.shares {
		if share.Addon == r.Config {
			return append(apis, r.Spec.CRDs(r.Target).APIs()...)
		}
		if share.changing {
			apis = append(apis, share.Objects.APIs()...)
		}
	}
	return apis
}

// withheld returns the objects that the chart leaves out for want of an API that a later add-on brings.
func (r *Release) withheld(ctx context.Context) manifest.Set {
	w := r.Spec
	if !r.forCluster || !w.Chart.UsesAPIVersions() {
		return nil
	}
	release, asked := w.release(w.Values), w.Chart.AskedAPIs()
	own := slices.IndexFunc(r.look.shares, func(share Share) bool { return share.Addon == r.Config })
	for _, share := range r.look.shares[own+1:] {
		for _, api := range share.Objects.APIs() {
			if slices.Contains(asked, api) && !slices.Contains(release.APIVersions, api) {
				release.APIVersions = append(slices.Clip(release.APIVersions), api)
			}
		}
	}
	if len(release.APIVersions) == len(w.renderedFor.APIVersions) {
		return nil
	}
	rendered, err := w.Chart.Render(ctx, release)
	if err != nil {
		return nil // it is not the render that is to be written
	}
	return rendered.Objects.Without(r.Target.Objects, r.Namespace)
}

// brings is check.Release.Brings. To rely on an earlier add-on's kind is to need that add-on.
func (r *Release) brings(kind schema.GroupVersionKind) (addon string, earlier bool) {
	earlier = true
	for _, share := range r.look.shares {
		if share.Addon == r.Config {
			earlier = false
		} else if share.Objects.Serves(kind) {
			r.needing.Lock()
			defer r.needing.Unlock()
			if earlier && !slices.Contains(r.Needs, share.Kind.Key) {
				r.Needs = append(r.Needs, share.Kind.Key)
			}
			return share.Kind.Key, earlier
		}
	}
	return "", false
}

// isAdoptedByAnother tells whether an enabled add-on has a release now, as after its key was renamed.
func (l *Look) isAdoptedByAnother(release helm.Release) bool {
	return slices.ContainsFunc(l.Config.Addons, func(a *config.Addon) bool {
		return a.Enabled && releaseOf(a) == release && len(l.Record.Addons[a.Kind.Key].Revisions) > 0
	})
}

// neededBy returns the add-ons that need this one, have a release, and are not among those that are looked at.
func (r *Release) neededBy() (keys []string) {
	for _, other := range r.look.Config.Addons {
		installed := len(r.look.Record.Addons[other.Kind.Key].Revisions) > 0
		if installed && other.Enabled && slices.Contains(other.Needs, r.Config) && !slices.Contains(r.look.Addons, other) {
			keys = append(keys, other.Kind.Key)
		}
	}
	return keys
}
