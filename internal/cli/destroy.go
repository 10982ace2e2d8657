package cli

import (
	"context"

	"github.com/spf13/cobra"

	"fleet/internal/rollout"
)

func (a *app) destroyCommand() *cobra.Command {
	var accepted rollout.Losses
	command := &cobra.Command{
		Use:   "destroy",
		Short: "Uninstall the add-ons and remove the stacks",
		Long: `Uninstall the add-ons and remove the stacks. Nothing else in fleet uninstalls.

cert-manager's CRDs stay, and with them every Certificate.`,
		Example: `  fleet destroy --cluster eu-1 --addon certManager
  fleet destroy --env staging --remove-dns --yes`,
	}
	command.Flags().BoolVar(&accepted.DNS, "remove-dns", false, "also where CoreDNS is the cluster's serving DNS")
	command.Flags().BoolVar(&accepted.Certificates, "delete-certificates", false, "also where that would delete Certificates")
	permits(command.Flags(), "remove-dns", "delete-certificates")
	return a.attach(deletes(command), &job{writes: true, ask: always, choose: a.deliberately, do: func(ctx context.Context, run *rollout.Run) error {
		return run.Destroy(ctx, accepted)
	}})
}
