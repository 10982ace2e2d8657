package plan

import (
	"fmt"
	"slices"
)

// Trouble with an add-on that the whole cluster stands on holds back everything new there.
// Trouble with an Independent one holds back only what needs it.

// isClosed tells whether the cluster may have nothing new at all.
func isClosed(situations []situation, addons []Addon, wish Wish) bool {
	for i, s := range situations {
		if !s.Independent && addons[i].Blocked != "" {
			return true
		}
	}
	return wish.Halted
}

// bringsNews tells whether the add-on's action waits for what it needs. Putting back what was verified doesn't.
func (s situation) bringsNews(a Addon) bool {
	return isChange(a.Action) && a.Blocked == "" && a.Skipped == "" && a.State != Unrecorded && !s.known()
}

// unmetNeed says which of the add-ons before it keeps this one's change from being made, or "".
func (s situation) unmetNeed(earlier []Addon) string {
	for _, needed := range earlier {
		if !slices.Contains(s.Needs, needed.Key) {
			continue
		}
		switch tolerated := needed.State == Drifted && needed.Action == None; {
		case slices.Contains(s.wish.Failed, needed.Key):
			return "it needs " + needed.Key + ", which failed"
		case s.wish.Goal == ToAdopt: // both run already
		case needed.Blocked != "":
			return "it needs " + needed.Key + ", which is blocked"
		case needed.HeldBack != "", needed.Skipped != "" && !tolerated:
			return "it needs " + needed.Key + ", which is not in sync"
		}
	}
	return ""
}

// uncoveredNeed says which add-on is needed, isn't in sync, and won't be either since the run leaves it out. It may be "".
func (s situation) uncoveredNeed() string {
	for _, f := range s.seen.Needed {
		if !slices.Contains(s.Needs, f.Addon) {
			continue
		}
		if f.Problem != "" {
			return fmt.Sprintf("it needs %s, which can't be checked: %s", f.Addon, f.Problem)
		}
		needed := situationOf(f, s.seen, s.wish, s.now)
		switch state, action, _ := needed.state(); {
		case state == InSync, state == Unrecorded, state == Drifted && action == None, state == Unverified && needed.current.Probed:
		default:
			return fmt.Sprintf("it needs %s, which is %s; add --addon %[1]s", f.Addon, state)
		}
	}
	return ""
}
