// Package simulation has fake clusters, a fake engine and a fake state backend. Its tests drive the real
// planner, reconciler and rollout through thousands of histories against them, on the fake clock of testing/synctest.
// The contract test in test/contract holds the fakes to what the real ones do.
package simulation

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"fleet/internal/plan"
	"fleet/internal/record"
)

// World is a fleet's clusters and its state backend.
type World struct {
	mu       sync.Mutex
	Clusters []*Cluster
	stacks   map[string]plan.Stack
	alerts   map[string]record.Alerts
	notes    map[string]record.Notes
	// key stands for the backend's key for the hashes of secrets.
	key int
	// uids counts the revisions that Helm has stored.
	uids int

	// witness hears of what the processes do, with mu held.
	witness witness
}

// Cluster is a fake cluster.
type Cluster struct {
	Name, Env string

	record  *record.Record
	holds   []record.Hold
	addons  map[string]*addon
	offline bool
	// hangs takes a connection and never answers.
	hangs bool
	lease *session
}

type addon struct {
	helm []revision
	// live are the values that the release's objects have, and since is when they got them.
	live  values
	since time.Time
	// drifted is an edit by hand to one of them.
	drifted bool
	objects values
	copies  map[string]values
}

type revision struct {
	plan.HelmRevision
	values values
}

// NewWorld returns a world of empty clusters.
func NewWorld(clusters ...*Cluster) *World {
	w := &World{Clusters: clusters, witness: nobody{}}
	for _, c := range clusters {
		c.addons = map[string]*addon{}
		for _, key := range slices.Concat(BuiltIn, charts) {
			c.addons[key] = &addon{objects: values{}, copies: map[string]values{}}
		}
	}
	w.LoseState()
	return w
}

func (w *World) cluster(name string) *Cluster {
	return w.Clusters[slices.IndexFunc(w.Clusters, func(c *Cluster) bool { return c.Name == name })]
}

func (w *World) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// LoseState empties the state backend.
func (w *World) LoseState() { w.locked(w.loseState) }

func (w *World) loseState() {
	w.stacks, w.alerts, w.notes = map[string]plan.Stack{}, map[string]record.Alerts{}, map[string]record.Notes{}
	w.key++
	w.witness.lostState()
}

// EditByHand changes one of a release's live objects.
func (w *World) EditByHand(cluster, key string) {
	w.locked(func() { a := w.cluster(cluster).addons[key]; a.drifted = a.live != nil })
}

// HelmByHand is `helm upgrade --install` with values that work. Helm refuses that while a revision is pending.
func (w *World) HelmByHand(cluster, key string) {
	w.locked(func() {
		if a := w.cluster(cluster).addons[key]; !(plan.Found{Helm: []plan.HelmRevision{a.latest().HelmRevision}}).Unfinished() {
			w.store(a, "helm", "deployed", values{"chart": "1", "by": "hand"})
			a.run(a.latest().values)
		}
	})
}

// SetHolds replaces a cluster's holds.
func (w *World) SetHolds(cluster string, holds ...record.Hold) {
	w.locked(func() { w.cluster(cluster).holds = holds })
}

func (a *addon) latest() revision {
	if len(a.helm) == 0 {
		return revision{}
	}
	return a.helm[len(a.helm)-1]
}

func (a *addon) setStatus(status string) {
	for i := range a.helm {
		if status == "deployed" && a.helm[i].Status == "deployed" {
			a.helm[i].Status = "superseded"
		}
	}
	a.helm[len(a.helm)-1].Status = status
}

// run gives the live objects these values.
func (a *addon) run(v values) {
	if !maps.Equal(a.live, v) {
		a.live, a.since = v, time.Now()
	}
	a.drifted = false
}

func (w *World) store(a *addon, writer, status string, v values) {
	w.uids++
	a.helm = append(a.helm, revision{plan.HelmRevision{
		Number: a.latest().Number + 1, Created: time.Now(), UID: fmt.Sprint("uid", w.uids), Own: writer == "", Writer: writer,
	}, v})
	a.setStatus(status)
}

func (a *addon) status(key string) *record.ReleaseStatus {
	if len(a.helm) == 0 {
		return nil
	}
	return &record.ReleaseStatus{Name: key, Namespace: key, Chart: key, Version: "1", Revision: a.latest().Number, Status: a.latest().Status}
}

// witness is told what happens, so that it can check the promises after every step.
type witness interface {
	looked(p *Process, c *Cluster)
	readAlerts(p *Process)
	savedAlerts(c *Cluster)
	lostState()
	locking(p *Process, c *Cluster)
	observed(s *session)
	// wrote follows each write to a cluster. Addon is "" for the record, and what is "change" for something new from the file.
	wrote(s *session, addon, what string)
	unlocked(s *session)
}

type nobody struct{}

func (nobody) looked(*Process, *Cluster)      {}
func (nobody) readAlerts(*Process)            {}
func (nobody) savedAlerts(*Cluster)           {}
func (nobody) lostState()                     {}
func (nobody) locking(*Process, *Cluster)     {}
func (nobody) observed(*session)              {}
func (nobody) wrote(*session, string, string) {}
func (nobody) unlocked(*session)              {}
