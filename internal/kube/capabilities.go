package kube

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"k8s.io/apimachinery/pkg/runtime/schema"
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

// APIOf spells a kind as APIVersions does.
func APIOf(kind schema.GroupVersionKind) string {
	return path.Join(kind.Group, kind.Version, kind.Kind)
}

// AwaitAPIs waits, until ctx ends, for APIVersions to have all of these. A kind is served some moments after its CRD is written.
func (c *Client) AwaitAPIs(ctx context.Context, apis []string) error {
	for pause := 20 * time.Millisecond; len(apis) > 0; pause = min(2*pause, time.Second) {
		served, err := c.APIVersions()
		if err != nil {
			return err
		}
		if apis = slices.DeleteFunc(slices.Clone(apis), func(api string) bool { return slices.Contains(served, api) }); len(apis) == 0 {
			break
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("%s: %w", apis[len(apis)-1], ErrNotServed)
		}
	}
	return nil
}
