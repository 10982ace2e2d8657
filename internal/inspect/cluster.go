package inspect

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleet/internal/addon"
	"fleet/internal/config"
	"fleet/internal/kube"
	"fleet/internal/plan"
	"fleet/internal/secret"
)

// Cluster is one look at a cluster's record, holds and Helm releases. It takes no chart.
type Cluster struct {
	Client *kube.Client
	// Secrets redacts the run's secrets, and the older ones that this cluster has shown.
	Secrets *secret.Resolver
	// ID is the UID of kube-system.
	ID    string
	Stack plan.Stack
	// Record is a new, unsaved one unless Recorded.
	Record   *kube.Record
	Recorded bool
	Holds    []plan.Hold
	Releases []*Release

	capabilities struct {
		version func() (string, error)
		apis    func() ([]string, error)
	}
}

// Release is one add-on's Helm release: the one in the record while that exists, else the one in the file.
type Release struct {
	kube.Release
	Addon *config.Addon
	Impl  addon.Addon
	Entry *kube.Entry
	// Revisions are Helm's, oldest first.
	Revisions []kube.Revision
	// Status is nil where there is no release.
	Status *plan.ReleaseStatus
	// Applied is the note on the latest revision, or nil if that isn't fleet's.
	Applied *kube.Applied

	cluster *Cluster
	stored  *release.Release
	// plain are the wanted values without their secrets.
	plain map[string]any
	// replaced is set where somebody has installed a release of their own under the name of fleet's.
	replaced bool
	// adopted are the objects that this run has taken over.
	adopted sets.Set[types.UID]
}

// Subject is a cluster to look at.
type Subject struct {
	Fleet, Name string
	ID          string
	Client      *kube.Client
	Secrets     *secret.Resolver
	Stack       plan.Stack
	Addons      []*config.Addon
	// Known has the code of each of Addons.
	Known addon.List
}

// WrongClusterError refuses a cluster that is not the one that the stack belongs to.
type WrongClusterError struct{ Reason string }

func (e *WrongClusterError) Error() string { return e.Reason }

