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

// Alerts returns, by cluster, all that there are now.
func (e *Engine) Alerts(ctx context.Context) (map[string]record.Alerts, error) {
	keys, err := e.list(ctx, e.ownKey("alerts")+"/")
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	all := map[string]record.Alerts{}
	var group errgroup.Group
	group.SetLimit(32)
	for _, key := range keys {
		if stack, ok := strings.CutSuffix(path.Base(key), ".json"); ok {
			group.Go(func() error {
				alerts, err := e.readAlerts(ctx, stack)
				mu.Lock()
				defer mu.Unlock()
				all[stack] = alerts
				return err
			})
		}
	}
	return all, group.Wait()
}

func (e *Engine) readAlerts(ctx context.Context, stack string) (alerts record.Alerts, err error) {
	data, err := e.read(ctx, e.alertsKey(stack))
	if data != nil && json.Unmarshal(data, &alerts) != nil {
		return nil, fmt.Errorf("%s in the state backend is corrupt; delete it, and `fleet up -c %s` writes it again", e.alertsKey(stack), stack)
	}
	return alerts, err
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
func (e *Engine) Notes(ctx context.Context, stack string) (notes record.Notes, err error) {
	data, err := e.read(ctx, e.notesKey(stack))
	if data != nil && json.Unmarshal(data, &notes) != nil {
		return nil, nil // no note passes no wave, and the cluster's own shard writes it again
	}
	return notes, err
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
