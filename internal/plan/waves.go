package plan

import (
	"cmp"
	"slices"
	"strings"

	"fleet/internal/record"
)

func (w Wave) String() string {
	if w.Name == "" {
		return cmp.Or(w.Env, "the fleet")
	}
	return strings.TrimPrefix(w.Env+", wave "+w.Name, ", ")
}

// isBehind tells whether wave a goes after wave b.
func (f Fleet) isBehind(a, b Wave) bool {
	return a.Env == b.Env && a.Index > b.Index || slices.Contains(f.Environments[a.Env].After, b.Env)
}

// waves knows how the selected clusters of each wave stand.
type waves struct {
	Fleet
	order []Wave
	by    map[Wave]map[record.Outcome][]*Member
	// obstacles remembers the answers of ahead.
	obstacles map[Wave]*Wait
}

func newWaves(f Fleet) *waves {
	secrets := map[string]record.Edit{}
	for _, m := range f.Members {
		for _, edit := range m.Standing.Edits {
			if edit.IsSecret() {
				secrets[edit.Name()] = edit
			}
		}
	}
	w := &waves{Fleet: f, by: map[Wave]map[record.Outcome][]*Member{}, obstacles: map[Wave]*Wait{}}
	for i := range f.Members {
		m := &f.Members[i]
		if m.Role == Outside {
			continue
		}
		if w.by[m.Wave] == nil {
			w.order, w.by[m.Wave] = append(w.order, m.Wave), map[record.Outcome][]*Member{}
		}
		outcome := w.outcome(m, secrets)
		w.by[m.Wave][outcome] = append(w.by[m.Wave][outcome], m)
	}
	return w
}

// outcome is what a cluster means for its wave. Secrets has this run's new secret values, by name.
func (w *waves) outcome(m *Member, secrets map[string]record.Edit) record.Outcome {
	switch {
	case m.Activity != Idle:
		return record.Waiting
	case m.Role != OtherShard:
		return m.Standing.Outcome
	}
	worst := record.Passed
	for addon, wanted := range m.Wants {
		note := m.Notes[addon]
		// A note on another change, or on a secret's old value, is from before the other shard saw this one.
		outdated := note.Change != wanted || note.Adoption && !w.Adoption || note.Outcome == record.Passed && slices.ContainsFunc(note.Passed, func(e record.Edit) bool {
			newer, changing := secrets[e.Name()]
			return changing && e.IsSecret() && !slices.Contains(note.Passed, newer)
		})
		if outdated {
			note.Outcome = record.Waiting
		}
		worst = record.Worse(worst, note.Outcome)
	}
	return worst
}

// ahead returns why a wave must wait for those before it, or nil.
func (w *waves) ahead(wave Wave) *Wait {
	wait, known := w.obstacles[wave]
	if known {
		return wait
	}
	for _, earlier := range w.order {
		if !w.isBehind(wave, earlier) {
			continue
		}
		reason, poll := w.verdict(earlier)
		if reason == "" && earlier.Env != wave.Env && !w.anyPassed(earlier.Env) {
			reason, earlier = noneChecked, Wave{Env: earlier.Env}
		}
		if reason != "" {
			wait = &Wait{Reason: "waiting for " + earlier.String() + ": " + reason, Poll: poll && !w.Scheduled, Blocked: w.OneWave}
			break
		}
	}
	w.obstacles[wave] = wait
	return wait
}

const noneChecked = "none of its clusters could be checked"

// verdict says why a wave hasn't passed, or "". Poll tells that another shard may yet change that.
func (w *waves) verdict(wave Wave) (reason string, poll bool) {
	by := w.by[wave]
	switch waiting := by[record.Waiting]; {
	case len(waiting) > 0:
		return "the change is not verified yet on " + Some(namesOfMembers(waiting)),
			!slices.ContainsFunc(waiting, func(m *Member) bool { return m.Role != OtherShard })
	case wave.Name == "" || len(by[record.Passed]) > 0:
		return "", false
	case len(by[record.Rejected]) > 0:
		return "the change failed on " + Some(namesOfMembers(by[record.Rejected])), false
	}
	return noneChecked, false
}

// anyPassed tells whether one of an environment's clusters has passed, or still may.
func (w *waves) anyPassed(env string) bool {
	return slices.ContainsFunc(w.order, func(wave Wave) bool {
		return wave.Env == env && len(w.by[wave][record.Passed])+len(w.by[wave][record.Waiting]) > 0
	})
}

// Verdicts says for each wave why it hasn't passed, or "" if it has.
func Verdicts(f Fleet) map[Wave]string {
	w, verdicts := newWaves(f), map[Wave]string{}
	for _, wave := range w.order {
		verdicts[wave], _ = w.verdict(wave)
		if failed := w.by[wave][record.Rejected]; len(failed) > f.Environments[wave.Env].MaxFailures {
			verdicts[wave] = "the change failed on " + Some(namesOfMembers(failed))
		}
	}
	return verdicts
}

func namesOfMembers(members []*Member) []string {
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.Name
	}
	return names
}
