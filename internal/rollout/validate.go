package rollout

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"strings"

	"fleet/internal/config"
	"fleet/internal/inspect"
	"fleet/internal/plan"
)

// Validate renders every release and checks the result. It contacts no cluster and resolves no secret.
func (r *Run) Validate(ctx context.Context) error {
	if err := r.checkValues(ctx); err != nil {
		return err
	}
	r.phase("validating", r.tasks(r.share()), runtime.GOMAXPROCS(0), func(t *task) error {
		var blocking []string
		for _, a := range r.enabled(t.Cluster) {
			wanted, err := r.Inspector.Want(ctx, a)
			if errors.Is(err, inspect.ErrNeedsSecret) {
				t.row.Addons[a.Kind.Key] = &plan.Addon{Skipped: err.Error()}
				r.warn(a.Kind.Key + " was not rendered: " + err.Error())
				continue
			}
			if err != nil {
				return err
			}
			findings, err := wanted.Validate(ctx)
			if err != nil {
				return err
			}
			t.row.Addons[a.Kind.Key] = &plan.Addon{WantedVersion: wanted.Chart.Version, Findings: findings}
			if reason := plan.Obstacle(findings); reason != "" {
				blocking = append(blocking, a.Kind.Key+": "+reason)
			}
		}
		if len(blocking) > 0 {
			return blocked(strings.Join(blocking, "; "))
		}
		return nil
	})
	return nil
}

// checkValues finds the mistakes that take a chart to see, all at once and before any
// cluster is contacted. A chart that can't be had fails only the clusters that need it.
func (r *Run) checkValues(ctx context.Context) error {
	var addons []*config.Addon
	for _, cluster := range r.share() {
		addons = append(addons, r.enabled(cluster)...)
	}
	found := map[config.Problem]bool{}
	each(addons, r.readers(), func(a *config.Addon) {
		wanted, err := r.Inspector.Want(ctx, a)
		if err == nil {
			r.warn(wanted.Settings.Warnings...)
		}
		problems, _ := errors.AsType[config.Problems](err)
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, problem := range problems {
			found[problem] = true
		}
	})
	if len(found) == 0 {
		return nil
	}
	return config.Problems(slices.SortedFunc(maps.Keys(found), func(a, b config.Problem) int {
		return cmp.Or(cmp.Compare(a.Origin.File, b.Origin.File), a.Origin.Line-b.Origin.Line, cmp.Compare(a.Message, b.Message))
	}))
}
