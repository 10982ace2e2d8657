package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"fleet/internal/cluster"
	"fleet/internal/config"
	"fleet/internal/plan"
	"fleet/internal/report"
	"fleet/internal/rollout"
)

func (a *app) forgetCommand() *cobra.Command {
	var dropped []string
	return a.attach(deletes(&cobra.Command{
		Use:   "forget",
		Short: "Let go of a cluster and leave its add-ons running",
		Long: `Remove a cluster's stack and record, and leave its add-ons running.

Use it for a cluster that was rebuilt, is gone, or has left the file.`,
		Example: `  fleet forget --cluster eu-1
  fleet forget --cluster retired-3 --yes`,
	}), &job{
		writes: true, ask: always,
		choose: func(ctx context.Context, p *project) ([]*config.Cluster, error) {
			engine, err := a.openEngine(ctx, p)
			if err != nil {
				return nil, err
			}
			stacks, err := engine.Stacks(ctx)
			if err != nil {
				return nil, err
			}
			selection, inFile := &a.flags.selection, clusterNames(p.Fleet)
			selection.Clusters = slices.DeleteFunc(selection.Clusters, func(name string) bool {
				if !slices.Contains(inFile, name) && slices.Contains(stacks, name) {
					dropped = append(dropped, name)
				}
				return slices.Contains(dropped, name)
			})
			if len(dropped) > 0 && len(selection.Clusters) == 0 {
				return nil, nil
			}
			return a.deliberately(ctx, p)
		},
		do: func(ctx context.Context, r *run) error {
			if len(a.flags.addons) > 0 {
				return errors.New("forget lets go of a whole cluster; to leave one add-on be, set its enabled to false")
			}
			return r.forget(ctx, dropped)
		},
	})
}

// forget lets go of the selected clusters, and of the dropped ones, which have a stack and have left the file.
func (r *run) forget(ctx context.Context, dropped []string) error {
	clusters := slices.Clone(r.share)
	for _, name := range dropped {
		clusters = append(clusters, &config.Cluster{Name: name})
	}
	for _, c := range clusters {
		row := r.newRow(c)
		row.Result, row.Reason = plan.ResultPending, "its stack and record will be removed; its add-ons stay"
		r.report.Clusters = append(r.report.Clusters, row)
	}
	if r.confirm != nil && !r.confirm(r.report) {
		return rollout.ErrDeclined
	}
	r.each("forgetting", clusters, r.readers(), func(c *config.Cluster, opened *cluster.Cluster, row *report.Cluster) (err error) {
		const stays = "its stack is forgotten; if the cluster still exists its record stays, since "
		row.Result, row.Reason = plan.ResultChanged, "forgotten; its add-ons keep running, and `fleet adopt` takes them back"
		switch {
		case c.Paused:
			row.Result, row.Reason = plan.ResultSkipped, plan.PausedReason
			return nil
		case r.isDelegated(c):
			row.Reason = stays + "only a run inside it can reach it"
			fallthrough
		case slices.Contains(dropped, c.Name):
			return r.access.Engine.Forget(ctx, c.Name)
		}
		var silence error
		if row.Holds, silence, err = opened.Forget(ctx, r.stopping); silence != nil {
			row.Reason = stays + opened.Explain(silence)
		} else if len(row.Holds) > 0 {
			row.Result, row.Reason = plan.ResultSkipped, plan.HeldReason(row.Holds[0])
		}
		return err
	})
	return nil
}
