package cli

import (
	"context"

	"github.com/spf13/cobra"

	"fleet/internal/check"
	"fleet/internal/inspect"
	"fleet/internal/plan"
	"fleet/internal/rollout"
)

func (a *app) pruneCommand() *cobra.Command {
	var dryRun, deleteData bool
	command := &cobra.Command{
		Use:   "prune",
		Short: "Delete the objects that have left the file",
		Long: `Delete the objects and issuers that fleet wrote and the file no longer names.
It lists them and asks first. It uninstalls no release: that is for destroy.`,
		Example: `  fleet prune --env prod --dry-run
  fleet prune --cluster eu-1 --addon certManager --yes`,
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "only show what would be deleted")
	command.Flags().BoolVar(&deleteData, "delete-data", false, deleteDataUsage)
	permits(command.Flags(), "delete-data")
	o := order{wish: plan.Wish{Goal: plan.ToPrune}, depth: inspect.Depth{Prune: true}}
	j := &job{writes: true, ask: always, former: true, choose: a.deliberately, do: func(ctx context.Context, r *run) error {
		o.wish.Losses = dataLosses(deleteData)
		o.wish.Losses[check.DeletesCertificates] = o.wish.Losses[check.DeletesObjects]
		return r.roll(ctx, o)
	}}
	command.PreRun = func(*cobra.Command, []string) {
		if dryRun {
			o.mode, j.writes, j.ask = rollout.Preview, false, never
		}
	}
	return a.attach(deletes(command), j)
}
