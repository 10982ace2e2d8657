//go:build node

// Package node shows what clients of a cluster's DNS see while fleet changes it: on a real kubelet, containerd and
// kube-proxy, which the script beside this file starts. Fleet runs outside, and reaches only the API server.
// Each story logs a row of the table in docs/dns.md.
package node

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/tools/clientcmd"

	"fleet/internal/addon/coredns/chartvalues"
	"fleet/internal/charttest"
	"fleet/internal/fleettest"
	"fleet/internal/sandbox"
)

var (
	corefile = fleettest.Ref("ConfigMap", "kube-system", "coredns")
	dnsPods  = fleettest.Ref("Deployment", "kube-system", "coredns")
)

// node is a real cluster, with a project that names it "a".
type node struct {
	*fleettest.Project
	a *fleettest.Cluster
	// name is that of its network namespace.
	name string
	// base are the settings of CoreDNS that each change starts from.
	base string
}

// start returns a node as kubeadm leaves it. The project has the official charts if they are at hand.
func start(t *testing.T) *node {
	t.Parallel()
	charts := fleettest.Official
	if _, err := charttest.Locate(chartvalues.Chart, chartvalues.Version); err != nil && os.Getenv("FLEET_TEST_CHARTS") == "" {
		charts = fleettest.StandIns
	}
	t.Logf("charts: %s", charts)
	n := &node{Project: fleettest.New(t, charts), name: "fleet-" + rand.String(6)}
	dir := filepath.Join(os.TempDir(), n.name)
	script := func(command string) {
		output, err := exec.Command("./node", command, dir).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	t.Cleanup(func() { script("down") })
	script("up")

	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(dir, "kubeconfig"))
	require.NoError(t, err)
	config.Host = "https://" + n.expose(t, strings.TrimPrefix(config.Host, "https://"))
	n.a = fleettest.NewCluster(t, &sandbox.Cluster{Name: "a", Config: config})
	n.Clusters["a"] = n.a
	n.Connect(nil)
	return n
}

// quickly takes the chart's 30 s out of each rollout.
const quickly = "readinessProbe: {initialDelaySeconds: 0, periodSeconds: 1}"

// installed returns a node on which fleet has installed CoreDNS in place of kubeadm's.
func installed(t *testing.T, base string) *node {
	n := start(t)
	n.a.Delete(fleettest.Ref("Service", "kube-system", "kube-dns"))
	n.a.Delete(dnsPods)
	n.a.Delete(corefile)
	n.base = base
	n.configure("")
	n.Text(0, "up")
	return n
}

// configure writes the file, with more settings of CoreDNS as a layer above the base.
func (n *node) configure(more string) {
	n.Configure("addons: {certManager: {enabled: false}, coredns: {" + n.base + "}}\nclusters: [{name: a, context: a, addons: {coredns: {" + more + "}}}]")
}

// dial connects from inside the node's network namespace.
func (n *node) dial(network, address string, limit time.Duration) (conn net.Conn, err error) {
	namespace, err := os.Open("/run/netns/" + n.name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = namespace.Close() }()
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // and never unlocked, so that the thread ends with the goroutine
		if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
			conn, err = net.DialTimeout(network, address, limit)
		}
	}()
	<-done
	return conn, err
}

// expose returns a loopback address that leads to one inside the node.
func (n *node) expose(t *testing.T, address string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := n.dial("tcp", address, time.Minute); err == nil {
				go pipe(far, near)
				go pipe(near, far)
			}
		}
	}()
	return listener.Addr().String()
}

// outcome is a command's end, and what clients saw of it.
type outcome struct {
	code   int
	output string
	// took is the whole command's time, and trial the part of it from the trial's start to the next step.
	took, trial time.Duration
	tally
}

func (o outcome) String() string {
	return fmt.Sprintf("exit %d | %.0f s | trial %.0f s | lost %d of %d", o.code, o.took.Seconds(), o.trial.Seconds(), len(o.lost), o.asked)
}

