package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"fleet/internal/rollout"
)

func (a *app) adoptCommand() *cobra.Command {
	how := rollout.Converge{Adopt: true}
	var dryRun bool
	command := &cobra.Command{
		Use:   "adopt",
		Short: "Take over a CoreDNS or cert-manager that already runs",
		Long: `Take over a Helm release or plain objects that already run, with no downtime.

Start with --dry-run: it shows what would change, and the settings that would keep things as they are.`,
		Example: `  fleet adopt --env prod --dry-run
  fleet adopt --cluster eu-1 --addon coredns`,
	}
	flags := command.Flags()
	flags.BoolVar(&dryRun, "dry-run", false, "only show what would change")
	flags.BoolVar(&how.Reveal, "show-values", false, "with --dry-run, also print the existing values that may be secret")
	flags.BoolVar(&how.NoSoak, "no-soak", false, "don't wait out the waves' soaks")
	flags.BoolVar(&how.Full, "full", false, "show new objects and CRDs in full")

	j := &job{writes: true, ask: always, choose: a.deliberately, do: func(ctx context.Context, run *rollout.Run) error {
		if dryRun {
			return run.Preview(ctx, rollout.Preview{Converge: how})
		}
		return run.Up(ctx, how)
	}}
	command.PreRunE = func(*cobra.Command, []string) error {
		if how.Reveal {
			a.umask |= privateUmask // this is the one report that may hold a secret
		}
		if dryRun {
			j.writes, j.ask = false, never
		} else if how.Reveal {
			return errors.New("--show-values goes with --dry-run")
		}
		return nil
	}
	return a.attach(command, j)
}
