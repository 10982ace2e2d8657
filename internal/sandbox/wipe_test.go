package sandbox_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleet/internal/sandbox"
	"fleet/internal/sandbox/sandboxtest"
)

// Not parallel, so that the pool lends the same cluster twice.
func TestALeasedClusterComesBackClean(t *testing.T) {
	var used []*sandbox.Cluster
	for range 2 {
		t.Run("lease", func(t *testing.T) {
			cluster, client := lease(t)
			used = append(used, cluster)
			_, err := client.CoreV1().Namespaces().Get(t.Context(), "cert-manager", metav1.GetOptions{})
			require.True(t, apierrors.IsNotFound(err), err)

			// Each of these fails on anything left from the first time.
			install(t, cluster, sandboxtest.Chart(t, "coredns"), "kube-system", "service: {clusterIP: 10.96.0.10}")
			install(t, cluster, sandboxtest.Chart(t, "cert-manager"), "cert-manager", "{crds: {enabled: true}, startupapicheck: {enabled: false}}")
			create(t, cluster, `{apiVersion: v1, kind: ConfigMap, metadata: {name: held, finalizers: [example.com/hold]}}`)
			eventually(t, func(c *assert.CollectT) {
				assert.NoError(c, tryCreate(t, cluster, `{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: held, finalizers: [example.com/hold]}, spec: {selfSigned: {}}}`))
			})
		})
	}
	assert.Same(t, used[0], used[1])
}
