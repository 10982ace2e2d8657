package plan

import (
	"slices"
	"strings"
	"time"

	"fleet/internal/record"
)

// Observation is one look at a cluster and its stack. It is never changed afterwards,
// holds no secret, and has no conclusions in it.
type Observation struct {
	// Record is the cluster's, with what this look has learned. It is a new one if the cluster has none.
	Record record.Record
	// Holds are those in force.
	Holds []record.Hold
	Stack Stack
	// LeaseHolder is another run that is writing to the cluster. It is looked up only when a revision is pending.
	LeaseHolder string
	// Addons are those that the run covers, in the order of installation.
	Addons []Found
	// Needed are those that one of Addons needs, and that the run doesn't cover.
	Needed []Found
}

// With returns the observation with a newer look at one add-on.
func (o Observation) With(found Found) Observation {
	o.Record, o.Addons = o.Record.With(found.Addon, found.Entry), slices.Clone(o.Addons)
	o.Addons[o.index(found.Addon)] = found
	return o
}

// Addon returns what was found of an add-on, or the zero Found.
func (o Observation) Addon(key string) Found {
	if i := o.index(key); i >= 0 {
		return o.Addons[i]
	}
	return Found{}
}

func (o Observation) index(key string) int {
	return slices.IndexFunc(o.Addons, func(f Found) bool { return f.Addon == key })
}

// Releases returns what the stack should say of each add-on: nil where this fleet has no release.
func (o Observation) Releases() map[string]*record.ReleaseStatus {
	releases := map[string]*record.ReleaseStatus{}
	for _, f := range o.Addons {
		if releases[f.Addon] = nil; f.Owned {
			releases[f.Addon] = f.Status
		}
	}
	return releases
}

func (o Observation) holdOn(addon string) *record.Hold {
	for _, hold := range o.Holds {
		if hold.Addon == "" || hold.Addon == addon {
			return &hold
		}
	}
	return nil
}

// Stack is what the state backend says of a cluster. The zero Stack doesn't exist.
type Stack struct {
	// ClusterID is the UID of the kube-system that the stack belongs to.
	ClusterID string
	// Outputs and Releases give each add-on's status, as exported and as its resource has it.
	Outputs, Releases map[string]record.ReleaseStatus
	// Rebuilt holds the add-ons whose resource was written from the cluster, and so has no inputs to compare.
	Rebuilt map[string]bool
	// Objects holds the objects beside the releases.
	Objects map[StackObject]bool
	// Interrupted is set by a lock or a pending operation.
	Interrupted bool
	Alerts      record.Alerts
}

// StackObject names an object beside an add-on's release by its key.
type StackObject struct{ Addon, Key string }

// Agrees tells whether the stack is true to an add-on's release, which is nil where there is none.
func (s Stack) Agrees(addon string, release *record.ReleaseStatus) bool {
	output, exported := s.Outputs[addon]
	resource, present := s.Releases[addon]
	if release == nil {
		return !exported && !present
	}
	return output == *release && resource == *release
}

// Found is one add-on's part of an observation.
type Found struct {
	Addon string
	// Independent tells that the cluster's other add-ons can do without this one, unless they need it.
	Independent bool
	// Needs are the add-ons that must be in sync first: those that the file names, and those that bring a kind which this one uses.
	Needs []string
	// NeededBy are the installed add-ons that need this one, and that the run doesn't cover.
	NeededBy []string
	// Problem says why an Independent add-on couldn't be set against the file. It has no Wanted then.
	Problem string
	// Entry is the add-on's part of the record. Unsaved tells that this look has added something that later ones need.
	Entry   record.Entry
	Unsaved bool
	// Helm lists the release's revisions, oldest first.
	Helm []HelmRevision
	// Status is nil where there is no release.
	Status *record.ReleaseStatus
	// Owned tells that this fleet installed or adopted the release.
	Owned bool
	// Disabled tells that the file turns the add-on off, or no longer has it. It is set by a look that compares.
	Disabled bool
	// Wanted is nil for an add-on that is disabled, and for a command that doesn't go by the file's settings.
	Wanted *Wanted

	// Drift leads from the live objects back to the deployed ones. DriftBeyondChange
	// leaves out the edits by hand that the wanted release would make anyway.
	Drift, DriftBeyondChange []Change
	// Leftovers tells that fleet's own last write has left a field wrong.
	Leftovers bool
	// Changes lead from the deployed release to the wanted one, or for a destroy to nothing.
	// Findings are what the checks saw in that.
	Changes  []Change
	Findings []Finding
	// Triable tells that the change can be tried before it is written.
	Triable bool
	// Clash names an object that another add-on has too.
	Clash string
	// Conflict describes objects that the release needs and that are somebody else's.
	Conflict string
	// Unadoptable says why what runs here can't be taken over.
	Unadoptable string
	// Suggested is a fleet.yaml snippet that keeps what an adoption found.
	Suggested string
	// LeftBehind are the objects that fleet has written and the file no longer names, each as its deletion.
	LeftBehind []Change
	// Warnings concern other objects that no step will touch.
	Warnings []string
	// Health is read only for `fleet status`.
	Health *Health
}

