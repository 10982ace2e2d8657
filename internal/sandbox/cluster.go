package sandbox

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"fleet/internal/sandbox/kubeconfig"
	"fleet/internal/sandbox/node"
	"fleet/internal/sandbox/process"
	"fleet/internal/sandbox/selfsigned"
)

const (
	startTimeout = 3 * time.Minute
	controllers  = "deployment,replicaset,daemonset,statefulset,job,pvc-protection,ttl-after-finished,endpointslice,garbagecollector,namespace," +
		"serviceaccount,serviceaccount-token,clusterrole-aggregation"
)

// egressConfig hands all that an API server would dial, etcd apart, to the node's
// socket: kubelets and Services are "cluster", webhooks given by URL "controlplane".
const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}
- name: controlplane
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}
`

// starting staggers the starts: an API server that is starved of CPU misses its own deadlines.
var starting = semaphore.NewWeighted(int64(runtime.NumCPU()) + 1)

// Cluster is one running cluster.
type Cluster struct {
	Name string
	// Config has an administrator's bearer token and no rate limit. The server's
	// certificate is valid for 127.0.0.1 and localhost.
	Config *rest.Config

	sandbox     *Sandbox
	client      kubernetes.Interface
	port        *process.Port
	controllers *process.Process
	node        *node.Node

	mu        sync.Mutex
	apiServer *process.Process
}

// RestartAPIServer kills the API server, starts it on the same port and waits until it is ready.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.apiServer == nil {
		return fmt.Errorf("sandbox cluster %s is stopped", c.Name)
	}
	c.apiServer.Kill()
	return c.startAPIServer(ctx)
}

func (c *Cluster) start(ctx context.Context) error {
	if err := starting.Acquire(ctx, 1); err != nil {
		return err
	}
	defer starting.Release(1)
	if err := c.configure(); err != nil {
		return err
	}
	if err := c.startAPIServer(ctx); err != nil || c.sandbox.options.Bare {
		return err
	}
	egress, err := c.sandbox.listen(c.egressSocket())
	if err != nil {
		return err
	}
	c.node, err = node.Start(ctx, node.Options{
		Config: c.Config, Egress: egress, Dir: c.path("pods"), CoreDNS: c.sandbox.programs[coreDNSProgram],
	})
	if err != nil {
		return err
	}
	return c.startControllers(ctx)
}

func (c *Cluster) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.node != nil {
		c.node.Stop()
	}
	c.controllers.Kill()
	c.apiServer.Kill()
	c.apiServer = nil
	c.port.Release()
}

func (c *Cluster) path(name string) string { return filepath.Join(c.sandbox.home.run(), c.Name, name) }

func (c *Cluster) egressSocket() string { return "egress." + strconv.Itoa(c.port.Number) }

// configure chooses the port and the credentials, and writes the servers' files.
func (c *Cluster) configure() (err error) {
	if c.port, err = process.ReservePort(); err != nil {
		return err
	}
	serving, err := selfsigned.New("fleet sandbox "+c.Name, selfsigned.Year, "127.0.0.1", "localhost")
	if err != nil {
		return err
	}
	c.Config = &rest.Config{
		Host:            "https://" + c.port.Address(),
		BearerToken:     rand.Text(),
		TLSClientConfig: rest.TLSClientConfig{CAData: serving.Cert},
		QPS:             -1,
	}
	if c.client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	if err := os.Mkdir(c.path(""), 0o700); err != nil {
		return err
	}
	for name, data := range map[string][]byte{
		"tls.crt":     serving.Cert,
		"tls.key":     serving.Key,
		"tokens.csv":  []byte(c.Config.BearerToken + ",admin,admin,system:masters\n"),
		"egress.yaml": fmt.Appendf(nil, egressConfig, c.egressSocket()),
	} {
		if err := os.WriteFile(c.path(name), data, 0o600); err != nil {
			return err
		}
	}
	return kubeconfig.WriteCurrent(c.path("kubeconfig"), c.Config)
}

func (c *Cluster) startAPIServer(ctx context.Context) error {
	args := []string{
		"--etcd-servers=" + etcdClientURL, "--etcd-prefix=/" + c.Name,
		"--bind-address=127.0.0.1", "--secure-port=" + strconv.Itoa(c.port.Number),
		// Endpoints may not hold a loopback address, so the kubernetes Service gets none.
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--tls-cert-file=" + c.path("tls.crt"), "--tls-private-key-file=" + c.path("tls.key"),
		"--token-auth-file=" + c.path("tokens.csv"), "--authorization-mode=RBAC",
		"--service-cluster-ip-range=10.96.0.0/12",
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--service-account-key-file=" + c.path("tls.key"), "--service-account-signing-key-file=" + c.path("tls.key"),
		"--egress-selector-config-file=" + c.path("egress.yaml"), "--kubelet-preferred-address-types=InternalIP",
		"--allow-privileged", "--profiling=false",
	}
	server, err := c.sandbox.run(c.path("kube-apiserver.log"), apiServerProgram, append(args, c.sandbox.options.APIServerArgs...)...)
	if err != nil {
		return err
	}
	c.apiServer = server
	return await(ctx, server, func(ctx context.Context) error {
		if err := c.client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
			return err
		}
		// These two follow readiness by a moment.
		if _, err := c.client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{}); err != nil {
			return err
		}
		_, err := c.client.CoreV1().Services(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
		return err
	})
}

func (c *Cluster) startControllers(ctx context.Context) (err error) {
	c.controllers, err = c.sandbox.run(c.path("kube-controller-manager.log"), controllersProgram,
		"--kubeconfig="+c.path("kubeconfig"), "--controllers="+controllers,
		"--service-account-private-key-file="+c.path("tls.key"), "--root-ca-file="+c.path("tls.crt"),
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000")
	if err != nil {
		return err
	}
	return await(ctx, c.controllers, func(ctx context.Context) error {
		for _, namespace := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease} {
			if _, err := c.client.CoreV1().ServiceAccounts(namespace).Get(ctx, "default", metav1.GetOptions{}); err != nil {
				return err
			}
		}
		return nil
	})
}

// await polls until ready succeeds, and explains a server that exits or takes too long.
func await(ctx context.Context, server *process.Process, ready func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := ready(limited)
		if err == nil {
			return nil
		}
		select {
		case <-server.Exited():
			return server.Failure("exited")
		case <-limited.Done():
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return server.Failure(fmt.Sprintf("wasn't ready after %s (%v)", startTimeout, err))
		case <-time.After(50 * time.Millisecond):
		}
	}
}
