package cli

import (
	"context"

	"github.com/spf13/cobra"

	"fleet/internal/inspect"
	"fleet/internal/rollout"
)

func (a *app) statusCommand() *cobra.Command {
	return a.attach(&cobra.Command{
		Use:   "status",
		Short: "Show each live ReleaseStatus, with drift and health",
		Example: `  fleet status
  fleet status --selector region=eu --report status.html`,
	}, &job{do: func(ctx context.Context, r *run) error {
		return r.roll(ctx, order{mode: rollout.Read, depth: inspect.Depth{Compare: true, Health: true}})
	}})
}
