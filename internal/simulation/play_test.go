package simulation

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"fleet/internal/plan"
	"fleet/internal/record"
	"fleet/internal/rollout"
)

// play is a history being played.
type play struct {
	*World
	history
	checker *checker
	file    File
	earlier []File
	runs    int
	// log has what each command reported, for whoever reads a failure.
	log []string
}

func newPlay(h history) *play {
	var clusters []*Cluster
	for _, c := range h.fleet.clusters {
		clusters = append(clusters, &Cluster{Name: c.name, Env: c.wave.Env})
	}
	p := &play{World: NewWorld(clusters...), history: h, file: File{{Addon: "dns", Key: "token"}: "0", {Addon: "certs", Key: "issuerA"}: "0"}}
	p.checker = newChecker(p)
	p.witness = p.checker
	return p
}

// run plays the history to its end, or to the first broken promise, which it returns.
func (p *play) run() *violation {
	if p.fleet.installed {
		p.together(command{name: "up"})
		p.log = nil
	}
	for _, s := range p.steps {
		if p.take(s); p.checker.broken != nil {
			return p.checker.broken
		}
	}
	p.converge()
	return p.checker.broken
}

func (p *play) take(s step) {
	p.log = append(p.log, s.String())
	if s.cluster != "" && !slices.ContainsFunc(p.Clusters, func(c *Cluster) bool { return c.Name == s.cluster }) {
		return // shrinking has taken the cluster away
	}
	switch s.kind {
	case edit:
		p.earlier, p.file = append(p.earlier, p.file), maps.Clone(p.file)
		edits := File{s.setting: s.value}
		if s.setting.Layer == eachItsOwn {
			clear(edits)
			for _, c := range p.Clusters {
				edits[Setting{c.Name, s.setting.Addon, s.setting.Key}] = s.value + " for " + c.Name
			}
		}
		maps.Copy(p.file, edits)
		maps.DeleteFunc(p.file, func(_ Setting, value string) bool { return value == "" })
	case revert:
		if n := len(p.earlier); n > 0 {
			p.file, p.earlier = p.earlier[n-1], p.earlier[:n-1]
		}
	case run:
		p.together(s.commands...)
	case previewed:
		preview := s.commands[0]
		preview.name = "preview"
		p.checker.comparePreview(p.together(preview)[0], p.together(s.commands[0])[0])
	case goOffline:
		p.cluster(s.cluster).offline = true
	case hang:
		p.cluster(s.cluster).hangs = true
	case heal:
		for _, c := range p.Clusters {
			c.offline, c.hangs = false, false
		}
	case hold:
		p.SetHolds(s.cluster, record.Hold{Addon: strings.TrimPrefix(s.addon, "dns"), Reason: "testing"})
	case unhold:
		p.SetHolds(s.cluster)
	case editByHand:
		p.EditByHand(s.cluster, s.addon)
	case helmByHand:
		p.HelmByHand(s.cluster, s.addon)
	case loseState:
		p.LoseState()
	case wait:
		time.Sleep(time.Hour)
	}
}

// converge ends the faults, puts the file right, and does what fleet's messages say until it exits 0.
func (p *play) converge() {
	p.take(step{kind: heal})
	p.file = maps.Clone(p.file)
	maps.DeleteFunc(p.file, func(_ Setting, value string) bool { return isBad(value) })
	for _, c := range p.Clusters {
		p.SetHolds(c.Name)
	}
	p.log = append(p.log, "lift the holds, and take the bad values out of the file")
	next := command{name: "up"}
	for range 6 {
		p.log = append(p.log, next.String())
		result := p.together(next)[0].result
		said := func(words string) bool {
			return slices.ContainsFunc(result.Clusters, func(c rollout.Cluster) bool { return strings.Contains(c.Reason, words) })
		}
		switch {
		case p.checker.broken != nil || next.name == "up" && !result.Failed() && p.checker.allInSync():
			return
		case said("--retry") && !next.retry:
			next.retry = true
		case said("`fleet adopt`"):
			next = command{name: "adopt"}
		default:
			next = command{name: "up", retry: said("--retry")}
		}
	}
	// A named wave or an environment of paused clusters can never pass, and rightly keeps the rest waiting.
	if !slices.ContainsFunc(p.fleet.clusters, func(c place) bool { return c.paused }) {
		p.checker.fail(converges, "the fleet isn't in sync after six more runs")
	}
}

