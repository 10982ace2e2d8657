package cli

import (
	"context"

	"github.com/spf13/cobra"

	"fleet/internal/config"
	"fleet/internal/rollout"
)

func (a *app) historyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "history CLUSTER",
		Short: "Show a cluster's revisions, and who made each",
		Example: `  fleet history eu-1
  fleet history eu-1 --addon coredns -o json`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.fromFile(clusterNames),
	}
	return a.attach(command, &job{
		choose: func(_ context.Context, p *project) ([]*config.Cluster, error) {
			return p.Select(config.Selection{Clusters: command.Flags().Args()})
		},
		do: func(ctx context.Context, run *rollout.Run) error { return run.History(ctx) },
	})
}
