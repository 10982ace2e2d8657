package adopt_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"fleet/internal/adopt"
	"fleet/internal/kube"
	"fleet/internal/manifest"
)

func TestTheAddonManagersLabelCountsOnlyWhereOneMayRun(t *testing.T) {
	c := newCluster(t)
	labelled := &unstructured.Unstructured{Object: parseValues(t, "metadata: {labels: {addonmanager.kubernetes.io/mode: Reconcile}}")}
	isManaged := func(config *rest.Config) bool {
		client, err := kube.New(config)
		require.NoError(t, err)
		managed, err := adopt.FirstManaged(t.Context(), client, coreDNS, labelled)
		require.NoError(t, err)
		return managed != nil
	}
	assert.False(t, isManaged(c.Config))
	assert.True(t, isManaged(posingAs(t, c.Config, "v1.32.4-gke.1415000")))
	stranger := rest.CopyConfig(c.Config)
	stranger.Impersonate.UserName = "stranger"
	assert.True(t, isManaged(stranger), "an account that may not look")

	for _, test := range []struct {
		object string
		want   bool
	}{
		{"kind: Node, metadata: {name: aks-1, labels: {kubernetes.azure.com/cluster: shop}}", true},
		{"kind: Node, metadata: {name: hosted}, spec: {providerID: 'cloud://1'}", true},
		{"kind: Node, metadata: {name: own, labels: {node-role.kubernetes.io/control-plane: ''}}, spec: {providerID: 'cloud://1'}", false},
		{"kind: Pod, metadata: {name: addons}, spec: {nodeName: gone, containers: [{name: a, image: registry.k8s.io/addon-manager/kube-addon-manager}]}", true},
	} {
		object := &unstructured.Unstructured{Object: parseValues(t, "{apiVersion: v1, "+test.object+"}")}
		at, err := c.Locate(t.Context(), manifest.RefOf(object), metav1.NamespaceSystem)
		require.NoError(t, err)
		require.EventuallyWithT(t, func(collect *assert.CollectT) { // a pod waits for its namespace's service account
			_, err := c.In(at).Create(t.Context(), object, metav1.CreateOptions{})
			assert.NoError(collect, err)
		}, time.Minute, 20*time.Millisecond)
		assert.Equal(t, test.want, isManaged(c.Config), test.object)
		require.NoError(t, c.In(at).Delete(t.Context(), object.GetName(), *metav1.NewDeleteOptions(0)))
	}
}
