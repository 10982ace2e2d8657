package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"fleet/internal/chart"
)

func (a *app) chartsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "charts",
		Short: "Pin, check and copy the charts",
		Example: `  fleet charts lock
  fleet charts outdated`,
	}
	command.AddCommand(
		a.lockingCommand("lock", "Pin each chart's version and digest in fleet.lock", (*chart.Store).Lock),
		a.lockingCommand("vendor", "Copy the charts beside the file, so that a run needs no chart source", (*chart.Store).Vendor),
		&cobra.Command{
			Use: "outdated", Short: "List the charts that have a newer version", Example: "  fleet charts outdated", Args: cobra.NoArgs,
			RunE: func(command *cobra.Command, _ []string) error {
				store, sources, err := a.sources()
				if err != nil {
					return err
				}
				newer, err := store.Outdated(command.Context(), sources)
				if err != nil && len(newer) == 0 {
					return err
				}
				return errors.Join(err, show(a, append([]chart.Newer{}, newer...), func() error {
					if len(newer) == 0 {
						return a.print("Every chart is at its latest version.\n")
					}
					var rows [][]string
					for _, one := range newer {
						rows = append(rows, []string{one.Chart, one.Requested, cmp.Or(one.Current, "not locked"), one.Wanted, one.Latest})
					}
					return a.table([]string{"CHART", "REQUESTED", "CURRENT", "LOCK WOULD TAKE", "LATEST"}, rows)
				}))
			},
		})
	return parent(command)
}

func (a *app) lockingCommand(name, short string, lock func(*chart.Store, context.Context, []chart.Source) ([]chart.Locked, error)) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Example: "  fleet charts " + name, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			store, sources, err := a.sources()
			if err != nil {
				return err
			}
			locked, err := lock(store, command.Context(), sources)
			if err != nil {
				return err
			}
			return show(a, append([]chart.Locked{}, locked...), func() error {
				if len(locked) == 0 {
					return a.print("Every chart is local, so there is nothing to pin.\n")
				}
				var rows [][]string
				for _, one := range locked {
					rows = append(rows, []string{one.Chart, one.Version, cmp.Or(one.File, one.Repo), one.Digest})
				}
				return a.table([]string{"CHART", "VERSION", "FROM", "DIGEST"}, rows)
			})
		},
	}
}

// sources lists the charts of the whole fleet, whatever is selected: the lock covers them all.
func (a *app) sources() (*chart.Store, []chart.Source, error) {
	p, err := a.load()
	if err != nil {
		return nil, nil, err
	}
	var sources []chart.Source
	for _, cluster := range p.Clusters {
		for _, addon := range cluster.Addons {
			if addon.Enabled {
				sources = append(sources, p.inspector.Source(addon))
			}
		}
	}
	return p.inspector.Charts, sources, nil
}
