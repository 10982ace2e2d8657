package record

import (
	"slices"
	"time"
)

// Alert tells every run of the edits that one add-on has had on one cluster, and that haven't passed there.
// It is kept in the state backend, since a run may not select that cluster, or be able to reach it.
// Only the holder of the cluster's Lease writes it.
type Alert struct {
	// Stage is how far the last change got. It is empty if only Tried is left of it.
	Stage Stage `json:"stage,omitempty"`
	// Edits and Change are that change's, and At is when it reached the stage.
	Edits  Edits     `json:"edits,omitempty"`
	Change string    `json:"change,omitempty"`
	At     time.Time `json:"at,omitzero"`
	// Tried also has the edits of earlier changes.
	Tried Edits `json:"tried,omitempty"`
}

// Stage is how far a change that hasn't passed has got.
type Stage string

// The stages of a change.
const (
	Writing    Stage = "writing"    // a run is making it, or died while it did
	Unverified Stage = "unverified" // it was written, and its probes haven't passed
	Soaking    Stage = "soaking"    // its probes have passed once
	Failed     Stage = "failed"     // it was rejected
)

// Alerts are a cluster's alerts, by add-on.
type Alerts map[string]Alert

// Alerts returns what the backend should say of the cluster while no run is writing to it.
func (r Record) Alerts() Alerts {
	alerts := Alerts{}
	for addon, entry := range r.Addons {
		if alert := entry.Alert(); len(alert.Edits)+len(alert.Tried) > 0 {
			alerts[addon] = alert
		}
	}
	return alerts
}

// Alert is the add-on's part of Record.Alerts.
func (e Entry) Alert() Alert {
	alert := Alert{Tried: e.Tried}
	switch last := e.Last(); {
	case last != nil && !last.Verified && len(last.Edits) > 0 && !e.Rejected.Covers(last.Fingerprint, last.Objects):
		alert.Stage, alert.Edits, alert.Change, alert.At = Unverified, last.Edits, last.Change, last.Audit.At
		if last.Probed {
			alert.Stage = Soaking
		}
	case e.Rejected != nil && len(e.Rejected.Edits) > 0:
		alert.Stage, alert.Edits, alert.Change, alert.At = Failed, e.Rejected.Edits, e.Rejected.Change, e.Rejected.At
	}
	return alert
}

// Equal tells whether two alerts say the same.
func (a Alert) Equal(b Alert) bool {
	return a.Stage == b.Stage && slices.Equal(a.Edits, b.Edits) && slices.Equal(a.Tried, b.Tried)
}

// Note tells other runs, and above all other shards, how an add-on stands on a cluster.
type Note struct {
	// Change stands for what the file wants there, with references in place of secrets.
	Change  string    `json:"change"`
	Outcome Outcome   `json:"outcome"`
	At      time.Time `json:"at"`
	// Adoption marks an outcome that says only that there was nothing more to adopt.
	Adoption bool `json:"adoption,omitempty"`
	// Passed are the edits that the cluster vouches for.
	Passed Edits `json:"passed,omitempty"`
}

// Notes are a cluster's notes, by add-on.
type Notes map[string]Note

// Outcome is what a cluster means for the waves behind it.
type Outcome string

// The outcomes, from the best to the worst.
const (
	Passed    Outcome = "passed"    // it has what the file wants, verified
	Unchecked Outcome = "unchecked" // unreachable, blocked, paused or held: it counts neither way
	Waiting   Outcome = "waiting"   // not there yet, or soaking
	Rejected  Outcome = "rejected"  // the change failed
)

var outcomes = []Outcome{Passed, Unchecked, Waiting, Rejected}

// Worse returns the worse of two outcomes. One that this version doesn't know counts as Waiting.
func Worse(a, b Outcome) Outcome {
	rank := func(o Outcome) int {
		if i := slices.Index(outcomes, o); i >= 0 {
			return i
		}
		return slices.Index(outcomes, Waiting)
	}
	return outcomes[max(rank(a), rank(b))]
}
