package config

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func describeWaves(env *Environment) []string {
	var waves []string
	for _, w := range env.Waves {
		waves = append(waves, fmt.Sprint(w.Name, names(w.Clusters)))
	}
	return waves
}

func TestWavesIgnoreTheOrderOfTheFile(t *testing.T) {
	const rollouts = `rollout: {maxFailures: 2, waves: [{name: first, size: 1}]}
environments:
  prod:
    after: staging
    rollout:
      maxFailures: 0
      waves:
        - {name: canary, selector: canary, soak: 5m}
        - {name: taken, selector: name=p1}
        - {name: early, size: 25%}
  staging:
clusters:
`
	clusters := []string{"- {name: s1, env: staging, context: s1, paused: true}", "- {name: s2, env: staging, context: s2}"}
	for i := range 9 {
		clusters = append(clusters, fmt.Sprintf("- {name: p%d, env: prod, context: p%[1]d}", i))
	}
	clusters[3] = "- {name: p1, env: prod, context: p1, labels: {canary: true}}"
	random := rand.New(rand.NewPCG(1, 2))
	for range 5 {
		random.Shuffle(len(clusters), func(i, j int) { clusters[i], clusters[j] = clusters[j], clusters[i] })
		fleet := load(t, rollouts+strings.Join(clusters, "\n"))
		staging, prod := fleet.Environments[0], fleet.Environments[1]
		assert.Equal(t, []string{"first[s2]", "[s1]"}, describeWaves(staging))
		assert.Equal(t, []string{"canary[p1]", "early[p0 p2 p3]", "[p4 p5 p6 p7 p8]"}, describeWaves(prod))
		assert.Equal(t, []int{2, 0}, []int{staging.MaxFailures, prod.MaxFailures})
		assert.Equal(t, 5*time.Minute, prod.Waves[0].Soak)
		assert.Empty(t, fleet.Warnings)
		for _, c := range fleet.Clusters {
			assert.Contains(t, c.Wave.Clusters, c)
		}
	}
}

func TestAWaveMustMatchACluster(t *testing.T) {
	const clusters = `clusters:
  - {name: s, env: staging, context: s, labels: {canary: true}}
  - {name: p, env: prod, context: p}
`
	const waves = "{waves: [{name: first, selector: canary}]}"
	for body, want := range map[string]string{
		"environments:\n  staging:\n  prod: {rollout: " + waves + "}\n":                     `fleet.yaml:5:52: wave "first": the selector "canary" matches no cluster of prod;`,
		"rollout: " + waves + "\nenvironments: {prod: , staging: {rollout: {waves: []}}}\n": `fleet.yaml:3:43: wave "first": the selector "canary" matches no cluster that this rollout is for;`,
		"rollout: {waves: [{name: first, selector: canery}]}\n":                             `fleet.yaml:3:43: wave "first": the selector "canery" matches no cluster that`,
		"rollout: {waves: [{name: first, selector: a in b}]}\n":                             `selector: unable to parse`,
	} {
		problems := refusal(t, files{"fleet.yaml": header + body + clusters})
		assert.Len(t, problems, 1, body)
		assert.ErrorContains(t, problems, want)
	}
	fleet := load(t, "rollout: "+waves+"\n"+clusters)
	assert.Equal(t, []string{`fleet.yaml:3: wave "first" is left out of prod, since its selector "canary" matches no cluster there`}, fleet.Warnings)
}

func TestMaxInFlight(t *testing.T) {
	for _, test := range []struct {
		top, own       string
		clusters, want int
	}{
		{clusters: 3, want: 8},
		{clusters: 41, want: 11},
		{top: "maxInFlight: 2", clusters: 41, want: 2},
		{top: "maxInFlight: 25%", clusters: 5, want: 2},
		{top: "maxInFlight: 2", own: "maxInFlight: 50%", clusters: 9, want: 5},
		{top: "maxInFlight: 2", own: "maxFailures: 1", clusters: 9, want: 2},
		{own: "maxInFlight: 1%", want: 1},
	} {
		body := fmt.Sprintf("rollout: {%s}\nenvironments: {prod: {rollout: {%s}}}\nclusters:\n", test.top, test.own)
		for i := range test.clusters {
			body += fmt.Sprintf("- {name: c%d, env: prod, context: c%[1]d}\n", i)
		}
		assert.Equal(t, test.want, load(t, body).Environments[0].MaxInFlight, "%+v", test)
	}
	assert.ErrorContains(t, refusal(t, files{"fleet.yaml": header + "rollout: {maxInFlight: 0}\n"}), "fleet.yaml:3:24: maxInFlight: want a count of at least 1")
}

