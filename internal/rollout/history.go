package rollout

import (
	"context"
	"slices"

	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/plan"
)

// Outputs reports each stack's ReleaseStatus outputs. It contacts no cluster.
func (r *Run) Outputs(ctx context.Context) error {
	if err := r.findDropped(ctx); err != nil {
		return err
	}
	r.phase("reading", r.tasks(r.share()), r.readers(), func(t *task) error {
		stack, err := r.Engine.Read(ctx, t.Name)
		if err == nil && stack.ClusterID == "" {
			return skipped(plan.Unchecked, "it has no stack; `fleet up` makes one")
		}
		for _, a := range t.Addons {
			if status, ok := stack.Outputs[a.Kind.Key]; ok && r.covers(a) {
				t.row.Addons[a.Kind.Key] = &plan.Addon{Status: &status}
			}
		}
		return err
	})
	return nil
}

// History reports each release's revisions and repairs, with who made them.
func (r *Run) History(ctx context.Context) error {
	r.phase("reading", r.tasks(r.share()), r.readers(), func(t *task) error {
		cluster, err := r.look(ctx, t)
		if err != nil {
			return err
		}
		for _, release := range cluster.Releases {
			history, err := historyOf(cluster.Client, release)
			if err != nil {
				return err
			}
			if len(history) > 0 {
				t.row.Addons[release.Addon.Kind.Key] = &plan.Addon{Status: release.Status, History: history}
			}
		}
		return nil
	})
	return nil
}

func historyOf(client *kube.Client, r *inspect.Release) (history []plan.Revision, err error) {
	for _, applied := range r.Entry.Revisions {
		if len(r.Revisions) > 0 && applied.Status.Revision < r.Revisions[0].Number && !applied.Adopted {
			history = append(history, plan.Revision{
				Revision: applied.Status.Revision, Status: "pruned", Version: applied.Status.Version, At: applied.Audit.At, Audit: &applied.Audit,
			})
		}
	}
	for _, revision := range r.Revisions {
		line := plan.Revision{Revision: revision.Number, Status: revision.Status.String(), At: revision.Created.UTC()}
		if applied := r.Entry.Find(revision); applied != nil && !applied.Adopted {
			line.Version, line.Audit = applied.Status.Version, &applied.Audit
		} else {
			stored, err := client.Stored(r.Release, revision.Number)
			if err != nil {
				return nil, err
			}
			line.Version = stored.Chart.Metadata.Version
		}
		history = append(history, line)
	}
	history = append(history, r.Entry.Repairs...)
	slices.SortStableFunc(history, func(a, b plan.Revision) int { return a.Revision - b.Revision })
	return history, nil
}
