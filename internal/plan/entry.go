package plan

import (
	"slices"
	"time"

	"fleet/internal/record"
)

// These two bring the record's entry up to date with what a look has seen. They are a part of observing.

// AsStored returns the entry as Helm's revisions bear it out: without the intents
// that never came true, and with the one that has noted as deployed.
func AsStored(f Found, now time.Time) record.Entry {
	latest := f.Latest()
	f.Entry = f.Entry.Without(func(r record.Revision) bool {
		return r.Deployed.IsZero() && (r.Status.Revision > latest.Number || f.Replaced(r))
	})
	current := f.Current()
	if current == nil || current.Sub > 0 || !current.Deployed.IsZero() {
		return f.Entry
	}
	if current.UID = latest.UID; latest.Status == deployed {
		current.Deployed = now
	}
	return f.Entry.With(*current)
}

// WithEdits fills in the edits that a record lacks, where the file still says what they were. It lacks them
// if it was written before records had any, or if the state's key for the hashes of secrets has been lost since.
func WithEdits(f Found) Found {
	if f.Wanted == nil {
		return f
	}
	wanted := f.Wanted.Revision
	refresh := func(edits record.Edits, change string) record.Edits {
		if change == "" {
			return situation{Found: f}.editsTo(wanted)
		}
		edits = slices.Clone(edits)
		for _, shared := range f.Wanted.Shared {
			if i := slices.IndexFunc(edits, func(e record.Edit) bool { return e.IsSecret() && e.Name() == shared.Name() }); i >= 0 {
				edits[i] = shared
			}
		}
		return edits
	}
	if last := f.Entry.Last(); last != nil && !last.Verified && !last.IsRollback() && last.Fingerprint == wanted.Fingerprint && last.Sub == 0 {
		if edits := refresh(last.Edits, last.Change); !slices.Equal(edits, last.Edits) {
			last.Edits, last.Change, last.Settings = edits, wanted.Change, wanted.Settings
			f.Entry, f.Unsaved = f.Entry.With(*last).Try(edits), true
		}
	}
	if rejected := f.Entry.Rejected; rejected.Covers(wanted.Fingerprint, wanted.Objects) {
		if edits := refresh(rejected.Edits, rejected.Change); !slices.Equal(edits, rejected.Edits) {
			failed := record.Revision{Fingerprint: rejected.Fingerprint, Objects: rejected.Objects, Edits: edits, Change: wanted.Change}
			f.Entry, f.Unsaved = f.Entry.Reject(failed, rejected.Reason, rejected.At), true
		}
	}
	return f
}
