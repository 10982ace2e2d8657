package faults

import (
	"bytes"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// waitLimit bounds a wait for something that is sure to come.
const waitLimit = 2 * time.Minute

// process is a fleet that runs in the background, in a process group of its own as under a shell.
type process struct {
	t              testing.TB
	pid            int
	stdout, stderr output
	ended          chan struct{}
	code           int
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(text []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(text)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (s *scene) start(args ...string) *process {
	return launch(s.T, s.Command(append(args, "-o", "json")...))
}

func launch(t testing.TB, command *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, ended: make(chan struct{})}
	command.Stdout, command.SysProcAttr = &p.stdout, &syscall.SysProcAttr{Setpgid: true}
	if command.Stderr == nil {
		command.Stderr = &p.stderr
	}
	require.NoError(t, command.Start())
	p.pid = command.Process.Pid
	go func() {
		_ = command.Wait()
		p.code = command.ProcessState.ExitCode()
		close(p.ended)
	}()
	return p
}

func (p *process) output() string { return p.stderr.String() + p.stdout.String() }

func (p *process) requireExit(code int) {
	p.t.Helper()
	<-p.ended
	require.Equal(p.t, code, p.code, p.output())
}

// reach waits for an event that must come before the process ends.
func (p *process) reach(event <-chan struct{}) {
	p.t.Helper()
	select {
	case <-event:
	case <-p.ended:
		p.t.Fatalf("fleet ended too early, with exit code %d\n%s", p.code, p.output())
	}
}

func (p *process) awaitSaying(text string) {
	p.t.Helper()
	require.Eventually(p.t, func() bool { return strings.Contains(p.stderr.String(), text) }, waitLimit, 10*time.Millisecond, &p.stderr)
}

// engine returns the pid of the process's engine, or 0 while it has none.
func (p *process) engine() int {
	found, _ := exec.CommandContext(p.t.Context(), "pgrep", "-P", strconv.Itoa(p.pid), "-f", "^fleet-engine").Output()
	pid, _ := strconv.Atoi(strings.TrimSpace(string(found)))
	return pid
}

// describe returns one of ps's columns for a process, or "" if there is no such process.
func describe(t testing.TB, pid int, column string) string {
	text, _ := exec.CommandContext(t.Context(), "ps", "-ww", "-o", column+"=", "-p", strconv.Itoa(pid)).Output()
	return strings.TrimSpace(string(text))
}

func requireGone(t testing.TB, pid int) {
	t.Helper()
	require.Eventually(t, func() bool {
		state := describe(t, pid, "stat")
		return state == "" || state[0] == 'Z'
	}, waitLimit, 20*time.Millisecond, "the engine outlived fleet")
}

// isChange tells the writes that a run makes in a fixed order from those that it makes by the clock, or to ask.
func isChange(r *http.Request) bool {
	at := r.URL.Path
	return r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") &&
		!strings.Contains(at, "/leases") && !strings.HasSuffix(at, "reviews") && !isProbe(r)
}

func isProbe(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/portforward") }

func writesDeployment(r *http.Request) bool {
	return isChange(r) && strings.Contains(r.URL.Path, "/deployments")
}

// pauseAt holds the first request that matches, until resume is called or its sender gives up.
func (s *scene) pauseAt(matches func(*http.Request) bool) (reached <-chan struct{}, resume func()) {
	var first sync.Once
	arrived, resumed := make(chan struct{}), make(chan struct{})
	s.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		held := false
		if matches(r) {
			first.Do(func() { held = true; close(arrived) })
		}
		if held {
			select {
			case <-resumed:
			case <-r.Context().Done():
			}
		}
		return r.Context().Err() != nil
	})
	return arrived, func() { close(resumed) }
}

// deliver passes a request on to the API server, and drops the answer.
func (s *scene) deliver(r *http.Request) {
	_ = s.a.Client.Typed().CoreV1().RESTClient().Verb(r.Method).RequestURI(r.URL.RequestURI()).
		SetHeader("Content-Type", r.Header.Get("Content-Type")).SetHeader("User-Agent", r.UserAgent()).Body(r.Body).Do(s.T.Context())
}

// hurry spares a test that is about something else the wait for a dead run's Lease.
func (s *scene) hurry() { s.a.Edit(lease, `{spec: {leaseDurationSeconds: 1}}`) }
