// Package contract holds the simulation's fakes to the real cluster and engine. One story is played
// on both through the real reconciler, and after each of its steps both must show the same.
package contract

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/addon/coredns"
	"fleet/internal/engine"
	"fleet/internal/fleettest"
	"fleet/internal/plan"
	"fleet/internal/reconcile"
	"fleet/internal/record"
	"fleet/internal/sandbox/sandboxtest"
	"fleet/internal/simulation"
	"fleet/internal/tether"
)

// TestMain also serves as the engine, which a program starts by running itself again.
func TestMain(m *testing.M) {
	log.SetOutput(io.Discard)
	switch args := os.Args[1:]; {
	case tether.Program(args) != "":
		os.Exit(tether.Main(args))
	case os.Args[0] == engine.ProcessName:
		os.Exit(engine.Main(args))
	}
	os.Exit(sandboxtest.Main(m))
}

// file is what fleet.yaml says: a value for the first add-on's release, and an issuer beside the second's.
type file struct{ value, issuer string }

// The values that don't work.
const (
	crashes = simulation.Crash
	caught  = simulation.Caught
	refused = simulation.Refused
)

// subject is one cluster with its state, real or fake.
type subject interface {
	open(file, plan.Goal) reconcile.Cluster
	editByHand()
	helmByHand()
	unhold()
	loseState()
}

type step struct {
	name   string
	before func(subject)
	file   file
	wish   plan.Wish
	// diesAt makes the run lose its Lease at the first probe, or at the first write of an add-on.
	diesAt string
	want   plan.Result
}

var (
	rollBack = plan.Wish{Goal: plan.ToRollBack, Hold: record.Hold{Reason: "rolled back"}}
	destroy  = plan.Wish{Goal: plan.ToDestroy, Losses: map[string]plan.Loss{coredns.RemovesDNS: {Accepted: true}}}
)

var story = []step{
	{name: "an install", file: file{"one", "one"}, want: plan.ResultChanged},
	{name: "nothing new", file: file{"one", "one"}, want: plan.ResultUnchanged},
	{name: "an upgrade", file: file{"two", "one"}, want: plan.ResultChanged},
	{name: "a trial that fails", file: file{caught, "one"}, want: plan.ResultFailed},
	{name: "that one again", file: file{caught, "one"}, want: plan.ResultBlocked},
	{name: "a probe that fails", file: file{crashes, "one"}, want: plan.ResultRolledBack},
	{name: "the same again", file: file{crashes, "one"}, want: plan.ResultBlocked},
	{name: "an object that is refused", file: file{refused, "one"}, want: plan.ResultRolledBack},
	{name: "a new issuer", file: file{"two", "two"}, want: plan.ResultChanged},
	{name: "an issuer that fails", file: file{"two", crashes}, want: plan.ResultRolledBack},
	{name: "an edit by hand", before: subject.editByHand, file: file{"two", "two"}, want: plan.ResultChanged},
	{name: "helm by hand", before: subject.helmByHand, file: file{"two", "two"}, want: plan.ResultChanged},
	{name: "lost state", before: subject.loseState, file: file{"two", "two"}, want: plan.ResultChanged},
	{name: "a death before the write", file: file{"three", "two"}, diesAt: "write", want: plan.ResultFailed},
	{name: "a death before the probe", file: file{"three", "two"}, diesAt: "probe", want: plan.ResultFailed},
	{name: "the run after that", file: file{"three", "two"}, want: plan.ResultChanged},
	{name: "a rollback", file: file{"three", "two"}, wish: rollBack, want: plan.ResultChanged},
	{name: "a change while held", file: file{"four", "two"}, want: plan.ResultSkipped},
	{name: "the change after that", before: subject.unhold, file: file{"four", "two"}, want: plan.ResultChanged},
	{name: "a destroy", file: file{"four", "two"}, wish: destroy, want: plan.ResultChanged},
}

