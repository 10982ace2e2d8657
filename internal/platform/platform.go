// Package platform recognises the hosted platforms whose rules differ from Kubernetes' own.
//
// It only reads. What the account may not read counts as no sign, so a narrow role
// loses a check and not the whole run.
package platform

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleet/internal/kube"
	"fleet/internal/manifest"
)

// ComputeLabel says on an EKS node what runs it: "fargate", or "auto" for Auto Mode.
const ComputeLabel = "eks.amazonaws.com/compute-type"

// Share is how many of a cluster's nodes are of one sort.
type Share int

// The shares. A cluster without nodes has None.
const (
	None Share = iota
	Some
	All
)

// Cluster is a cluster to recognise.
type Cluster struct {
	Client *kube.Client
	// APIVersions returns what kube.Client.APIVersions does, from a cache if the caller has one.
	APIVersions func() ([]string, error)
}

// Fargate tells how many of the nodes are EKS Fargate's.
func (c Cluster) Fargate(ctx context.Context) (Share, error) {
	share, err := c.computeShare(ctx, "fargate")
	return share, unlessForbidden(err)
}

// IsAutoMode tells an EKS cluster whose nodes are all Auto Mode's. One that has other nodes too is not.
func (c Cluster) IsAutoMode(ctx context.Context) (bool, error) {
	share, err := c.computeShare(ctx, "auto")
	if err != nil || share != None {
		return share == All, unlessForbidden(err)
	}
	// Auto Mode starts no node until a pod needs one, so a new cluster shows only its API.
	served, err := c.APIVersions()
	if err != nil || !slices.Contains(served, "eks.amazonaws.com/v1/NodeClass") {
		return false, unlessForbidden(err)
	}
	nodes, err := c.nodes(ctx, metav1.ListOptions{Limit: 1})
	return err == nil && len(nodes) == 0, unlessForbidden(err)
}

// IsAutopilot tells a GKE Autopilot cluster. No one sign is on all of its versions.
func (c Cluster) IsAutopilot(ctx context.Context) (bool, error) {
	const group = "auto.gke.io/"
	served, err := c.APIVersions()
	if unlessForbidden(err) != nil {
		return false, err
	}
	if slices.ContainsFunc(served, func(api string) bool { return strings.HasPrefix(api, group) && strings.Contains(api, "/Allowlisted") }) {
		return true, nil
	}
	defaulter, err := c.Client.Get(ctx, manifest.Ref{
		APIVersion: "admissionregistration.k8s.io/v1", Kind: "MutatingWebhookConfiguration",
		Name: "workload-defaulter.config.common-webhooks.networking.gke.io",
	}, "")
	if defaulter != nil || unlessForbidden(err) != nil {
		return defaulter != nil, err
	}

	// A Standard cluster may run Autopilot workloads, and then has the rest of that API and
	// some nodes named gk3-. It also has node pools of its own, whose nodes are named gke-.
	nodes, err := c.nodes(ctx, metav1.ListOptions{Limit: 1})
	if err != nil || !anyNamed(nodes, "gk3-") && !slices.Contains(served, group+"v1") {
		return false, unlessForbidden(err)
	}
	nodes, err = c.nodes(ctx, metav1.ListOptions{})
	return err == nil && !anyNamed(nodes, "gke-"), unlessForbidden(err)
}

func (c Cluster) computeShare(ctx context.Context, compute string) (Share, error) {
	such, err := c.nodes(ctx, metav1.ListOptions{LabelSelector: ComputeLabel + "=" + compute, Limit: 1})
	if len(such) == 0 {
		return None, err
	}
	others, err := c.nodes(ctx, metav1.ListOptions{LabelSelector: ComputeLabel + "!=" + compute, Limit: 1})
	if err != nil || len(others) > 0 {
		return Some, err
	}
	return All, nil
}

func (c Cluster) nodes(ctx context.Context, options metav1.ListOptions) ([]metav1.PartialObjectMetadata, error) {
	list, err := c.Client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).List(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	return list.Items, nil
}

func anyNamed(nodes []metav1.PartialObjectMetadata, prefix string) bool {
	return slices.ContainsFunc(nodes, func(node metav1.PartialObjectMetadata) bool { return strings.HasPrefix(node.Name, prefix) })
}

func unlessForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}
