package check

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// checkNamespace finds a release in a namespace that the platform keeps to itself.
func checkNamespace(ctx context.Context, v *Review) error {
	if v.Namespace != metav1.NamespaceSystem {
		return nil
	}
	autopilot, err := v.Platform.IsAutopilot(ctx)
	if autopilot {
		v.Add(ManagedNamespace, nil, "GKE Autopilot allows no writes in kube-system, where the release would be",
			"Set helmOptions.namespace to another, or enabled: false for this cluster.")
	}
	return err
}
