package sandbox_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleet/internal/sandbox"
)

const deployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: app, image: "crash-loop.example.com:5000/app:v1-%[1]s"}]}
`

const job = `
apiVersion: batch/v1
kind: Job
metadata: {name: %[1]s}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: "app:%[1]s"}]}}}
`

func TestImageTagsDecideHowPodsBehave(t *testing.T) {
	t.Parallel()
	cluster, client := lease(t)
	for _, tag := range []string{"plain", sandbox.TagNeverReady} {
		create(t, cluster, fmt.Sprintf(job, tag))
	}
	for _, tag := range []string{"plain", sandbox.TagNeverReady, sandbox.TagNoSuchImage, sandbox.TagCrashLoop} {
		create(t, cluster, fmt.Sprintf(deployment, tag))
	}
	runsUnready := func(c *assert.CollectT, status corev1.ContainerStatus) {
		assert.NotNil(c, status.State.Running)
		assert.False(c, status.Ready)
	}

	assert.Contains(t, awaitPod(t, client, "app=plain", isReady).Status.PodIP, "10.244.")
	awaitPod(t, client, "app="+sandbox.TagNeverReady, runsUnready)
	awaitPod(t, client, "job-name="+sandbox.TagNeverReady, runsUnready)
	assert.Equal(t, corev1.PodPending, awaitPod(t, client, "app="+sandbox.TagNoSuchImage, isWaiting("ImagePullBackOff")).Status.Phase)
	crashing := awaitPod(t, client, "app="+sandbox.TagCrashLoop, isWaiting("CrashLoopBackOff"))
	assert.Positive(t, crashing.Status.ContainerStatuses[0].RestartCount)
	assert.Contains(t, logOf(t.Context(), t, client, crashing), "simulated crash")
	eventually(t, func(c *assert.CollectT) {
		finished, err := client.BatchV1().Jobs("default").Get(t.Context(), "plain", metav1.GetOptions{})
		require.NoError(c, err)
		assert.NotNil(c, finished.Status.CompletionTime)
	})

	require.NoError(t, client.AppsV1().Deployments("default").Delete(t.Context(), "plain", metav1.DeleteOptions{}))
	eventually(t, func(c *assert.CollectT) {
		pods, err := client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{LabelSelector: "app=plain"})
		require.NoError(c, err)
		assert.Empty(c, pods.Items)
	})
}
