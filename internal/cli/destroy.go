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
	var removeDNS, deleteCertificates, deleteData bool
	command := &cobra.Command{
		Use:   "destroy",
		Short: "Uninstall the add-ons and remove the stacks",
		Long: `Uninstall the add-ons and remove the stacks. No other command in fleet uninstalls.

cert-manager's CRDs stay, and with them every Certificate. So do a chart's crds/ and an add-on's objects.`,
		Example: `  fleet destroy --cluster eu-1 --addon certManager
  fleet destroy --env staging --remove-dns --yes`,
	}
	command.Flags().BoolVar(&removeDNS, "remove-dns", false, "also where CoreDNS is the cluster's serving DNS")
	command.Flags().BoolVar(&deleteCertificates, "delete-certificates", false, "also where that would delete Certificates")
	command.Flags().BoolVar(&deleteData, "delete-data", false, deleteDataUsage)
	permits(command.Flags(), "remove-dns", "delete-certificates", "delete-data")
	return a.attach(deletes(command), &job{writes: true, ask: always, former: true, choose: a.deliberately, do: func(ctx context.Context, r *run) error {
		losses := dataLosses(deleteData)
		losses[coredns.RemovesDNS] = plan.Loss{Flag: "--remove-dns", Accepted: removeDNS}
		losses[check.DeletesCertificates] = plan.Loss{Flag: "--delete-certificates", Accepted: deleteCertificates}
		return r.roll(ctx, order{wish: plan.Wish{Goal: plan.ToDestroy, Losses: losses}, depth: inspect.Depth{Removal: true}})
	}})
}

const deleteDataUsage = "also a PersistentVolumeClaim, a Namespace, or a CRD that has objects"

func dataLosses(accepted bool) map[string]plan.Loss {
	loss := plan.Loss{Flag: "--delete-data", Accepted: accepted}
	return map[string]plan.Loss{check.DeletesVolume: loss, check.DeletesNamespace: loss, check.DeletesObjects: loss}
}
