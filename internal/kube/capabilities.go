package kube

import (
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/action"
	"k8s.io/client-go/discovery"
)

// Version returns the API server's version, such as v1.34.3.
func (c *Client) Version() (string, error) {
	version, err := c.Typed().Discovery().ServerVersion()
	if err != nil {
		return "", fmt.Errorf("reading the Kubernetes version: %w", err)
	}
	return version.GitVersion, nil
}

// APIVersions returns what a chart sees as .Capabilities.APIVersions.
func (c *Client) APIVersions() ([]string, error) {
	served, err := action.GetVersionSet(c.Typed().Discovery())
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	return slices.Sorted(slices.Values(served)), nil
}
