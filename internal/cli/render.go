package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"fleet/internal/manifest"
)

func (a *app) renderCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "render CLUSTER [ADDON]",
		Short: "Print a cluster's manifests",
		Long:  "Print a cluster's manifests, as `helm template` would, and its objects.\nIt contacts no cluster. A secret is shown as its reference.",
		Example: `  fleet render eu-1
  fleet render eu-1 coredns > coredns.yaml`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: a.completeClusterAndAddon,
		RunE: func(command *cobra.Command, args []string) error {
			all, err := a.wantedOn(command.Context(), args)
			if err != nil {
				return err
			}
			var objects manifest.Set
			for _, wanted := range all {
				rendered, err := wanted.RenderAnywhere(command.Context())
				if err != nil {
					return err
				}
				if objects = slices.Concat(objects, wanted.CRDs(rendered), rendered.Objects); !wanted.Helm.SkipsHooks() {
					objects = append(objects, rendered.Hooks...)
				}
				objects = append(objects, wanted.Beside...)
			}
			return show(a, objects, func() error { return a.print(objects.String()) })
		},
	}
}
