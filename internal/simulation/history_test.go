package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"fleet/internal/plan"
)

// history is a fleet, and what happens to it. It is plain data, so that it can be shrunk.
type history struct {
	seed  uint64
	fleet layout
	steps []step
}

// layout is the part of the file that doesn't change.
type layout struct {
	clusters []place
	addons   []string
	// after tells that prod waits for staging.
	after                    bool
	maxFailures, maxInFlight int
	// installed starts the history with a fleet that is in sync.
	installed bool
}

type place struct {
	name   string
	wave   plan.Wave
	soak   time.Duration
	paused bool
}

// step is one thing that people or the network do. Kind says which of its fields count.
type step struct {
	kind           kind
	cluster, addon string
	setting        Setting
	value          string
	commands       []command
}

type kind string

const (
	edit       kind = "set"
	revert     kind = "revert the last edit"
	run        kind = "run"
	previewed  kind = "preview, then"
	goOffline  kind = "take offline"
	hang       kind = "let hang"
	heal       kind = "bring every cluster back"
	hold       kind = "hold"
	unhold     kind = "unhold"
	editByHand kind = "kubectl edit"
	helmByHand kind = "helm upgrade --install"
	loseState  kind = "lose the state"
	wait       kind = "wait an hour"
)

type command struct {
	name string
	// selection is an environment or a cluster, or "" for all.
	selection, addon string
	shards           int
	concurrency      int
	retry            bool
	fault            Fault
	faultAt          int
	// edited gives the command a newer file than the one beside it has.
	edited *step
}

func (h history) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "seed %d: %s after=%t maxFailures=%d maxInFlight=%d installed=%t\n", h.seed, h.fleet.addons, h.fleet.after, h.fleet.maxFailures, h.fleet.maxInFlight, h.fleet.installed)
	for _, c := range h.fleet.clusters {
		fmt.Fprintf(&text, "  %s in %s, soak %s, paused=%t\n", c.name, c.wave, c.soak, c.paused)
	}
	for i, s := range h.steps {
		fmt.Fprintf(&text, "%d. %s\n", i+1, s)
	}
	return text.String()
}

func (s step) String() string {
	if s.kind == edit {
		return fmt.Sprintf("set %s.%s to %q at %q", s.setting.Addon, s.setting.Key, s.value, s.setting.Layer)
	}
	var commands []string
	for _, c := range s.commands {
		commands = append(commands, c.String())
	}
	return strings.Join(strings.Fields(fmt.Sprint(s.kind, " ", s.cluster, " ", s.addon, " ", strings.Join(commands, " at the same time as "))), " ")
}

func (c command) String() string {
	text := fmt.Sprintf("`fleet %s %s %s`", c.name, c.selection, c.addon)
	for _, part := range []struct {
		shown bool
		text  string
	}{
		{c.retry, "--retry"}, {c.shards > 1, fmt.Sprint("in ", c.shards, " shards")}, {c.concurrency > 0, fmt.Sprint("--concurrency ", c.concurrency)},
		{c.fault != "", fmt.Sprint("with ", c.fault, " at request ", c.faultAt)}, {c.edited != nil, fmt.Sprint("after: ", c.edited)},
	} {
		if part.shown {
			text += " " + part.text
		}
	}
	return text
}

