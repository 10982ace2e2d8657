package plan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"fleet/internal/record"
)

// absent is an add-on that is yet to be installed.
func absent(key string, needs ...string) Found {
	return Found{Addon: key, Independent: key != "dns", Needs: needs, Wanted: &Wanted{VersionChosen: true, Revision: revisionOf(0, key)}}
}

func TestTroubleHoldsBackWhatNeedsIt(t *testing.T) {
	const dns, base = 0, 1
	block := []Finding{{Name: "any", Severity: Block}}
	for name, row := range map[string]struct {
		given          func(*Observation, *Wish)
		installs, says string
	}{
		"no trouble":        {func(*Observation, *Wish) {}, "dns base app top lone", ""},
		"a finding":         {func(o *Observation, _ *Wish) { o.Addons[base].Findings = block }, "dns lone", "it needs base, which is blocked"},
		"a failure":         {func(_ *Observation, w *Wish) { w.Failed = []string{"base"} }, "dns lone", "it needs base, which failed"},
		"a hold":            {func(o *Observation, _ *Wish) { o.Holds = []record.Hold{{Addon: "base"}} }, "dns lone", "it needs base, which is not in sync"},
		"no chart":          {func(o *Observation, _ *Wish) { o.Addons[base].Wanted, o.Addons[base].Problem = nil, "gone" }, "dns lone", "which is blocked"},
		"a built-in add-on": {func(o *Observation, _ *Wish) { o.Addons[dns].Findings = block }, "", ""},
		"one that is left out": {
			func(o *Observation, _ *Wish) { o.Needed, o.Addons = o.Addons[base:base+1], o.Addons[base+1:] }, "lone", "it needs base, which is absent; add --addon base",
		},
	} {
		t.Run(name, func(t *testing.T) {
			seen := Observation{Addons: []Found{absent("dns"), absent("base"), absent("app", "base"), absent("top", "app"), absent("lone")}}
			var wish Wish
			row.given(&seen, &wish)
			planned := ForCluster(seen, wish, noon)
			var installs []string
			for _, step := range planned.Steps(true) {
				if step.Action == Install {
					installs = append(installs, step.Addon)
				}
			}
			assert.Equal(t, row.installs, strings.Join(installs, " "))
			assert.Contains(t, planned.Addon("app").HeldBack+planned.Addon("app").Blocked, row.says)
		})
	}
}

func TestAPruneDeletesNoMoreThanWasAgreed(t *testing.T) {
	left := func(names ...string) Observation {
		f := Found{Addon: "app"}
		for _, name := range names {
			f.LeftBehind = append(f.LeftBehind, Change{Op: Delete, Kind: "ConfigMap", Name: name})
		}
		return Observation{Addons: []Found{f}}
	}
	agreed := ForCluster(left("a", "b"), Wish{Goal: ToPrune}, noon)
	wish := Wish{Goal: ToPrune, Agreed: &agreed}
	assert.Equal(t, "prune", words(ForCluster(left("a"), wish, noon)))
	assert.Equal(t, ResultBlocked, ForCluster(left("a", "c"), wish, noon).Result)
	assert.Equal(t, ResultUnchanged, ForCluster(left(), wish, noon).Result)
}
