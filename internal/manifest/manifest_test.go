package manifest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	set, err := Parse(`---
# Source: chart/templates/empty.yaml
# only a comment
---
# Source: chart/templates/config.yaml
apiVersion: v1
kind: ConfigMap
metadata: {name: a, namespace: b, annotations: {helm.sh/resource-policy: keep}}
data:
  text: |
    ---
    not a new document
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: things.example.com
spec:
  group: [never read
`)
	require.NoError(t, err, "a CRD's spec isn't decoded until it is needed")
	require.Len(t, set, 2)
	assert.Equal(t, Ref{"v1", "ConfigMap", "b", "a"}, set[0].Ref)
	assert.True(t, set[0].Kept())
	assert.Contains(t, set[0].Text, "not a new document")
	_, err = set[1].Content()
	assert.Error(t, err)

	again, err := Parse(set.String())
	require.NoError(t, err)
	assert.Same(t, set[0], again[0], "equal documents are shared")

	_, err = Parse("metadata: {name: a}")
	assert.ErrorContains(t, err, "no apiVersion or kind")
}
