package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"fleet/internal/adopt"
	"fleet/internal/kube"
)

func (a *app) initCommand() *cobra.Command {
	var name string
	var offline bool
	command := &cobra.Command{
		Use:   "init",
		Short: "Write a first fleet.yaml from the kubeconfig's contexts",
		Long: `Write a first fleet.yaml from the contexts in KUBECONFIG, or else ~/.kube/config.

It reads each cluster that it can reach, to label its distribution and to see who manages its DNS.
It never overwrites a file.`,
		Example: `  fleet init
  KUBECONFIG=prod.yaml fleet init --name acme --offline`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			path, err := filepath.Abs(a.flags.file)
			if err != nil {
				return err
			}
			exists := fmt.Errorf("%s exists, and init never overwrites it; name another with --file", a.flags.file)
			if _, err := os.Lstat(path); err == nil {
				return exists
			}
			text, notes, err := adopt.Starter(command.Context(), kube.NewConnector(a.secrets), a.addons, cmp.Or(name, filepath.Base(filepath.Dir(path))), offline)
			if err != nil {
				return err
			}
			if err := createFile(path, text); errors.Is(err, fs.ErrExist) {
				return exists
			} else if err != nil {
				return err
			}
			for _, note := range notes {
				a.say("%s", a.secrets.Redact(note))
			}
			return show(a, map[string]string{"file": path}, func() error {
				return a.print("Wrote " + a.flags.file + ". Read it, then run `fleet preview`.\n")
			})
		},
	}
	command.Flags().StringVar(&name, "name", "", "the fleet's name (default the directory's)")
	command.Flags().BoolVar(&offline, "offline", false, "contact no cluster")
	return command
}

// createFile fails with fs.ErrExist rather than overwrite.
func createFile(path string, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}
