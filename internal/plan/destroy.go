package plan

import (
	"slices"
	"strings"
)

// planDestroy uninstalls this fleet's releases, last installed first, and removes a stack that has none left.
// It does all of that or none.
func planDestroy(seen Observation, wish Wish) Cluster {
	var c Cluster
	stale, others := seen.Stack.Interrupted, len(seen.Stack.Releases)
	for _, f := range slices.Backward(seen.Addons) {
		if _, inStack := seen.Stack.Releases[f.Addon]; inStack {
			others--
		}
		stale = stale || !seen.Stack.Agrees(f.Addon, nil)
		switch {
		case f.Status != nil && !f.Owned:
			c.Addons = append(c.Addons, Addon{Key: f.Addon, State: Unmanaged, Skipped: "the release is not this fleet's"})
		case f.Status != nil || len(f.Entry.Revisions) > 0:
			if hold := seen.holdOn(f.Addon); hold != nil {
				return Cluster{Result: ResultSkipped, Reason: f.Addon + ": " + HeldReason(*hold)}
			}
			c.Addons = append(c.Addons, planUninstall(f, wish))
		}
	}
	if slices.ContainsFunc(c.Addons, func(a Addon) bool { return a.Blocked != "" }) {
		for i := range c.Addons {
			c.Addons[i].Steps = nil
		}
		return c
	}
	c.RemoveStack = others == 0
	// A destroy that was cut short may have left only the stack.
	c.Work = seen.Stack.ClusterID != "" && (stale || c.RemoveStack)
	return c
}

func planUninstall(f Found, wish Wish) Addon {
	a := Addon{Key: f.Addon, Action: Uninstall, Changes: f.Changes, Steps: []Step{{Addon: f.Addon, Action: Uninstall}}}
	a.Findings, a.Blocked = weighLosses(f.Findings, wish)
	switch {
	case f.Unfinished() && f.Current() == nil:
		a.Blocked = "somebody else's operation is under way"
	case len(f.NeededBy) > 0:
		a.Blocked = "it is needed by " + Some(f.NeededBy) + "; destroy that too, or take it out of `needs`"
	}
	return a
}

// weighLosses waives the findings that the user has accepted with a flag, and says which others stand in the way.
func weighLosses(findings []Finding, wish Wish) (weighed []Finding, obstacle string) {
	var obstacles []string
	for _, finding := range findings {
		if loss, ok := wish.Losses[finding.Name]; ok {
			finding.Fix, finding.Waived = "pass "+loss.Flag+" if that is what you want", loss.Accepted
		}
		if weighed = append(weighed, finding); finding.Blocks() {
			obstacles = append(obstacles, finding.Cause+"; "+finding.Fix)
		}
	}
	return weighed, strings.Join(obstacles, "; ")
}
