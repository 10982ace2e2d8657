package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"fleet/internal/record"
)

// Alerts and notes lie in fleet's own folder of the backend, a file a cluster. A cluster has a
// file of alerts only while it has some, so listing them all is one cheap request.

func (e *Engine) alertsKey(stack string) string { return e.ownKey("alerts", stack+".json") }
func (e *Engine) notesKey(stack string) string  { return e.ownKey("notes", stack+".json") }

// readFolder returns, by cluster, the files in one of fleet's folders that are wanted.
// A rollout asks before each start and at each poll, so only those that have changed are read again.
func (e *Engine) readFolder(ctx context.Context, folder string, wanted func(stack string) bool) (map[string][]byte, error) {
	versions, err := e.versions(ctx, e.ownKey(folder)+"/")
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	all := map[string][]byte{}
	var group errgroup.Group
	group.SetLimit(32)
	for key, version := range versions {
		if stack, ok := strings.CutSuffix(path.Base(key), ".json"); ok && wanted(stack) {
			group.Go(func() error {
				data, err := e.readVersion(ctx, key, version)
				mu.Lock()
				defer mu.Unlock()
				if data != nil {
					all[stack] = data
				}
				return err
			})
		}
	}
	return all, group.Wait()
}

func (e *Engine) readVersion(ctx context.Context, key, version string) ([]byte, error) {
	if version == "" {
		return e.read(ctx, key)
	}
	data, err := e.files.Get([2]string{key, version}, func() ([]byte, error) { return e.read(ctx, key) })
	if data == nil {
		e.files.Forget([2]string{key, version})
	}
	return data, err
}

// Alerts returns, by cluster, all that there are now.
func (e *Engine) Alerts(ctx context.Context) (map[string]record.Alerts, error) {
	files, err := e.readFolder(ctx, "alerts", func(string) bool { return true })
	all := map[string]record.Alerts{}
	for stack, data := range files {
		var alerts record.Alerts
		if json.Unmarshal(data, &alerts) != nil {
			return nil, fmt.Errorf("%s in the state backend is corrupt; delete it, and `fleet up -c %s` writes it again", e.alertsKey(stack), stack)
		}
		all[stack] = alerts
	}
	return all, err
}

// alertsOf returns a cluster's alerts as this run first read them, or as it has saved them since.
func (e *Engine) alertsOf(stack string) (record.Alerts, error) {
	if saved, ok := e.savedAlerts.Load(stack); ok {
		return saved.(record.Alerts), nil
	}
	all, err := e.firstAlerts()
	return all[stack], err
}

// SaveAlerts replaces a cluster's alerts. Its Lease must be held.
func (e *Engine) SaveAlerts(ctx context.Context, stack string, alerts record.Alerts) (err error) {
	if len(alerts) == 0 {
		err = e.delete(ctx, e.alertsKey(stack))
	} else {
		err = e.writeJSON(ctx, e.alertsKey(stack), alerts)
	}
	if err == nil {
		e.savedAlerts.Store(stack, alerts)
	}
	return err
}

// Notes returns how a cluster's add-ons stand.
func (e *Engine) Notes(ctx context.Context, stack string) (record.Notes, error) {
	data, err := e.read(ctx, e.notesKey(stack))
	return notesIn(data), err
}

// AllNotes returns the notes of the wanted clusters. With an error, it still returns those that it could read.
func (e *Engine) AllNotes(ctx context.Context, wanted func(stack string) bool) (map[string]record.Notes, error) {
	files, err := e.readFolder(ctx, "notes", wanted)
	all := map[string]record.Notes{}
	for stack, data := range files {
		all[stack] = notesIn(data)
	}
	return all, err
}

func notesIn(data []byte) (notes record.Notes) {
	if json.Unmarshal(data, &notes) != nil {
		return nil // no note passes no wave, and the cluster's own shard writes it again
	}
	return notes
}

// SaveNotes replaces a cluster's notes.
func (e *Engine) SaveNotes(ctx context.Context, stack string, notes record.Notes) error {
	return e.writeJSON(ctx, e.notesKey(stack), notes)
}

func (e *Engine) writeJSON(ctx context.Context, key string, value any) error {
	data, err := json.Marshal(value)
	if err == nil {
		err = e.makeLocalDir()
	}
	if err != nil {
		return err
	}
	return e.write(ctx, key, data)
}
