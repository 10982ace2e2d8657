package cli

import (
	"context"

	"github.com/spf13/cobra"

	"fleet/internal/rollout"
)

func (a *app) outputsCommand() *cobra.Command {
	return a.attach(&cobra.Command{
		Use:   "outputs",
		Short: "Show each stack's ReleaseStatus outputs, from Pulumi's state",
		Example: `  fleet outputs
  fleet outputs --cluster eu-1 -o json`,
	}, &job{do: func(ctx context.Context, run *rollout.Run) error { return run.Outputs(ctx) }})
}
