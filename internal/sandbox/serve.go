package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"fleet/internal/sandbox/process"
)

// A served sandbox is asked and stopped through this socket. No process ID is
// kept, so none can be signalled after it has been recycled.
const controlSocket = "control.sock"

const pollInterval = 50 * time.Millisecond

// Serve runs a sandbox until ctx ends or Down is called on its directory.
func Serve(ctx context.Context, options Options) error {
	s, err := Start(ctx, options)
	if err != nil {
		return err
	}
	defer s.Stop()
	listener, err := s.listen(controlSocket)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(options.Names) })
	mux.HandleFunc("DELETE /", func(http.ResponseWriter, *http.Request) { stop() })
	server := &http.Server{Handler: mux}
	go func() { _ = server.Serve(listener) }()
	defer func() { _ = server.Close() }()

	select {
	case <-ctx.Done():
		return nil
	case <-s.etcd.Exited():
		return s.etcd.Failure("exited")
	}
}

// Up starts serve, a command that calls Serve on dir, detached from the
// terminal. It returns once the sandbox is ready, or with the reason it failed.
func Up(ctx context.Context, dir string, serve *exec.Cmd) error {
	h, err := homeAt(dir)
	if err != nil {
		return err
	}
	if err := h.mark(); err != nil {
		return err
	}
	lock, err := h.lock()
	if err != nil {
		return err
	}
	_ = lock.Close() // The command takes it next.
	log, err := os.OpenFile(filepath.Join(h.private(), "serve.log"), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	serve.Stdout, serve.Stderr, serve.SysProcAttr = log, log, &syscall.SysProcAttr{Setsid: true}
	if err := serve.Start(); err != nil {
		return errors.Join(err, clearIfStopped(h))
	}
	exited := make(chan error, 1)
	go func() { exited <- serve.Wait() }()
	for {
		select {
		case <-exited:
			_ = clearIfStopped(h)
			// The file is gone by now, but still open.
			output, _ := io.ReadAll(io.NewSectionReader(log, 0, 1<<20))
			if len(output) == 0 {
				output = []byte(serve.ProcessState.String())
			}
			return fmt.Errorf("the sandbox didn't start: %s", process.Tail(string(output), 20))
		case <-ctx.Done():
			_ = serve.Process.Signal(syscall.SIGTERM)
			<-exited
			return errors.Join(ctx.Err(), clearIfStopped(h))
		case <-time.After(pollInterval):
			if _, ok := Running(dir); ok {
				return nil
			}
		}
	}
}

// Running returns the cluster names of the sandbox that is served in dir, if there is one.
func Running(dir string) ([]string, bool) {
	h, err := homeAt(dir)
	if err != nil {
		return nil, false
	}
	answer, err := ask(context.Background(), h, http.MethodGet)
	var names []string
	if err != nil || json.Unmarshal(answer, &names) != nil {
		return nil, false
	}
	return names, true
}

// Down stops the sandbox in dir and removes what it made, also after it was
// killed. Where there is none, it does nothing.
func Down(ctx context.Context, dir string) error {
	h, err := homeAt(dir)
	if err != nil || !exists(h.private()) {
		return err
	}
	// One that is still starting listens only when it is ready, so keep asking.
	err = wait.PollUntilContextTimeout(ctx, pollInterval, startTimeout, true, func(ctx context.Context) (bool, error) {
		err := clearIfStopped(h)
		if errors.Is(err, errInUse) {
			_, _ = ask(ctx, h, http.MethodDelete) // The lock tells whether it obeyed.
			return false, nil
		}
		return true, err
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("the sandbox in %s hasn't stopped; end the process that serves it, then try again: %w", dir, err)
	}
	return err
}

func clearIfStopped(h home) error {
	lock, err := h.lock()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(h.clear(), lock.Close())
}

func ask(ctx context.Context, h home, method string) ([]byte, error) {
	client := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			return viaShortPath(h, controlSocket, func(path string) (net.Conn, error) { return net.Dial("unix", path) })
		},
	}}
	request, err := http.NewRequestWithContext(ctx, method, "http://sandbox/", nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	return io.ReadAll(response.Body)
}
