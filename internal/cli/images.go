package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"fleet/internal/export"
)

func (a *app) imagesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "images",
		Short: "List the images to copy to a mirror",
		Long: `List each image that the selected clusters pull, a line each: its source and,
where imageRegistry moves it, its destination. It contacts no cluster and resolves no secret.`,
		Example: `  fleet images --env prod
  fleet images | while read -r from to; do [ -z "$to" ] || crane copy "$from" "$to"; done`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			p, clusters, err := a.loadSelected()
			if err != nil {
				return err
			}
			p.inspector.Offline = true
			images, err := export.Images(command.Context(), p.inspector, clusters, a.flags.covers)
			if err != nil {
				return err
			}
			for _, image := range images {
				if image.Unmirrored {
					a.say("warning: imageRegistry doesn't reach %s; `fleet validate` says where it is", image.Source)
				}
			}
			return show(a, images, func() error {
				var lines strings.Builder
				for _, image := range images {
					lines.WriteString(strings.TrimSpace(image.Source+" "+image.Destination) + "\n")
				}
				return a.print(lines.String())
			})
		},
	}
}
