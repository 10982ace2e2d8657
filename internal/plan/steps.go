package plan

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"fleet/internal/record"
)

// steps lists first what puts the current revision right, and then the change.
// Open tells whether the cluster may have anything new.
func (s situation) steps(a Addon, open bool) (steps []Step, edits record.Edits, soakUntil time.Time) {
	var change []Step
	waits := !s.known()
	if isChange(a.Action) && a.Blocked == "" && !s.failed() && (open || !waits) {
		change, edits = s.change(a, waits)
	}
	changing := len(change) > 0 && (s.wish.Turn || !waits)

	if s.Unfinished() && s.current != nil {
		steps = append(steps, Step{Action: Clear})
	}
	switch to := s.mustGoBack(changing); {
	case to != nil:
		steps = append(steps, goBack(s.Found, *to), Step{Action: Verify, Final: true})
	case s.failed() && s.current != nil && s.current.Atomic && s.rejected() && s.hasFailed():
		steps = append(steps, Step{Action: Uninstall})
	case s.whole():
		if !s.current.Adopted { // its manifest is the old owner's, and nothing to put the objects back to
			steps = append(steps, settle(s.Found, s.drift(), Scope{OwnOnly: s.Wanted.WarnOnly, SpareWanted: s.sparesWanted()})...)
		}
		final := s.current.Verified || s.wish.NoSoak || len(s.current.Edits) == 0 || !s.now.Before(s.soakEnd())
		switch {
		case changing && a.State != Unrecorded: // its own probes follow, and it may be the cure
		case s.hasFailed() && (s.failed() || isChange(a.Action)): // with nothing to go back to, it stays as it is until its cure comes
		case s.hasFailed() && s.wish.Goal == ToAdopt && !s.adopting(): // or its old failure would halt the adoptions elsewhere
		case len(steps) > 0 || !s.current.Probed || final && !s.current.Verified:
			steps = append(steps, Step{Action: Verify, Final: final})
		case !s.current.Verified:
			soakUntil = s.soakEnd()
		}
	}
	if len(steps) == 0 && !changing && (s.Owned || s.Status == nil) && a.State != Busy && s.stateIsStale() {
		steps = append(steps, Step{Action: UpdateState})
	}
	steps = append(steps, change...)
	for i := range steps {
		steps[i].Addon = s.Addon
	}
	return steps, edits, soakUntil
}

// settle returns the steps that make the live objects match the current revision.
func settle(f Found, drift []Change, scope Scope) (steps []Step) {
	current := f.Current()
	scope.Leftovers = !current.Probed && !current.Verified
	if len(drift) > 0 && !scope.OwnOnly || f.Leftovers && scope.Leftovers {
		steps = append(steps, Step{Addon: f.Addon, Action: Repair, Scope: scope})
	}
	if len(f.Entry.Restore) > 0 {
		steps = append(steps, Step{Addon: f.Addon, Action: Restore})
	}
	return steps
}

// mustGoBack returns the revision to roll back to, or nil. It is for a revision that was rejected
// or cut short, unless that is a Helm revision and the upgrade that follows will replace it anyway.
func (s situation) mustGoBack(changing bool) *record.Revision {
	if s.current == nil || s.Entry.Destroyed {
		return nil
	}
	again := s.retrying() && !s.releaseDiffers() && !s.objectsDiffer()
	if (s.hasFailed() && !again || !s.whole()) && (!changing || s.current.Sub > 0) {
		return s.fallback(*s.current)
	}
	return nil
}

// hasFailed tells whether the current revision is the one that was rejected.
func (s situation) hasFailed() bool {
	return s.Entry.Rejected.Covers(s.current.Fingerprint, s.current.Objects) && !s.current.Probed && !s.current.IsRollback()
}

// goBack returns the step that brings back an earlier revision. It takes a new Helm revision only if the release differs.
func goBack(f Found, to record.Revision) Step {
	next := record.Revision{
		Status: to.Status, Fingerprint: to.Fingerprint, Manifest: to.Manifest, SecretPaths: to.SecretPaths, Generated: to.Generated, Change: to.Change,
		Settings: to.Settings, ObjectSettings: to.ObjectSettings, Audit: record.Audit{Action: Rollback, ChartDigest: to.Audit.ChartDigest},
	}
	next.Status.Revision = f.Latest().Number + 1
	if hasRelease(f, to) {
		current := f.Current()
		next.Status.Revision, next.Sub, next.UID, next.Manifest = current.Status.Revision, current.Sub+1, current.UID, current.Manifest
	}
	return Step{Addon: f.Addon, Action: Rollback, To: &to, Revision: &next}
}

// hasRelease tells whether the deployed release is the same as a revision's.
func hasRelease(f Found, r record.Revision) bool {
	current := f.Current()
	return current != nil && f.Status.Status == deployed && current.Fingerprint == r.Fingerprint
}

