package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"fleet/internal/export"
	"fleet/internal/report"
)

func (a *app) exportCommand() *cobra.Command {
	var dir string
	command := &cobra.Command{
		Use:   "export",
		Short: "Write each cluster's stack as a Pulumi YAML program",
		Long: `Write each selected cluster's stack as a Pulumi YAML program, with its charts, in DIR/CLUSTER.

Secrets become secret config, and no credential is written. It contacts no cluster,
and overwrites only what it wrote itself and nobody has edited.`,
		Example: `  fleet export
  fleet export --env prod --dir pulumi`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if len(a.flags.addons) > 0 {
				return errors.New("export takes no --addon: a program is the whole stack, and Pulumi deletes what it leaves out")
			}
			if format := a.format(); format != report.Text && format != report.JSON {
				return fmt.Errorf("export prints text or json, not %s", format)
			}
			p, clusters, err := a.loadSelected()
			if err != nil {
				return err
			}
			programs, err := export.Programs(command.Context(), p.inspector, p.Fleet, clusters, dir)
			if err != nil {
				return err
			}
			if err := export.Write(programs); err != nil {
				return err
			}
			return show(a, programs, func() error { return a.print(describePrograms(programs)) })
		},
	}
	command.Flags().StringVar(&dir, "dir", "export", "where to write the programs")
	return command
}

func describePrograms(programs []*export.Program) string {
	var text strings.Builder
	for _, program := range programs {
		if len(program.Config) == 0 {
			fmt.Fprintf(&text, "Wrote %s.\n", program.Dir)
			continue
		}
		fmt.Fprintf(&text, "Wrote %s. Before `pulumi up`, run there:\n", program.Dir)
		for _, setting := range program.Config {
			fmt.Fprintf(&text, "  %s  # %s\n", setting.Command, setting.From)
		}
	}
	return text.String()
}
