package cli

import (
	"context"

	"github.com/spf13/cobra"

	"fleet/internal/rollout"
)

func (a *app) rollbackCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "rollback",
		Short: "Undo a cluster's last change, and hold it",
		Long: `Take the add-ons that were changed last back to their previous verified revision.

They are then held, so that no run undoes the rollback before the file is mended.`,
		Example: `  fleet rollback --cluster eu-1
  fleet rollback --env prod --addon coredns --reason "lookups time out"`,
	}
	hold := holdFlags(command, "rolled back")
	return a.attach(command, &job{writes: true, ask: onTerminal, choose: a.deliberately, do: func(ctx context.Context, run *rollout.Run) error {
		held, err := hold(run)
		if err != nil {
			return err
		}
		return run.Rollback(ctx, held)
	}})
}
