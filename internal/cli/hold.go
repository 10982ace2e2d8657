package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"fleet/internal/cluster"
	"fleet/internal/config"
	"fleet/internal/duration"
	"fleet/internal/plan"
	"fleet/internal/record"
	"fleet/internal/record/store"
	"fleet/internal/report"
)

func (a *app) holdCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "hold",
		Short: "Keep every run from writing to a cluster",
		Long: `Keep every run from writing to a cluster, or to one add-on of it, so that a fix made by hand stays.

The hold is an annotation, which kubectl can set too:
  kubectl annotate namespace fleet-system fleet/hold="the reason"`,
		Example: `  fleet hold --cluster eu-1 --for 4h --reason "hand-edited Corefile"
  fleet hold --cluster eu-1 --addon coredns --reason "testing a new upstream"`,
	}
	hold := holdFlags(command, "")
	return a.attach(command, &job{stateless: true, choose: a.deliberately, do: func(ctx context.Context, r *run) error {
		held, err := hold(r)
		if err != nil {
			return err
		}
		r.changeHolds(ctx, func(holds store.Holds, addon string) (bool, error) {
			return true, holds.Set(ctx, record.Hold{Addon: addon, Reason: held.Reason, Until: held.Until})
		})
		return nil
	}})
}

func (a *app) unholdCommand() *cobra.Command {
	return a.attach(&cobra.Command{
		Use:   "unhold",
		Short: "Lift a cluster's holds",
		Example: `  fleet unhold --cluster eu-1
  fleet unhold --env prod --addon coredns`,
	}, &job{stateless: true, choose: a.deliberately, do: func(ctx context.Context, r *run) error {
		r.changeHolds(ctx, func(holds store.Holds, addon string) (bool, error) { return holds.Lift(ctx, addon) })
		return nil
	}})
}

// holdFlags adds --for and --reason, and returns the way to the hold that they describe.
func holdFlags(command *cobra.Command, defaultReason string) func(*run) (record.Hold, error) {
	length := new(time.Duration)
	command.Flags().Var((*duration.Flag)(length), "for", "how long the hold lasts (default until it is lifted)")
	reason := command.Flags().String("reason", defaultReason, "why, for whoever meets the hold")
	return func(r *run) (record.Hold, error) {
		hold := record.Hold{Reason: *reason + " (" + r.access.Author().By + ")"}
		switch {
		case *reason == "":
			return hold, errors.New("say why with --reason")
		case *length <= 0 && command.Flags().Changed("for"):
			return hold, errors.New("--for must be a length of time, such as 4h")
		case *length > 0:
			hold.Until = time.Now().Add(*length + time.Second).UTC().Truncate(time.Second)
		}
		return hold, nil
	}
}

// changeHolds makes a change for each add-on that --addon names, or else once for "", the whole cluster.
func (r *run) changeHolds(ctx context.Context, change func(holds store.Holds, addon string) (bool, error)) {
	addons := r.flags.addons
	if len(addons) == 0 {
		addons = []string{""}
	}
	r.each("changing holds", r.share, r.readers(), func(c *config.Cluster, opened *cluster.Cluster, row *report.Cluster) error {
		switch {
		case c.Paused:
			row.Result, row.Reason = plan.ResultSkipped, plan.PausedReason
			return nil
		case r.isDelegated(c):
			skipDelegated(c, row)
			return nil
		}
		holds, err := opened.Holds(ctx)
		if err != nil {
			return err
		}
		for _, addon := range addons {
			changed, err := change(holds, addon)
			if err != nil {
				return err
			}
			if changed {
				row.Result = plan.ResultChanged
			}
		}
		if row.Holds, err = holds.InForce(ctx, time.Now()); len(row.Holds) == 0 {
			row.Reason = "nothing is held"
		}
		return err
	})
}
