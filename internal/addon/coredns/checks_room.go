package coredns

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"fleet/internal/check"
	"fleet/internal/workload"
)

// checkRoom finds a rollout that would never start: no old pod may end first, and each node has one that keeps a new pod off it.
func checkRoom(ctx context.Context, v *check.Review) error {
	wanted := releaseOf(v.Objects, v.Wanted).deployment
	if wanted == nil {
		return nil
	}
	old, replicas := workload.Namesake(v.Current.Deployments, wanted), int(ptr.Deref(wanted.Spec.Replicas, 1))
	_, mayEndFirst := workload.Steps(wanted)
	if old == nil || equality.Semantic.DeepEqual(old.Spec.Template, wanted.Spec.Template) || mayEndFirst > 0 || !excludes(old, wanted) {
		return nil
	}
	running, err := v.Running()
	live := workload.Namesake(running.Deployments, wanted)
	if err != nil || live == nil || live.Status.ReadyReplicas == 0 {
		return err
	}
	taken := min(int(live.Status.ReadyReplicas), replicas)
	nodes, err := v.Client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).
		List(ctx, metav1.ListOptions{LabelSelector: labels.Set(wanted.Spec.Template.Spec.NodeSelector).String(), Limit: int64(taken) + 1})
	switch {
	case apierrors.IsForbidden(err):
	case err != nil:
		return fmt.Errorf("listing the nodes: %w", err)
	case len(nodes.Items) <= taken && nodes.Continue == "":
		v.Add(noRoomForNewPod, check.Settings{"rollingUpdate.maxUnavailable", "affinity", "servers"},
			"a new pod must start before an old one ends, but it may not share a node with one, and there is no other node",
			"Add a node, or set rollingUpdate.maxUnavailable to 1. With a single pod, clients then have no DNS until the new one is ready.")
	}
	return nil
}

// excludes tells whether a pod of one Deployment can't run on the same node as a pod of the other.
func excludes(a, b *appsv1.Deployment) bool {
	repels := func(from, to *appsv1.Deployment) bool {
		return slices.ContainsFunc(workload.Repulsions(from), func(term corev1.PodAffinityTerm) bool {
			selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
			return err == nil && len(term.MatchLabelKeys) == 0 && selector.Matches(labels.Set(to.Spec.Template.Labels))
		})
	}
	return repels(a, b) || repels(b, a) || workload.Overlap(hostPorts(a), hostPorts(b))
}

func hostPorts(d *appsv1.Deployment) (ports []string) {
	for _, container := range d.Spec.Template.Spec.Containers {
		for _, port := range container.Ports {
			if d.Spec.Template.Spec.HostNetwork {
				port.HostPort = port.ContainerPort
			}
			if port.HostPort != 0 {
				ports = append(ports, fmt.Sprint(port.HostPort))
			}
		}
	}
	return ports
}
