package inspect

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"fleet/internal/config"
	"fleet/internal/diff"
	"fleet/internal/kube"
	"fleet/internal/kube/helm"
	"fleet/internal/kube/lease"
	"fleet/internal/memo"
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
	// Config is the cluster's entry, and Addons are those of its add-ons to look at.
	Config *config.Cluster
	Addons []*config.Addon
	// Selects tells whether to look at an add-on too that only the record still has. It may be nil, for none.
	Selects func(addon string) bool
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
	// Prune lists the objects that have left the file. It resolves no secret.
	Prune bool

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
	// Store has loaded the record, and saves it.
	Store store.Store

	// needed are the add-ons that Releases need, and that aren't among them.
	needed []*Release
	shares Shares
	// wanted has each add-on's release with placeholders for its secrets.
	wanted      *memo.Cache[*config.Addon, *Wanted]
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
	l.wanted = memo.New[*config.Addon, *Wanted](0)
	if err := l.readRecords(ctx); err != nil {
		return nil, err
	}
	ctx = secret.NewContext(ctx, s.Secrets)
	err := l.each(ctx, (*Release).begin)
	if l.Releases = slices.DeleteFunc(l.Releases, func(r *Release) bool { return r.unreadable }); err == nil {
		l.relate(ctx)
		err = l.each(ctx, (*Release).examine)
	}
	if err == nil && !s.Leased && slices.ContainsFunc(l.Releases, func(r *Release) bool { return r.Current != nil && r.Unfinished() }) {
		l.leaseHolder, err = lease.Holder(ctx, s.Client)
	}
	return l, err
}

// atOnce bounds how many of a cluster's add-ons are read at the same time.
const atOnce = 16

func (l *Look) each(ctx context.Context, work func(*Release, context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for _, r := range slices.Concat(l.Releases, l.needed) {
		group.Go(func() (err error) {
			defer contain(&err)
			if err = work(r, ctx); err != nil {
				return fmt.Errorf("%s: %w", r.Key(), err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (l *Look) want(ctx context.Context, a *config.Addon) (*Wanted, error) {
	return l.wanted.Get(a, func() (*Wanted, error) { return l.inspector.Want(ctx, a) })
}

func (l *Look) newRelease(a *config.Addon) *Release {
	r := &Release{Release: releaseOf(a), Config: a, Impl: l.inspector.Addons.Of(a.Kind), look: l, generated: &diff.Generated{}}
	for _, needed := range a.Needs {
		r.Needs = append(r.Needs, needed.Kind.Key)
	}
	return r
}

// chooseReleases makes one for each add-on to look at, and for each that a change to those would wait for.
func (l *Look) chooseReleases() {
	for _, a := range l.Addons {
		l.Releases = append(l.Releases, l.newRelease(a))
		for _, needed := range a.Needs {
			known := slices.Contains(l.Addons, needed) || slices.ContainsFunc(l.needed, func(r *Release) bool { return r.Config == needed })
			if !known && l.depth.Changes && !l.depth.Adopt {
				l.needed = append(l.needed, l.newRelease(needed))
				l.needed[len(l.needed)-1].stateOnly = true
			}
		}
	}
}

// addFormer makes one for each add-on that the file no longer has, and that may have left a release or objects.
func (l *Look) addFormer() {
	for _, key := range slices.Sorted(maps.Keys(l.Record.Addons)) {
		entry := l.Record.Addons[key]
		if l.Selects == nil || !l.Selects(key) || len(entry.Revisions)+len(entry.Placed) == 0 ||
			slices.ContainsFunc(l.Config.Addons, func(a *config.Addon) bool { return a.Kind.Key == key }) {
			continue
		}
		if former := l.Config.Former(key); former != nil {
			l.Releases = append(l.Releases, l.newRelease(former))
		}
	}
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
	group.Go(func() (err error) { stored, err = l.Store.Load(groupCtx, l.Client); return err })
	group.Go(func() (err error) { l.holds, err = l.Holds.InForce(groupCtx, time.Now()); return err })
	l.chooseReleases()
	for _, r := range slices.Concat(l.Releases, l.needed) {
		if r.Config.Enabled {
			group.Go(func() (err error) { r.Helm, err = helm.Revisions(groupCtx, l.Client, r.Release); return err })
		}
	}
	err := group.Wait()
	if err == nil && slices.ContainsFunc(l.Releases, func(r *Release) bool { return r.aheadOf(stored) }) {
		stored, err = l.Store.Load(ctx, l.Client) // another run wrote between the two reads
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
	l.addFormer()
	return nil
}

// Observation returns what was seen. It shares nothing with the look that is changed later.
func (l *Look) Observation() plan.Observation {
	seen := plan.Observation{Record: l.Record, Holds: l.holds, Stack: l.Stack, LeaseHolder: l.leaseHolder}
	for _, r := range l.Releases {
		found := r.observed()
		seen.Record, seen.Addons = seen.Record.With(found.Addon, found.Entry), append(seen.Addons, found)
	}
	for _, r := range l.needed {
		seen.Needed = append(seen.Needed, r.observed())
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
	r := &Release{Release: old.Release, Config: old.Config, Impl: old.Impl, look: l, intent: old.intent, generated: old.generated, stateOnly: true}
	r.Entry, r.Changes, r.Findings, r.Wanted = old.Entry, old.Changes, old.Findings, old.Wanted
	r.Before, r.Triable, r.Needs, r.Clash = old.Before, old.Triable, old.Needs, old.Clash
	var err error
	if r.Helm, err = helm.Revisions(ctx, l.Client, r.Release); err == nil {
		err = r.identify()
	}
	if err == nil {
		err = r.read(ctx)
	}
	if err != nil {
		return plan.Found{}, err
	}
	l.Releases[slices.Index(l.Releases, old)] = r
	return r.observed(), nil
}