// Look reads a cluster, in one round of requests where nothing is amiss.
func Look(ctx context.Context, s Subject) (*Cluster, error) {
	if s.Stack.ClusterID != "" && s.Stack.ClusterID != s.ID {
		return nil, &WrongClusterError{"this is not the cluster that the stack belongs to: its kube-system has another UID. " +
			"Check where the connection points; if the cluster was rebuilt, run `fleet forget -c " + s.Name + "`"}
	}
	c := &Cluster{Client: s.Client, Secrets: s.Secrets, ID: s.ID, Stack: s.Stack}
	c.capabilities.version, c.capabilities.apis = sync.OnceValues(s.Client.Version), sync.OnceValues(s.Client.APIVersions)

	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { c.Record, err = s.Client.Record(groupCtx); return err })
	group.Go(func() (err error) { c.Holds, err = s.Client.Holds(groupCtx, s.Known.Kinds(), time.Now()); return err })
	for _, a := range s.Addons {
		r := &Release{Release: releaseOf(a), Addon: a, Impl: s.Known.Of(a.Kind), cluster: c}
		c.Releases = append(c.Releases, r)
		if a.Enabled {
			group.Go(func() (err error) { r.Revisions, err = s.Client.Revisions(groupCtx, r.Release); return err })
		}
	}
	err := group.Wait()
	if err == nil && slices.ContainsFunc(c.Releases, (*Release).aheadOfRecord) {
		c.Record, err = s.Client.Record(ctx) // another run wrote between the two reads
	}
	if err != nil {
		return nil, err
	}

	if c.Recorded = c.Record != nil; !c.Recorded {
		c.Record = kube.NewRecord(s.Fleet, s.Name)
	}
	if c.Record.Fleet != s.Fleet {
		return nil, &WrongClusterError{fmt.Sprintf("this cluster is managed by another fleet, %q, as %q. "+
			"Check where the connection points; to move it here, run `fleet forget` in that fleet "+
			"(or `kubectl -n fleet-system delete secret fleet`) and then `fleet adopt`", c.Record.Fleet, c.Record.Stack)}
	}
	if c.Record.Stack != s.Name {
		return nil, &WrongClusterError{fmt.Sprintf("this cluster is recorded as %q. "+
			"Check where the connection points; if you renamed it, run `fleet forget -c %s` and then `fleet adopt -c %[2]s`", c.Record.Stack, s.Name)}
	}
	for _, r := range c.Releases {
		r.Entry = c.Record.Entry(r.Addon.Kind.Key)
		if err := r.followRecord(ctx); err != nil {
			return nil, err
		}
		if err := r.settle(); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (r *Release) aheadOfRecord() bool {
	latest, record := r.Latest(), r.cluster.Record
	return latest.Writer == kube.Manager && (record == nil || record.Entry(r.Addon.Kind.Key).Find(latest) == nil)
}

// followRecord turns to the release that fleet installed, if the file now names another or none.
func (r *Release) followRecord(ctx context.Context) error {
	last := r.Entry.Last()
	if last == nil {
		return nil
	}
	recorded := kube.Release{Name: last.Status.Name, Namespace: last.Status.Namespace}
	if recorded == r.Release && r.Addon.Enabled {
		return nil
	}
	revisions, err := r.cluster.Client.Revisions(ctx, recorded)
	if len(revisions) > 0 && revisions[len(revisions)-1].Status != release.StatusUninstalled {
		r.Release, r.Revisions = recorded, revisions
	} else if recorded != r.Release {
		r.Entry.Revisions = nil // they are of a release that is gone
	}
	return err
}

// Refresh reads the release again after a write.
func (r *Release) Refresh(ctx context.Context) (err error) {
	if r.Revisions, err = r.cluster.Client.Revisions(ctx, r.Release); err != nil {
		return err
	}
	return r.settle()
}

// settle works out the latest revision's status, from the record where that saves a download.
func (r *Release) settle() error {
	latest := r.Latest()
	r.Status, r.Applied, r.stored, r.replaced = nil, nil, nil, false
	if latest.Number == 0 || latest.Status == release.StatusUninstalled {
		return nil
	}
	if r.Applied = r.noteOn(latest); r.Applied != nil {
		r.Status = new(r.Applied.Status)
	} else {
		stored, err := r.Stored()
		if err != nil {
			return err
		}
		r.Status, r.replaced = new(kube.StatusOf(stored)), !continues(r.Entry, stored)
	}
	r.Status.Status = latest.Status.String()
	return nil
}

// Latest is the newest of Helm's revisions, or the zero one.
func (r *Release) Latest() kube.Revision {
	if len(r.Revisions) == 0 {
		return kube.Revision{}
	}
	return r.Revisions[len(r.Revisions)-1]
}

// Stored downloads the latest revision.
func (r *Release) Stored() (_ *release.Release, err error) {
	if r.stored == nil {
		r.stored, err = r.cluster.Client.Stored(r.Release, r.Latest().Number)
	}
	return r.stored, err
}

// Fallback is the revision to roll back to from those numbered before or more: the last
// verified one that Helm still has, or else the last that passed its probes. It may be nil.
func (r *Release) Fallback(before int) (fallback *kube.Applied) {
	for _, revision := range r.Revisions {
		applied := r.Entry.Find(revision)
		if applied != nil && revision.Number < before && (applied.Verified || applied.Probed && (fallback == nil || !fallback.Verified)) {
			fallback = applied
		}
	}
	return fallback
}

// Hold returns the hold on the release, or nil.
func (r *Release) Hold() *plan.Hold {
	for _, hold := range r.cluster.Holds {
		if hold.Addon == "" || hold.Addon == r.Addon.Kind.Key {
			return &hold
		}
	}
	return nil
}

// Truth returns what the stack should say of each add-on: nil where this fleet has no release.
func (c *Cluster) Truth() map[string]*plan.ReleaseStatus {
	truth := map[string]*plan.ReleaseStatus{}
	for _, r := range c.Releases {
		truth[r.Addon.Kind.Key] = nil
		if r.Owned() {
			truth[r.Addon.Kind.Key] = r.Status
		}
	}
	return truth
}
