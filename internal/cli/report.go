package cli

import (
	"github.com/spf13/cobra"

	"fleet/internal/report"
)

func (a *app) reportCommand() *cobra.Command {
	var files []string
	command := &cobra.Command{
		Use:   "report FILE...",
		Short: "Merge the JSON reports of shards, and draw them in any format",
		Long:  "Merge the JSON reports of shards and --delegate runs, and draw them in any format.\nIt exits 1 if a shard is missing, or if the merged run failed.",
		Example: `  fleet report shard-*.json --report fleet.html
  fleet report preview.json -o markdown`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, paths []string) (err error) {
			if err := a.checkReportFiles(files); err != nil {
				return err
			}
			parts := make([]*report.Report, len(paths))
			for i, path := range paths {
				if parts[i], err = readReport(path); err != nil {
					return err
				}
			}
			merged, err := report.Merge(parts)
			if err != nil {
				return err
			}
			for _, message := range merged.Errors {
				a.say("error: %s", message)
			}
			if err := a.publish(merged, files); err != nil || !merged.Failed() {
				return err
			}
			return exit(exitFailure)
		},
	}
	command.Flags().StringArrayVar(&files, "report", nil, "also write the report to this file, in the format of its extension (repeatable)")
	return command
}