// process is a Process with what the checks need to know of it.
type process struct {
	*Process
	command
	started  time.Time
	selected []place
	result   rollout.Result
	err      error
}

// together runs commands at the same time, each in all its shards.
func (p *play) together(commands ...command) (processes []*process) {
	var all sync.WaitGroup
	var starts []func()
	for _, c := range commands {
		if c.edited != nil {
			p.take(*c.edited)
		}
		for shard := range max(c.shards, 1) {
			one, start := p.prepare(c, shard)
			processes, starts = append(processes, one), append(starts, start)
		}
	}
	for _, start := range starts {
		all.Go(start)
	}
	all.Wait()
	for _, one := range processes {
		for _, c := range one.result.Clusters {
			p.log = append(p.log, fmt.Sprintf("     %s: %s %s: %s", one.ID, c.Name, c.Result, c.Reason))
		}
		if len(commands) == 1 {
			p.checker.checkResult(one)
		}
	}
	time.Sleep(leaseDuration + time.Second)
	return processes
}

func (p *play) prepare(c command, shard int) (*process, func()) {
	p.runs++
	goal := map[string]plan.Goal{"adopt": plan.ToAdopt, "rollback": plan.ToRollBack, "destroy": plan.ToDestroy, "prune": plan.ToPrune}[c.name]
	one := &process{command: c, started: time.Now(), Process: &Process{
		World: p.World, ID: fmt.Sprint("run", p.runs), File: p.file, Goal: goal, Addons: p.fleet.addons, pace: p.seed + 1, made: map[string]uint64{},
	}}
	if c.addon != "" {
		one.Addons = []string{c.addon}
	}
	if shard == 0 {
		one.Process.fault, one.Process.faultAt = c.fault, c.faultAt
	}
	ctx, kill := context.WithCancel(context.Background())
	stopping, stop := context.WithCancel(ctx)
	one.kill, one.stop = kill, stop

	rules := plan.Environment{MaxFailures: p.fleet.maxFailures, MaxInFlight: p.fleet.maxInFlight}
	r := rollout.Run{
		ID: one.ID, Started: one.started, Environments: map[string]plan.Environment{"staging": rules, "prod": rules},
		Retry: c.retry, Scheduled: c.name == "reconcile", Sharded: c.shards > 1, Concurrency: c.concurrency, Timeout: 20 * time.Second,
		Backend: one.Process, Wants: one.Wants, Author: func() record.Audit { return record.Audit{By: "someone"} }, Progress: silence{}, Stopping: stopping,
	}
	if c.name == "preview" {
		r.Mode = rollout.Preview
	}
	if rules.After = []string{"staging"}; p.fleet.after {
		r.Environments["prod"] = rules
	}
	for _, cluster := range p.fleet.clusters {
		target := rollout.Target{Name: cluster.name, Wave: cluster.wave}
		if slices.Contains([]string{"", cluster.name, cluster.wave.Env}, c.selection) {
			if target.Role = plan.OtherShard; len(one.selected)%max(c.shards, 1) == shard {
				target.Role, target.Cluster = plan.Mine, one.Open(cluster.name)
				target.Wish = plan.Wish{Goal: goal, Scheduled: r.Scheduled, Retry: c.retry, Soak: cluster.soak, Paused: cluster.paused}
			}
			one.selected = append(one.selected, cluster)
		}
		r.Targets = append(r.Targets, target)
	}
	p.checker.begin(one)
	return one, func() {
		defer kill()
		one.result, one.err = r.Do(ctx)
	}
}

func (p *play) place(name string) place {
	return p.fleet.clusters[slices.IndexFunc(p.fleet.clusters, func(c place) bool { return c.name == name })]
}

func (p *process) writers() int { return cmp.Or(p.concurrency, rollout.DefaultWriters) }

type silence struct{}

func (silence) Phase(string, int)                {}
func (silence) Step(string, string)              {}
func (silence) Done(string, plan.Result, string) {}
