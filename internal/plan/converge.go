package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"fleet/internal/record"
)

// PlainVersion is the chart version of a revision that an adoption made of plain objects.
const PlainVersion = "0.0.0-adopted"

// situation is one enabled add-on, with all that bears on its plan.
type situation struct {
	Found
	seen    Observation
	wish    Wish
	now     time.Time
	current *record.Revision
	wanted  record.Revision
}

func situationOf(f Found, seen Observation, wish Wish, now time.Time) situation {
	return situation{f, seen, wish, now, f.Current(), f.Wanted.Revision}
}

// failed tells whether one of the add-on's steps has failed in this visit.
func (s situation) failed() bool { return slices.Contains(s.wish.Failed, s.Addon) }

// planConvergence names each add-on's state and what stands in its way, and only then gives it steps.
func planConvergence(seen Observation, wish Wish, now time.Time) []Addon {
	var situations []situation
	var addons []Addon
	for _, f := range seen.Addons {
		if f.Problem != "" {
			situations, addons = append(situations, situation{Found: f}), append(addons, Addon{Key: f.Addon, State: Unknown, Blocked: f.Problem})
		} else if f.Wanted != nil {
			s := situationOf(f, seen, wish, now)
			situations, addons = append(situations, s), append(addons, s.assess())
		}
	}
	closed, departed := isClosed(situations, addons, wish), false
	for i, s := range situations {
		a := &addons[i]
		if s.Problem != "" {
			continue
		}
		if s.bringsNews(*a) {
			a.HeldBack = s.unmetNeed(addons[:i])
		}
		if open := !closed && a.HeldBack == ""; a.Skipped == "" && (!wish.Halted || s.failed()) {
			a.Steps, a.Edits, a.soakUntil = s.steps(*a, open)
			if s.whole() && !s.current.Verified && !a.has(Rollback) && (!a.soakUntil.IsZero() || a.probesAtOnce()) {
				a.verifies = s.current.Edits
			}
		}
		if reason := departure(s.Found, *a, wish); reason != "" {
			a.Blocked, departed = reason, true
		}
	}
	for i := range addons {
		if departed {
			addons[i].Steps, addons[i].Edits, addons[i].soakUntil = nil, nil, time.Time{}
		}
	}
	return addons
}

func (s situation) assess() Addon {
	a := Addon{Key: s.Addon, Drift: s.drift(), latest: s.Latest().Number, passed: s.passed()}
	a.State, a.Action, a.Reason = s.state()
	if s.wish.Goal == ToAdopt && isChange(a.Action) && a.Action != Adopt && !s.adopting() && s.obstacle(a) == "" {
		a.Action, a.Reason = None, "there is nothing to adopt; `fleet up` does the rest"
	}
	if isChange(a.Action) {
		a.Changes, a.Findings = s.Changes, s.Findings
	}
	a.rejected = s.rejected() && (isChange(a.Action) || s.current != nil && !s.current.Probed)

	if a.Blocked = s.obstacle(a); s.bringsNews(a) {
		a.Blocked = s.uncoveredNeed()
	}
	if a.Skipped = s.excuse(a); a.Skipped != "" && !a.rejected {
		a.Blocked = ""
	}
	switch {
	case s.Health == nil:
	case a.State == Failed || a.State == Stuck:
		a.ailment = a.Reason
	case s.Health.Replicas > 0 && s.Health.Ready == 0 && s.Wanted.Awaited:
		a.ailment = "no replica is ready"
	}
	return a
}

