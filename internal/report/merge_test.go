package report

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/plan"
)

func shard(index, count int, clusters ...string) *Report {
	r := quietFleet("up", 0)
	r.Shard = &Shard{Index: index, Count: count}
	r.Clusters = each(clusters, func(name string) Cluster { return Cluster{Name: name, Result: plan.ResultChanged} })
	return r
}

func TestMergeJoinsShardsAndDelegates(t *testing.T) {
	one, two, delegate := shard(1, 2, "c", "a"), shard(2, 2, "b"), shard(0, 0, "edge")
	one.Clusters = append(one.Clusters, Cluster{Name: "edge", Result: plan.ResultSkipped, Delegated: true})
	two.Clusters = append(two.Clusters, Cluster{Name: "far", Result: plan.ResultSkipped, Delegated: true})
	delegate.Shard, delegate.Delegate = nil, []string{"edge"}
	two.Started = noon.Add(10 * time.Second)
	one.Warnings, two.Warnings = []string{"same"}, []string{"same"}
	one.Waves = []WaveRun{{Name: "canary", Started: noon, Ended: noon.Add(time.Second), Passed: true}}
	two.Waves = []WaveRun{{Name: "canary", Started: two.Started, Ended: noon.Add(time.Minute), Reason: "b failed"}}

	for _, order := range [][]*Report{{one, two, delegate}, {delegate, two, one}} {
		merged, err := Merge(order)
		require.NoError(t, err)
		assert.Equal(t, []string{"a changed", "b changed", "c changed", "edge changed", "far skipped"},
			each(merged.Clusters, func(c Cluster) string { return c.Name + " " + string(c.Result) }))
		assert.Nil(t, merged.Shard)
		assert.Equal(t, noon, merged.Started)
		assert.InDelta(t, 14.2, merged.Seconds, 0.001)
		assert.Equal(t, []string{"same"}, merged.Warnings)
		assert.Equal(t, []WaveRun{{Name: "canary", Started: noon, Ended: noon.Add(time.Minute), Reason: "b failed"}}, merged.Waves)
	}
}

func TestOneWholeReportPassesThrough(t *testing.T) {
	for _, r := range []*Report{quietFleet("up", 2), shard(1, 1, "a")} {
		merged, err := Merge([]*Report{r})
		require.NoError(t, err)
		assert.Same(t, r, merged)
	}
}

func TestMergeRefuses(t *testing.T) {
	other := quietFleet("up", 0)
	other.Fleet = "other"
	for want, reports := range map[string][]*Report{
		"no report":                   nil,
		"shard 2/3 is missing":        {shard(1, 3), shard(3, 3)},
		"shards 1/3, 3/3 are missing": {shard(2, 3)},
		"more are missing":            {shard(1, math.MaxInt)},
		"shard 1/2 is given twice":    {shard(1, 2), shard(1, 2)},
		"not of a run in 2 shards":    {shard(1, 2), shard(2, 3)},
		"shard 3/2, which can't":      {shard(3, 2)},
		`cluster "a" is in two`:       {shard(1, 2, "a"), shard(2, 2, "a")},
		"different fleets":            {shard(1, 1), other},
		"different commands":          {shard(1, 1), quietFleet("status", 0)},
	} {
		_, err := Merge(reports)
		assert.ErrorContains(t, err, want)
	}
}
