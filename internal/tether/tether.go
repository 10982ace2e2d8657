// Package tether runs another program so that neither it nor its children outlast a deadline, or fleet.
// A second fleet process stands between the two, since one that is killed can clean up nothing.
//
// The program stays in fleet's process group. In a group of its own it would be easier to
// kill, but it could not ask for a password on the terminal.
package tether

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// Argument is the first argument of a fleet that runs as a tether.
const Argument = "__tether"

// Command returns the command line that runs a program on a tether.
func Command(limit time.Duration, program string, args []string) (string, []string, error) {
	self, err := os.Executable()
	return self, append([]string{Argument, strconv.Itoa(os.Getpid()), limit.String(), program}, args...), err
}

// Program returns the program in arguments that Command made, and "" for any others.
func Program(args []string) string {
	if len(args) < 4 || args[0] != Argument {
		return ""
	}
	return args[3]
}

// Main is the tether's process. It takes Command's arguments, and returns the program's exit code.
func Main(args []string) int {
	err := run(args)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "error: %s: %v\n", Program(args), err)
		return 1
	}
	return 0
}

func run(args []string) error {
	fleet, pidErr := strconv.Atoi(args[1])
	limit, limitErr := time.ParseDuration(args[2])
	if err := errors.Join(pidErr, limitErr); err != nil || os.Getppid() != fleet {
		return err
	}
	adoptOrphans()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)

	program := exec.Command(args[3], args[4:]...)
	// Hiding that stdout is a file gives the program a pipe of its own. An agent that it
	// leaves behind then holds that pipe open, and not the one that fleet waits on.
	program.Stdin, program.Stdout, program.Stderr = os.Stdin, struct{ io.Writer }{os.Stdout}, os.Stderr
	program.WaitDelay = time.Second
	if err := program.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- program.Wait() }()

	for deadline, tick := time.After(limit), time.Tick(20*time.Millisecond); ; {
		var cause error
		select {
		case err := <-ended:
			if err == nil || errors.Is(err, exec.ErrWaitDelay) {
				return nil
			}
			cause = err
		case <-deadline:
			cause = fmt.Errorf("killed, since it didn't finish in %s", limit)
		case received := <-signals:
			cause = errors.New(received.String())
		case <-tick:
			if os.Getppid() == fleet {
				continue
			}
		}
		killDescendants()
		_ = program.Process.Kill() // also where processes can't be listed
		return cause
	}
}

// killDescendants looks again until it finds no new process, since one may fork while it is being killed.
func killDescendants() {
	killed := map[int]bool{}
	for before := -1; len(killed) > before; {
		before = len(killed)
		children := childrenByParent()
		for queue := slices.Clone(children[os.Getpid()]); len(queue) > 0; queue = queue[1:] {
			queue = append(queue, children[queue[0]]...)
			killed[queue[0]] = true
			_ = syscall.Kill(queue[0], syscall.SIGKILL)
		}
	}
}
