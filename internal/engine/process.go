package engine

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"
	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/operations"
	"github.com/pulumi/pulumi/sdk/v3"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/cmdutil"
	"github.com/pulumi/pulumi/sdk/v3/go/common/version"
	"github.com/spf13/cobra"

	"fleet/internal/scratch"
)

const (
	// ProcessName is the name under which fleet runs itself as the engine.
	ProcessName = "fleet-engine"

	workspacePurpose = "stack"
	// providerVersion is the SDK's, which is the version that programs ask for.
	providerVersion = "4.32.0"
)

// Main is the engine's process: Pulumi's own commands, with the Kubernetes provider
// in the same process. That saves a start, and leaves no provider that could outlive it.
func Main(args []string) int {
	go dieWithFleet()
	version.Version = sdk.Version.String()
	cmdutil.DisableInteractive = true

	root := &cobra.Command{Use: ProcessName, SilenceUsage: true, SilenceErrors: true}
	root.AddCommand(operations.NewUpCmd(), operations.NewPreviewCmd(), operations.NewDestroyCmd())
	root.SetArgs(args)
	err := cmdutil.SetGlobalColorization("never")
	if err == nil {
		err = serveProvider()
	}
	if err == nil {
		err = root.Execute()
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "\nerror: %v\n", err)
		return 1
	}
	return 0
}

// serveProvider starts the provider and has the engine attach to it. The provider's
// only entry point reads this process's arguments and prints its port.
func serveProvider() error {
	announced, announce, err := os.Pipe()
	if err != nil {
		return err
	}
	stdout := os.Stdout
	os.Args, os.Stdout = os.Args[:1], announce
	go provider.Serve("kubernetes", providerVersion, []byte("{}"), []byte("{}"))
	port, err := bufio.NewReader(announced).ReadString('\n')
	os.Stdout = stdout
	if err != nil {
		return err
	}
	if port, err = relay(strings.TrimSpace(port)); err != nil {
		return err
	}
	return os.Setenv("PULUMI_DEBUG_PROVIDERS", "kubernetes:"+port)
}

// dieWithFleet ends this process and its children when fleet's end of stdin closes, however fleet went.
func dieWithFleet() {
	_, _ = io.Copy(io.Discard, os.Stdin)
	if dir, err := os.Getwd(); err == nil && scratch.Is(dir, workspacePurpose) {
		_ = os.RemoveAll(dir)
	}
	_ = syscall.Kill(-os.Getpid(), syscall.SIGKILL)
}
