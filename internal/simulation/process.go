package simulation

import (
	"context"
	"errors"
	"maps"
	"time"

	"fleet/internal/plan"
	"fleet/internal/reconcile"
	"fleet/internal/record"
)

// Process is one run of fleet, with the file as it was when the run began. It is the run's rollout.Backend.
type Process struct {
	*World
	ID   string
	File File
	Goal plan.Goal
	// Addons are those that the run covers.
	Addons []string

	// pace makes each request take a time of its own, which decides how the goroutines interleave. Zero takes none.
	pace uint64
	// fault strikes at the process's faultAt-th request.
	fault   Fault
	faultAt int

	requests int
	made     map[string]uint64
	kill     context.CancelFunc
	stop     context.CancelFunc
	diedAt   time.Time
}

// Fault is something that goes wrong in the middle of a run.
type Fault string

// The faults.
const (
	Kill      Fault = "kill -9"
	Terminate Fault = "SIGTERM"
	Outage    Fault = "an outage"
	Hiccup    Fault = "a failed request"
	LostReply Fault = "a lost reply"
	LostState Fault = "lost state"
)

var (
	errDead     = errors.New("the process is dead")
	errNoAnswer = errors.New("no answer")
)

// request is one call to a cluster, or with a nil cluster to the backend. It takes some time, and then
// does its work with the world locked, unless a fault gets in the way. Lane is the goroutine's cluster.
func (p *Process) request(lane string, c *Cluster, do func() error) error {
	p.pause(lane, 40*time.Millisecond)
	p.mu.Lock()
	defer p.mu.Unlock()
	var fault Fault
	if p.requests++; p.requests == p.faultAt {
		fault = p.fault
	}
	switch {
	case fault == Kill:
		p.diedAt = time.Now()
		p.kill()
	case fault == Terminate:
		p.stop()
	case fault == Outage && c != nil:
		c.offline = true
	case fault == LostState:
		p.loseState()
	}
	switch {
	case !p.diedAt.IsZero():
		return errDead
	case fault == Hiccup || c != nil && (c.offline || c.hangs):
		return errNoAnswer
	}
	err := do()
	if err == nil && fault == LostReply {
		return errNoAnswer
	}
	return err
}

// pause sleeps for up to the longest time. The time depends on nothing but the history, so a history always runs the same way.
func (p *Process) pause(lane string, longest time.Duration) {
	if p.pace == 0 {
		return
	}
	p.mu.Lock()
	if p.made[lane] == 0 {
		p.made[lane] = p.pace
		for _, letter := range p.ID + lane {
			p.made[lane] = p.made[lane]*31 + uint64(letter)
		}
	}
	p.made[lane] = p.made[lane]*6364136223846793005 + 1442695040888963407
	draw := p.made[lane] >> 16
	p.mu.Unlock()
	time.Sleep(time.Duration(draw%uint64(longest)) + 1)
}

// Open returns the process's way to a cluster.
func (p *Process) Open(name string) reconcile.Cluster { return &connection{p, p.cluster(name)} }

// Alerts lists the alerts.
func (p *Process) Alerts(context.Context) (all map[string]record.Alerts, err error) {
	err = p.request("", nil, func() error {
		all = maps.Clone(p.alerts)
		p.witness.readAlerts(p)
		return nil
	})
	return all, err
}

// Notes reads a cluster's notes.
func (p *Process) Notes(_ context.Context, cluster string) (notes record.Notes, err error) {
	err = p.request("notes of "+cluster, nil, func() error { notes = p.notes[cluster]; return nil })
	return notes, err
}

// AllNotes reads those of many.
func (p *Process) AllNotes(_ context.Context, wanted func(string) bool) (all map[string]record.Notes, err error) {
	err = p.request("all notes", nil, func() error {
		all = maps.Clone(p.notes)
		maps.DeleteFunc(all, func(cluster string, _ record.Notes) bool { return !wanted(cluster) })
		return nil
	})
	return all, err
}

// SaveNotes writes them.
func (p *Process) SaveNotes(_ context.Context, cluster string, notes record.Notes) error {
	return p.request(cluster, nil, func() error { p.notes[cluster] = notes; return nil })
}

// Wants is a run's way to what the file asks for on a cluster.
func (p *Process) Wants(_ context.Context, cluster string) map[string]string {
	wants := map[string]string{}
	for _, key := range p.Addons {
		wants[key] = p.File.change(p.cluster(cluster), key)
	}
	return wants
}
