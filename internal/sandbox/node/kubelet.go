package node

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubelet/pkg/cri/streaming/portforward"

	"fleet/internal/sandbox/process"
)

// kubeletAPI serves the part of a kubelet's API behind `kubectl logs` and `kubectl port-forward`.
func (n *Node) kubeletAPI() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/containerLogs/{namespace}/{pod}/{container}", n.withPod(n.serveLog))
	mux.Handle("/portForward/{namespace}/{pod}", n.withPod(n.servePortForward))
	return mux
}

func (n *Node) withPod(serve func(http.ResponseWriter, *http.Request, *corev1.Pod)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		pod, err := n.client.CoreV1().Pods(r.PathValue("namespace")).Get(r.Context(), r.PathValue("pod"), metav1.GetOptions{})
		if err != nil {
			http.Error(w, err.Error(), http.StatusNotFound)
			return
		}
		serve(w, r, pod)
	}
}

func (n *Node) serveLog(w http.ResponseWriter, r *http.Request, pod *corev1.Pod) {
	var log string
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name != r.PathValue("container") {
			continue
		}
		server, crash := n.server(pod.UID), status.LastTerminationState.Terminated
		switch previous := r.FormValue("previous") == "true"; {
		case crash != nil && (previous || status.State.Waiting != nil):
			log = crash.Message
		case previous:
			http.Error(w, fmt.Sprintf("previous terminated container %q in pod %q not found", status.Name, pod.Name), http.StatusBadRequest)
			return
		case status.State.Waiting != nil:
			http.Error(w, fmt.Sprintf("container %q in pod %q is waiting to start: %s", status.Name, pod.Name, status.State.Waiting.Reason), http.StatusBadRequest)
			return
		case server != nil && server.container.Name == status.Name:
			log = server.log()
		}
	}
	lines, err := strconv.Atoi(r.FormValue("tailLines"))
	if err != nil {
		lines = len(log)
	}
	if log = process.Tail(log, max(lines, 0)); log != "" {
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, log+"\n")
	}
}

func (n *Node) servePortForward(w http.ResponseWriter, r *http.Request, pod *corev1.Pod) {
	options, err := portforward.NewV4Options(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	portforward.ServePortForward(w, r, forwarder{n}, pod.Name, pod.UID, options, time.Hour, 30*time.Second, portforward.SupportedProtocols)
}

type forwarder struct{ node *Node }

// PortForward connects a stream to the loopback port that stands for a pod's port.
func (f forwarder) PortForward(ctx context.Context, _ string, pod types.UID, port int32, stream io.ReadWriteCloser) error {
	if server := f.node.server(pod); server != nil {
		if address, ok := server.ports.address(int(port)); ok {
			if target, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
				splice(stream, target)
				return nil
			}
		}
	}
	return fmt.Errorf("dial tcp 127.0.0.1:%d: %w", port, errRefused)
}
