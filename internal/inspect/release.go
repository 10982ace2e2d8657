package inspect

import (
	"context"
	"crypto/sha256"
	"slices"
	"sync"
	"time"

	"helm.sh/helm/v3/pkg/release"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fleet/internal/addon"
	"fleet/internal/chart"
	"fleet/internal/check"
	"fleet/internal/config"
	"fleet/internal/diff"
	"fleet/internal/kube"
	"fleet/internal/kube/helm"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/record"
)

// Release is one add-on's Helm release: the one in the record while that exists, else the one in the file.
type Release struct {
	helm.Release
	Config *config.Addon
	Impl   addon.Addon
	// Found is the add-on's part of the observation, as it is being filled in.
	plan.Found
	// Current is the record's note on the latest revision, or nil if that isn't fleet's.
	Current *record.Revision
	intent

	// Deployed is the latest revision's manifest, and Live its objects.
	Deployed manifest.Set
	Live     kube.Live
	// Before is the manifest that the wanted change starts from: in an adoption, the live objects.
	Before manifest.Set
	// Takeover are the live objects that are in the release's way, and that an adoption makes its own.
	Takeover []Takeover
	// Strays are the objects behind LeftBehind.
	Strays []Placed

	look   *Look
	stored *release.Release
	// noneExist tells that none of the objects to be installed exists yet, CRDs aside.
	noneExist bool
	// stateOnly leaves out the diff and the checks. It is for a look that follows a write, and for an add-on that is only needed.
	stateOnly bool
	// unreadable marks an add-on that isn't enabled, and that the account may not look for.
	unreadable bool
	generated  *diff.Generated
	// updates are what the wanted change does to the objects that exist.
	updates []check.Update
	// needing guards Needs while the checks run.
	needing sync.Mutex
}

// intent is what the file wants of a release. It is empty where the look doesn't compare.
type intent struct {
	// Spec has the secrets in it, and masked has placeholders for them.
	Spec, masked *Wanted
	// Target is the wanted manifest, as this cluster would get it.
	Target *chart.Rendered
	// digest stands for the wanted release and its secrets, so only keyed hashes of it are ever stored.
	digest [sha256.Size]byte
	// forCluster tells that Target was rendered for this cluster, which only a change needs. Places are where it then has what the chart makes up.
	forCluster bool
	places     []string
}

// Key is the add-on's.
func (r *Release) Key() string { return r.Config.Kind.Key }

func (r *Release) observed() plan.Found {
	found := r.Found
	found.Addon, found.Entry.Live = r.Key(), r.Entry.Clone()
	found.Independent = !r.Config.Kind.IsBuiltIn()
	found.Unsaved = found.Unsaved || r.Entry.Admitted.Learned || r.Entry.AdmittedObjects.Learned
	return found
}

// begin finds the release, and renders what the file wants of it.
func (r *Release) begin(ctx context.Context) error {
	r.Entry = r.look.Record.Addons[r.Key()]
	r.Entry.Live = r.Entry.Clone()
	err := r.followRecord(ctx)
	if apierrors.IsForbidden(err) && !r.Config.Enabled && !r.Config.Kind.IsBuiltIn() && !r.look.depth.Removal {
		r.unreadable = true // as for a role that was made for today's file
		return nil
	}
	if err == nil {
		err = r.identify()
	}
	r.entrustRecorded()
	for _, noted := range r.Entry.Revisions {
		r.generated.Recall(noted.Generated)
	}
	if err != nil || !r.look.depth.Compare || !r.Config.Enabled {
		return err
	}
	return r.setAside(ctx, r.want(ctx))
}

// examine is the rest of a first look.
func (r *Release) examine(ctx context.Context) error {
	if r.Problem != "" {
		return nil
	}
	return r.setAside(ctx, r.read(ctx))
}

// setAside keeps an add-on that can't be compared, as when its repository is down, from failing the cluster's others.
func (r *Release) setAside(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil || !r.look.depth.Compare || !r.Config.Enabled || r.Config.Kind.IsBuiltIn() {
		return err
	}
	r.Found = plan.Found{Entry: r.Entry, Helm: r.Helm, Status: r.Status, Owned: r.Owned, Problem: r.look.Secrets.Explain(err)}
	r.intent = intent{}
	return nil
}

// read fills in as much as the look's depth asks for.
func (r *Release) read(ctx context.Context) (err error) {
	r.Disabled = r.look.depth.Compare && !r.Config.Enabled
	switch depth := r.look.depth; {
	case depth.Compare && r.Config.Enabled:
		return r.compare(ctx)
	case depth.Prune && r.Config.Enabled && len(r.Placed()) > 0:
		if r.masked, err = r.look.want(ctx, r.Config); err != nil {
			return err
		}
		return r.describeStrays(ctx)
	case depth.Compare, depth.Prune:
		return r.describeStrays(ctx)
	case depth.Removal && r.Owned && !r.stateOnly:
		return r.describeRemoval(ctx)
	case depth.Drift && r.isDeployed():
		return r.findDrift(ctx)
	}
	return nil
}

// aheadOf tells whether fleet has written a revision that a record doesn't know of.
func (r *Release) aheadOf(stored *record.Record) bool {
	latest := r.Latest()
	return latest.Writer == kube.Manager &&
		(stored == nil || stored.Addons[r.Key()].Newest(func(noted record.Revision) bool { return noted.Status.Revision == latest.Number }) == nil)
}

