package plan

import "slices"

// planPrune deletes the objects that have left the file, those of the last add-on first.
func planPrune(seen Observation, wish Wish) Cluster {
	var c Cluster
	for _, f := range slices.Backward(seen.Addons) {
		if len(f.LeftBehind) == 0 {
			continue
		}
		a := Addon{Key: f.Addon, Action: Prune, Changes: f.LeftBehind}
		a.Findings, a.Blocked = weighLosses(f.Findings, wish)
		switch hold := seen.holdOn(f.Addon); {
		case hold != nil:
			a.Skipped, a.Blocked = HeldReason(*hold), ""
		case wish.Agreed != nil && slices.ContainsFunc(a.Changes, func(doomed Change) bool { return !wish.Agreed.Addon(a.Key).deletes(doomed) }):
			a.Blocked = "its objects changed while this run was under way; run it again"
		case a.Blocked == "":
			a.Steps = []Step{{Addon: f.Addon, Action: Prune}}
		}
		c.Addons = append(c.Addons, a)
	}
	return c
}

func (a Addon) deletes(object Change) bool {
	return slices.ContainsFunc(a.Changes, func(c Change) bool {
		return c.Kind == object.Kind && c.Namespace == object.Namespace && c.Name == object.Name
	})
}
