package cli

import (
	"context"

	"github.com/spf13/cobra"

	"fleet/internal/rollout"
)

func (a *app) validateCommand() *cobra.Command {
	return a.attach(&cobra.Command{
		Use:   "validate",
		Short: "Check the file and render every release",
		Long:  "Check the file, render every release and run the checks that need no cluster.\nIt contacts no cluster and resolves no secret.",
		Example: `  fleet validate
  fleet validate --env prod --report findings.xml`,
	}, &job{stateless: true, do: func(ctx context.Context, run *rollout.Run) error {
		run.Inspector.Offline = true
		return run.Validate(ctx)
	}})
}
