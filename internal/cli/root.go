package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"fleet/internal/config"
	"fleet/internal/duration"
	"fleet/internal/report"
	"fleet/internal/rollout"
)

// shared are the flags of every command.
type shared struct {
	file         string
	selection    config.Selection
	all          bool
	addons       []string
	output       string
	concurrency  int
	timeout      time.Duration
	stateBackend string
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "fleet",
		Short: "Keep CoreDNS, cert-manager and the add-ons around them right on every cluster",
		Long: `Fleet keeps CoreDNS, cert-manager and any other Helm chart right on every Kubernetes cluster in one fleet.yaml.

Each flag can also be given as a variable: --state-backend as FLEET_STATE_BACKEND.
Commands that delete take their selection and consent from the command line only.`,
		Example: `  fleet init
  fleet preview
  fleet up --env prod`,
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error { return a.settleFlags(command) },
	}
	root.SetOut(a.out)
	root.SetErr(a.err)
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
	})

	f, flags := &a.flags, root.PersistentFlags()
	flags.StringVarP(&f.file, "file", "f", "fleet.yaml", "the fleet file")
	flags.StringSliceVarP(&f.selection.Envs, "env", "e", nil, "select the clusters of these environments")
	flags.StringVarP(&f.selection.Selector, "selector", "l", "", "select clusters by label, as kubectl does")
	flags.StringSliceVarP(&f.selection.Clusters, "cluster", "c", nil, "select these clusters")
	flags.BoolVar(&f.all, "all", false, "select every cluster")
	flags.StringSliceVar(&f.addons, "addon", nil, "only these add-ons, by their keys in the file")
	flags.StringVarP(&f.output, "output", "o", "text", "the format on stdout: "+strings.Join(report.Formats(), ", "))
	flags.IntVar(&f.concurrency, "concurrency", 0,
		fmt.Sprintf("clusters at a time (default %d to read, %d to change)", rollout.DefaultReaders, rollout.DefaultWriters))
	flags.Var((*duration.Flag)(&f.timeout), "timeout", "the limit of each wait: for an add-on to be healthy, a Lease or another shard")
	flags.StringVar(&f.stateBackend, "state-backend", "", "where Pulumi's state is, in place of the file's state.backend")
	permits(flags, "all")
	a.completeFlags(root)

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Write the file:", []*cobra.Command{a.initCommand(), a.validateCommand(), a.valuesCommand(), a.renderCommand(), a.imagesCommand(), a.rbacCommand(), a.chartsCommand(), a.schemaCommand()}},
		{"Run the fleet:", []*cobra.Command{a.previewCommand(), a.upCommand(), a.reconcileCommand(), a.statusCommand(), a.outputsCommand(), a.historyCommand(), a.reportCommand()}},
		{"Step in:", []*cobra.Command{a.holdCommand(), a.unholdCommand(), a.rollbackCommand(), a.adoptCommand(), a.exportCommand(), a.pruneCommand(), a.forgetCommand(), a.destroyCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.sandboxCommand(), a.versionCommand())
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  source <(fleet completion bash)"
	}
	return root
}

// settleFlags completes the flags from variables, and checks the shared ones.
func (a *app) settleFlags(command *cobra.Command) error {
	problems := []error{a.readVariables(command)}
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		// As from `--env "$UNSET"`, which must not come to mean every cluster.
		if flag.Changed && strings.Trim(flag.Value.String(), "[] ") == "" {
			problems = append(problems, fmt.Errorf("--%s is empty", flag.Name))
		}
	})
	if a.flags.concurrency < 0 || a.flags.timeout < 0 {
		problems = append(problems, errors.New("--concurrency and --timeout can't be negative"))
	}
	_, err := report.ParseFormat(a.flags.output)
	return errors.Join(append(problems, err)...)
}

// settleAddons turns the names that --addon gives into keys. With former, it lets through one that
// the file doesn't have and a cluster may, and returns the error for the case that none does.
func (a *app) settleAddons(former bool) (unknown map[string]error, err error) {
	unknown = map[string]error{}
	for i, name := range a.flags.addons {
		key, err := a.addonNamed(name)
		if err != nil && !former {
			return nil, err
		}
		if a.flags.addons[i] = cmp.Or(key, name); err != nil {
			unknown[name] = err
		}
	}
	return unknown, nil
}

func (a *app) addonNamed(name string) (key string, err error) {
	if kind, ok := a.kinds.Named(name); ok {
		return kind.Key, nil
	}
	if nearest := config.Nearest(name, a.kinds.Keys()); nearest != "" {
		return "", fmt.Errorf("there is no add-on %q; did you mean %q?", name, nearest)
	}
	return "", fmt.Errorf("there is no add-on %q; use %s", name, strings.Join(a.kinds.Keys(), " or "))
}

// narrowed tells whether the user has said which clusters are meant.
func (f *shared) narrowed() bool {
	return f.all || f.selection.Selector != "" || len(f.selection.Envs)+len(f.selection.Clusters) > 0
}

func (f *shared) covers(a *config.Addon) bool {
	return a.Enabled && f.names(a.Kind.Key)
}

// names tells whether --addon leaves an add-on in.
func (f *shared) names(key string) bool { return len(f.addons) == 0 || slices.Contains(f.addons, key) }

// parent makes a misspelt subcommand an error, where Cobra would print the help and succeed.
func parent(command *cobra.Command) *cobra.Command {
	command.Args = cobra.NoArgs
	command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	return command
}
