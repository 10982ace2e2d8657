package sandbox_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
)

const urlWebhook = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: policy}
webhooks:
  - name: policy.example.com
    clientConfig: {url: %q, caBundle: %s}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]
    admissionReviewVersions: [v1]
    sideEffects: None
`

func TestATestsOwnWebhookIsReachedOnLoopback(t *testing.T) {
	t.Parallel()
	cluster, client := lease(t)
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "closed for lunch", http.StatusForbidden)
	}))
	t.Cleanup(webhook.Close)
	bundle, err := cert.EncodeCertificates(webhook.Certificate())
	require.NoError(t, err)
	create(t, cluster, fmt.Sprintf(urlWebhook, webhook.URL, base64.StdEncoding.EncodeToString(bundle)))
	eventually(t, func(c *assert.CollectT) {
		_, err := client.CoreV1().Secrets("default").Create(t.Context(),
			&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		assert.ErrorContains(c, err, "closed for lunch")
	})
}
