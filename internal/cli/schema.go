package cli

import (
	"github.com/spf13/cobra"

	"fleet"
)

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema [report]",
		Short: "Print the JSON Schema of fleet.yaml, or of a report",
		Example: `  fleet schema > fleet.schema.json
  fleet schema report`,
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		ValidArgs: []string{"report"},
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return a.print(string(fleet.ReportSchema))
			}
			return a.print(string(fleet.FileSchema))
		},
	}
}
