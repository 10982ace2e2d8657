package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set when a release is linked.
var version = "dev"

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the versions of fleet and of what is linked into it", Example: "  fleet version", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			linked := map[string]string{}
			if build, ok := debug.ReadBuildInfo(); ok {
				for _, module := range build.Deps {
					linked[module.Path] = module.Version
				}
			}
			rows := [][]string{
				{"fleet", version},
				{"pulumi", linked["github.com/pulumi/pulumi/pkg/v3"]},
				{"pulumi-kubernetes provider", linked["github.com/pulumi/pulumi-kubernetes/provider/v4"]},
				{"pulumi-kubernetes sdk", linked["github.com/pulumi/pulumi-kubernetes/sdk/v4"]},
				{"helm", linked["helm.sh/helm/v3"]},
				{"client-go", linked["k8s.io/client-go"]},
				{"go", runtime.Version()},
			}
			for _, kind := range a.addons.Kinds() {
				rows = append(rows, []string{"default " + kind.Chart + " chart", kind.Version})
			}
			versions := map[string]string{}
			for _, row := range rows {
				versions[row[0]] = row[1]
			}
			return show(a, versions, func() error { return a.table(nil, rows) })
		},
	}
}
