package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"fleet/internal/duration"
	"fleet/internal/plan"
	"fleet/internal/rollout"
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
	return a.attach(command, &job{stateless: true, choose: a.deliberately, do: func(ctx context.Context, run *rollout.Run) error {
		held, err := hold(run)
		if err != nil {
			return err
		}
		return run.Hold(ctx, held)
	}})
}

func (a *app) unholdCommand() *cobra.Command {
	return a.attach(&cobra.Command{
		Use:   "unhold",
		Short: "Lift a cluster's holds",
		Example: `  fleet unhold --cluster eu-1
  fleet unhold --env prod --addon coredns`,
	}, &job{stateless: true, choose: a.deliberately, do: func(ctx context.Context, run *rollout.Run) error { return run.Unhold(ctx) }})
}

// holdFlags adds --for and --reason, and returns the way to the hold that they describe.
func holdFlags(command *cobra.Command, defaultReason string) func(*rollout.Run) (plan.Hold, error) {
	length := new(time.Duration)
	command.Flags().Var((*duration.Flag)(length), "for", "how long the hold lasts (default until it is lifted)")
	reason := command.Flags().String("reason", defaultReason, "why, for whoever meets the hold")
	return func(run *rollout.Run) (plan.Hold, error) {
		hold := plan.Hold{Reason: *reason + " (" + run.Author().By + ")"}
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