func TestWindows(t *testing.T) {
	fleet := load(t, `environments:
  prod:
    windows:
      - {days: Fri-Sun, hours: "22:00-04:00", timeZone: Europe/Berlin}
      - {days: [wednesday]}
clusters:
  - {name: inherits, env: prod, context: a}
  - {name: own, env: prod, context: b, windows: {hours: 9-17}}
  - {name: always, env: prod, context: c, windows: []}
`)
	inherits, own, always := fleet.Clusters[0].Windows, fleet.Clusters[1].Windows, fleet.Clusters[2].Windows
	assert.Equal(t, "Fri-Sun 22:00-04:00 Europe/Berlin; wednesday UTC", inherits.String())
	for utc, want := range map[string][2]bool{
		"Fri 2026-01-02 02:00": {false, false}, // the window of Thursday night doesn't exist
		"Fri 2026-01-02 20:59": {false, false},
		"Fri 2026-01-02 21:00": {true, false},
		"Mon 2026-01-05 02:59": {true, false},
		"Mon 2026-01-05 03:00": {false, false},
		"Mon 2026-01-05 09:00": {false, true},
		"Wed 2026-01-07 17:00": {true, false},
		"Fri 2026-07-03 20:00": {true, false}, // summer time
	} {
		now, err := time.Parse("Mon 2006-01-02 15:04", utc)
		require.NoError(t, err)
		assert.Equal(t, want, [2]bool{inherits.Open(now), own.Open(now)}, utc)
		assert.True(t, always.Open(now))
	}
}

func TestSelect(t *testing.T) {
	fleet := load(t, `clusters:
  - {name: us-1, env: prod, context: a, labels: {provider: eks}}
  - {name: eu-1, env: prod, context: b, labels: {env: special}}
  - {name: test, env: staging, context: c, labels: {provider: eks}}
`)
	for want, selection := range map[string]Selection{
		"us-1 eu-1 test": {},
		"us-1 eu-1":      {Envs: []string{"prod"}},
		"us-1 test":      {Clusters: []string{"test", "us-1"}},
		"test":           {Envs: []string{"staging"}, Selector: "provider=eks"},
		"us-1":           {Selector: "env=prod"},
		"eu-1":           {Selector: "name in (eu-1, test),!provider"},
		"":               {Selector: "provider=gke"},
	} {
		selected, err := fleet.Select(selection)
		require.NoError(t, err)
		assert.Equal(t, want, strings.Join(names(selected), " "))
	}
	_, err := fleet.Select(Selection{Envs: []string{"prd"}})
	var unknown *UnknownName
	require.ErrorAs(t, err, &unknown)
	assert.Equal(t, "prod", unknown.Nearest)
	_, err = fleet.Select(Selection{Clusters: []string{"eu1"}})
	require.EqualError(t, err, `unknown cluster "eu1"; did you mean "eu-1"?`)
	_, err = fleet.Select(Selection{Selector: "a in b"})
	assert.ErrorContains(t, err, `selector "a in b"`)
}

func TestShardsAreEvenCompleteAndIndependentOfOrder(t *testing.T) {
	var clusters []*Cluster
	for i := range 23 {
		clusters = append(clusters, &Cluster{Name: fmt.Sprint("c", i)})
	}
	reversed := slices.Clone(clusters)
	slices.Reverse(reversed)
	for _, count := range []int{1, 3, 7, 30} {
		var all []string
		for index := 1; index <= count; index++ {
			shard := names(Shard(clusters, index, count))
			assert.ElementsMatch(t, shard, names(Shard(reversed, index, count)))
			assert.Contains(t, []int{23 / count, 23/count + 1}, len(shard))
			all = append(all, shard...)
		}
		assert.ElementsMatch(t, names(clusters), all)
	}
}