// dice draws a history.
type dice struct {
	*rand.Rand
	fleet layout
	// soaked tells that every wave has a soak, so that a Late value can be caught.
	soaked bool
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func draw(seed uint64) history {
	d := dice{Rand: rand.New(rand.NewPCG(seed, 1))}
	d.soaked = d.oneIn(4)
	d.fleet = layout{after: !d.oneIn(3), maxFailures: pick(d, 0, 0, 0, 0, 0, 1), maxInFlight: pick(d, 8, 8, 2, 1), installed: !d.oneIn(6)}
	d.fleet.addons = pick(d, BuiltIn, BuiltIn, slices.Concat(BuiltIn, charts))
	for _, wave := range []struct {
		plan.Wave
		sizes []int
	}{{plan.Wave{Env: "staging"}, []int{0, 1, 1, 2}}, {plan.Wave{Env: "prod", Name: "canary"}, []int{0, 1, 1, 2}}, {plan.Wave{Env: "prod", Index: 1}, []int{2, 2, 3, 3, 7}}} {
		soak := time.Duration(0)
		if d.soaked || wave.Name != "" && d.oneIn(2) {
			soak = 10 * time.Minute
		}
		for range pick(d, wave.sizes...) {
			name := string(rune('a' + len(d.fleet.clusters)))
			d.fleet.clusters = append(d.fleet.clusters, place{name, wave.Wave, soak, d.oneIn(40)})
		}
	}
	h := history{seed: seed, fleet: d.fleet}
	for range 3 + d.IntN(10) {
		h.steps = append(h.steps, d.step())
	}
	return h
}

func (d dice) cluster() string { return pick(d, d.fleet.clusters...).name }

func (d dice) step() step {
	switch d.IntN(20) {
	case 0, 1, 2, 3, 4, 5:
		return d.edit()
	case 6, 7, 8, 9, 10:
		return step{kind: run, commands: []command{d.command()}}
	case 11, 12:
		second := d.command()
		if d.oneIn(3) {
			second.edited = new(d.edit())
		}
		return step{kind: run, commands: []command{d.command(), second}}
	case 13, 14:
		return step{kind: previewed, commands: []command{{name: "up", selection: d.selection(), retry: d.oneIn(12)}}}
	case 15, 16, 17:
		return step{kind: pick(d, goOffline, hang, hold, unhold, editByHand, editByHand, helmByHand), cluster: d.cluster(), addon: pick(d, d.fleet.addons...)}
	}
	return step{kind: pick(d, revert, revert, heal, heal, loseState, wait)}
}

// eachItsOwn is a layer that gives every cluster another value, so that no two share the edit.
const eachItsOwn = "each cluster"

func (d dice) edit() step {
	setting := pick(d,
		Setting{Addon: "dns", Key: "replicas"}, Setting{Addon: "dns", Key: "image"}, Setting{Addon: "dns", Key: "token"},
		Setting{Addon: "certs", Key: "image"}, Setting{Addon: "certs", Key: "issuerA"}, Setting{Addon: "certs", Key: "issuerB"})
	if len(d.fleet.addons) > len(BuiltIn) && !d.oneIn(4) {
		setting = Setting{Addon: pick(d, charts...), Key: pick(d, "image", "image", "issuerA")}
	}
	setting.Layer = pick(d, "", "", "", "", "staging", "prod", d.cluster(), eachItsOwn)
	bad := pick(d, Crash, Crash, Caught, Refused, Cutoff)
	if strings.HasPrefix(setting.Key, "issuer") {
		bad = Crash
	} else if d.soaked && d.oneIn(2) {
		bad = Late
	}
	return step{kind: edit, setting: setting, value: pick(d, "1", "2", "3", "", bad, bad, bad+"2")}
}

func (d dice) selection() string { return pick(d, "", "", "", "staging", "prod", "prod", d.cluster()) }

func (d dice) command() command {
	c := command{name: pick(d, "up", "up", "up", "up", "up", "reconcile", "reconcile", "reconcile", "rollback", "adopt"), selection: d.selection()}
	if d.oneIn(40) {
		c.name, c.selection = "destroy", d.cluster()
	} else if d.oneIn(20) {
		c.name = "prune"
	}
	if d.oneIn(10) {
		c.addon = pick(d, d.fleet.addons...)
	}
	c.shards, c.concurrency, c.retry = pick(d, 1, 1, 1, 2, 3), pick(d, 0, 0, 0, 1, 3), d.oneIn(15) && slices.Contains([]string{"up", "reconcile"}, c.name)
	if d.oneIn(2) {
		c.fault, c.faultAt = pick(d, Kill, Kill, Kill, Terminate, Outage, Outage, Hiccup, LostReply, LostState), 1+d.IntN(pick(d, 25, 40, 120))
	}
	return c
}

// shrink returns a smaller history that still fails: it drops steps, clusters and trimmings while that is so.
func shrink(h history, fails func(history) bool) history {
	for {
		smaller := h.smaller()
		i := slices.IndexFunc(smaller, fails)
		if i < 0 {
			return h
		}
		h = smaller[i]
	}
}

func (h history) smaller() (all []history) {
	with := func(change func(*history)) {
		next := h
		next.steps, next.fleet.clusters = slices.Clone(h.steps), slices.Clone(h.fleet.clusters)
		change(&next)
		all = append(all, next)
	}
	for i := range slices.Backward(h.steps) {
		with(func(h *history) { h.steps = slices.Delete(h.steps, i, i+1) })
	}
	for i := range slices.Backward(h.fleet.clusters) {
		if len(h.fleet.clusters) > 1 {
			with(func(h *history) { h.fleet.clusters = slices.Delete(h.fleet.clusters, i, i+1) })
		}
	}
	for i, s := range h.steps {
		for j, c := range s.commands {
			if len(s.commands) > 1 {
				with(func(h *history) { h.steps[i].commands = []command{c} })
			}
			for _, simplify := range []func(*command){
				func(c *command) { c.fault, c.faultAt = "", 0 }, func(c *command) { c.shards = min(c.shards, 1) },
				func(c *command) { c.concurrency = 0 }, func(c *command) { c.edited = nil },
				func(c *command) { c.addon = "" }, func(c *command) { c.retry = false },
			} {
				simpler := c
				if simplify(&simpler); simpler != c {
					with(func(h *history) { h.steps[i].commands = slices.Clone(s.commands); h.steps[i].commands[j] = simpler })
				}
			}
		}
	}
	return all
}
