package sandbox_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"fleet/internal/sandbox"
	"fleet/internal/sandbox/sandboxtest"
)

// With this variable set, the test binary plays the command that serves a sandbox.
const serveVariable = "SANDBOX_TEST_SERVE"

func TestMain(m *testing.M) {
	if dir := os.Getenv(serveVariable); dir != "" {
		options := sandbox.Options{Dir: dir, Names: []string{"staging-1"}, APIServerArgs: os.Args[1:], Bare: true}
		if err := sandbox.Serve(context.Background(), options); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(sandboxtest.Main(m))
}

func lease(t *testing.T) (*sandbox.Cluster, kubernetes.Interface) {
	cluster := sandboxtest.Clusters(t, 1)[0]
	return cluster, kubernetes.NewForConfigOrDie(cluster.Config)
}

func eventually(t *testing.T, check func(c *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, time.Minute, 25*time.Millisecond)
}

// awaitPod waits until a selector matches just one pod, and that pod passes the check.
func awaitPod(t *testing.T, client kubernetes.Interface, selector string, check func(c *assert.CollectT, status corev1.ContainerStatus)) (pod corev1.Pod) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		pods, err := client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{LabelSelector: selector})
		require.NoError(c, err)
		require.Len(c, pods.Items, 1)
		pod = pods.Items[0]
		require.NotEmpty(c, pod.Status.ContainerStatuses)
		check(c, pod.Status.ContainerStatuses[0])
	})
	return pod
}

func isReady(c *assert.CollectT, status corev1.ContainerStatus) {
	assert.True(c, status.Ready, "%v", &status)
}

func isWaiting(reason string) func(*assert.CollectT, corev1.ContainerStatus) {
	return func(c *assert.CollectT, status corev1.ContainerStatus) {
		require.NotNil(c, status.State.Waiting)
		assert.Equal(c, reason, status.State.Waiting.Reason)
	}
}

func logOf(ctx context.Context, t require.TestingT, client kubernetes.Interface, pod corev1.Pod) string {
	log, err := client.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(ctx)
	require.NoError(t, err)
	return string(log)
}
