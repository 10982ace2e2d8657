package plan

import (
	"fmt"
	"slices"
	"time"

	"fleet/internal/record"
)

// planRollback undoes a change on request, and holds what it rolled back.
// Asked again, it finishes that rollback and goes no further back.
func planRollback(seen Observation, wish Wish) Cluster {
	owned := slices.DeleteFunc(slices.Clone(seen.Addons), func(f Found) bool { return f.Status == nil || !f.Owned })
	var c Cluster
	for _, f := range chooseRollback(owned, wish) {
		a := Addon{Key: f.Addon, Action: Rollback, latest: f.Latest().Number}
		to, obstacle := rollbackTarget(f, wish)
		if a.Blocked = obstacle; obstacle == "" {
			a.Reason, a.Steps = "back to revision "+to.Label(), rollbackSteps(seen, f, *to, wish)
		}
		if wish.Agreed != nil && !wish.Begun && a.has(Rollback) && a.latest != wish.Agreed.Addon(a.Key).latest {
			a.Blocked, a.Steps = "its release changed while this run was under way; run it again", nil
		}
		c.Addons = append(c.Addons, a)
	}
	// A run that installed one add-on and upgraded another has only the upgrade to undo.
	possible := slices.DeleteFunc(slices.Clone(c.Addons), func(a Addon) bool { return a.Blocked == nothingEarlier })
	switch {
	case len(possible) > 0:
		c.Addons = possible
	case len(owned) == 0 && wish.Run == "":
		c.Result, c.Reason = ResultBlocked, "this fleet has no release here to roll back"
	}
	return c
}

const nothingEarlier = "there is no earlier verified revision to go back to"

// chooseRollback returns the add-ons that the named run changed, or else the latest run or hand.
func chooseRollback(owned []Found, wish Wish) []Found {
	if len(owned) == 0 {
		return nil
	}
	run := wish.Run
	if run == "" {
		newest := slices.MaxFunc(owned, func(a, b Found) int { return lastChange(a).Deployed.Compare(lastChange(b).Deployed) })
		if run = lastChange(newest).Run; run == "" {
			return []Found{newest}
		}
	}
	return slices.DeleteFunc(slices.Clone(owned), func(f Found) bool {
		if wish.Run == "" {
			return lastChange(f).Run != run
		}
		return firstOfRun(f, run) == nil
	})
}

// lastChange returns the newest revision, fleet's or a hand's, that isn't one of fleet's rollbacks.
func lastChange(f Found) record.Revision {
	for _, h := range slices.Backward(f.Helm) {
		if !h.Own {
			return record.Revision{Status: record.ReleaseStatus{Revision: h.Number}, Deployed: h.Created.Add(time.Second)} // the API server rounds down
		}
		if r := f.Entry.Newest(func(r record.Revision) bool { return r.Status.Revision == h.Number && !r.IsRollback() }); r != nil {
			if r.Deployed.IsZero() {
				r.Deployed = r.Audit.At.Add(time.Second)
			}
			return *r
		}
	}
	return record.Revision{}
}

// firstOfRun returns the first revision that a run made, or nil.
func firstOfRun(f Found, run string) *record.Revision {
	i := slices.IndexFunc(f.Entry.Revisions, func(r record.Revision) bool { return r.Run == run && !r.IsRollback() })
	if i < 0 {
		return nil
	}
	return &f.Entry.Revisions[i]
}

// rollbackTarget returns the revision to go back to, or why there is none.
func rollbackTarget(f Found, wish Wish) (to *record.Revision, obstacle string) {
	last := lastChange(f)
	switch {
	case f.Unfinished() && f.Current() == nil:
		return nil, "somebody else's operation is under way"
	case wish.To != "":
		to = f.Entry.Newest(func(r record.Revision) bool { return r.Label() == wish.To && f.stored(r) && (r.Verified || r.Probed) })
		obstacle = fmt.Sprintf("revision %s is not one that fleet has verified and Helm still keeps; `fleet history` lists them", wish.To)
	case wish.Run != "" && last.Run != wish.Run:
		obstacle = fmt.Sprintf("revision %s was made after that run; to undo it too, name a revision with --to", last.Label())
	case last.Run != "":
		to, obstacle = f.fallback(*firstOfRun(f, last.Run)), nothingEarlier
	default:
		to, obstacle = f.fallback(last), nothingEarlier
	}
	if to != nil {
		return to, ""
	}
	return nil, obstacle
}

func rollbackSteps(seen Observation, f Found, to record.Revision, wish Wish) (steps []Step) {
	if seen.holdOn(f.Addon) == nil {
		steps = append(steps, Step{Addon: f.Addon, Action: Hold})
	}
	if f.Unfinished() {
		steps = append(steps, Step{Addon: f.Addon, Action: Clear})
	}
	verify := Step{Addon: f.Addon, Action: Verify, Final: true}
	current, last := f.Current(), lastChange(f)
	// A rollback abandons all that it leaves, so a later revision that still counts has yet to be undone.
	there := f.whole() && hasRelease(f, to) &&
		(!to.Before(*current) || current.IsRollback() && f.Entry.Newest(func(r record.Revision) bool {
			return to.Before(r) && r.Before(*current) && !r.IsRollback() && (r.Probed || r.Verified)
		}) == nil)
	switch {
	case wish.Halted:
		return nil
	case !there:
		back := goBack(f, to)
		if last.Fingerprint != to.Fingerprint {
			last.Objects = "" // the release is rejected whatever its objects
		}
		if last.Fingerprint != "" && (last.Fingerprint != to.Fingerprint || last.Objects != "") {
			back.Undone = &last
		}
		return append(steps, back, verify)
	case !current.Probed || len(f.Entry.Restore) > 0:
		return append(append(steps, settle(f, f.Drift, Scope{})...), verify)
	case seen.Stack.lags(f): // a run died between its probes and the state
		return append(steps, Step{Addon: f.Addon, Action: UpdateState})
	}
	return steps
}