// HelmRevision is one of the revisions that Helm has stored.
type HelmRevision struct {
	Number  int
	Status  string
	Created time.Time
	UID     string
	// Own tells that it is the one in fleet's record. Otherwise Writer may name who made it.
	Own    bool
	Writer string
}

// Wanted is what the file asks of one add-on on one cluster.
type Wanted struct {
	// Revision is how the record would note it, apart from its number, edits and audit.
	Revision record.Revision
	// Objects has the fingerprint of each object that goes beside the release.
	Objects map[string]string
	// EarlyObjects tells that the release's pods may not start before some of those are written.
	EarlyObjects bool
	// Shared gives, for each secret among the revision's settings, the edit that is the same on every cluster.
	Shared map[record.Edit]record.Edit
	// Effect stands for the diff. It is the edit of a change that no setting explains, such as a post-renderer's.
	Effect record.Edit
	// Token is set when a plan is saved or applied.
	Token Token

	// Allow names the findings that are waived.
	Allow []string
	// VersionChosen tells that the file or the lock names the chart's version.
	VersionChosen bool
	// KeepsHistory is helmOptions.replace: false, and WarnOnly is drift.mode: warn.
	KeepsHistory, WarnOnly bool
	// Awaited tells that the release is expected to have ready pods.
	Awaited bool
}

// Helm's words for a revision's status.
const (
	deployed     = "deployed"
	uninstalling = "uninstalling"
)

// Latest is the newest of Helm's revisions, or the zero one.
func (f Found) Latest() HelmRevision {
	if len(f.Helm) == 0 {
		return HelmRevision{}
	}
	return f.Helm[len(f.Helm)-1]
}

// Unfinished tells whether Helm is, or was, in the middle of an operation.
func (f Found) Unfinished() bool {
	status := f.Latest().Status
	return strings.HasPrefix(status, "pending-") || status == uninstalling
}

// Current returns the record's note on the release as it is now, or nil if somebody else wrote that.
func (f Found) Current() *record.Revision {
	latest := f.Latest()
	if f.Status == nil || !latest.Own {
		return nil
	}
	return f.Entry.Newest(func(r record.Revision) bool { return r.Status.Revision == latest.Number })
}

// whole tells whether the current revision is fleet's, and was written to its end.
func (f Found) whole() bool {
	current := f.Current()
	return current != nil && f.Status.Status == deployed && !current.Deployed.IsZero()
}

// stored tells whether Helm still has one of fleet's revisions.
func (f Found) stored(r record.Revision) bool {
	return slices.ContainsFunc(f.Helm, func(h HelmRevision) bool { return h.Number == r.Status.Revision && h.Own })
}

// Replaced tells whether somebody else's revision has taken the number of one of fleet's.
func (f Found) Replaced(r record.Revision) bool {
	return slices.ContainsFunc(f.Helm, func(h HelmRevision) bool { return h.Number == r.Status.Revision && !h.Own })
}

// fallback returns the revision to go back to from a later one: the last verified
// one that Helm still has, or else the last that passed its probes. It may be nil.
func (f Found) fallback(from record.Revision) *record.Revision {
	usable := func(r record.Revision) bool { return r.Before(from) && f.stored(r) }
	if verified := f.Entry.Newest(func(r record.Revision) bool { return r.Verified && usable(r) }); verified != nil {
		return verified
	}
	return f.Entry.Newest(func(r record.Revision) bool { return r.Probed && usable(r) })
}
