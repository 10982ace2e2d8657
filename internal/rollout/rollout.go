// Package rollout runs a command over many clusters. It has the goroutines and makes no decision:
// it reads the clusters, starts the visits that [plan.ForFleet] allows, and collects their results.
package rollout

import (
	"cmp"
	"context"
	"errors"
	"time"

	"fleet/internal/plan"
	"fleet/internal/reconcile"
	"fleet/internal/record"
)

const (
	// DefaultReaders is how many clusters are read at once.
	DefaultReaders = 32
	// DefaultWriters is how many are written to at once. Each may take an engine process.
	DefaultWriters = 8
)

// Run is one command on a fleet.
type Run struct {
	ID      string
	Started time.Time
	Mode    Mode
	// Targets are all the fleet's clusters, selected or not, in the order of their environments and waves.
	Targets      []Target
	Environments map[string]plan.Environment
	// Retry, Scheduled and OneWave are as in plan.Fleet. Sharded tells that other shards go by this run's notes.
	Retry, Scheduled, OneWave, Sharded bool
	// Concurrency replaces both defaults, and Timeout the limit of the wait for another shard.
	Concurrency int
	Timeout     time.Duration

	Backend Backend
	// Wants returns, by add-on, the Change that the file asks for on a cluster. It needs none of its credentials.
	Wants    func(ctx context.Context, cluster string) map[string]string
	Author   func() record.Audit
	Progress Progress
	// Stopping ends when the run should start nothing new.
	Stopping context.Context
	// Confirm is shown what the run would do. It is nil to go ahead unasked.
	Confirm func(Result) bool
}

// Mode is how far a run goes.
type Mode int

// The modes.
const (
	Apply   Mode = iota
	Preview      // says what Apply would do, and writes to no cluster and no state
	Read         // says only how each cluster is
)

// Target is one cluster of the fleet.
type Target struct {
	Name string
	Wave plan.Wave
	Role plan.Role
	// The rest is set for a cluster that the run reads.
	Cluster      reconcile.Cluster
	Wish         plan.Wish
	MayBeOffline bool
}

// Backend holds what runs tell each other.
type Backend interface {
	// Alerts returns, by cluster, all that there are now.
	Alerts(context.Context) (map[string]record.Alerts, error)
	Notes(ctx context.Context, cluster string) (record.Notes, error)
	// AllNotes returns the notes of many clusters, at little cost for those that haven't changed since it last did.
	AllNotes(ctx context.Context, wanted func(cluster string) bool) (map[string]record.Notes, error)
	SaveNotes(ctx context.Context, cluster string, notes record.Notes) error
}

// Progress hears what a run is doing. It is called from many goroutines.
type Progress interface {
	// Phase starts a stretch of work on so many clusters, such as "reading".
	Phase(title string, clusters int)
	// Step says what a cluster is doing now.
	Step(cluster, step string)
	// Done ends a cluster's part in the current phase.
	Done(cluster string, result plan.Result, reason string)
}

// ErrDeclined ends a run whose plan the user didn't confirm.
var ErrDeclined = errors.New("nothing was changed")

// Do runs the command. It returns what was found even where it also returns an error.
func (r Run) Do(ctx context.Context) (Result, error) {
	s := newState(r)
	if r.Mode != Read {
		alerts, err := r.Backend.Alerts(ctx)
		if err != nil {
			return Result{}, err
		}
		s.takeAlerts(ctx, alerts)
	}
	// A cluster that hangs holds up only a run that must show everything before it goes on.
	s.read(ctx, r.Mode == Apply && r.Confirm == nil)
	switch {
	case r.Mode == Read:
		return s.result(nil), nil
	case r.Mode == Preview:
		return s.forecast(ctx), nil
	case r.Confirm != nil && s.anyMine(plan.Standing.Unfinished):
		if forecast := s.forecast(ctx); !r.Confirm(forecast) {
			return forecast, ErrDeclined
		}
	}
	return s.result(s.roll(ctx)), nil
}

func (r Run) readers() int { return cmp.Or(r.Concurrency, DefaultReaders) }
func (r Run) writers() int { return cmp.Or(r.Concurrency, DefaultWriters) }
