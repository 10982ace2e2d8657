package record

import (
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// Every run reads the record, so its lists are bounded.
const (
	keptRevisions = 20
	keptSettings  = 3
	keptTried     = 1000
)

// Entry is one add-on's part of the record.
type Entry struct {
	// Revisions are those that fleet made or adopted, oldest first. Each is noted
	// before it is written, so the last may be an intent that never came true.
	Revisions []Revision `json:"revisions,omitempty"`
	// Repairs are the latest repairs of drift, which make no revision.
	Repairs []Event `json:"repairs,omitempty"`
	// Rejected is the last change that failed here. It is not tried again unasked.
	Rejected *Rejection `json:"rejected,omitempty"`
	// Tried are the edits that have been written here and have never passed here.
	Tried Edits `json:"tried,omitempty"`
	// Restore lists, oldest first, the copies of objects that a rollback has yet to put back.
	Restore []Undo `json:"restore,omitempty"`
	// Destroyed keeps a schedule from reinstalling what `fleet destroy` removed.
	Destroyed bool `json:"destroyed,omitempty"`
	// Objects holds the fingerprint of each object that fleet keeps beside the release, or "" while it is being written.
	// Its stored name is older than the Go one.
	Objects map[string]string `json:"extras,omitempty"`
	Live
}

// Rejection is a change that failed, and why.
type Rejection struct {
	// Fingerprint, Objects, Edits and Change are the failed revision's.
	Fingerprint string    `json:"fingerprint"`
	Objects     string    `json:"objects,omitempty"`
	Edits       Edits     `json:"edits,omitempty"`
	Change      string    `json:"change,omitempty"`
	Reason      string    `json:"reason"`
	At          time.Time `json:"at,omitzero"`
	// Findings name what was wrong, if that was nothing but what the file can waive.
	Findings []string `json:"findings,omitempty"`
}

// IsWaivedBy tells whether the file now allows all for which the change was rejected.
func (r *Rejection) IsWaivedBy(allow []string) bool {
	return r != nil && len(r.Findings) > 0 && !slices.ContainsFunc(r.Findings, func(name string) bool { return !slices.Contains(allow, name) })
}

// Covers tells whether a release with these objects is the one that was rejected.
// A release that failed by itself is rejected whatever its objects.
func (r *Rejection) Covers(fingerprint, objects string) bool {
	return r != nil && r.Fingerprint == fingerprint && (r.Objects == "" || r.Objects == objects)
}

// IsEmpty tells an entry that says nothing, and so needn't be stored.
func (e Entry) IsEmpty() bool {
	text, _ := json.Marshal(e) // it is plain data
	return string(text) == "{}"
}

// Newest returns the newest revision that fits, or nil.
func (e Entry) Newest(fits func(Revision) bool) *Revision {
	for i := len(e.Revisions) - 1; i >= 0; i-- {
		if fits(e.Revisions[i]) {
			return new(e.Revisions[i])
		}
	}
	return nil
}

// Last returns the newest revision, or nil.
func (e Entry) Last() *Revision { return e.Newest(func(Revision) bool { return true }) }

// LastDeployed returns the newest revision that is known to have come true, or nil.
func (e Entry) LastDeployed() *Revision {
	return e.Newest(func(r Revision) bool { return !r.Deployed.IsZero() })
}

// LastVerified returns the newest verified revision, or nil.
func (e Entry) LastVerified() *Revision { return e.Newest(func(r Revision) bool { return r.Verified }) }

// HalfAdopted tells whether the release was taken over, and no revision from the file has been verified since.
func (e Entry) HalfAdopted() bool {
	return e.Newest(func(r Revision) bool { return r.Adopted }) != nil &&
		e.Newest(func(r Revision) bool { return r.Verified && r.Fingerprint != "" }) == nil
}

// Without leaves out the revisions that fit.
func (e Entry) Without(fits func(Revision) bool) Entry {
	if slices.ContainsFunc(e.Revisions, fits) {
		e.Revisions = slices.DeleteFunc(slices.Clone(e.Revisions), fits)
	}
	return e
}

// With replaces the revision that has r's label.
func (e Entry) With(r Revision) Entry {
	e.Revisions = slices.Clone(e.Revisions)
	for i, old := range e.Revisions {
		if !old.Before(r) && !r.Before(old) {
			e.Revisions[i] = r
		}
	}
	return e
}

// Intend notes a revision that is about to be written.
func (e Entry) Intend(next Revision) Entry {
	e = e.Without(func(r Revision) bool { return !r.Before(next) })
	verified := e.LastVerified()
	spared := func(r Revision) bool { return verified != nil && r.Label() == verified.Label() }
	e.Revisions = append(slices.Clone(e.Revisions), next)
	if len(e.Revisions) > keptRevisions {
		oldest := slices.IndexFunc(e.Revisions, func(r Revision) bool { return !spared(r) })
		e.Revisions = slices.Delete(e.Revisions, oldest, oldest+1)
	}
	for i := range max(len(e.Revisions)-keptSettings, 0) {
		if r := &e.Revisions[i]; !spared(*r) {
			r.Settings, r.ObjectSettings, r.Edits = nil, nil, nil
		}
	}
	if next.Undo != nil {
		e.Objects = withAll(e.Objects, next.Undo.Objects)
		for key := range next.Undo.Objects {
			e.Objects[key] = ""
		}
	}
	e.Destroyed = false
	return e.Try(next.Edits)
}

// Try notes edits that are, or have been, live here.
func (e Entry) Try(edits Edits) Entry {
	e.Tried = slices.Concat(e.Tried.Without(edits), edits)
	e.Tried = e.Tried[max(len(e.Tried)-keptTried, 0):]
	return e
}

// Wrote notes the fingerprints of objects that have been written.
func (e Entry) Wrote(objects map[string]string) Entry {
	e.Objects = withAll(e.Objects, objects)
	return e
}

// Pruned forgets objects that have been deleted.
func (e Entry) Pruned(keys []string) Entry {
	e.Objects = maps.Clone(e.Objects)
	maps.DeleteFunc(e.Objects, func(key, _ string) bool { return slices.Contains(keys, key) })
	return e
}

// Pass notes that a revision has passed its probes, and with verified also its soak.
func (e Entry) Pass(r Revision, verified bool) Entry {
	r.Probed, r.Verified, r.Atomic = true, r.Verified || verified, false
	if e.Rejected.Covers(r.Fingerprint, r.Objects) {
		e.Rejected = nil
	}
	if r.Verified {
		e.Tried = e.Tried.Without(r.Edits)
	}
	return e.With(r)
}

// Reject notes that a revision is not to be made again.
func (e Entry) Reject(r Revision, reason string, at time.Time, findings ...string) Entry {
	e.Rejected = &Rejection{Fingerprint: r.Fingerprint, Objects: r.Objects, Edits: r.Edits, Change: r.Change, Reason: reason, At: at, Findings: findings}
	return e.Try(r.Edits)
}

// Abandon gives up the revisions after to: none is one to go back to, and what they did to the objects is to be undone.
func (e Entry) Abandon(to Revision) Entry {
	e.Revisions, e.Restore = slices.Clone(e.Revisions), e.UndoneBy(to)
	for i := range e.Revisions {
		if r := &e.Revisions[i]; to.Before(*r) {
			r.Probed, r.Verified = false, false
		}
	}
	return e
}

// UndoneBy returns, oldest first, the copies that take the objects back to a revision.
func (e Entry) UndoneBy(to Revision) (copies []Undo) {
	for _, r := range e.Revisions {
		if to.Before(r) && r.Undo != nil {
			copies = append(copies, *r.Undo)
		}
	}
	return copies
}

// Restored notes that the copies in Restore have been put back. Of several copies of an object, the oldest counts.
func (e Entry) Restored() Entry {
	for _, undo := range slices.Backward(e.Restore) {
		e = e.Wrote(undo.Objects)
		maps.DeleteFunc(e.Objects, func(key, fingerprint string) bool {
			_, undone := undo.Objects[key]
			return undone && fingerprint == ""
		})
	}
	e.Restore = nil
	return e
}

// Repaired notes a repair of drift.
func (e Entry) Repaired(repair Event) Entry {
	e.Repairs = append(slices.Clone(e.Repairs[max(len(e.Repairs)+1-keptRevisions, 0):]), repair)
	return e
}

// Uninstalled forgets the revisions, as Helm does.
func (e Entry) Uninstalled() Entry {
	e.Revisions, e.Repairs, e.Restore = nil, nil, nil
	return e
}

func withAll(base, more map[string]string) map[string]string {
	all := make(map[string]string, len(base)+len(more))
	maps.Copy(all, base)
	maps.Copy(all, more)
	return all
}