// followRecord turns to the release that fleet installed, if the file now names another or none.
func (r *Release) followRecord(ctx context.Context) error {
	last := r.Entry.Last()
	if last == nil {
		return nil
	}
	recorded := helm.Release{Name: last.Status.Name, Namespace: last.Status.Namespace}
	if recorded == r.Release && r.Config.Enabled {
		return nil
	}
	if !r.Config.Enabled && r.look.isAdoptedByAnother(recorded) {
		r.Entry.Revisions = nil
		return nil
	}
	revisions, err := helm.Revisions(ctx, r.look.Client, recorded)
	if len(revisions) > 0 && revisions[len(revisions)-1].Status != release.StatusUninstalled.String() {
		r.Release, r.Helm = recorded, revisions
	} else if recorded != r.Release {
		r.Entry.Revisions = nil // they are of a release that is gone
	}
	return err
}

// identify works out which revisions are fleet's, and the latest one's status.
func (r *Release) identify() error {
	if err := r.markOwnRevisions(); err != nil {
		return err
	}
	latest := r.Latest()
	if r.Owned = r.Entry.LastDeployed() != nil; latest.Number != 0 && latest.Status != release.StatusUninstalled.String() {
		r.Status = &record.ReleaseStatus{}
	}
	before := r.Found.Current()
	r.Entry = plan.AsStored(r.Found, time.Now().UTC())
	r.Current = r.Found.Current()
	if r.Status == nil {
		return nil
	}
	// A chart may render otherwise each time, so a new revision's manifest is taken from Helm.
	if r.Current == nil || r.Current.Manifest == "" || before.Deployed != r.Current.Deployed {
		stored, err := r.Stored()
		if err != nil {
			return err
		}
		if r.Current == nil {
			r.Status, r.Owned = new(helm.StatusOf(stored)), continues(r.Entry, stored)
			return nil
		}
		r.Current.Manifest = r.fingerprintOf(stored)
		r.Entry = r.Entry.With(*r.Current)
	}
	r.Status, r.Owned = new(r.Current.Status), true
	r.Status.Status = latest.Status
	return nil
}

// markOwnRevisions finds Helm's revisions in the record. The UID of Helm's Secret settles that at no cost.
// A restore from a backup changes it, and then the revision itself is downloaded and held against the record.
func (r *Release) markOwnRevisions() error {
	newerIsOwn, restored := false, false
	for i := range slices.Backward(r.Helm) {
		revision := &r.Helm[i]
		noted := r.Entry.Newest(func(noted record.Revision) bool { return noted.Status.Revision == revision.Number })
		switch {
		case noted == nil:
		case noted.UID == revision.UID:
			revision.Own = true
		case noted.UID == "" && !noted.Adopted && revision.Writer == kube.Manager: // it is so new, or its record so old, that no UID is noted
			revision.Own = true
		case noted.UID == "" && noted.Adopted && !revision.Created.After(noted.Deployed):
			revision.Own = true
		case !noted.Deployed.IsZero() && (restored || newerIsOwn && noted.UID != ""):
			revision.Own = true
		default:
			stored, err := r.storedAt(revision.Number)
			if err != nil {
				return err
			}
			revision.Own = isNoted(stored, r.fingerprintOf(stored), *noted)
			restored = restored || revision.Own
		}
		newerIsOwn = newerIsOwn || revision.Own
	}
	return nil
}

// isNoted tells whether a stored revision is the one that a note describes: it has that manifest, and was made at that time.
func isNoted(stored *release.Release, manifest string, noted record.Revision) bool {
	made := stored.Info.LastDeployed.Time
	if noted.Deployed.IsZero() {
		return manifest == noted.Manifest && !made.Before(noted.Audit.At)
	}
	return (noted.Manifest == "" || manifest == noted.Manifest) && !made.After(noted.Deployed.Add(time.Second)) // the API server rounds down
}

func (r *Release) fingerprintOf(stored *release.Release) string {
	return r.look.Record.Fingerprint(sha256.Sum256([]byte(stored.Manifest)))
}

// isDeployed tells whether the latest revision is fleet's, and Helm has finished it.
func (r *Release) isDeployed() bool {
	return r.Current != nil && r.Status.Status == release.StatusDeployed.String()
}

// Stored downloads the latest revision.
func (r *Release) Stored() (*release.Release, error) { return r.storedAt(r.Latest().Number) }

func (r *Release) storedAt(number int) (_ *release.Release, err error) {
	if number != r.Latest().Number {
		return helm.Stored(r.look.Client, r.Release, number)
	}
	if r.stored == nil {
		r.stored, err = helm.Stored(r.look.Client, r.Release, number)
	}
	return r.stored, err
}

// Manifest returns the latest revision's objects. It downloads the revision unless the record shows that it is the wanted text.
func (r *Release) Manifest() (_ manifest.Set, err error) {
	switch {
	case r.Status == nil || r.Deployed != nil:
	case r.Current != nil && r.Target != nil && r.Current.Manifest == r.look.Record.Fingerprint(r.Target.Digest):
		r.Deployed = r.Target.Objects
	default:
		stored, err := r.Stored()
		if err != nil {
			return nil, err
		}
		r.hideStored(stored, r.Current)
		r.Deployed, err = manifest.Parse(stored.Manifest)
		return r.Deployed, err
	}
	return r.Deployed, nil
}
