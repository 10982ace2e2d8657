package certmanager

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleet/internal/check"
	"fleet/internal/platform"
	"fleet/internal/workload"
)

// checkLeases finds a leader election that never ends. The pods are ready all the while, and do nothing.
func checkLeases(ctx context.Context, v *check.Review) error {
	var behind []check.Settings
	for _, program := range []struct{ component, extraArgs string }{{"controller", "extraArgs"}, {"cainjector", "cainjector.extraArgs"}} {
		d := component(v, program.component)
		if d == nil {
			continue
		}
		o, err := optionsOf(ctx, v, d)
		switch {
		case err != nil:
			return err
		case !o.leaderElection || o.leaseNamespace != metav1.NamespaceSystem:
		case o.timesGiven("leader-election-namespace") > 1: // the chart gives the first, and the last wins
			behind = append(behind, check.Settings{program.extraArgs})
		default:
			behind = append(behind, check.Settings{"global.leaderElection.namespace"})
		}
	}
	if len(behind) == 0 {
		return nil
	}
	autopilot, err := v.Platform.IsAutopilot(ctx)
	if !autopilot {
		return err
	}
	for _, setting := range behind {
		fix := "Set global.leaderElection.namespace to " + v.Namespace
		if setting[0] != "global.leaderElection.namespace" {
			fix += ", and remove --leader-election-namespace from " + setting[0]
		}
		v.Add(check.ManagedNamespace, setting, "GKE Autopilot allows no Lease in kube-system, so cert-manager would never elect a leader", fix+".")
	}
	return nil
}

// fargateProfileLabel is put on each pod that runs on Fargate, and on a new one asks for a profile.
const fargateProfileLabel = "eks.amazonaws.com/fargate-profile"

// checkFargate finds a webhook that the API server can't reach: on Fargate, a pod shares its address with its kubelet.
func checkFargate(ctx context.Context, v *check.Review) error {
	webhook := component(v, "webhook")
	if webhook == nil || !takesKubeletPort(webhook) || webhook.Spec.Template.Spec.HostNetwork { // checkWebhook reports the last
		return nil
	}
	share, err := fargateShare(ctx, v, webhook)
	behind, fix := movePort(v)
	switch {
	case err != nil:
	case share == platform.All:
		v.Add(webhookOnKubeletPort, behind, "on EKS Fargate, the webhook's port 10250 is the kubelet's", fix)
	case share == platform.Some:
		v.Add(fargateUnconfirmed, behind, "some nodes are EKS Fargate's, and if a Fargate profile selects the webhook, its port 10250 is the kubelet's", fix)
	}
	return err
}

// fargateShare tells how many of the nodes that could run a Deployment's pods are Fargate's.
// The profiles that decide it are in AWS's API, so on a mixed cluster only the running pods tell.
func fargateShare(ctx context.Context, v *check.Review, d *appsv1.Deployment) (platform.Share, error) {
	if template := d.Spec.Template; template.Labels[fargateProfileLabel] != "" || template.Spec.NodeSelector[platform.ComputeLabel] == "fargate" {
		return platform.All, nil
	}
	share, err := v.Platform.Fargate(ctx)
	if err != nil || share != platform.Some {
		return share, err
	}
	pods, err := v.Client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(d.Namespace).
		List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(d.Spec.Selector)})
	switch {
	case apierrors.IsForbidden(err):
		return platform.Some, nil
	case err != nil:
		return platform.Some, fmt.Errorf("listing the pods of %s: %w", workload.NameOf(d), err)
	case len(pods.Items) == 0:
		return platform.Some, nil
	case slices.ContainsFunc(pods.Items, func(pod metav1.PartialObjectMetadata) bool { return pod.Labels[fargateProfileLabel] != "" }):
		return platform.All, nil
	}
	return platform.None, nil
}
