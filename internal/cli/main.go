// Package cli is fleet's command line: a file a command, the flags that they
// share, and the one place where an outcome becomes an exit code.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/spf13/pflag"

	"fleet/internal/addon"
	"fleet/internal/addon/spec"
	"fleet/internal/config"
	"fleet/internal/report"
	"fleet/internal/scratch"
	"fleet/internal/secret"
)

// The exit codes. After a signal it is 128 and the signal's number.
const (
	exitFailure         = 1
	exitPending         = 2
	exitNothingSelected = 3
)

// privateUmask keeps every file from other users, also those that Pulumi and Helm make. The engine inherits it.
const privateUmask = 0o077

// exit ends a command that has already said all there is to say.
type exit int

func (e exit) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// app is one invocation.
type app struct {
	addons addon.List
	// kinds are the built-in add-ons until the file is loaded, and then the file's, in the order in which reports list them.
	kinds    spec.Kinds
	in       *os.File
	out, err *os.File
	flags    shared
	secrets  *secret.Resolver
	// umask is the one that fleet was started with. Only reports follow it.
	umask int

	// stopping ends at the first signal, and the command's context at the second.
	stopping context.Context
	// graceful is set while clusters may be in mid-change, which the first signal lets finish.
	graceful atomic.Bool
	signal   atomic.Int32
	progress atomic.Pointer[report.Progress]
	// reported is set once the command has printed its document.
	reported bool
	declined bool
}

// Main runs one command for these add-ons, and returns its exit code.
func Main(addons addon.List, args []string, in, out, errOut *os.File) int {
	a := &app{addons: addons, kinds: addons.Kinds(), in: in, out: out, err: errOut, secrets: secret.NewResolver(), umask: syscall.Umask(privateUmask)}
	scratch.Sweep()
	ctx, release := a.handleSignals()
	defer release()

	command, err := a.execute(ctx, args)
	code := codeOf(err)
	_, silent := errors.AsType[exit](err)
	unread := isClosed(a.out)
	switch {
	case unread && errors.Is(err, syscall.EPIPE):
		a.signal.CompareAndSwap(0, int32(syscall.SIGPIPE))
	case err != nil && !silent:
		a.complain(command, args, err)
	case unread:
		// The reader left only after all was printed, as `grep -q` does, and so stopped nothing.
		a.signal.CompareAndSwap(int32(syscall.SIGPIPE), 0)
	}
	if number := a.signal.Load(); number != 0 {
		return 128 + int(number)
	}
	return code
}

func (a *app) execute(ctx context.Context, args []string) (name string, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("fleet has a bug: %v\n%s", cause, debug.Stack())
		}
	}()
	root := a.root()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	return command.Name(), err
}

func codeOf(err error) int {
	_, unknown := errors.AsType[*config.UnknownName](err)
	switch code, known := errors.AsType[exit](err); {
	case err == nil:
		return 0
	case known:
		return int(code)
	case unknown || errors.Is(err, errNothingSelected):
		return exitNothingSelected
	}
	return exitFailure
}

// complain prints an error and, for those who asked for JSON, the one document that they are owed.
func (a *app) complain(command string, args []string, err error) {
	messages := a.messages(err)
	for _, message := range messages {
		a.say("error: %s", message)
	}
	if !a.reported && askedForJSON(args) {
		_ = a.draw(a.out, &report.Report{APIVersion: report.APIVersion, Command: command, Clusters: []report.Cluster{}, Errors: messages}, report.JSON, report.Style{})
	}
}

// askedForJSON reads the flag by itself, since the error may be that the others didn't parse.
func askedForJSON(args []string) bool {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	output := flags.StringP("output", "o", os.Getenv("FLEET_OUTPUT"), "")
	_ = flags.Parse(args)
	return strings.EqualFold(*output, string(report.JSON))
}

// messages gives each mistake in a file a line of its own.
func (a *app) messages(err error) (messages []string) {
	problems, several := errors.AsType[config.Problems](err)
	if !several {
		return []string{a.secrets.Redact(err.Error())}
	}
	for _, problem := range problems {
		messages = append(messages, a.secrets.Redact(problem.Error()))
	}
	return messages
}

// say prints a line on stderr.
func (a *app) say(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if progress := a.progress.Load(); progress != nil {
		progress.Notice(text)
		return
	}
	_, _ = fmt.Fprintln(a.err, report.Clean(text))
}
