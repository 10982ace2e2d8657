package cli

import (
	"context"

	"github.com/spf13/cobra"

	"fleet/internal/plan"
	"fleet/internal/report"
	"fleet/internal/rollout"
)

func (a *app) previewCommand() *cobra.Command {
	var how rollout.Preview
	var out string
	var detailed bool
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
	flags.BoolVar(&how.Pulumi, "pulumi", false, "add the Pulumi engine's own preview")
	flags.BoolVar(&how.Full, "full", false, "show new objects and CRDs in full")
	flags.BoolVar(&how.Retry, "retry", false, "include changes that were rejected before")
	return a.attach(command, &job{
		do: func(ctx context.Context, run *rollout.Run) error {
			how.Save = out != ""
			return run.Preview(ctx, how)
		},
		then: func(result *plan.Report) error {
			if how.Save {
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
