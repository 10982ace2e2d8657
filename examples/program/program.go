// Package program is a Pulumi program of a user's own that installs CoreDNS and
// cert-manager with fleet's components. Its main function is `pulumi.Run(program.Run)`.
package program

import (
	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	scheduling "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/scheduling/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	"fleet/stacks"
	"fleet/stacks/certmanager"
	"fleet/stacks/coredns"
	"fleet/stacks/helmopts"
)

// Run needs the config values context and dnsIP. With corednsChart or certManagerChart,
// it takes that archive or directory in place of the official chart.
func Run(ctx *pulumi.Context) error {
	settings := config.New(ctx, "")
	cluster, err := kubernetes.NewProvider(ctx, "cluster", &kubernetes.ProviderArgs{Context: pulumi.String(settings.Require("context"))})
	if err != nil {
		return err
	}
	onCluster := pulumi.Provider(cluster)

	// Pulumi chooses this object's name, so the name is an Output.
	priority, err := scheduling.NewPriorityClass(ctx, "addons", &scheduling.PriorityClassArgs{Value: pulumi.Int(1_000_000)}, onCluster)
	if err != nil {
		return err
	}

	dns, err := stacks.NewCoreDNS(ctx, "dns", &stacks.CoreDNSArgs{
		Settings: coredns.Settings{
			Service:     coredns.Service{ClusterIP: settings.Require("dnsIP")},
			HelmOptions: helmopts.Options{Chart: settings.Get("corednsChart")},
		},
		Values: pulumi.Map{"priorityClassName": priority.Metadata.Name()},
	}, onCluster)
	if err != nil {
		return err
	}

	certificates, err := stacks.NewCertManager(ctx, "certificates", &stacks.CertManagerArgs{
		Settings: certmanager.Settings{HelmOptions: helmopts.Options{Chart: settings.Get("certManagerChart")}},
		Values:   pulumi.Map{"global": pulumi.Map{"priorityClassName": priority.Metadata.Name()}},
	}, onCluster, pulumi.DependsOn([]pulumi.Resource{dns}))
	if err != nil {
		return err
	}

	ctx.Export("coredns", dns.Status)
	ctx.Export("certManager", certificates.Status)
	return nil
}
