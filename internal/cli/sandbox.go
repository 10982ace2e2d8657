package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"fleet/internal/sandbox"
)

func (a *app) sandboxCommand() *cobra.Command {
	var dir string
	var count int
	command := &cobra.Command{
		Use:   "sandbox",
		Short: "Run local clusters to try fleet on",
		Example: `  fleet sandbox up --clusters 5
  fleet sandbox down`,
	}
	command.PersistentFlags().StringVar(&dir, "dir", filepath.Join(".fleet", "sandbox"), "where the sandbox keeps its files")
	up := &cobra.Command{
		Use: "up", Short: "Start real API servers on loopback, with a simulated node", Example: "  fleet sandbox up --clusters 5", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.sandboxUp(command.Context(), dir, count) },
	}
	up.Flags().IntVar(&count, "clusters", 3, "how many: staging-1, then prod-1, prod-2 and so on")
	command.AddCommand(up,
		&cobra.Command{
			Use: "down", Short: "Stop the sandbox and remove its files", Example: "  fleet sandbox down", Args: cobra.NoArgs,
			RunE: func(command *cobra.Command, _ []string) error { return sandbox.Down(command.Context(), dir) },
		},
		&cobra.Command{
			Use: "serve NAME...", Hidden: true,
			RunE: func(command *cobra.Command, names []string) error {
				return sandbox.Serve(command.Context(), sandbox.Options{Dir: dir, Names: names})
			},
		})
	return parent(command)
}

func (a *app) sandboxUp(ctx context.Context, dir string, count int) error {
	if count < 1 || count > sandbox.MaxClusters {
		return fmt.Errorf("--clusters must be from 1 to %d", sandbox.MaxClusters)
	}
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	names := []string{"staging-1"}
	for i := 1; i < count; i++ {
		names = append(names, "prod-"+strconv.Itoa(i))
	}
	if running, ok := sandbox.Running(absolute); ok && !slices.Equal(running, names) {
		return fmt.Errorf("a sandbox of %d clusters runs in %s; `fleet sandbox down` stops it", len(running), dir)
	} else if !ok {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		a.say("starting %s", strings.Join(names, ", "))
		serve := exec.CommandContext(context.WithoutCancel(ctx), self, append([]string{"sandbox", "serve", "--dir", absolute}, names...)...)
		if err := sandbox.Up(ctx, absolute, serve); err != nil {
			return err
		}
		if err := a.forgetSandbox(ctx, absolute); err != nil {
			return err
		}
	}
	if err := createFile(a.flags.file, sandboxFile(absolute, names)); err == nil {
		a.say("wrote %s, for the sandbox and its stand-in charts", a.flags.file)
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	kubeconfig := filepath.Join(dir, "kubeconfig")
	return show(a, map[string]string{"kubeconfig": kubeconfig}, func() error {
		return a.print(fmt.Sprintf("The sandbox is up: %s. Its kubeconfig is %s.\n", strings.Join(names, ", "), kubeconfig))
	})
}

// forgetSandbox drops the stacks of an earlier sandbox in dir, for which the new clusters would be refused.
func (a *app) forgetSandbox(ctx context.Context, dir string) error {
	p, err := a.load()
	if err != nil {
		return nil // with no usable file there is no stack to drop
	}
	for _, cluster := range p.Clusters {
		if cluster.Connection.Kubeconfig != filepath.Join(dir, "kubeconfig") {
			continue
		}
		engine, err := a.openEngine(ctx, p)
		if err == nil {
			err = engine.Remove(ctx, cluster.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func sandboxFile(dir string, names []string) []byte {
	path := func(parts ...string) string { return strconv.Quote(filepath.Join(append([]string{dir}, parts...)...)) }
	text := `# The clusters of "fleet sandbox up". The charts are small stand-ins, so that it needs no internet.
apiVersion: fleet/v1
name: sandbox

addons:
  coredns:
    service: {clusterIP: 10.96.0.10}
    helmOptions: {chart: ` + path("charts", "coredns") + `}
  certManager:
    helmOptions: {chart: ` + path("charts", "cert-manager") + `}

clusters:
`
	for _, name := range names {
		text += fmt.Sprintf("  - {name: %s, context: %[1]s, kubeconfig: %s}\n", name, path("kubeconfig"))
	}
	return []byte(text)
}
