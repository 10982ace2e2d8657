// Package sandbox runs local Kubernetes clusters for the demo and the tests.
// Each is a real API server and controller manager on one shared etcd, with a
// simulated node. Nothing in it sends a packet beyond loopback.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"fleet/internal/sandbox/kubeconfig"
	"fleet/internal/sandbox/node"
	"fleet/internal/sandbox/process"
)

// A pod misbehaves when one of its image tags contains a marker.
const (
	// TagNeverReady runs but never becomes ready; a Job never finishes.
	TagNeverReady = node.TagNeverReady
	// TagNoSuchImage gives ErrImagePull, then ImagePullBackOff. The pod's start is backdated by a minute.
	TagNoSuchImage = node.TagNoSuchImage
	// TagFlakyPull fails its first pulls on a cluster in the same way, and one a few seconds later works.
	TagFlakyPull = node.TagFlakyPull
	// TagCrashLoop gives CrashLoopBackOff.
	TagCrashLoop = node.TagCrashLoop
	// TagCrashLater is ready for a few seconds, and then gives CrashLoopBackOff.
	TagCrashLater = node.TagCrashLater
	// TagWebhookDown makes cert-manager's webhook refuse connections although its pod is ready.
	TagWebhookDown = node.TagWebhookDown
)

// UpstreamAnswer is the address that the sandbox's upstream resolver gives for any
// name, except those under .invalid, which don't exist.
const UpstreamAnswer = node.UpstreamAnswer

// MaxClusters is the most that one sandbox runs. Each takes about 350 MB.
const MaxClusters = 100

// etcd listens on Unix sockets in the run directory, out of other users' reach.
// It wants their names to look like host:port.
const (
	etcdClientURL = "unix://etcd:1"
	etcdPeerURL   = "unix://etcd:2"
)

// Options describe a sandbox.
type Options struct {
	// Dir receives the kubeconfig, the stand-in charts and the servers' files.
	Dir string
	// Names has one name a cluster.
	Names []string
	// APIServerArgs are added to each API server's flags. Paths in them must be absolute.
	APIServerArgs []string
	// Bare runs API servers only, with no controllers and no node, for benchmarks.
	Bare bool
}

// Sandbox is a set of running clusters.
type Sandbox struct {
	// Kubeconfig is the path of a file with one context a cluster, named as the cluster.
	Kubeconfig string
	// Clusters are in the order of Options.Names.
	Clusters []*Cluster

	options  Options
	home     home
	lock     *os.File
	programs map[string]string
	etcd     *process.Process
	stop     sync.Once
}

// Start returns once every cluster is ready. ctx bounds the start only: the
// clusters run until Stop, or until this process dies.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	if err := checkNames(options.Names); err != nil {
		return nil, err
	}
	h, err := homeAt(options.Dir)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{Kubeconfig: h.kubeconfig(), options: options, home: h}
	if s.programs, err = findPrograms(options.Bare); err != nil {
		return nil, err
	}
	if err := h.mark(); err != nil {
		return nil, err
	}
	if s.lock, err = h.lock(); err != nil {
		return nil, err
	}
	if err := s.start(ctx); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// Stop ends the clusters and removes what Start made. It may be called twice.
func (s *Sandbox) Stop() {
	s.stop.Do(func() {
		var stopping sync.WaitGroup
		for _, cluster := range s.Clusters {
			stopping.Go(cluster.stop)
		}
		stopping.Wait()
		s.etcd.Kill()
		_ = s.home.clear() // Down tries again, and reports what is in the way.
		_ = s.lock.Close()
	})
}

func (s *Sandbox) start(ctx context.Context) error {
	// A sandbox that was killed leaves its run directory behind.
	if err := os.RemoveAll(s.home.run()); err != nil {
		return err
	}
	if err := os.Mkdir(s.home.run(), 0o700); err != nil {
		return err
	}
	if err := WriteCharts(string(s.home)); err != nil {
		return err
	}
	if err := s.startEtcd(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, name := range s.options.Names {
		cluster := &Cluster{Name: name, sandbox: s}
		s.Clusters = append(s.Clusters, cluster)
		group.Go(func() error {
			if err := cluster.start(ctx); err != nil {
				return fmt.Errorf("sandbox cluster %s: %w", name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	configs := map[string]*rest.Config{}
	for _, cluster := range s.Clusters {
		configs[cluster.Name] = cluster.Config
	}
	return kubeconfig.Write(s.Kubeconfig, configs)
}

func (s *Sandbox) startEtcd(ctx context.Context) (err error) {
	s.etcd, err = s.run(filepath.Join(s.home.run(), "etcd.log"), etcdProgram,
		"--data-dir=etcd.data", "--unsafe-no-fsync", "--quota-backend-bytes=8000000000",
		"--listen-client-urls="+etcdClientURL, "--advertise-client-urls="+etcdClientURL,
		"--listen-peer-urls="+etcdPeerURL, "--initial-advertise-peer-urls="+etcdPeerURL,
		"--initial-cluster=default="+etcdPeerURL, "--enable-grpc-gateway=false",
		// A lone member still waits for an election.
		"--heartbeat-interval=50", "--election-timeout=250",
		"--logger=zap", "--log-level=error")
	if err != nil {
		return err
	}
	return await(ctx, s.etcd, func(context.Context) error {
		_, err := os.Stat(filepath.Join(s.home.run(), "etcd.data", "member", "wal"))
		return err
	})
}

// run starts a server in the run directory, where its sockets have short relative paths.
func (s *Sandbox) run(log, program string, args ...string) (*process.Process, error) {
	return process.Start(s.home.run(), log, s.programs[program], args...)
}

func (s *Sandbox) listen(socket string) (net.Listener, error) {
	return viaShortPath(s.home, socket, func(path string) (net.Listener, error) { return net.Listen("unix", path) })
}

func checkNames(names []string) error {
	if len(names) == 0 || len(names) > MaxClusters {
		return fmt.Errorf("a sandbox has 1 to %d clusters, not %d", MaxClusters, len(names))
	}
	var errs []error
	for i, name := range names {
		if faults := validation.IsDNS1123Label(name); len(faults) > 0 {
			errs = append(errs, fmt.Errorf("sandbox cluster name %q: %s", name, strings.Join(faults, "; ")))
		} else if slices.Contains(names[:i], name) {
			errs = append(errs, fmt.Errorf("sandbox cluster name %q is given twice", name))
		}
	}
	return errors.Join(errs...)
}
