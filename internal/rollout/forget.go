package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"fleet/internal/config"
	"fleet/internal/kube"
	"fleet/internal/plan"
)

// Forget removes the clusters' stacks and records, and leaves their add-ons running.
// Dropped are stacks whose cluster has left the file.
func (r *Run) Forget(ctx context.Context, dropped []string) error {
	clusters := slices.Clone(r.share())
	for _, name := range dropped {
		clusters = append(clusters, &config.Cluster{Name: name})
	}
	tasks := r.tasks(clusters)
	for _, t := range tasks {
		t.upkeep, t.row.Result, t.row.Reason = true, plan.ResultPending, "its stack and record will be removed; its add-ons stay"
	}
	if err := r.confirmed(tasks); err != nil {
		return err
	}
	r.phase("forgetting", tasks, r.readers(), func(t *task) error {
		t.upkeep = false
		if t.Paused {
			return errPaused
		}
		t.row.Result, t.row.Reason = plan.ResultChanged, "forgotten; its add-ons keep running, and `fleet adopt` takes them back"
		if slices.Contains(dropped, t.Name) {
			return r.Engine.Remove(ctx, t.Name)
		}
		if err := r.connect(ctx, t); err != nil {
			t.row.Delegated = false
			t.row.Reason = "its stack is forgotten; if the cluster still exists its record stays, since " + t.subject.Secrets.Redact(err.Error())
			return r.Engine.Remove(ctx, t.Name)
		}
		return r.forget(ctx, t)
	})
	return nil
}

func (r *Run) forget(ctx context.Context, t *task) error {
	record, err := t.subject.Client.Record(ctx)
	if err != nil {
		return err
	}
	// A connection that points at another of the file's clusters must not cost that one its record.
	inFile := func(c *config.Cluster) bool { return c.Name == record.Stack && c != t.Cluster }
	if record == nil || record.Fleet != r.Fleet.Name || slices.ContainsFunc(r.Fleet.Clusters, inFile) {
		return r.Engine.Remove(ctx, t.Name)
	}
	return r.locked(ctx, t, func(ctx context.Context, client *kube.Client) error {
		holds, err := client.Holds(ctx, r.Inspector.Addons.Kinds(), time.Now())
		if err != nil {
			return err
		}
		if t.row.Holds = holds; len(holds) > 0 {
			return skipped(plan.Unchecked, describeHold(holds[0]))
		}
		if err := r.Engine.Remove(ctx, t.Name); err != nil {
			return err
		}
		if err := client.DeleteRecord(ctx); err != nil {
			return fmt.Errorf("deleting fleet's record: %w", err)
		}
		return nil
	})
}
