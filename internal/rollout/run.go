// Package rollout runs fleet's commands over many clusters: it reads them all at
// once, and then writes to those that need it, wave by wave, each under its Lease.
package rollout

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"fleet/internal/config"
	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/plan"
)

const (
	// DefaultReaders is how many clusters are read at once.
	DefaultReaders = 32
	// DefaultWriters is how many are changed at once. Each may take an engine process.
	DefaultWriters = 8
)

// Run is one command on the selected clusters.
type Run struct {
	Fleet     *config.Fleet
	Engine    Engine
	Inspector *inspect.Inspector
	Connector *kube.Connector
	Progress  plan.Progress
	// Report is filled in as the run goes, so that it is there however the run ends.
	Report *plan.Report

	// Clusters are all that were selected, other shards' too.
	Clusters []*config.Cluster
	// Addons narrows the run to these keys.
	Addons      []string
	Concurrency int
	// Timeout replaces the limit of each wait: for an add-on, a Lease or another shard.
	Timeout time.Duration
	// Author says who is running fleet, and from which commit. It is asked only before a write.
	Author func() plan.Audit
	LogDir string
	// Stopping ends when the run should start nothing new.
	Stopping context.Context
	// Confirm is shown the report of what is pending. It is nil to go ahead unasked.
	Confirm func() bool

	mu sync.Mutex // guards Report's lists
}

// ErrDeclined ends a run whose plan the user didn't confirm.
var ErrDeclined = errors.New("nothing was changed")

// task is one cluster's part of a run. It keeps no objects, so memory goes with the concurrency.
type task struct {
	*config.Cluster
	row     *plan.Cluster
	subject inspect.Subject
	needs   *kube.Needs
	// unlisted is a cluster that is only read, to see whether its wave has passed.
	unlisted bool

	// upkeep tells that there is work that needn't wait; changes are the add-ons that wait for their wave.
	upkeep  bool
	changes []string
	// revisions are Helm's latest when the plan was made.
	revisions map[string]int
	soakUntil time.Time
	outcome   plan.Outcome
	// wrote is set once the run has begun to change the cluster or its stack.
	wrote bool
}

// share returns the clusters that are this machine's to handle.
func (r *Run) share() []*config.Cluster {
	if shard := r.Report.Shard; shard != nil {
		return config.Shard(r.Clusters, shard.Index, shard.Count)
	}
	return r.Clusters
}

// tasks gives each cluster its row of the report.
func (r *Run) tasks(clusters []*config.Cluster) []*task {
	r.Report.Clusters = make([]plan.Cluster, len(clusters))
	tasks := make([]*task, len(clusters))
	for i, cluster := range clusters {
		tasks[i] = r.newTask(cluster, &r.Report.Clusters[i])
	}
	return tasks
}

func (r *Run) newTask(cluster *config.Cluster, row *plan.Cluster) *task {
	*row = plan.Cluster{Name: cluster.Name, Env: cluster.Env, Result: plan.ResultUnchanged, Addons: map[string]*plan.Addon{}}
	if cluster.Wave != nil {
		row.Wave = cluster.Wave.Name
	}
	t := &task{Cluster: cluster, row: row, outcome: plan.Unchecked, revisions: map[string]int{}}
	t.subject = inspect.Subject{Known: r.Inspector.Addons, Fleet: r.Fleet.Name, Name: cluster.Name, Secrets: r.Inspector.Secrets.Fork(), Addons: r.addons(cluster)}
	for _, a := range cluster.Addons {
		if r.covers(a) && a.Enabled && a.OutOfScope != "" {
			row.Addons[a.Kind.Key] = &plan.Addon{Skipped: a.OutOfScope}
		}
	}
	return t
}

func (r *Run) covers(a *config.Addon) bool {
	return len(r.Addons) == 0 || slices.Contains(r.Addons, a.Kind.Key)
}

// addons are those that the run may use a cluster's credentials for, disabled ones too.
func (r *Run) addons(cluster *config.Cluster) []*config.Addon {
	return slices.DeleteFunc(slices.Clone(cluster.Addons), func(a *config.Addon) bool { return !r.covers(a) || a.OutOfScope != "" })
}

func (r *Run) enabled(cluster *config.Cluster) []*config.Addon {
	return slices.DeleteFunc(r.addons(cluster), func(a *config.Addon) bool { return !a.Enabled })
}

func (r *Run) readers() int { return cmp.Or(r.Concurrency, DefaultReaders) }
func (r *Run) writers() int { return cmp.Or(r.Concurrency, DefaultWriters) }

