package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDecide(t *testing.T) {
	status := func(status string) func(*Facts) { return func(f *Facts) { f.Release.Status = status } }
	changed := func(f *Facts) { f.Matches, f.Known = false, false }
	byHand := func(f *Facts) { f.Writer, f.Matches = "helm", false }
	drifted := func(f *Facts) { f.Drifted = true }
	unverified := func(f *Facts) { f.Verified, f.Known = false, false }
	rejected := func(f *Facts) { f.Rejected, f.Known, f.CanGoBack = true, false, true }
	gone := func(f *Facts) { f.Release = nil }
	foreign := func(f *Facts) { f.Owned, f.Known = false, false }

	for name, test := range map[string]struct {
		edits          []func(*Facts)
		state          State
		action, upkeep Action
	}{
		"as wanted":                             {nil, InSync, None, None},
		"never installed":                       {edits(gone, foreign), Absent, Install, None},
		"uninstalled by hand needs no wave":     {edits(gone), Absent, Install, Install},
		"a new value waits for its wave":        {edits(changed), Outdated, Upgrade, None},
		"but its drift doesn't":                 {edits(changed, drifted), Outdated, Upgrade, Repair},
		"upgraded by hand needs no wave":        {edits(byHand), Outdated, Upgrade, Upgrade},
		"unless the file has changed too":       {edits(byHand, changed), Outdated, Upgrade, None},
		"edited":                                {edits(drifted), Drifted, Repair, Repair},
		"soaking":                               {edits(unverified), Unverified, Verify, Verify},
		"stale stack":                           {edits(func(f *Facts) { f.Recorded = false }), Unrecorded, Record, Record},
		"a dry run taught something":            {edits(func(f *Facts) { f.Learned = true }), Unrecorded, Record, Record},
		"which a repair saves too":              {edits(drifted, func(f *Facts) { f.Learned = true }), Drifted, Repair, Repair},
		"a new issuer waits for its wave":       {edits(func(f *Facts) { f.ExtrasChanged = true }), Outdated, Configure, None},
		"an edited one doesn't":                 {edits(func(f *Facts) { f.ExtrasDrifted = true }), Drifted, Configure, Configure},
		"failed":                                {edits(status("failed"), unverified), Failed, Upgrade, None},
		"left pending":                          {edits(status("pending-upgrade"), unverified), Stuck, Upgrade, None},
		"pending under a living Lease":          {edits(status("pending-upgrade"), unverified, func(f *Facts) { f.LeaseHolder = "ci" }), Busy, Upgrade, None},
		"somebody's own helm upgrade":           {edits(status("pending-upgrade"), byHand), Busy, None, None},
		"somebody's release":                    {edits(byHand, foreign), Unmanaged, None, None},
		"somebody's objects":                    {edits(gone, foreign, func(f *Facts) { f.Conflict = "Service" }), Unmanaged, None, None},
		"killed between rejection and rollback": {edits(unverified, rejected), Unverified, Rollback, Rollback},
		"killed in the rollback":                {edits(status("pending-rollback"), changed, unverified, rejected), Stuck, Rollback, Rollback},
		"rolled back, and drifted since":        {edits(changed, rejected, drifted), Outdated, Upgrade, Repair},
	} {
		facts := Facts{Release: &ReleaseStatus{Status: "deployed"}, Owned: true, Matches: true, Known: true, Probed: true, Verified: true, Recorded: true}
		for _, edit := range test.edits {
			edit(&facts)
		}
		got := Decide(facts)
		assert.Equal(t, Decision{test.state, got.Reason, test.action, test.upkeep}, got, name)
	}
}

func edits(all ...func(*Facts)) []func(*Facts) { return all }

func TestWaveVerdict(t *testing.T) {
	for name, test := range map[string]struct {
		wave                  string
		outcomes              map[string]Outcome
		failures, maxFailures int
		verdict               Outcome
	}{
		"all verified":                     {"canary", map[string]Outcome{"a": Passed}, 0, 0, Passed},
		"an unreachable one costs nothing": {"canary", map[string]Outcome{"a": Passed, "b": Unchecked}, 0, 0, Passed},
		"none could be checked":            {"canary", map[string]Outcome{"b": Unchecked}, 0, 0, Unchecked},
		"which only a named wave minds":    {"", map[string]Outcome{"b": Unchecked}, 0, 0, Passed},
		"soaking":                          {"canary", map[string]Outcome{"a": Passed, "b": Waiting}, 0, 0, Waiting},
		"a failure":                        {"canary", map[string]Outcome{"a": Waiting, "b": Rejected}, 1, 0, Rejected},
		"within the budget":                {"canary", map[string]Outcome{"a": Passed, "b": Rejected}, 1, 1, Passed},
		"with earlier waves' failures":     {"early", map[string]Outcome{"a": Passed, "b": Rejected}, 2, 1, Rejected},
		"the only canary failed":           {"canary", map[string]Outcome{"b": Rejected}, 1, 5, Unchecked},
	} {
		verdict, reason := WaveVerdict(test.wave, test.outcomes, test.failures, test.maxFailures)
		assert.Equal(t, test.verdict, verdict, name)
		assert.Equal(t, verdict == Passed, reason == "", name)
	}
}
