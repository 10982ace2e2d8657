package record

import (
	"strconv"
	"time"
)

// ReleaseStatus is a Helm release as Pulumi's Release resource reports it.
type ReleaseStatus struct {
	Name       string `json:"name"`
	Namespace  string `json:"namespace"`
	Chart      string `json:"chart"`
	Version    string `json:"version"`
	AppVersion string `json:"appVersion"`
	Revision   int    `json:"revision"`
	Status     string `json:"status"`
}

// Action is what a run does, or would do, to an add-on.
type Action string

// The actions. None is the zero value.
const (
	None        Action = ""
	Install     Action = "install"
	Upgrade     Action = "upgrade"
	Configure   Action = "configure" // apply the objects that go beside the release, such as issuers
	Repair      Action = "repair"
	Verify      Action = "verify"
	UpdateState Action = "record" // make the stack, the alerts and the record agree with the cluster
	Adopt       Action = "adopt"
	Rollback    Action = "rollback"
	Uninstall   Action = "uninstall"
	Prune       Action = "prune" // delete the objects that have left the file
)

// Audit says when a change was made, by whom and from what.
type Audit struct {
	Action      Action    `json:"action"`
	At          time.Time `json:"at"`
	By          string    `json:"by"`
	Commit      string    `json:"commit,omitempty"`
	RunURL      string    `json:"runUrl,omitempty"`
	ChartDigest string    `json:"chartDigest,omitempty"`
	Waivers     []string  `json:"waivers,omitempty"`
}

// Revision is one state of an add-on: a Helm revision, with the objects that go beside it.
type Revision struct {
	// Status lacks its last field, which only Helm's own record can tell.
	Status ReleaseStatus `json:"status"`
	// Sub counts the changes to the objects since Helm's revision was made.
	Sub int `json:"sub,omitempty"`
	// UID is that of the Secret in which Helm keeps the revision.
	UID string `json:"uid,omitempty"`

	// Fingerprint stands for the chart, values and options. It is empty for an adopted revision.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Objects stands for the objects, in a revision that changed them.
	Objects string `json:"objects,omitempty"`
	// Manifest is the fingerprint of Helm's stored manifest. A render that matches saves downloading it.
	Manifest    string     `json:"manifest,omitempty"`
	SecretPaths [][]string `json:"secretPaths,omitempty"`
	// Generated stands for the fields in which the chart has put what it makes up, such as keys. No diff shows those.
	Generated []string `json:"generated,omitempty"`
	// Settings and ObjectSettings are what the file said. Only the latest revisions keep them.
	Settings       Edits `json:"settings,omitempty"`
	ObjectSettings Edits `json:"objectSettings,omitempty"`
	// Edits lead to this revision from the last verified one.
	Edits Edits `json:"edits,omitempty"`
	// Change stands for all that the file said, without its secrets, so any run can tell whether it still does.
	Change string `json:"change,omitempty"`
	// Undo is how the objects were before this revision changed them.
	Undo *Undo `json:"undo,omitempty"`
	// Probes are the keys of the objects that have been written since the last verified revision, and must prove ready.
	Probes []string `json:"probes,omitempty"`
	// Atomic marks an install that is to be uninstalled if it fails before its probes have first passed.
	Atomic bool `json:"atomic,omitempty"`

	// Deployed is when the write was seen to have finished. The soak counts from it.
	Deployed time.Time `json:"deployed,omitzero"`
	// Probed is set when the probes have passed since the last write.
	Probed bool `json:"probed,omitempty"`
	// Verified is set when they have also passed after the soak. It makes this a revision to go back to.
	Verified bool `json:"verified,omitempty"`

	// Run is the same for the revisions that one command made.
	Run string `json:"run,omitempty"`
	// Adopted marks a revision that someone else wrote.
	Adopted bool  `json:"adopted,omitempty"`
	Audit   Audit `json:"audit"`
}

// Label is the revision as users name it: "3", or "3.1" after a change to the objects alone.
func (r Revision) Label() string { return label(r.Status.Revision, r.Sub) }

func label(number, sub int) string {
	if sub == 0 {
		return strconv.Itoa(number)
	}
	return strconv.Itoa(number) + "." + strconv.Itoa(sub)
}

// Before tells whether r is older than other.
func (r Revision) Before(other Revision) bool {
	return r.Status.Revision < other.Status.Revision || r.Status.Revision == other.Status.Revision && r.Sub < other.Sub
}

// IsRollback tells whether the revision brought back an earlier one.
func (r Revision) IsRollback() bool { return r.Audit.Action == Rollback }

// Undo leads to a copy of some objects. They may hold secrets, so the copy is not in the record.
type Undo struct {
	// Copy names it.
	Copy string `json:"copy"`
	// Objects has each object's fingerprint at the time, or "" if it wasn't fleet's.
	Objects map[string]string `json:"objects"`
}

// Event is one line of a release's history. A repair has the revision that it restored.
type Event struct {
	Revision int `json:"revision"`
	// Sub counts the changes to the add-on's objects, such as issuers, since that revision was made.
	Sub     int       `json:"sub,omitempty"`
	Status  string    `json:"status"`
	Version string    `json:"version"`
	At      time.Time `json:"at"`
	// Run is what `fleet rollback --run` takes.
	Run string `json:"run,omitempty"`
	// Audit is missing for a revision that fleet didn't make.
	Audit *Audit `json:"audit,omitempty"`
}

// Label is what `fleet rollback --to` takes.
func (e Event) Label() string { return label(e.Revision, e.Sub) }