func TestTheFakesDoWhatTheRealOnesDo(t *testing.T) {
	for _, charts := range []fleettest.Charts{fleettest.StandIns, fleettest.Official} {
		t.Run(string(charts), func(t *testing.T) {
			fake, actual := newFake(), newReal(t, charts)
			for _, step := range story {
				onFake, fakeResult := step.play(t.Context(), fake)
				onReal, realResult := step.play(t.Context(), actual)
				require.Equal(t, step.want, realResult.Result, "%s: %s", step.name, realResult.Reason)
				assert.Equal(t, step.want, fakeResult.Result, "%s: %s", step.name, fakeResult.Reason)
				assert.Equal(t, onReal, onFake, step.name)
			}
		})
	}
}

// play looks, visits if there are steps to take, and looks again. It returns what it saw on the way.
func (s step) play(ctx context.Context, on subject) (string, reconcile.Result) {
	if s.before != nil {
		s.before(on)
	}
	r := reconcile.Reconciler{
		Cluster: mortal{on.open(s.file, s.wish.Goal), s.diesAt}, Run: s.name, Waiting: ctx, Say: func(string) {},
		Author:  func() record.Audit { return record.Audit{By: "the test"} },
		Confirm: func(context.Context, plan.Standing) (bool, error) { return true, nil },
	}
	result := r.Look(ctx, s.wish, func() {})
	seen := "before\n" + describe(result)
	if result.Plan != nil && len(result.Plan.Steps(true)) > 0 {
		s.wish.Turn, s.wish.Agreed = true, result.Plan
		result = r.Visit(ctx, s.wish)
	}
	r.Cluster = on.open(s.file, plan.ToConverge)
	return seen + "after\n" + describe(r.Look(ctx, plan.Wish{}, func() {})), result
}

// describe gives all of an observation and its plan that doesn't depend on names, times or hashes.
func describe(look reconcile.Result) string {
	if look.Seen == nil {
		return look.Reason
	}
	var text strings.Builder
	line := func(parts ...any) { fmt.Fprintln(&text, parts...) }
	stack := look.Seen.Stack
	line(look.Result, look.Standing.Outcome, "holds:", len(look.Seen.Holds), "stack:", stack.ClusterID != "", "interrupted:", stack.Interrupted)
	for _, found := range look.Seen.Addons {
		planned, alert := look.Plan.Addon(found.Addon), stack.Alerts[found.Addon]
		line(" ", planned.State, planned.Action, "edits:", len(planned.Edits) > 0, "drift:", len(found.Drift) > 0, "owned:", found.Owned, "rejected:", found.Entry.Rejected != nil)
		line("  alert:", alert.Stage, len(alert.Edits) > 0, "stack agrees:", stack.Agrees(found.Addon, look.Seen.Releases()[found.Addon]))
		line("  objects:", len(found.Entry.Objects), "to restore:", len(found.Entry.Restore))
		for _, step := range planned.Steps {
			line("    step", step.Action, "waits:", step.Waits)
		}
		for _, revision := range found.Helm[max(len(found.Helm)-3, 0):] { // the real Helm drops old ones
			line("    helm", revision.Number, revision.Status, "own:", revision.Own)
		}
		if last := found.Entry.Last(); last != nil {
			line("    noted", last.Label(), last.Audit.Action, "deployed:", !last.Deployed.IsZero(), "probed:", last.Probed, "verified:", last.Verified)
		}
	}
	return text.String()
}

// mortal is a cluster whose sessions give their Lease up at some point. Every call after that must fail.
type mortal struct {
	reconcile.Cluster
	at string
}

type mortalSession struct {
	reconcile.Session
	at string
}

func (m mortal) Lock(ctx, waiting context.Context) (context.Context, reconcile.Session, error) {
	ctx, session, err := m.Cluster.Lock(ctx, waiting)
	return ctx, mortalSession{session, m.at}, err
}

func (m mortalSession) ApplyRelease(ctx context.Context, audit record.Audit, steps []plan.Step) error {
	if m.at == "write" {
		m.Unlock()
	}
	return m.Session.ApplyRelease(ctx, audit, steps)
}

func (m mortalSession) Probe(ctx context.Context, addon string, probe reconcile.Probe) error {
	if m.at == "probe" {
		m.Unlock()
	}
	return m.Session.Probe(ctx, addon, probe)
}
