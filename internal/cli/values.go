package cli

import (
	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

func (a *app) valuesCommand() *cobra.Command {
	var explain bool
	command := &cobra.Command{
		Use:   "values CLUSTER ADDON",
		Short: "Print an add-on's final chart values",
		Long:  "Print the values that an add-on's chart gets on one cluster. A secret is shown as its reference.",
		Example: `  fleet values eu-1 coredns
  fleet values eu-1 certManager --explain`,
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: a.completeClusterAndAddon,
		RunE: func(command *cobra.Command, args []string) error {
			all, err := a.wantedOn(command.Context(), args)
			if err != nil {
				return err
			}
			if explain {
				explained := all[0].Settings.Explain()
				return show(a, explained, func() error {
					rows := make([][]string, len(explained))
					for i, value := range explained {
						rows[i] = []string{value.Path, value.Source, value.Value}
					}
					return a.table([]string{"PATH", "SET AT", "VALUE"}, rows)
				})
			}
			return show(a, all[0].Values, func() error {
				text, err := yaml.Marshal(all[0].Values)
				if err != nil {
					return err
				}
				return a.print(string(text))
			})
		},
	}
	command.Flags().BoolVar(&explain, "explain", false, "give the file:line that set each value")
	return command
}
