package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleet/internal/cluster"
	"fleet/internal/config"
	"fleet/internal/inspect"
	"fleet/internal/plan"
	"fleet/internal/report"
)

func (a *app) validateCommand() *cobra.Command {
	return a.attach(&cobra.Command{
		Use:   "validate",
		Short: "Check the file and render every release",
		Long:  "Check the file, render every release and run the checks that need no cluster.\nIt contacts no cluster and resolves no secret.",
		Example: `  fleet validate
  fleet validate --env prod --report findings.xml`,
	}, &job{stateless: true, do: validate})
}

func validate(ctx context.Context, r *run) error {
	r.inspector.Offline = true
	if err := r.checkValues(ctx); err != nil {
		return err
	}
	r.each("validating", r.share, runtime.GOMAXPROCS(0), func(c *config.Cluster, _ *cluster.Cluster, row *report.Cluster) error {
		var obstacles []string
		var shares inspect.Shares
		var failures []error
		for _, a := range r.enabled(c) {
			var findings []plan.Finding
			var share inspect.Share
			wanted, err := r.inspector.Want(ctx, a)
			if err == nil {
				findings, share, err = wanted.Validate(ctx)
			}
			switch {
			case errors.Is(err, inspect.ErrNeedsSecret), errors.Is(err, inspect.ErrNeedsCluster):
				row.Addons[a.Kind.Key] = &report.Addon{Skipped: err.Error()}
				r.warn(a.Kind.Key + " was not rendered: " + err.Error())
			case err != nil:
				failures = append(failures, err)
			default:
				shares, row.Addons[a.Kind.Key] = append(shares, share), &report.Addon{WantedVersion: wanted.Chart.Version, Findings: findings}
			}
			if reason := plan.Obstacle(findings); reason != "" {
				obstacles = append(obstacles, a.Kind.Key+": "+reason)
			}
		}
		if len(failures) > 0 {
			return errors.Join(failures...)
		}
		obstacles = append(obstacles, slices.Compact(slices.Sorted(maps.Values(shares.Clashes(nil))))...)
		if len(obstacles) > 0 {
			row.Result, row.Reason = plan.ResultBlocked, strings.Join(obstacles, "; ")
		}
		return nil
	})
	return nil
}

// checkValues finds the mistakes that take a chart to see, all at once and before any
// cluster is contacted. A chart that can't be had fails only the clusters that need it.
func (r *run) checkValues(ctx context.Context) error {
	var mu sync.Mutex
	found, warnings := sets.New[config.Problem](), sets.New[string]()
	var group errgroup.Group
	group.SetLimit(r.readers())
	for _, c := range r.share {
		for _, a := range r.enabled(c) {
			group.Go(func() error {
				wanted, err := r.inspector.Want(ctx, a)
				problems, _ := errors.AsType[config.Problems](err)
				mu.Lock()
				defer mu.Unlock()
				if found.Insert(problems...); err == nil {
					warnings.Insert(wanted.Settings.Warnings...)
				}
				return nil
			})
		}
	}
	_ = group.Wait()
	if r.report.Warnings = slices.AppendSeq(r.report.Warnings, maps.Keys(warnings)); len(found) == 0 {
		return nil
	}
	return config.Problems(slices.SortedFunc(maps.Keys(found), func(a, b config.Problem) int {
		return cmp.Or(cmp.Compare(a.Origin.File, b.Origin.File), a.Origin.Line-b.Origin.Line, cmp.Compare(a.Message, b.Message))
	}))
}
