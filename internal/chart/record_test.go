package chart

import (
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/storage/driver"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
)

// helmStores returns the size of the Secret that Helm's own driver writes.
func helmStores(t *testing.T, archive []byte, values map[string]any) int {
	installed, err := helmInstall(archive, values)
	require.NoError(t, err)
	secrets := fake.NewClientset().CoreV1().Secrets("addons")
	require.NoError(t, driver.NewSecrets(secrets).Create("record", installed))
	secret, err := secrets.Get(t.Context(), "record", metav1.GetOptions{})
	require.NoError(t, err)
	return len(secret.Data["release"])
}

func TestRecordExcessAgreesWithHelm(t *testing.T) {
	noise := func(length int) string {
		data := make([]byte, length*3/4)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		return base64.StdEncoding.EncodeToString(data)
	}
	content := sample("dns", "1.0.0")
	for _, text := range []string{"", strings.Repeat("a 60 IN A 192.0.2.1 ", 100_000), noise(500_000), noise(540_000)} {
		values := map[string]any{"text": text}
		rendered, err := content.chart(t).Render(t.Context(), demo(values))
		require.NoError(t, err)
		if excess := helmStores(t, content.archive(t), values) - RecordLimit; excess > 0 {
			assert.InDelta(t, excess+recordExtras/2, rendered.RecordExcess(), recordExtras/2)
		} else {
			assert.Zero(t, rendered.RecordExcess(), len(text))
		}
		assert.Equal(t, len(text) == 540_000, rendered.RecordExcess() > 0, len(text))
	}
}

// Validating a fleet stays fast only while the estimate alone clears an ordinary release.
func TestTheEstimateClearsTheOfficialCharts(t *testing.T) {
	for name, version := range benchmarked {
		archive, chart := official(t, name, version)
		rendered, err := chart.Render(t.Context(), benchValues(0))
		require.NoError(t, err)
		ceiling := stored(chart.recordCeiling(rendered))
		t.Log(name, ceiling)
		assert.Greater(t, ceiling, helmStores(t, archive, benchValues(0).Values))
		assert.Less(t, ceiling, RecordLimit*9/10)
	}
}