// run runs fleet while a client asks. If killAt is set, fleet is killed a moment after it has printed that.
func (n *node) run(t *testing.T, killAt string, args ...string) (o outcome) {
	t.Helper()
	stop := n.ask()
	command := n.Command(args...)
	lines, err := command.StdoutPipe()
	require.NoError(t, err)
	command.Stderr = command.Stdout
	started, tried := time.Now(), time.Time{}
	require.NoError(t, command.Start())
	for scanner := bufio.NewScanner(lines); scanner.Scan(); {
		o.output += scanner.Text() + "\n"
		if strings.Contains(scanner.Text(), "trying the change") {
			tried = time.Now()
		} else if o.trial == 0 && !tried.IsZero() {
			o.trial = time.Since(tried)
		}
		if killAt != "" && strings.Contains(scanner.Text(), killAt) {
			n.awaitOwnPod(t)
			require.NoError(t, command.Process.Kill())
		}
	}
	_ = command.Wait()
	o.code, o.took = command.ProcessState.ExitCode(), time.Since(started)
	time.Sleep(time.Second) // kube-proxy may have yet to hear of the last pod
	o.tally = stop()
	t.Log(o)
	return o
}

// change applies more settings.
func (n *node) change(t *testing.T, more string, flags ...string) outcome {
	t.Helper()
	n.configure(more)
	return n.run(t, "", append([]string{"up"}, flags...)...)
}

// refuse applies settings that must fail, and cost clients nothing. It first lets the pods of an
// earlier change end, since kube-proxy may drop a query that is on its way to one as it forgets the pod.
func (n *node) refuse(t *testing.T, more string) outcome {
	t.Helper()
	require.Eventually(t, func() bool {
		pods, err := n.a.Client.Typed().CoreV1().Pods("kube-system").List(t.Context(), metav1.ListOptions{})
		return err == nil && !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	}, time.Minute, 200*time.Millisecond)
	o := n.change(t, more)
	require.Equal(t, 1, o.code, o.output)
	assert.Empty(t, o.lost)
	assert.Less(t, o.took, 30*time.Second)
	assert.Empty(t, n.a.TrialObjects())
	return o
}

// isGood holds an outcome to what a good change may cost.
func (n *node) isGood(t *testing.T, o outcome) {
	t.Helper()
	require.Equal(t, 0, o.code, o.output)
	assert.LessOrEqual(t, len(o.lost), 2, "%v\n%s", o.lost, o.output)
	assert.Empty(t, n.a.TrialObjects())
}

func (n *node) awaitOwnPod(t *testing.T) {
	require.Eventually(t, func() bool {
		pods, err := n.a.Client.Typed().CoreV1().Pods("kube-system").List(t.Context(), metav1.ListOptions{LabelSelector: "fleet/trial", FieldSelector: "status.phase=Running"})
		return err == nil && len(pods.Items) > 0
	}, time.Minute, 100*time.Millisecond)
}

// servers is the chart's server block, with some plugins added, or put in place of their namesakes. "-name" takes one out.
func servers(changes ...string) string {
	plugins := []string{
		"errors", "health | lameduck 5s", "ready", "kubernetes cluster.local in-addr.arpa ip6.arpa | pods insecure | fallthrough in-addr.arpa ip6.arpa",
		"prometheus 0.0.0.0:9153", "forward . /etc/resolv.conf", "cache 30", "loop", "reload", "loadbalance",
	}
	for _, change := range changes {
		name := strings.Fields(change)[0]
		plugins = slices.DeleteFunc(plugins, func(plugin string) bool { return strings.Fields(plugin)[0] == strings.TrimPrefix(name, "-") })
		if name[0] != '-' {
			plugins = append(plugins, change)
		}
	}
	return "servers: [" + block(".", plugins...) + "]"
}

// block is one server. Each plugin is written "name parameters | a line of its block | another".
func block(zone string, plugins ...string) string {
	var items []string
	for _, plugin := range plugins {
		lines := strings.Split(plugin, " | ")
		name, parameters, _ := strings.Cut(lines[0], " ")
		items = append(items, fmt.Sprintf("{name: %s, parameters: %q, configBlock: %q}", name, parameters, strings.Join(lines[1:], "\n")))
	}
	return fmt.Sprintf("{zones: [{zone: %q}], plugins: [%s]}", zone, strings.Join(items, ", "))
}

// beside adds a server to the chart's.
func beside(server string) string { return strings.TrimSuffix(servers(), "]") + ", " + server + "]" }