// change returns the steps that write what the file wants, and the edits that they bring.
func (s situation) change(a Addon, waits bool) (steps []Step, edits record.Edits) {
	add := func(action Action, next *record.Revision) {
		steps = append(steps, Step{Action: action, Waits: waits, Revision: next})
		if next != nil && waits {
			next.Edits = s.editsTo(*next)
			edits = append(edits, next.Edits.Without(edits)...)
		}
	}
	// An adoption writes the release even if it is unchanged, unless only objects beside it are taken over.
	writesRelease := s.releaseDiffers() || a.Action == Adopt && !s.objectsDiffer()
	if writesRelease && waits && s.Triable {
		add(Try, s.nextRelease(a))
	}
	if a.Action == Adopt {
		add(Adopt, nil)
	}
	if writesRelease {
		action := Upgrade
		if s.Status == nil {
			action = Install
		}
		add(action, s.nextRelease(a))
	}
	switch {
	case s.objectsDiffer():
		add(Configure, s.nextObjects())
	case s.objectsUnrecorded():
		add(Configure, nil)
	}
	if a.State != Unrecorded {
		add(Verify, nil)
	}
	return steps, edits
}

// nextRelease is the revision that has the wanted release, and the objects as they are.
func (s situation) nextRelease(a Addon) *record.Revision {
	next := s.wanted
	next.Status.Revision, next.Objects, next.ObjectSettings = s.Latest().Number+1, "", nil
	if last := s.Entry.LastDeployed(); last != nil {
		next.ObjectSettings, next.Probes = last.ObjectSettings, s.unverifiedObjects()
	}
	next.Audit.Action, next.Audit.Waivers = a.Action, namesOf(s.Findings, func(f Finding) bool { return f.Waived })
	if s.wish.Goal == ToAdopt && s.adopting() {
		next.Audit.Action = Adopt
	}
	next.Atomic = next.Atomic && next.Audit.Action == Install
	return &next
}

// nextObjects is the revision that has the wanted objects too.
func (s situation) nextObjects() *record.Revision {
	next := s.wanted
	next.Status.Revision, next.Sub = s.Latest().Number+1, 1
	if !s.releaseDiffers() {
		next.Status.Revision, next.Sub, next.UID, next.Manifest = s.current.Status.Revision, s.current.Sub+1, s.current.UID, s.current.Manifest
		next.Generated = s.current.Generated
	}
	next.Undo, next.Atomic = &record.Undo{Copy: strconv.FormatInt(s.now.UnixNano(), 36), Objects: s.changedObjects()}, false
	for _, key := range slices.Sorted(maps.Keys(s.Wanted.Objects)) {
		if _, changed := next.Undo.Objects[key]; changed || slices.Contains(s.unverifiedObjects(), key) {
			next.Probes = append(next.Probes, key)
		}
	}
	next.Audit.Action = Configure
	return &next
}

// editsTo returns the edits from the last verified revision to next. Every change has at least one.
func (s situation) editsTo(next record.Revision) record.Edits {
	var base record.Edits
	if verified := s.Entry.LastVerified(); verified != nil {
		base = slices.Concat(verified.Settings, verified.ObjectSettings)
	}
	edits := s.shared(slices.Concat(next.Settings, next.ObjectSettings).Since(base))
	if len(edits) == 0 {
		return record.Edits{s.Wanted.Effect}
	}
	return edits
}

// passed returns what the last verified revision vouches for: the values that it has, and those that it or a recent one removed.
func (s situation) passed() record.Edits {
	verified := s.Entry.LastVerified()
	if verified == nil {
		return nil
	}
	settings := s.shared(slices.Concat(verified.Settings, verified.ObjectSettings))
	passed := append(settings, verified.Edits.Without(settings)...)
	for _, earlier := range s.Entry.Revisions {
		for _, edit := range earlier.Edits {
			if earlier.Verified && edit.IsRemoval() && !slices.ContainsFunc(passed, func(e record.Edit) bool { return e.Name() == edit.Name() }) {
				passed = append(passed, edit)
			}
		}
	}
	return passed
}

// shared spells the secrets among some settings as every cluster does. It changes its argument.
func (s situation) shared(settings record.Edits) record.Edits {
	for i, setting := range settings {
		if edit, ok := s.Wanted.Shared[setting]; ok {
			settings[i] = edit
		}
	}
	return settings
}

// Blamed returns the revision on which a step that found the add-on unhealthy has given its verdict, or nil.
// One that has been verified before, or that brings nothing new, is not to blame. Nor is
// the one that was there before a write which failed so early that it made no revision.
func Blamed(f Found, step Step) *record.Revision {
	switch current := f.Current(); {
	case step.Action == Try:
		return step.Revision
	case current == nil, step.Action == Restore, step.Revision != nil && step.Revision.Sub == 0 && current.Before(*step.Revision):
	case !current.Verified && !current.IsRollback() && len(current.Edits) > 0:
		return current
	}
	return nil
}

// Claim returns the entry with somebody else's latest revision, and the objects beside it, noted as this fleet's own.
func Claim(f Found) record.Entry {
	if f.Wanted != nil {
		taken := map[string]string{}
		for key := range f.Wanted.Objects {
			taken[key] = f.Entry.Objects[key]
		}
		f.Entry = f.Entry.Wrote(taken)
	}
	if f.Status == nil || f.Current() != nil {
		return f.Entry
	}
	serving := f.Status.Status == deployed
	claimed := record.Revision{Status: *f.Status, UID: f.Latest().UID, Adopted: true, Deployed: f.Latest().Created, Probed: serving, Verified: serving}
	claimed.Status.Status = ""
	return f.Entry.Without(f.Replaced).Intend(claimed)
}
