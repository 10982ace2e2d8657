package adopt

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleet/internal/kube"
)

const addonManagerProgram = "kube-addon-manager"

// mayRunAddonManager tells whether anything acts on the add-on manager's label. Kubespray and
// other installers copy that label from upstream's manifests, and run no such manager.
// Where the account may not look, it has to be assumed.
func mayRunAddonManager(ctx context.Context, c *kube.Client) (bool, error) {
	for _, shows := range []func(context.Context, *kube.Client) (bool, error){hidesControlPlane, showsAddonManager} {
		shown, err := shows(ctx, c)
		if shown || apierrors.IsForbidden(err) {
			return true, nil
		}
		if err != nil {
			return false, err
		}
	}
	return false, nil
}

// hidesControlPlane tells a hosted cluster, whose add-on manager runs where no pod shows it.
func hidesControlPlane(ctx context.Context, c *kube.Client) (bool, error) {
	gitVersion, err := c.Version()
	if err != nil {
		return false, err
	}
	distribution, err := distributionOf(ctx, c, gitVersion)
	if err != nil || distribution == "gke" || distribution == "aks" {
		return err == nil, err
	}
	// Any other provider shows by having the cloud's machines as nodes, and none of them in the control plane.
	nodes := c.Typed().CoreV1().Nodes()
	own, err := nodes.List(ctx, metav1.ListOptions{LabelSelector: "node-role.kubernetes.io/control-plane", Limit: 1})
	if err != nil {
		return false, fmt.Errorf("listing nodes: %w", err)
	}
	if len(own.Items) > 0 {
		return false, nil
	}
	some, err := nodes.List(ctx, metav1.ListOptions{Limit: nodesSampled})
	if err != nil {
		return false, fmt.Errorf("listing nodes: %w", err)
	}
	return slices.ContainsFunc(some.Items, func(node corev1.Node) bool { return node.Spec.ProviderID != "" }), nil
}

func showsAddonManager(ctx context.Context, c *kube.Client) (bool, error) {
	pods, err := c.Typed().CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, fmt.Errorf("listing the pods of kube-system: %w", err)
	}
	for _, pod := range pods.Items {
		byImage := slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return strings.Contains(c.Image, addonManagerProgram) })
		if byImage || isAddonManager(&pod) {
			return true, nil
		}
	}
	deployments, err := listDeployments(ctx, c)
	return slices.ContainsFunc(deployments, isAddonManager), err
}

func isAddonManager(object metav1.Object) bool {
	return strings.Contains(object.GetName(), addonManagerProgram) || object.GetLabels()["component"] == addonManagerProgram
}
