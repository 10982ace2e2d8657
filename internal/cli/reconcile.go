package cli

import (
	"context"

	"github.com/spf13/cobra"

	"fleet/internal/inspect"
	"fleet/internal/plan"
)

func (a *app) reconcileCommand() *cobra.Command {
	o := order{wish: plan.Wish{Scheduled: true}, depth: inspect.Depth{Compare: true, Changes: true}}
	command := &cobra.Command{
		Use:   "reconcile",
		Short: "Run up from a schedule",
		Long: `Run up from a schedule: on every environment unless narrowed, and without asking.

It writes only inside maintenance windows, leaves a soaking wave to a later run,
and doesn't reinstall what destroy removed.`,
		Example: `  fleet reconcile --report fleet.prom
  fleet reconcile --shard 2/4 --report shard-2.json`,
	}
	command.Flags().BoolVar(&o.wish.Retry, "retry", false, "try a change again that was rejected before")
	return a.attach(command, &job{writes: true, do: func(ctx context.Context, r *run) error { return r.roll(ctx, o) }})
}
