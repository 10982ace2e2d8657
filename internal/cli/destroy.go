package cli

import (
	"context"

	"github.com/spf13/cobra"

	"fleet/internal/addon/coredns"
	"fleet/internal/check"
	"fleet/internal/rollout"
)

func (a *app) destroyCommand() *cobra.Command {
	dns, objects := &rollout.Loss{Flag: "remove-dns"}, &rollout.Loss{Flag: "delete-certificates"}
	command := &cobra.Command{
		Use:   "destroy",
		Short: "Uninstall the add-ons and remove the stacks",
		Long: `Uninstall the add-ons and remove the stacks. Nothing else in fleet uninstalls.

cert-manager's CRDs stay, and with them every Certificate.`,
		Example: `  fleet destroy --cluster eu-1 --addon certManager
  fleet destroy --env staging --remove-dns --yes`,
	}
	command.Flags().BoolVar(&dns.Accepted, dns.Flag, false, "also where CoreDNS is the cluster's serving DNS")
	command.Flags().BoolVar(&objects.Accepted, objects.Flag, false, "also where that would delete Certificates")
	permits(command.Flags(), dns.Flag, objects.Flag)
	return a.attach(deletes(command), &job{writes: true, ask: always, choose: a.deliberately, do: func(ctx context.Context, run *rollout.Run) error {
		return run.Destroy(ctx, rollout.Losses{coredns.RemovesDNS: dns, check.DeletesObjects: objects})
	}})
}
