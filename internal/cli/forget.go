package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"fleet/internal/config"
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
		do: func(ctx context.Context, run *rollout.Run) error {
			if len(run.Addons) > 0 {
				return errors.New("forget lets go of a whole cluster; to leave one add-on be, set its enabled to false")
			}
			return run.Forget(ctx, dropped)
		},
	})
}
