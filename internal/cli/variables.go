package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
)

const (
	deletesAnnotation = "fleet/deletes"
	permitsAnnotation = "fleet/permits"
)

// ambient are the only flags that a command which deletes takes from variables.
// They say where the fleet is and how to report, and not what to delete.
var ambient = []string{"file", "state-backend", "output", "report", "log-dir", "concurrency", "timeout"}

// deletes declares that a command deletes something or lets go of it. A variable may be left over
// from another job, so such a command takes all but the ambient flags from the command line only.
func deletes(command *cobra.Command) *cobra.Command {
	if command.Annotations == nil {
		command.Annotations = map[string]string{}
	}
	command.Annotations[deletesAnnotation] = "true"
	command.Long += "\n\nIts selection, --yes and its own flags count only on the command line, and not as FLEET_* variables."
	return command
}

// permits declares flags that only ever let a command do more, so that it is safe to pass over their variables.
func permits(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.Lookup(name).Annotations = map[string][]string{permitsAnnotation: {"true"}}
	}
}

// readVariables fills the flags that weren't given from FLEET_* variables.
func (a *app) readVariables(command *cobra.Command) error {
	variables := viper.New()
	variables.SetEnvPrefix("fleet")
	variables.SetEnvKeyReplacer(strings.NewReplacer("-", "_"))
	variables.AutomaticEnv()
	var problems []error
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		value, variable := variables.GetString(flag.Name), "FLEET_"+strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		switch {
		case flag.Changed || value == "":
		case command.Annotations[deletesAnnotation] == "" || slices.Contains(ambient, flag.Name):
			if err := command.Flags().Set(flag.Name, value); err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", variable, err))
			}
		case flag.Annotations[permitsAnnotation] != nil:
			a.say("warning: %s is ignored: `%s` takes --%s from the command line only", variable, command.CommandPath(), flag.Name)
		default:
			// Any other flag may narrow the command, which would then delete more than was meant.
			problems = append(problems, fmt.Errorf("%s is set, but `%s` takes --%s from the command line only; give that flag, or unset the variable",
				variable, command.CommandPath(), flag.Name))
		}
	})
	return errors.Join(problems...)
}
