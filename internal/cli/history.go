package cli

import (
	"context"

	"github.com/spf13/cobra"

	"fleet/internal/cluster"
	"fleet/internal/config"
	"fleet/internal/report"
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
		do: history, former: true,
	})
}

func history(ctx context.Context, r *run) error {
	r.each("reading", r.share, r.readers(), func(c *config.Cluster, opened *cluster.Cluster, row *report.Cluster) error {
		if r.isDelegated(c) {
			skipDelegated(c, row)
			return nil
		}
		seen, histories, err := opened.History(ctx)
		for key, events := range histories {
			if len(events) > 0 {
				row.Addons[key] = &report.Addon{Status: seen.Addon(key).Status, History: events}
			}
		}
		row.Holds = seen.Holds
		return err
	})
	return nil
}
