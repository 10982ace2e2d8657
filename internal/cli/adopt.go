package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"fleet/internal/inspect"
	"fleet/internal/plan"
	"fleet/internal/rollout"
)

func (a *app) adoptCommand() *cobra.Command {
	o := order{wish: plan.Wish{Goal: plan.ToAdopt}, depth: inspect.Depth{Compare: true, Changes: true, Adopt: true}}
	var dryRun bool
	command := &cobra.Command{
		Use:   "adopt",
		Short: "Take over an add-on that already runs",
		Long: `Take over a Helm release or plain objects that already run, with no downtime.

Start with --dry-run: it shows what would change, and the settings that would keep things as they are.`,
		Example: `  fleet adopt --env prod --dry-run
  fleet adopt --cluster eu-1 --addon coredns`,
	}
	flags := command.Flags()
	flags.BoolVar(&dryRun, "dry-run", false, "only show what would change")
	flags.BoolVar(&o.depth.Reveal, "show-values", false, "with --dry-run, also print the existing values that may be secret")
	flags.BoolVar(&o.wish.Retry, "retry", false, "go on although the same settings have failed on another cluster")
	flags.BoolVar(&o.wish.NoSoak, "no-soak", false, "don't wait out the waves' soaks")
	flags.BoolVar(&o.depth.Full, "full", false, "show new objects and CRDs in full")

	j := &job{writes: true, ask: always, choose: a.deliberately, do: func(ctx context.Context, r *run) error {
		return r.roll(ctx, o)
	}}
	command.PreRunE = func(*cobra.Command, []string) error {
		if o.depth.Reveal {
			a.umask |= privateUmask // this is the one report that may hold a secret
		}
		if dryRun {
			o.mode, j.writes, j.ask = rollout.Preview, false, never
		} else if o.depth.Reveal {
			return errors.New("--show-values goes with --dry-run")
		}
		return nil
	}
	return a.attach(command, j)
}
