package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"fleet/internal/config"
	"fleet/internal/report"
)

func (a *app) completeFlags(root *cobra.Command) {
	for flag, complete := range map[string]cobra.CompletionFunc{
		"env":     a.fromFile(environmentNames),
		"cluster": a.fromFile(clusterNames),
		"addon":   a.completeAddon,
		"output":  cobra.FixedCompletions(report.Formats(), cobra.ShellCompDirectiveNoFileComp),
	} {
		_ = root.RegisterFlagCompletionFunc(flag, complete) // fails only for a flag that doesn't exist
	}
}

// fromFile completes with names from the fleet file, or with none if that doesn't load.
func (a *app) fromFile(names func(*config.Fleet) []string) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		_ = a.settleFlags(command)
		fleet, err := config.Load(a.flags.file, a.addons.Kinds())
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return slices.DeleteFunc(names(fleet), func(name string) bool { return name == "" }), cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) completeAddon(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	keys, directive := a.fromFile(func(fleet *config.Fleet) []string { return fleet.Addons.Keys() })(command, args, typed)
	if keys == nil {
		keys = a.kinds.Keys()
	}
	return keys, directive
}

// completeClusterAndAddon completes the arguments CLUSTER ADDON.
func (a *app) completeClusterAndAddon(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	switch len(args) {
	case 0:
		return a.fromFile(clusterNames)(command, args, typed)
	case 1:
		return a.completeAddon(command, args, typed)
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

func environmentNames(fleet *config.Fleet) (names []string) {
	for _, env := range fleet.Environments {
		names = append(names, env.Name)
	}
	return names
}

func clusterNames(fleet *config.Fleet) (names []string) {
	for _, cluster := range fleet.Clusters {
		names = append(names, cluster.Name)
	}
	return names
}

func waveNames(fleet *config.Fleet) (names []string) {
	for _, env := range fleet.Environments {
		for _, wave := range env.Waves {
			names = append(names, wave.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
