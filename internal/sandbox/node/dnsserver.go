package node

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleet/internal/sandbox/corefile"
	"fleet/internal/sandbox/process"
)

const maxCrashBackOff = 30 * time.Second

// dnsServer is one container that runs the real CoreDNS. The node's loop drives it.
type dnsServer struct {
	program, dir, corefile, ip string
	container                  corev1.Container
	pod                        corefile.Pod
	ports                      portMap
	wake                       func()

	mu        sync.Mutex
	relocated corefile.Corefile
	rejected  error // why the current Corefile couldn't be relocated
	current   *attempt
	crashes   int32
	lastCrash *corev1.ContainerStateTerminated
	retryAt   time.Time
}

// attempt is one run of the program.
type attempt struct {
	process          *process.Process
	start            metav1.Time
	reloads, stale   bool
	listening, ready atomic.Bool
}

// sync notices a crash, takes changed files, and starts or reloads the program.
func (s *dnsServer) sync(files map[string]string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil {
		select {
		case <-s.current.process.Exited():
			s.crashed(s.current.process.ExitCode(), s.current.start)
		default:
		}
	}
	if s.pod.Files == nil || !maps.Equal(files, s.pod.Files) {
		if err := s.writeFiles(files); err != nil {
			return err
		}
	}
	switch run := s.current; {
	case run == nil && !time.Now().Before(s.retryAt):
		return s.start()
	case run != nil && run.stale && run.reloads && run.listening.Load():
		run.stale = false
		if s.rejected != nil {
			return s.appendLog("[ERROR] Restart failed: " + s.rejected.Error())
		}
		run.process.Signal(syscall.SIGUSR1)
	}
	return nil
}

func (s *dnsServer) writeFiles(files map[string]string) error {
	pod := s.pod
	pod.Files = files
	s.relocated, s.rejected = corefile.Relocate(s.corefile, pod)
	for name := range s.pod.Files {
		if _, kept := files[name]; !kept {
			_ = os.Remove(filepath.Join(pod.Root, name))
		}
	}
	for name, text := range files {
		if name == s.corefile {
			if s.rejected != nil {
				continue
			}
			text = s.relocated.Text
		}
		if err := replaceFile(filepath.Join(pod.Root, name), text); err != nil {
			return err
		}
	}
	s.pod.Files, s.retryAt = files, time.Time{}
	if s.current != nil {
		s.current.stale = true
	}
	return nil
}

func (s *dnsServer) start() (err error) {
	if err := os.WriteFile(s.logPath(), nil, 0o600); err != nil {
		return err
	}
	if s.rejected != nil {
		defer s.crashed(1, metav1.Now().Rfc3339Copy())
		return s.appendLog(s.rejected.Error())
	}
	run := &attempt{start: metav1.Now().Rfc3339Copy(), reloads: s.relocated.Reloads}
	if run.process, err = process.Start(s.pod.Root, s.logPath(), s.program, "-conf", filepath.Join(s.pod.Root, s.corefile)); err != nil {
		return err
	}
	s.current = run
	go s.monitor(run)
	return nil
}

func (s *dnsServer) crashed(exitCode int, start metav1.Time) {
	s.current = nil
	s.crashes++
	s.lastCrash = &corev1.ContainerStateTerminated{
		ExitCode: int32(exitCode), Reason: "Error", Message: process.Tail(s.log(), 10),
		StartedAt: start, FinishedAt: metav1.Now().Rfc3339Copy(),
	}
	backOff := min(time.Second<<min(s.crashes, 5), maxCrashBackOff)
	s.retryAt = time.Now().Add(backOff)
	time.AfterFunc(backOff, s.wake)
}

func (s *dnsServer) report(status *corev1.ContainerStatus) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A retry shows only once it gets as far as listening, so that a crash loop's reason holds still.
	if run := s.current; run == nil || s.crashes > 0 && !run.listening.Load() {
		setCrashed(status, s.crashes, s.lastCrash)
		return
	}
	status.State.Running = &corev1.ContainerStateRunning{StartedAt: backdated(s.current.start)}
	status.Started, status.Ready = new(true), s.current.ready.Load()
	status.RestartCount, status.LastTerminationState.Terminated = s.crashes, s.lastCrash
}

func (s *dnsServer) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil {
		s.current.process.Kill()
	}
	s.ports.release()
	_ = os.RemoveAll(s.dir)
}

// monitor probes one run until it ends: eagerly while it starts, then once a second.
func (s *dnsServer) monitor(run *attempt) {
	defer s.wake()
	const tolerated = 2 // A reload closes the probe's port for a moment.
	for failures, interval := 0, 20*time.Millisecond; ; interval = min(interval*11/10, time.Second) {
		select {
		case <-run.process.Exited():
			return
		case <-time.After(interval):
		}
		if !run.listening.Load() {
			// CoreDNS prints its version once every server listens.
			if !strings.Contains(s.log(), "\nCoreDNS-") {
				continue
			}
			run.listening.Store(true)
			s.wake()
		}
		if failures++; s.probe() {
			failures, interval = 0, time.Second
		}
		if ready := failures == 0 || run.ready.Load() && failures <= tolerated; run.ready.Swap(ready) != ready {
			s.wake()
		}
	}
}

func (s *dnsServer) probe() bool {
	probe := s.container.ReadinessProbe
	if probe == nil || probe.HTTPGet == nil {
		return true
	}
	port := probe.HTTPGet.Port.IntValue()
	if i := slices.IndexFunc(s.container.Ports, func(p corev1.ContainerPort) bool { return p.Name == probe.HTTPGet.Port.String() }); i >= 0 {
		port = int(s.container.Ports[i].ContainerPort)
	}
	address, ok := s.ports.address(port)
	if !ok {
		return false
	}
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + address + "/" + strings.TrimPrefix(probe.HTTPGet.Path, "/"))
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return response.StatusCode < http.StatusBadRequest
}

func (s *dnsServer) logPath() string { return filepath.Join(s.dir, "log") }

// log returns the latest run's output, with the pod's own paths and ports in it.
func (s *dnsServer) log() string {
	text, _ := os.ReadFile(s.logPath())
	pairs := []string{s.pod.Root + corefile.NoSuchFile, "", s.pod.Root, "", " on 127.0.0.1", ""}
	return strings.NewReplacer(append(pairs, s.ports.originals()...)...).Replace(string(text))
}

func (s *dnsServer) appendLog(line string) error {
	file, err := os.OpenFile(s.logPath(), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	_, err = fmt.Fprintln(file, line)
	return err
}
