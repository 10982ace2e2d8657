package chart

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKubeVersionIsTheClustersAlone(t *testing.T) {
	for _, c := range []struct{ allowed, assumed, fits, unfit string }{
		{"<1.35.0-0", "v1.34.0", "v1.34.3", "v1.35.1"},
		{">=1.22.0-0", "v1.35.0", "v1.34.3-eks-1a2b", "v1.21.0"},
		{">=1.37.2", "v1.37.2", "v1.38.0", "v1.34.3"},
		{"1.34.77", "v1.35.0", "v1.34.77", "v1.34.3"},
	} {
		chart := sample("dns", "1.0.0", "Chart.yaml", chartYAML("dns", "1.0.0")+fmt.Sprintf("kubeVersion: %q", c.allowed),
			"templates/values.yaml", object("ConfigMap", "{{ .Capabilities.KubeVersion }}", "")).chart(t)
		rendered, err := chart.Render(t.Context(), Release{})
		require.NoError(t, err, c.allowed)
		assert.Equal(t, c.assumed, rendered.Objects[0].Name)
		_, err = chart.Render(t.Context(), Release{KubeVersion: c.fits})
		assert.NoError(t, err, c.allowed)
		_, err = chart.Render(t.Context(), Release{KubeVersion: c.unfit})
		assert.ErrorContains(t, err, "needs Kubernetes "+c.allowed+", not "+c.unfit)
	}
}
