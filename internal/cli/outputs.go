package cli

import (
	"context"

	"github.com/spf13/cobra"

	"fleet/internal/cluster"
	"fleet/internal/config"
	"fleet/internal/plan"
	"fleet/internal/report"
)

func (a *app) outputsCommand() *cobra.Command {
	return a.attach(&cobra.Command{
		Use:   "outputs",
		Short: "Show each stack's ReleaseStatus outputs, from Pulumi's state",
		Example: `  fleet outputs
  fleet outputs --cluster eu-1 -o json`,
	}, &job{do: outputs})
}

// outputs contacts no cluster.
func outputs(ctx context.Context, r *run) error {
	if err := r.findDropped(ctx); err != nil {
		return err
	}
	r.each("reading", r.share, r.readers(), func(c *config.Cluster, _ *cluster.Cluster, row *report.Cluster) error {
		stack, err := r.access.Engine.Read(ctx, c.Name)
		if err == nil && stack.ClusterID == "" {
			row.Result, row.Reason = plan.ResultSkipped, "it has no stack; `fleet up` makes one"
		}
		for _, a := range c.Addons {
			if status, ok := stack.Outputs[a.Kind.Key]; ok && r.flags.names(a.Kind.Key) {
				row.Addons[a.Kind.Key] = &report.Addon{Status: &status}
			}
		}
		return err
	})
	return nil
}
