// Package export gives what a fleet needs outside fleet: each cluster's stack as
// a Pulumi YAML program, and the list of images to copy to a mirror. It contacts
// no cluster, and resolves none of the secrets in the values.
package export

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"fleet/internal/config"
)

// inUse lists the add-ons that fleet would put on a cluster.
func inUse(cluster *config.Cluster) []*config.Addon {
	return slices.DeleteFunc(slices.Clone(cluster.Addons), func(a *config.Addon) bool { return !a.Enabled || a.OutOfScope != "" })
}

// perCluster returns each cluster's result in order, or the first failure.
func perCluster[T any](ctx context.Context, clusters []*config.Cluster, work func(context.Context, *config.Cluster) (T, error)) ([]T, error) {
	results := make([]T, len(clusters))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, cluster := range clusters {
		group.Go(func() (err error) {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if results[i], err = work(ctx, cluster); err != nil {
				return fmt.Errorf("%s: %w", cluster.Name, err)
			}
			return nil
		})
	}
	return results, group.Wait()
}
