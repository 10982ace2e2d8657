package proxy

import (
	"bytes"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// SkipAwait is the annotation that keeps Pulumi's provider from waiting for an object, which fleet does itself.
// The provider has no other switch for that, and would store the annotation. The proxy takes it out again.
const SkipAwait = "pulumi.com/skipAwait"

func withoutSkipAwait(body []byte) ([]byte, error) {
	if !bytes.Contains(body, []byte(SkipAwait)) {
		return body, nil
	}
	text, err := yaml.YAMLToJSON(body)
	if err != nil {
		return nil, err
	}
	var object map[string]any
	if err := json.Unmarshal(text, &object); err != nil {
		return nil, err
	}
	unstructured.RemoveNestedField(object, "metadata", "annotations", SkipAwait)
	if len(field[map[string]any](object, "metadata", "annotations")) == 0 {
		unstructured.RemoveNestedField(object, "metadata", "annotations")
	}
	return json.Marshal(object)
}