// phase does one piece of work on each cluster, so many at a time.
func (r *Run) phase(title string, tasks []*task, limit int, work func(*task) error) {
	if len(tasks) > 0 {
		r.Progress.Phase(title, len(tasks))
	}
	each(tasks, limit, func(t *task) { r.attempt(t, work) })
}

func each[T any](all []T, limit int, work func(T)) {
	var group errgroup.Group
	group.SetLimit(limit)
	for _, one := range all {
		group.Go(func() error { work(one); return nil })
	}
	_ = group.Wait()
}

// attempt turns the work's error, or its panic, into the cluster's result.
func (r *Run) attempt(t *task, work func(*task) error) {
	started := time.Now()
	err := errStopped
	if r.Stopping.Err() == nil {
		err = contained(func() error { return work(t) })
	}
	if err != nil {
		t.end(err)
	}
	if client := t.subject.Client; client != nil && !t.hasWork() && t.soakUntil.IsZero() {
		client.Close()
		t.subject.Client = nil // a thousand idle clients are most of a run's memory
	}
	t.row.Seconds = math.Round((t.row.Seconds+time.Since(started).Seconds())*1000) / 1000
	if !t.unlisted {
		r.Progress.Done(t.Name, t.row.Result, t.row.Reason)
	} else {
		r.Progress.Done(t.Name, "", "")
	}
}

// connect makes first contact with a cluster, once.
func (r *Run) connect(ctx context.Context, t *task) error {
	if t.subject.Client != nil {
		return nil
	}
	if tags := t.Connection.DelegateSelectors; len(tags) > 0 && r.Report.Delegate == nil {
		t.row.Delegated = true
		return skipped(plan.Unchecked, "only a run inside it with --delegate "+strings.Join(tags, ",")+" handles it")
	}
	client, err := r.Connector.Connect(ctx, t.Connection)
	if err != nil {
		return err
	}
	if t.subject.ID, err = client.Identify(ctx); err != nil {
		client.Close()
		return err
	}
	t.subject.Client = client
	return nil
}

// look reads a cluster's stack, record and releases.
func (r *Run) look(ctx context.Context, t *task) (*inspect.Cluster, error) {
	r.Progress.Step(t.Name, "reading")
	if err := r.connect(ctx, t); err != nil {
		return nil, err
	}
	return r.lookWith(ctx, t, t.subject.Client)
}

// lookToWrite is look for a command that only writes, and so passes a paused cluster by.
func (r *Run) lookToWrite(ctx context.Context, t *task) (*inspect.Cluster, error) {
	if t.Paused {
		return nil, errPaused
	}
	return r.look(ctx, t)
}

func (r *Run) lookWith(ctx context.Context, t *task, client *kube.Client) (_ *inspect.Cluster, err error) {
	subject := t.subject
	subject.Client = client
	if subject.Stack, err = r.Engine.Read(ctx, t.Name); err != nil {
		return nil, err
	}
	cluster, err := inspect.Look(ctx, subject)
	if err == nil {
		t.row.Holds = cluster.Holds
	}
	return cluster, err
}

// confirmed asks the user, where there is something pending and somebody to ask.
func (r *Run) confirmed(tasks []*task) error {
	if r.Confirm == nil || !slices.ContainsFunc(tasks, (*task).hasWork) || r.Confirm() {
		return nil
	}
	return ErrDeclined
}

func (t *task) hasWork() bool { return t.upkeep || len(t.changes) > 0 }

func those(tasks []*task, keep func(*task) bool) []*task {
	return slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return !keep(t) })
}

func (r *Run) warn(warnings ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, warning := range warnings {
		if at, found := slices.BinarySearch(r.Report.Warnings, warning); !found {
			r.Report.Warnings = slices.Insert(r.Report.Warnings, at, warning)
		}
	}
}

func (r *Run) leftBehind(cluster, addon string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Report.LeftBehind = append(r.Report.LeftBehind, plan.LeftBehind{Cluster: cluster, Addon: addon})
}

// findDropped reports the stacks whose cluster has left the file.
func (r *Run) findDropped(ctx context.Context) error {
	stacks, err := r.Engine.Stacks(ctx)
	dropped := map[string]bool{}
	for _, stack := range stacks {
		dropped[stack] = true
	}
	for _, cluster := range r.Fleet.Clusters {
		delete(dropped, cluster.Name)
	}
	for _, stack := range slices.Sorted(maps.Keys(dropped)) {
		r.leftBehind(stack, "")
	}
	return err
}
