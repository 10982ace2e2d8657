package report

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"

	"fleet/internal/plan"
)

func TestPlainProgressNamesTheClusterOnEachLine(t *testing.T) {
	var b strings.Builder
	p := NewProgress(&b, false, Style{})
	p.Phase("reading", 3)
	for cluster, result := range map[string]plan.Result{"a": "", "b": plan.ResultUnchanged, "c": plan.ResultPending} {
		p.Step(cluster, "reading")
		p.Done(cluster, result, "quiet")
	}
	p.Phase("writing", 2)
	p.Step("a", "upgrading coredns")
	p.Step("a", "probing")
	p.Step("a", "probing")
	p.Done("a", plan.ResultChanged, "")
	p.Done("b", plan.ResultRolledBack, "no \x1b[2Janswer\nat length")
	p.Notice("stopping")
	p.Close()
	assert.Equal(t, `a: upgrading coredns
a: probing
a: changed
b: rolled back: no \x1b[2Janswer
stopping
`, b.String())
}

func TestLiveViewStaysSmall(t *testing.T) {
	p := newPhase(strings.Repeat("a long title ", 20), 500)
	p.started = noon
	for i := range 500 {
		name := fmt.Sprint("eu-", i)
		p.running[name] = task{name, hostile, noon.Add(time.Duration(i) * time.Second)}
	}
	p.finish("eu-0", plan.ResultFailed)
	for _, width := range []int{80, 20, 1} {
		view := p.view(Style{Color: true, Width: width}, noon.Add(10*time.Minute))
		assert.Len(t, view, mostRunning+2)
		for _, l := range view {
			assert.Less(t, ansi.StringWidth(l), width)
			assert.NotContains(t, l, "\n")
		}
	}
	assertInOrder(t, strings.Join(p.view(Style{Width: 80}, noon.Add(10*time.Minute)), "\n"), "1/500  10m0s  1 failed", "eu-1  9m59s", "and 491 more")
}

func TestLiveProgressKeepsFailuresAndClearsItsView(t *testing.T) {
	var b strings.Builder
	p := NewProgress(&b, true, Style{Width: 80})
	p.Phase("prod", 500)
	var clusters sync.WaitGroup
	for i := range 500 {
		clusters.Go(func() {
			p.Step(fmt.Sprint("eu-", i), "upgrading")
			p.Done(fmt.Sprint("eu-", i), plan.ResultUnreachable, "no route")
		})
	}
	clusters.Wait()
	p.Notice("stopping")
	p.Close()
	p.Close()
	assert.Equal(t, mostFailures, strings.Count(b.String(), "unreachable: no route"))
	assertInOrder(t, b.String(), "more are failing", "stopping\n", "500/500")
	assert.True(t, strings.HasSuffix(b.String(), erase(1)))
}
