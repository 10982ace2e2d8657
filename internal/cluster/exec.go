package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"fleet/internal/inspect"
	"fleet/internal/kube/proxy"
	"fleet/internal/probe"
	"fleet/internal/scratch"
	"fleet/internal/tether"
)

// findProbe fails unless the file's probe.exec can be started, so that no change is written which can't be probed.
func findProbe(r *inspect.Release) error {
	if command := r.Config.Probe.Exec; len(command) > 0 && r.Awaited() {
		if _, err := exec.LookPath(command[0]); err != nil {
			return fmt.Errorf("probe.exec can't be started: %w", err)
		}
	}
	return nil
}

// execProbe runs the file's probe.exec once, with a kubeconfig that holds no credential and works only while it runs.
func (s *session) execProbe(ctx context.Context, r *inspect.Release, target probe.Target) error {
	command := r.Config.Probe.Exec
	if err := findProbe(r); err != nil || len(command) == 0 {
		return probe.Unchecked(err)
	}
	s.Say(s.config.Name, r.Key()+": running "+filepath.Base(command[0]))
	ctx, cancel := context.WithTimeout(ctx, target.Limit)
	defer cancel()
	through, err := proxy.OpenDirect(ctx, s.client)
	if err != nil {
		return probe.Unchecked(err)
	}
	dir, remove, err := scratch.Dir("probe")
	if err != nil {
		return probe.Unchecked(err)
	}
	defer remove()
	name, kubeconfig := s.config.Name, filepath.Join(dir, "kubeconfig")
	err = clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {Server: through.URL}},
		Contexts: map[string]*clientcmdapi.Context{name: {Cluster: name, Namespace: r.Namespace}}, CurrentContext: name,
	}, kubeconfig)
	if err != nil {
		return probe.Unchecked(err)
	}

	self, args, err := tether.Command(target.Limit+time.Minute, command[0], command[1:])
	if err != nil {
		return probe.Unchecked(err)
	}
	var output tail
	program := exec.CommandContext(ctx, self, args...)
	program.Dir, program.Stdout, program.Stderr, program.WaitDelay = r.Config.ExecDir, &output, &output, 2*time.Second
	program.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "FLEET_CLUSTER="+name)
	program.Cancel = func() error { return program.Process.Signal(syscall.SIGTERM) } // at which the tether kills all that the program has started
	// Apart from fleet's group, it isn't ended by the Ctrl-C that lets a change finish.
	program.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	err = program.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("it didn't finish in %s", target.Limit)
	}
	said := target.Quote(ctx, strings.ReplaceAll(strings.TrimSpace(string(output)), through.URL, "(the proxy)"), "run it yourself")
	err = errors.New(strings.TrimSuffix(fmt.Sprintf("probe.exec %s failed: %v: %s", filepath.Base(command[0]), err, said), ": "))
	if errors.Is(ctx.Err(), context.Canceled) || through.Troubled() || program.ProcessState == nil {
		return probe.Unchecked(err)
	}
	return err
}

// tail keeps the end of what a program prints.
type tail []byte

func (t *tail) Write(text []byte) (int, error) {
	const kept = 1000
	*t = append(*t, text...)
	*t = (*t)[max(len(*t)-kept, 0):]
	return len(text), nil
}
