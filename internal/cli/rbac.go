package cli

import (
	"github.com/spf13/cobra"

	"fleet/internal/export"
)

func (a *app) rbacCommand() *cobra.Command {
	var readOnly bool
	command := &cobra.Command{
		Use:   "rbac",
		Short: "Print the least role that the file needs",
		Long: `Print a ServiceAccount with the least rights that fleet needs for the selected clusters' add-ons,
and the namespaces that its Roles go in. It contacts no cluster and resolves no secret.`,
		Example: `  fleet rbac --env prod | kubectl apply -f -
  fleet rbac --read-only > reader.yaml`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			p, clusters, err := a.loadSelected()
			if err != nil {
				return err
			}
			p.inspector.Offline = true
			objects, warnings, err := export.Roles(command.Context(), p.inspector, clusters, a.flags.covers, readOnly)
			if err != nil {
				return err
			}
			for _, warning := range warnings {
				a.say("warning: %s", warning)
			}
			return show(a, objects, func() error { return a.print(objects.String()) })
		},
	}
	command.Flags().BoolVar(&readOnly, "read-only", false, "only for preview, status and history")
	return command
}
