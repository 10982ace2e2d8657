package plan

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"fleet/internal/record"
)

var (
	image    = record.Edits{"dns image=2"}
	replicas = record.Edits{"dns replicas=3"}
)

// rollout is s in staging, and c as the canary of a prod whose other clusters are 1 to 9. All wait for a new image.
type rollout struct{ Fleet }

func newRollout() *rollout {
	r := &rollout{Fleet{Concurrency: 8, Started: noon, Environments: map[string]Environment{
		"staging": {MaxInFlight: 8}, "prod": {MaxInFlight: 8, After: []string{"staging"}},
	}}}
	for _, name := range strings.Split("sc123456789", "") {
		wave := map[string]Wave{"s": {Env: "staging"}, "c": {Env: "prod", Name: "canary"}}[name]
		if wave.Env == "" {
			wave = Wave{Env: "prod", Index: 1}
		}
		r.Members = append(r.Members, Member{Name: name, Wave: wave, Role: Mine, Standing: Standing{Outcome: record.Waiting, Edits: image}})
	}
	return r
}

func (r *rollout) each(names string, change func(*Member)) {
	for i := range r.Members {
		if strings.Contains(names, r.Members[i].Name) {
			change(&r.Members[i])
		}
	}
}

func (r *rollout) pass(names string) {
	r.each(names, func(m *Member) {
		m.Standing, m.Progress = Standing{Outcome: record.Passed, Passed: m.Standing.Edits}, Succeeded
	})
}

func (r *rollout) leaveOut(names string, role Role) {
	r.each(names, func(m *Member) { m.Role, m.Standing, m.Wants = role, Standing{}, map[string]string{"dns": "wanted"} })
}

func (r *rollout) offline(names string) {
	r.each(names, func(m *Member) { m.Standing, m.Unread = Standing{Outcome: record.Unchecked}, true })
}

func (r *rollout) alert(names string, stage record.Stage, edits record.Edits) {
	r.each(names, func(m *Member) {
		m.Alerts = record.Alerts{"dns": {Stage: stage, Edits: edits, Tried: edits, Change: "wanted", At: noon.Add(-time.Minute)}}
		m.Wants = map[string]string{"dns": "wanted"}
	})
}

func TestRolloutRules(t *testing.T) {
	for name, row := range map[string]struct {
		given func(*rollout)
		// starts are the clusters that get their turn. Reason is why cluster 9 doesn't.
		starts, reason string
		blocked        bool
	}{
		"one at the start":      {func(*rollout) {}, "s", "waiting for staging", false},
		"then the canary":       {func(r *rollout) { r.pass("s") }, "c", "wave canary", false},
		"then four for each":    {func(r *rollout) { r.leaveOut("s", Outside); r.pass("c") }, "1234", "under way", true},
		"up to --concurrency":   {func(r *rollout) { r.pass("sc1"); r.Concurrency = 3 }, "234", "under way", true},
		"and up to maxInFlight": {func(r *rollout) { r.pass("sc"); r.Environments["prod"] = Environment{MaxInFlight: 2} }, "12", "under way", true},
		"a pass vouches only for its own edits": {func(r *rollout) {
			r.pass("sc")
			r.each("123456789", func(m *Member) { m.Standing.Edits = slices.Concat(image, replicas) })
		}, "1", "under way on 1", true},
		"a staging that hasn't had the change holds nothing back": {func(r *rollout) { r.leaveOut("s", Outside) }, "c", "wave canary", false},
		"a rejection holds back a run that doesn't select it": {
			func(r *rollout) { r.leaveOut("s", Outside); r.alert("s", record.Failed, image) }, "", "dns image failed on s", true,
		},
		"and one that can't reach it": {func(r *rollout) { r.offline("s"); r.alert("s", record.Failed, image) }, "", "failed on s", true},
		"but not another change":      {func(r *rollout) { r.leaveOut("s", Outside); r.alert("s", record.Failed, replicas) }, "c", "wave canary", false},
		"nor a retry": {
			func(r *rollout) { r.leaveOut("s", Outside); r.alert("s", record.Failed, image); r.Retry = true }, "c", "wave canary", false,
		},
		"a change that passed staging and failed on the canary": {
			func(r *rollout) { r.pass("s"); r.leaveOut("c", Outside); r.alert("c", record.Failed, image) }, "", "failed on c", true,
		},
		"failures within the budget": {func(r *rollout) {
			r.pass("sc")
			r.each("1", func(m *Member) { m.Standing, m.Progress = Standing{Outcome: record.Rejected}, Faulted })
			r.alert("1", record.Failed, image)
			r.Environments["prod"] = Environment{MaxFailures: 1, MaxInFlight: 2}
		}, "23", "under way", true},
		"an unverified write holds back its own wave too": {
			func(r *rollout) { r.pass("sc"); r.offline("1"); r.alert("1", record.Writing, image) }, "", "not verified there", true,
		},
		"a soak holds back what is behind it": {
			func(r *rollout) { r.leaveOut("s", Outside); r.alert("s", record.Soaking, image) }, "", "soaking on s", true,
		},
		"a lost cluster halts whatever the budget": {func(r *rollout) {
			r.pass("sc")
			r.each("1", func(m *Member) { m.Standing, m.Progress = Standing{Outcome: record.Waiting}, Lost })
			r.Environments["prod"] = Environment{MaxFailures: 5, MaxInFlight: 8}
		}, "", "could not be verified", false},
		"a named wave needs a cluster that passed": {func(r *rollout) { r.pass("s"); r.offline("c") }, "", "could be checked", false},
		"and so does staging":                      {func(r *rollout) { r.offline("s") }, "", "waiting for staging: none", false},
		"a slow cluster doesn't hold up its own wave": {func(r *rollout) {
			r.pass("sc")
			r.each("1", func(m *Member) { m.Standing, m.Activity = Standing{}, Reading })
			r.Concurrency = 2
		}, "23", "under way", true},
		"another shard's first cluster counts": {
			func(r *rollout) {
				r.leaveOut("sc", Outside)
				r.leaveOut("1", OtherShard)
				r.alert("1", record.Writing, image)
			}, "", "under way on 1", true,
		},
		"another shard's note on a secret's old value passes no wave": {func(r *rollout) {
			r.leaveOut("s", Outside)
			r.leaveOut("c", OtherShard)
			r.each("c", func(m *Member) {
				m.Notes = record.Notes{"dns": {Change: "wanted", Outcome: record.Passed, Passed: record.Edits{"dns token=*old"}}}
			})
			r.each("123456789", func(m *Member) { m.Standing.Edits = record.Edits{"dns token=*new"} })
		}, "", "not verified yet on c", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRollout()
			row.given(r)
			moves, starts := ForFleet(r.Fleet, noon), ""
			for _, start := range moves.Starts {
				starts += start.Cluster
			}
			assert.Equal(t, row.starts, starts)
			assert.Contains(t, moves.Waits["9"].Reason, row.reason)
			assert.Equal(t, row.blocked, moves.Waits["9"].Blocked)
		})
	}
}
