package workload

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Condition is one of an object's status.conditions. It is empty where the object lacks it.
type Condition map[string]any

// ConditionOf returns an object's condition of one type.
func ConditionOf(object *unstructured.Unstructured, kind string) Condition {
	conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	for _, item := range conditions {
		if c, _ := item.(map[string]any); c["type"] == kind {
			return c
		}
	}
	return nil
}

// Holds tells whether the status is True.
func (c Condition) Holds() bool { return c["status"] == "True" }

// String is the controller's explanation, or "". It is outside text, which may repeat a secret.
func (c Condition) String() string {
	for _, key := range []string{"message", "reason"} {
		if text, _ := c[key].(string); text != "" {
			return fmt.Sprintf("%.200s", text)
		}
	}
	return ""
}
