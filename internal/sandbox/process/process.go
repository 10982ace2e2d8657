// Package process runs the sandbox's servers as children that die with their
// parent, and finds loopback ports for them.
package process

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// Process is a running or finished server.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start runs program in dir and appends its output to the file log. It gets an
// empty environment, so that no proxy or cloud setting of the user's applies.
func Start(dir, log, program string, args ...string) (*Process, error) {
	out, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = out.Close() }()

	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = dir, []string{}, out, out, childAttributes()
	p := &Process{cmd: cmd, log: log, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the death signal when the starting thread ends, so keep it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // ExitCode and Failure tell how it ended.
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s: %w", filepath.Base(program), err)
	}
	return p, nil
}

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// ExitCode waits for the process to end.
func (p *Process) ExitCode() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill ends the process and waits for it. The sandbox keeps nothing worth a
// graceful stop. A nil Process is left alone.
func (p *Process) Kill() {
	if p != nil {
		p.Signal(os.Kill)
		<-p.exited
	}
}

// Failure describes what went wrong with the process, with the end of its log.
func (p *Process) Failure(what string) error {
	log, _ := os.ReadFile(p.log)
	return fmt.Errorf("%s %s; its last words:\n%s", filepath.Base(p.cmd.Path), what, Tail(string(log), 8))
}

// Tail returns the last n lines of a log.
func Tail(log string, n int) string {
	lines := strings.Split(strings.TrimSpace(log), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
