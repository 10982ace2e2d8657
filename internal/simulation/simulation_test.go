package simulation

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

// playOut plays a history on a fake clock.
func playOut(t *testing.T, h history) (broken *violation, log []string) {
	synctest.Test(t, func(*testing.T) {
		p := newPlay(h)
		broken = p.run()
		log = p.log
	})
	return broken, log
}

func setting(t *testing.T, variable, usual string) uint64 {
	value, err := strconv.ParseUint(cmp.Or(os.Getenv(variable), usual), 10, 64)
	require.NoError(t, err, variable)
	return value
}

// TestHistories plays FLEET_TEST_HISTORIES histories, from the seed FLEET_TEST_SEED on.
func TestHistories(t *testing.T) {
	first, count, lanes := setting(t, "FLEET_TEST_SEED", "1"), setting(t, "FLEET_TEST_HISTORIES", "1000"), uint64(runtime.GOMAXPROCS(0))
	for lane := range lanes {
		t.Run(fmt.Sprint("lane ", lane), func(t *testing.T) {
			t.Parallel()
			for seed := first + lane; seed < first+count; seed += lanes {
				if broken, _ := playOut(t, draw(seed)); broken != nil {
					t.Fatal(explain(t, draw(seed), broken.promise))
				}
			}
		})
	}
}

func explain(t *testing.T, h history, promise string) string {
	h = shrink(h, func(h history) bool {
		broken, _ := playOut(t, h)
		return broken != nil && broken.promise == promise
	})
	broken, log := playOut(t, h)
	return fmt.Sprintf("broken: %s\n%v\n\n%s\nwhat happened:\n%s", promise, broken, h, strings.Join(log, "\n"))
}

func TestAHistoryAlwaysRunsTheSameWay(t *testing.T) {
	for seed := range uint64(20) {
		_, once := playOut(t, draw(seed))
		_, again := playOut(t, draw(seed))
		require.Equal(t, once, again, "seed %d", seed)
	}
}

func TestAFailureIsShrunk(t *testing.T) {
	rejects := func(h history) bool {
		_, log := playOut(t, h)
		return strings.Contains(strings.Join(log, "\n"), "rolledBack")
	}
	seed := uint64(1)
	for len(draw(seed).steps) < 8 || !rejects(draw(seed)) {
		seed++
	}
	small := shrink(draw(seed), rejects)
	require.LessOrEqual(t, len(small.steps), 4, small.String())
	require.Len(t, small.fleet.clusters, 1, small.String())
}
