package cli

import (
	"context"

	"github.com/spf13/cobra"

	"fleet/internal/addon/coredns"
	"fleet/internal/check"
	"fleet/internal/inspect"
	"fleet/internal/plan"
)

func (a *app) destroyCommand() *cobra.Command {
	var removeDNS, deleteCertificates bool
	command := &cobra.Command{
		Use:   "destroy",
		Short: "Uninstall the add-ons and remove the stacks",
		Long: `Uninstall the add-ons and remove the stacks. No other command in fleet uninstalls.

cert-manager's CRDs stay, and with them every Certificate.`,
		Example: `  fleet destroy --cluster eu-1 --addon certManager
  fleet destroy --env staging --remove-dns --yes`,
	}
	command.Flags().BoolVar(&removeDNS, "remove-dns", false, "also where CoreDNS is the cluster's serving DNS")
	command.Flags().BoolVar(&deleteCertificates, "delete-certificates", false, "also where that would delete Certificates")
	permits(command.Flags(), "remove-dns", "delete-certificates")
	return a.attach(deletes(command), &job{writes: true, ask: always, choose: a.deliberately, do: func(ctx context.Context, r *run) error {
		losses := map[string]plan.Loss{
			coredns.RemovesDNS:   {Flag: "--remove-dns", Accepted: removeDNS},
			check.DeletesObjects: {Flag: "--delete-certificates", Accepted: deleteCertificates},
		}
		for finding, loss := range losses {
			if loss.Accepted {
				r.access.Losses = append(r.access.Losses, finding)
			}
		}
		return r.roll(ctx, order{wish: plan.Wish{Goal: plan.ToDestroy, Losses: losses}, depth: inspect.Depth{Removal: true}})
	}})
}
