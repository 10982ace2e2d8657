package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"fleet/internal/inspect"
	"fleet/internal/report"
	"fleet/internal/rollout"
)

func (a *app) previewCommand() *cobra.Command {
	o := order{mode: rollout.Preview, depth: inspect.Depth{Compare: true, Changes: true}}
	var out string
	var detailed, withEngine bool
	command := &cobra.Command{
		Use:   "preview",
		Short: "Show what up would do",
		Long:  "Show what up would do, as changes to objects, with drift apart from intended change.\nIt writes to no cluster and no state.",
		Example: `  fleet preview
  fleet preview --env prod --out plan.json
  fleet preview --detailed-exitcode --report diff.md`,
	}
	flags := command.Flags()
	flags.BoolVar(&detailed, "detailed-exitcode", false, "exit 2 when there are changes to make")
	flags.StringVar(&out, "out", "", "save the plan, which holds no secret, for up --plan")
	flags.BoolVar(&withEngine, "pulumi", false, "add the Pulumi engine's own preview")
	flags.BoolVar(&o.depth.Full, "full", false, "show new objects and CRDs in full")
	flags.BoolVar(&o.wish.Retry, "retry", false, "include changes that were rejected before")
	return a.attach(command, &job{
		do: func(ctx context.Context, r *run) error {
			if o.depth.Tokens = out != ""; withEngine {
				r.access.Previews = make(chan struct{}, cmp.Or(a.flags.concurrency, rollout.DefaultWriters))
			}
			return r.roll(ctx, o)
		},
		then: func(result *report.Report) error {
			if out != "" {
				if err := a.writeReport(out, result, report.JSON, privateUmask); err != nil {
					return err
				}
			}
			if detailed && result.Pending() && !result.Failed() {
				return exit(exitPending)
			}
			return nil
		},
	})
}
