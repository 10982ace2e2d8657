package node

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"fleet/internal/sandbox/corefile"
	"fleet/internal/sandbox/kubeconfig"
	"fleet/internal/sandbox/selfsigned"
)

// corefilePath returns the Corefile that a container runs CoreDNS on, if a volume provides it.
func corefilePath(pod *corev1.Pod, container corev1.Container) (string, bool) {
	var name string
	args := slices.Concat(container.Command, container.Args)
	for i, arg := range args {
		if flag, value, joined := strings.Cut(strings.TrimLeft(arg, "-"), "="); flag == "conf" && joined {
			name = value
		} else if flag == "conf" && i+1 < len(args) {
			name = args[i+1]
		}
	}
	if name == "" || path.Base(name) != "Corefile" && !strings.Contains(container.Image, "coredns") {
		return "", false
	}
	name = path.Join("/", name)
	return name, slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool {
		volume := volumeOf(pod, mount)
		return (volume.ConfigMap != nil || volume.DownwardAPI != nil) && strings.HasPrefix(name+"/", path.Clean(mount.MountPath)+"/")
	})
}

// syncCoreDNS keeps the real program running for a container, and returns the container's status.
func (n *Node) syncCoreDNS(ctx context.Context, pod *corev1.Pod, container corev1.Container, name string) (corev1.ContainerStatus, error) {
	status := corev1.ContainerStatus{Name: container.Name, Image: container.Image}
	server := n.server(pod.UID)
	files, err := n.mountedFiles(ctx, pod, container)
	switch {
	case errors.Is(err, errCantMount) && server == nil:
		status.State = waiting("ContainerCreating", err.Error())
		return status, nil
	case errors.Is(err, errCantMount):
		files = server.pod.Files // A kubelet leaves the last files in place.
	case err != nil:
		return status, err
	case server == nil:
		if server, err = n.addServer(ctx, pod, container, name); err != nil {
			return status, err
		}
	}
	if err := server.sync(files); err != nil {
		return status, err
	}
	server.report(&status)
	return status, nil
}

func (n *Node) addServer(ctx context.Context, pod *corev1.Pod, container corev1.Container, name string) (*dnsServer, error) {
	dir := filepath.Join(n.options.Dir, string(pod.UID))
	server := &dnsServer{
		program: n.options.CoreDNS, dir: dir, ip: pod.Status.PodIP, corefile: name, container: container, wake: n.wake,
		pod: corefile.Pod{
			Root: filepath.Join(dir, "root"), Kubeconfig: filepath.Join(dir, "kubeconfig"), Context: nodeName,
			Route: n.routeTo, Env: map[string]string{},
		},
	}
	server.pod.Port = server.ports.reserve
	for _, variable := range container.Env {
		server.pod.Env[variable.Name] = variable.Value
	}
	// With the pod's own account, missing RBAC keeps CoreDNS unready, as in production.
	token, err := n.client.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(ctx, pod.Spec.ServiceAccountName, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(selfsigned.Year.Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	config := rest.AnonymousClientConfig(n.options.Config)
	config.BearerToken = token.Status.Token
	if err := os.MkdirAll(server.pod.Root, 0o700); err != nil {
		return nil, err
	}
	if err := kubeconfig.Write(server.pod.Kubeconfig, map[string]*rest.Config{nodeName: config}); err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.servers[pod.UID] = server
	return server, nil
}

func (n *Node) server(pod types.UID) *dnsServer {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.servers[pod]
}

// stopServersExcept stops the CoreDNS of each pod that isn't among the given ones, or is being deleted.
func (n *Node) stopServersExcept(pods []corev1.Pod) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for uid, server := range n.servers {
		if !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.UID == uid && pod.DeletionTimestamp == nil }) {
			server.stop()
			delete(n.servers, uid)
		}
	}
}
