package rollout

import (
	"context"
	"slices"
	"sync"
	"time"

	"fleet/internal/config"
	"fleet/internal/plan"
)

// note tells the other shards how the wanted change has fared on a cluster.
func (r *Run) note(ctx context.Context, t *task) {
	if t.unlisted || t.row.Delegated || ctx.Err() != nil {
		return
	}
	if err := r.saveNote(ctx, t); err != nil && r.Report.Shard != nil {
		r.warn("other shards can't learn how this one fared: " + t.subject.Secrets.Redact(err.Error()))
	}
}

func (r *Run) saveNote(ctx context.Context, t *task) error {
	notes, err := r.Engine.Notes(ctx, t.Name)
	if err != nil {
		return err
	}
	changed := false
	for _, a := range r.enabled(t.Cluster) {
		wanted, err := r.Inspector.Want(ctx, a)
		if err != nil {
			return err
		}
		if old, change := notes[a.Kind.Key], wanted.Change(); old.Change != change || old.Outcome != t.outcome {
			notes[a.Kind.Key], changed = plan.Note{Change: change, Outcome: t.outcome, At: time.Now().UTC()}, true
		}
	}
	if !changed {
		return nil
	}
	return r.Engine.SaveNotes(ctx, t.Name, notes)
}

// readNotes needs none of the clusters' credentials or secrets.
func (r *Run) readNotes(ctx context.Context, clusters []*config.Cluster) map[string]plan.Outcome {
	var mu sync.Mutex
	outcomes := map[string]plan.Outcome{}
	each(clusters, r.readers(), func(cluster *config.Cluster) {
		outcome := r.readNote(ctx, cluster)
		mu.Lock()
		defer mu.Unlock()
		outcomes[cluster.Name] = outcome
	})
	return outcomes
}

// readNote gives the worst of a cluster's add-ons. A note that is missing, unreadable or on another change means waiting.
func (r *Run) readNote(ctx context.Context, cluster *config.Cluster) plan.Outcome {
	order := []plan.Outcome{plan.Passed, plan.Unchecked, plan.Waiting, plan.Rejected}
	notes, _ := r.Engine.Notes(ctx, cluster.Name)
	worst := 0
	for _, a := range r.enabled(cluster) {
		rank := slices.Index(order, plan.Waiting)
		note := notes[a.Kind.Key]
		if wanted, err := r.Inspector.Want(ctx, a); err == nil && note.Change == wanted.Change() && slices.Contains(order, note.Outcome) {
			rank = slices.Index(order, note.Outcome)
		}
		worst = max(worst, rank)
	}
	return order[worst]
}
