package inspect

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"fleet/internal/config"
	"fleet/internal/kube"
	"fleet/internal/kube/helm"
	"fleet/internal/kube/lease"
	"fleet/internal/plan"
	"fleet/internal/record"
	"fleet/internal/record/store"
	"fleet/internal/secret"
)

// Subject is a cluster to look at.
type Subject struct {
	Fleet, Name string
	// ID is the UID of its kube-system.
	ID     string
	Client *kube.Client
	// Leased tells that this run holds the cluster's Lease.
	Leased bool
	Holds  store.Holds
	Stack  plan.Stack
	// Secrets hides the run's secrets, and the older ones that this cluster shows.
	Secrets *secret.Resolver
	Addons  []*config.Addon
}

// Depth says how far to look. The zero Depth reads only the record, the holds and Helm's list of revisions.
type Depth struct {
	// Compare sets each enabled add-on against the file, and searches every object for drift.
	Compare bool
	// Changes adds the diff of a change and the checks before it. Full leaves nothing out of a diff.
	Changes, Full bool
	// Adopt adds what it would take to adopt a release. Reveal shows that release's values as they are.
	Adopt, Reveal bool
	Health        bool
	// Tokens are for a saved plan.
	Tokens bool
	// Drift searches for drift without the file's settings, and Removal lists what an uninstall would take.
	Drift, Removal bool

	// HashKey returns the key under which a secret is hashed alike for every cluster. That may be slow, so it is
	// called only for a secret that changes, unless HashAll is set.
	HashKey func() (string, error)
	HashAll bool
}

// Look is one look at a cluster: its observation, and the objects behind that.
type Look struct {
	Subject
	// Record is the cluster's, or a new one unless Recorded. The releases have the entries as they are now.
	Record   record.Record
	Recorded bool
	Releases []*Release

	inspector   *Inspector
	depth       Depth
	holds       []record.Hold
	leaseHolder string
	version     func() (string, error)
	apis        func() ([]string, error)
}

// WrongClusterError refuses a cluster that is not the one that the stack belongs to.
type WrongClusterError struct{ Reason string }

func (e *WrongClusterError) Error() string { return e.Reason }

// Look reads a cluster. Where nothing is amiss, that takes one round of requests and one more for the objects.
func (i *Inspector) Look(ctx context.Context, s Subject, depth Depth) (*Look, error) {
	if s.Stack.ClusterID != "" && s.Stack.ClusterID != s.ID {
		return nil, &WrongClusterError{"this is not the cluster that the stack belongs to: its kube-system has another UID. " +
			"Check where the connection points; if the cluster was rebuilt, run `fleet forget -c " + s.Name + "`"}
	}
	l := &Look{Subject: s, inspector: i, depth: depth, version: sync.OnceValues(s.Client.Version), apis: sync.OnceValues(s.Client.APIVersions)}
	if err := l.readRecords(ctx); err != nil {
		return nil, err
	}
	group, groupCtx := errgroup.WithContext(secret.NewContext(ctx, s.Secrets))
	for _, r := range l.Releases {
		r.Entry = l.Record.Addons[r.Key()]
		r.Entry.Live = r.Entry.Clone()
		group.Go(func() (err error) {
			defer contain(&err)
			if err = r.followRecord(groupCtx); err == nil {
				err = r.examine(groupCtx)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", r.Key(), err)
			}
			return nil
		})
	}
	err := group.Wait()
	if err == nil && !s.Leased && slices.ContainsFunc(l.Releases, func(r *Release) bool { return r.Current != nil && r.Unfinished() }) {
		l.leaseHolder, err = lease.Holder(ctx, s.Client)
	}
	return l, err
}

// contain keeps a bug that one cluster meets from taking the others down in mid-change.
func contain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("fleet has a bug: %v\n%.4096s", cause, debug.Stack())
	}
}

// readRecords reads fleet's record, the holds and Helm's revisions, and makes sure that the record is this cluster's.
func (l *Look) readRecords(ctx context.Context) error {
	var stored *record.Record
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { stored, err = store.Load(groupCtx, l.Client); return err })
	group.Go(func() (err error) { l.holds, err = l.Holds.InForce(groupCtx, time.Now()); return err })
	for _, a := range l.Addons {
		r := &Release{Release: releaseOf(a), Config: a, Impl: l.inspector.Addons.Of(a.Kind), look: l}
		l.Releases = append(l.Releases, r)
		if a.Enabled {
			group.Go(func() (err error) { r.Helm, err = helm.Revisions(groupCtx, l.Client, r.Release); return err })
		}
	}
	err := group.Wait()
	if err == nil && slices.ContainsFunc(l.Releases, func(r *Release) bool { return r.aheadOf(stored) }) {
		stored, err = store.Load(ctx, l.Client) // another run wrote between the two reads
	}
	if err != nil {
		return err
	}

	if l.Record, l.Recorded = record.New(l.Fleet, l.Name), stored != nil; l.Recorded {
		l.Record = *stored
	}
	if l.Record.Fleet != l.Fleet {
		return &WrongClusterError{fmt.Sprintf("this cluster is managed by another fleet, %q, as %q. "+
			"Check where the connection points; to move it here, run `fleet forget` in that fleet "+
			"(or `kubectl -n fleet-system delete secret fleet`) and then `fleet adopt`", l.Record.Fleet, l.Record.Stack)}
	}
	if l.Record.Stack != l.Name {
		return &WrongClusterError{fmt.Sprintf("this cluster is recorded as %q. "+
			"Check where the connection points; if you renamed it, run `fleet forget -c %s` and then `fleet adopt -c %[2]s`", l.Record.Stack, l.Name)}
	}
	return nil
}

// Observation returns what was seen. It shares nothing with the look that is changed later.
func (l *Look) Observation() plan.Observation {
	seen := plan.Observation{Record: l.Record, Holds: l.holds, Stack: l.Stack, LeaseHolder: l.leaseHolder}
	for _, r := range l.Releases {
		found := r.observed()
		seen.Record, seen.Addons = seen.Record.With(found.Addon, found.Entry), append(seen.Addons, found)
	}
	return seen
}

// Release returns an add-on's release.
func (l *Look) Release(addon string) *Release {
	return l.Releases[slices.IndexFunc(l.Releases, func(r *Release) bool { return r.Key() == addon })]
}

// Update takes in a record that is about to be saved, and returns it with what has been learned of the live objects.
func (l *Look) Update(next record.Record) record.Record {
	for _, r := range l.Releases {
		learned := r.Entry.Live
		learned.Admitted.Learned, learned.AdmittedObjects.Learned = false, false
		r.Entry = next.Addons[r.Key()]
		r.Entry.Live = learned
		r.Current = r.Found.Current()
		r.forgetSecretAddresses()
		next = next.With(r.Key(), r.observed().Entry)
	}
	return next
}

// Again looks at one add-on once more, after a write. The diff and the findings stay those from before it.
func (l *Look) Again(ctx context.Context, addon string) (plan.Found, error) {
	old := l.Release(addon)
	r := &Release{Release: old.Release, Config: old.Config, Impl: old.Impl, look: l, intent: old.intent, again: true}
	r.Entry, r.Changes, r.Findings, r.Wanted = old.Entry, old.Changes, old.Findings, old.Wanted
	r.Before, r.Triable = old.Before, old.Triable
	var err error
	if r.Helm, err = helm.Revisions(ctx, l.Client, r.Release); err == nil {
		err = r.examine(ctx)
	}
	if err != nil {
		return plan.Found{}, err
	}
	l.Releases[slices.Index(l.Releases, old)] = r
	return r.observed(), nil
}
