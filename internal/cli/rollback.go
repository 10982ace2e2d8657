package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"fleet/internal/config"
	"fleet/internal/inspect"
	"fleet/internal/plan"
	"fleet/internal/report"
	"fleet/internal/rollout"
)

func (a *app) rollbackCommand() *cobra.Command {
	o := order{wish: plan.Wish{Goal: plan.ToRollBack}, depth: inspect.Depth{Drift: true}}
	var dryRun bool
	command := &cobra.Command{
		Use:   "rollback",
		Short: "Undo a cluster's last change, and hold it",
		Long: `Undo the last change on each selected cluster, be it to a release or to an issuer.

It shows what would change, and on a terminal asks first. What it rolls back is then
held, so that no run undoes the rollback before the file is put right.`,
		Example: `  fleet rollback --cluster eu-1 --dry-run
  fleet rollback --cluster eu-1 --addon coredns --to 7
  fleet rollback --run 20270301-091500-k3xq --reason "lookups time out"`,
	}
	flags := command.Flags()
	flags.BoolVar(&dryRun, "dry-run", false, "only show what would change")
	flags.StringVar(&o.wish.To, "to", "", "go back to this revision of one add-on on one cluster, as fleet history names it")
	flags.StringVar(&o.wish.Run, "run", "", "undo the run with this ID, on every cluster that it changed")
	flags.BoolVar(&o.depth.Full, "full", false, "show new objects and CRDs in full")
	command.MarkFlagsMutuallyExclusive("to", "run")
	hold := holdFlags(command, "rolled back")

	j := &job{writes: true, ask: onTerminal}
	j.choose = func(ctx context.Context, p *project) ([]*config.Cluster, error) {
		if o.wish.Run != "" {
			return a.selected(p)
		}
		return a.deliberately(ctx, p)
	}
	j.do = func(ctx context.Context, r *run) (err error) {
		if o.wish.To != "" && (len(r.selected) > 1 || len(r.enabled(r.selected[0])) > 1) {
			return errors.New("--to names a revision of one add-on on one cluster; add --cluster and --addon")
		}
		if o.wish.Hold, err = hold(r); err != nil {
			return err
		}
		if err := r.roll(ctx, o); err != nil || o.wish.Run == "" || r.report.Shard != nil || r.report.Failed() {
			return err
		}
		if !slices.ContainsFunc(r.report.Clusters, func(c report.Cluster) bool { return len(c.Addons) > 0 }) {
			return fmt.Errorf("%w: the run %q changed none of the selected clusters; `fleet history` shows each revision's run", errNothingSelected, o.wish.Run)
		}
		return nil
	}
	command.PreRun = func(*cobra.Command, []string) {
		if dryRun {
			o.mode, j.writes, j.ask = rollout.Preview, false, never
		}
	}
	return a.attach(deletes(command), j)
}
