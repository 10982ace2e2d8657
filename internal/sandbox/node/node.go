// Package node plays a cluster's one node, with its scheduler and its network.
// Pods are make-believe, except that CoreDNS pods run the real program, and that
// cert-manager's pods bring a small imitation of it to life.
package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"fleet/internal/memo"
	"fleet/internal/sandbox/selfsigned"
)

// The addresses are fictional: only the egress socket and the routes between CoreDNS pods understand them.
const (
	nodeName    = "sandbox"
	nodeIP      = "10.250.0.1"
	kubeletPort = 10250
	podCIDR     = "10.244.0.0/16"
)

const retryInterval = 250 * time.Millisecond

// Options say which cluster a node joins.
type Options struct {
	Config *rest.Config
	// Egress receives the API server's HTTP CONNECT requests. The node closes it.
	Egress net.Listener
	// Dir receives the pods' files.
	Dir string
	// CoreDNS is the path of the program.
	CoreDNS string
}

// Node is a running node. It keeps no cache: any change wakes one loop, which
// reads what there is and brings all of it up to date.
type Node struct {
	options  Options
	client   kubernetes.Interface
	metadata metadata.Interface
	changed  chan struct{}
	cancel   context.CancelFunc
	tasks    sync.WaitGroup
	dynamic  dynamic.Interface
	serving  *memo.Cache[string, selfsigned.Pair]

	// Only the loop uses these.
	lastIP netip.Addr
	routes map[netip.AddrPort]*dnsListener
	// firstPulls has the time at which each image with TagFlakyPull was first asked for.
	firstPulls  map[string]time.Time
	stopIssuing context.CancelFunc

	mu      sync.Mutex
	servers map[types.UID]*dnsServer
}

// Start registers the node, and runs it until Stop.
func Start(ctx context.Context, options Options) (*Node, error) {
	n := &Node{
		options:    options,
		changed:    make(chan struct{}, 1),
		serving:    memo.New[string, selfsigned.Pair](0),
		lastIP:     netip.MustParsePrefix(podCIDR).Addr(),
		routes:     map[netip.AddrPort]*dnsListener{},
		firstPulls: map[string]time.Time{},
		servers:    map[types.UID]*dnsServer{},
	}
	if err := n.join(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the node: %w", err), options.Egress.Close())
	}
	ctx, n.cancel = context.WithCancel(context.WithoutCancel(ctx))
	n.tasks.Go(func() { _ = http.Serve(options.Egress, http.HandlerFunc(n.serveEgress)) })
	n.tasks.Go(func() { n.run(ctx) })
	n.watch(ctx, corev1.SchemeGroupVersion.WithResource("pods"), corev1.SchemeGroupVersion.WithResource("configmaps"),
		secrets, validatingWebhooks, mutatingWebhooks)
	return n, nil
}

// Stop ends the node and its pods' processes.
func (n *Node) Stop() {
	n.cancel()
	_ = n.options.Egress.Close()
	n.tasks.Wait()
	n.stopServersExcept(nil)
	for _, route := range n.routes {
		route.stop()
	}
}

func (n *Node) join(ctx context.Context) (err error) {
	config := rest.CopyConfig(n.options.Config)
	config.UserAgent, config.ContentType, config.WarningHandler = "kubelet", runtime.ContentTypeProtobuf, rest.NoWarnings{}
	if n.client, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	if n.metadata, err = metadata.NewForConfig(config); err != nil {
		return err
	}
	if n.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return err
	}
	_, err = n.client.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: nodeName, Labels: map[string]string{corev1.LabelHostname: nodeName, corev1.LabelOSStable: "linux"}},
		Spec:       corev1.NodeSpec{PodCIDR: podCIDR},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: nodeIP}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: kubeletPort}},
			Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "Simulated"}},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	// Admission taints a new node as not ready, and no controller here would take that off.
	_, err = n.client.CoreV1().Nodes().Patch(ctx, nodeName, types.MergePatchType, []byte(`{"spec": {"taints": null}}`), metav1.PatchOptions{})
	return err
}

func (n *Node) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-n.changed:
		}
		// Conflicts and a restarting API server are ordinary, and both pass.
		if err := n.sync(ctx); err != nil {
			time.AfterFunc(retryInterval, n.wake)
		}
	}
}

func (n *Node) sync(ctx context.Context) error {
	pods, err := n.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	n.stopServersExcept(pods.Items)
	n.closeRoutes(pods.Items)
	for i := range pods.Items {
		err = errors.Join(err, n.syncPod(ctx, &pods.Items[i]))
	}
	return errors.Join(err, n.syncCertManager(ctx, pods.Items))
}

func (n *Node) wake() {
	select {
	case n.changed <- struct{}{}:
	default:
	}
}

// watch wakes the loop at each change to the resources, until ctx ends. Unlike an
// informer, it resumes promptly and quietly when the server or a CRD comes back.
func (n *Node) watch(ctx context.Context, resources ...schema.GroupVersionResource) {
	for _, resource := range resources {
		n.tasks.Go(func() {
			wait.UntilWithContext(ctx, func(ctx context.Context) {
				watcher, err := n.metadata.Resource(resource).Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
				if err != nil {
					return
				}
				defer watcher.Stop()
				n.wake()
				for range watcher.ResultChan() {
					n.wake()
				}
			}, 2*retryInterval)
		})
	}
}
