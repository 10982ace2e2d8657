package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/sdk/v3"
)

// command is the Automation API's way to the engine: this program, run again as one.
type command struct {
	log io.Writer
	// failure is why the engine failed, in its own words.
	failure error
}

func (c *command) Version() semver.Version { return sdk.Version }

func (c *command) Run(ctx context.Context, dir string, _ io.Reader, _, _ []io.Writer, variables []string, args ...string) (string, string, int, error) {
	// Around each operation the Automation API selects the stack and asks for its outputs and history,
	// at the cost of a process and a key derivation each. Fleet reads the checkpoint itself.
	if args[0] == "stack" {
		if args[1] == "history" {
			return "[]", "", 0, nil
		}
		return "{}", "", 0, nil
	}

	self, err := os.Executable()
	if err != nil {
		return "", "", -1, err
	}
	engine := exec.CommandContext(ctx, self, append(args, "--skip-plugin-pre-install", "--suppress-permalink=true")...)
	engine.Args[0], engine.Dir = ProcessName, dir
	engine.Env = append(slices.DeleteFunc(os.Environ(), steersEngine), variables...)
	var output bytes.Buffer
	engine.Stdout, engine.Stderr = &output, &output
	// In a group of its own, a terminal's Ctrl-C doesn't reach it, and it is killed with its children.
	engine.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	engine.Cancel = func() error { return syscall.Kill(-engine.Process.Pid, syscall.SIGKILL) }
	engine.WaitDelay = time.Second
	// It lives only as long as this pipe, which nothing is written to, stays open.
	if _, err := engine.StdinPipe(); err != nil {
		return "", "", -1, err
	}

	err = engine.Run()
	if c.log != nil {
		_, _ = c.log.Write(output.Bytes())
	}
	if err != nil {
		c.failure = diagnose(output.String(), err)
	}
	return output.String(), "", engine.ProcessState.ExitCode(), err
}

// steersEngine tells the user's variables that would send the engine or Helm elsewhere, or have them log secrets.
func steersEngine(variable string) bool {
	return slices.ContainsFunc([]string{"PULUMI_", "HELM_KUBE", "HELM_DRIVER", "HELM_NAMESPACE", "KUBERNETES_"},
		func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
}

// diagnose picks the cause out of the engine's output, without the provider's
// wording, which calls every failure a timeout.
func diagnose(output string, exit error) error {
	if _, diagnostics, ok := strings.Cut(output, "\nDiagnostics:\n"); ok {
		output = diagnostics
	}
	found := regexp.MustCompile(`(?m)^\s*(?:error|panic): (.*(?:\n[ \t]*[^\s].*)*?)\s*(?:\n\s*\n|\n\s*(?:error|warning): |\z)`).FindAllStringSubmatch(output, -1)
	noise := regexp.MustCompile(`^(?:\d+ errors? occurred: \* )?(?:.*within allocated timeout\. Error: Helm Release \S+: )?`)
	for _, match := range found {
		if cause := strings.Join(strings.Fields(match[1]), " "); cause != "update failed" && cause != "preview failed" {
			return errors.New(noise.ReplaceAllString(cause, ""))
		}
	}
	return fmt.Errorf("the Pulumi engine died (%w)", exit)
}