// state names the first thing that is wrong, and what would put it right.
func (s situation) state() (State, Action, string) {
	release, writer := s.Status, cmp.Or(s.Latest().Writer, "someone else")
	takeOver := None
	if s.wish.Goal == ToAdopt {
		takeOver = Adopt
	}
	switch {
	case s.Unfinished() && s.current == nil:
		return Busy, None, fmt.Sprintf("revision %d is %s by %s; if that is dead, clear it with `kubectl -n %s delete secret sh.helm.release.v1.%s.v%[1]d`",
			release.Revision, release.Status, writer, release.Namespace, release.Name)
	case release != nil && !s.Owned:
		return Unmanaged, takeOver, fmt.Sprintf("the Helm release %s/%s is not this fleet's", release.Namespace, release.Name)
	case s.Unfinished() && s.seen.LeaseHolder != "":
		return Busy, Upgrade, "another run of fleet (" + s.seen.LeaseHolder + ") is changing it"
	case s.Conflict != "":
		return Unmanaged, takeOver, s.Conflict
	case s.Unfinished():
		return Stuck, Upgrade, fmt.Sprintf("a run died and left revision %d %s", release.Revision, release.Status)
	case release == nil && s.Unadoptable != "":
		return Unmanaged, None, "it runs under other names"
	case release == nil && s.Owned:
		return Absent, Install, "the release was uninstalled by hand"
	case release == nil:
		return Absent, Install, ""
	case release.Status != deployed:
		return Failed, Upgrade, fmt.Sprintf("revision %d is %s", release.Revision, release.Status)
	case s.current == nil:
		return Outdated, Upgrade, fmt.Sprintf("revision %d was made by hand (%s)", release.Revision, writer)
	case s.releaseDiffers():
		return Outdated, Upgrade, "the chart, values or options differ"
	case s.objectsDiffer():
		return Outdated, Configure, "the objects that go beside the release differ"
	case len(s.Drift) > 0 && !s.Wanted.WarnOnly:
		return Drifted, Repair, "live objects were edited or deleted"
	case !s.current.Probed:
		return Unverified, Verify, "its probes haven't passed"
	case !s.current.Verified:
		return Unverified, Verify, "it soaks until " + stamp(s.soakEnd()) + ", and is then probed again"
	case s.objectsUnrecorded():
		return Unrecorded, Configure, "the stack lacks the objects that go beside the release"
	case s.stateIsStale():
		return Unrecorded, UpdateState, "the stack or the record is missing, stale or locked"
	case len(s.Drift) > 0:
		return Drifted, None, ""
	}
	return InSync, None, ""
}

// obstacle says why the add-on's action can't be taken, or "".
func (s situation) obstacle(a Addon) string {
	wanted, installed := s.wanted.Status, s.Status
	if last := s.Entry.LastDeployed(); last != nil && s.current == nil {
		installed = &last.Status
	}
	switch {
	case s.Status != nil && (s.Status.Name != wanted.Name || s.Status.Namespace != wanted.Namespace):
		return fmt.Sprintf("the release is %s/%s and the file now says %s/%s, which would delete it and install another; "+
			"change helmOptions back, or first run `fleet destroy --addon %s`", s.Status.Namespace, s.Status.Name, wanted.Namespace, wanted.Name, s.Addon)
	case a.State == Busy && a.Action == None:
		return a.Reason
	case s.Clash != "" && (isChange(a.Action) || a.State == Unmanaged):
		return s.Clash
	case a.State == Unmanaged && s.Unadoptable != "":
		return s.Unadoptable
	case a.State == Unmanaged && a.Action != Adopt:
		return a.Reason + "; `fleet adopt` can take it over"
	case a.rejected && (isChange(a.Action) || s.mustGoBack(false) != nil):
		return "this change was rejected here (" + s.Entry.Rejected.Reason + "); change the file, or pass --retry"
	case !isChange(a.Action):
		return ""
	case s.Status == nil && len(s.Helm) > 0 && s.Wanted.KeepsHistory:
		return "Helm keeps the history of an uninstalled release of this name, and helmOptions.replace is false"
	case installed != nil && installed.Version != wanted.Version && installed.Version != PlainVersion && !s.Wanted.VersionChosen:
		return fmt.Sprintf("chart %s is installed, and fleet doesn't move it to its default, %s, by itself; "+
			"set helmOptions.version to the one that you want", installed.Version, wanted.Version)
	}
	return Obstacle(s.Findings)
}

// excuse says why the user wants the add-on left alone, or "".
func (s situation) excuse(a Addon) string {
	byHand := a.State == Drifted || s.current == nil && isChange(a.Action) && s.known()
	switch hold := s.seen.holdOn(s.Addon); {
	case hold != nil && (a.State != InSync || a.Blocked != ""):
		return HeldReason(*hold)
	case s.wish.Scheduled && s.Entry.Destroyed && isChange(a.Action):
		return "`fleet destroy` removed it; `fleet up` installs it again"
	case s.Wanted.WarnOnly && byHand:
		return "it was changed by hand, and drift.mode is warn"
	}
	return ""
}

func (s situation) releaseDiffers() bool {
	return s.current == nil || s.Status.Status != deployed || s.current.Fingerprint != s.wanted.Fingerprint
}

func (s situation) objectsDiffer() bool {
	// An object that left the file before it passed takes a revision too, or it would be probed for ever.
	return len(s.changedObjects()) > 0 || s.current != nil && s.current.Sub > 0 && !s.whole() ||
		slices.ContainsFunc(s.unverifiedObjects(), func(key string) bool { return s.Wanted.Objects[key] == "" })
}

// unverifiedObjects returns the keys of the objects that have been written, and have yet to pass.
func (s situation) unverifiedObjects() []string {
	if last := s.Entry.LastDeployed(); last != nil && !last.Verified {
		return last.Probes
	}
	return nil
}

// changedObjects returns, for each object that must be written, the fingerprint that it has once any rollback has ended.
func (s situation) changedObjects() (before map[string]string) {
	have := s.Entry.Restored().Objects
	for key, fingerprint := range s.Wanted.Objects {
		if have[key] == fingerprint {
			continue
		}
		if before == nil {
			before = map[string]string{}
		}
		before[key] = have[key]
	}
	return before
}

func (s situation) objectsUnrecorded() bool {
	for key := range s.Wanted.Objects {
		if !s.seen.Stack.Objects[StackObject{s.Addon, key}] {
			return true
		}
	}
	return false
}

func (s situation) stateIsStale() bool { return s.Unsaved || s.seen.Stack.lags(s.Found) }

// lags tells whether the stack says something else of an add-on than the cluster does.
func (s Stack) lags(f Found) bool {
	return s.Interrupted || !s.Agrees(f.Addon, f.Status) || !s.Alerts[f.Addon].Equal(f.Entry.Alert())
}

// retrying tells whether a rejection is set aside. A first install has nothing to lose, so `fleet up` always tries it again.
func (s situation) retrying() bool {
	waived := s.Wanted != nil && s.Entry.Rejected.IsWaivedBy(s.Wanted.Allow)
	return !s.failed() && (s.wish.Retry || waived || s.wish.Goal == ToAdopt || !s.wish.Scheduled && s.Entry.LastVerified() == nil)
}

// rejected tells whether the file wants what has failed here, and is not to be tried again.
func (s situation) rejected() bool {
	return !s.retrying() && s.Entry.Rejected.Covers(s.wanted.Fingerprint, s.wanted.Objects)
}

// known tells whether the file wants just what was last verified here. Putting that back is no change to roll out.
func (s situation) known() bool {
	verified := s.Entry.LastVerified()
	return verified != nil && verified.Fingerprint == s.wanted.Fingerprint && !s.objectsDiffer() && !s.Entry.Destroyed && s.Conflict == ""
}

// adopting tells whether an adoption is under way, in this run or since an earlier one.
func (s situation) adopting() bool {
	return s.Entry.HalfAdopted() || s.wish.Begun && s.wish.Agreed != nil && s.wish.Agreed.Addon(s.Addon).Action == Adopt
}

// sparesWanted keeps a fix that was made by hand, and then put in the file, from being undone in between.
func (s situation) sparesWanted() bool { return s.releaseDiffers() && !s.rejected() }

func (s situation) drift() []Change {
	if s.sparesWanted() {
		return s.DriftBeyondChange
	}
	return s.Drift
}

func (s situation) soakEnd() time.Time { return s.current.Deployed.Add(s.wish.Soak) }
