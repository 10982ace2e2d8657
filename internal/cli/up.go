package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"fleet/internal/config"
	"fleet/internal/inspect"
	"fleet/internal/report"
)

func (a *app) upCommand() *cobra.Command {
	o := order{depth: inspect.Depth{Compare: true, Changes: true}}
	var planFile string
	command := &cobra.Command{
		Use:   "up",
		Short: "Bring the clusters to what the file says",
		Long: `Bring the clusters to what the file says, and print each ReleaseStatus.

Drift is repaired at once. A change goes to one cluster alone and then wave by wave,
is probed on each, and is rolled back where it fails. On a terminal it asks first.`,
		Example: `  fleet up --env staging
  fleet up --env prod --wave canary
  fleet up --plan plan.json --yes`,
	}
	flags := command.Flags()
	flags.StringVar(&planFile, "plan", "", "apply a plan from preview --out, and refuse a cluster where it is out of date")
	flags.StringVar(&o.wave, "wave", "", `run only this wave ("rest" for the last), once those before it have passed`)
	flags.BoolVar(&o.wish.Retry, "retry", false, "try a change again that was rejected before")
	flags.BoolVar(&o.wish.NoSoak, "no-soak", false, "don't wait out the waves' soaks")
	flags.BoolVar(&o.depth.Full, "full", false, "show new objects and CRDs in full")
	_ = command.RegisterFlagCompletionFunc("wave", a.fromFile(waveNames))

	j := &job{writes: true, ask: onTerminal, do: func(ctx context.Context, r *run) error { return r.roll(ctx, o) }}
	j.choose = func(_ context.Context, p *project) ([]*config.Cluster, error) {
		if planFile != "" {
			saved, err := readReport(planFile)
			if err != nil {
				return nil, err
			}
			o.saved, o.depth.Tokens = saved.Saved(), true
			return a.planned(p, saved)
		}
		if len(p.Environments) > 1 && !a.flags.narrowed() && o.wave == "" && j.delegate == nil {
			return nil, fmt.Errorf("the file has several environments (%s): %w", strings.Join(environmentNames(p.Fleet), ", "), errNoSelection)
		}
		return a.selected(p)
	}
	return a.attach(command, j)
}

// planned selects the clusters and add-ons of a saved plan, as far as the flags select them too.
func (a *app) planned(p *project, saved *report.Report) ([]*config.Cluster, error) {
	if saved.Command != "preview" || saved.Fleet != p.Name {
		return nil, fmt.Errorf("--plan: that is the report of `fleet %s` on the fleet %q, and not a plan for %q", saved.Command, saved.Fleet, p.Name)
	}
	inPlan, addons := map[string]bool{}, map[string]bool{}
	for _, cluster := range saved.Clusters {
		inPlan[cluster.Name] = true
		for key := range cluster.Addons {
			addons[key] = true
		}
	}
	if _, err := p.Select(config.Selection{Clusters: slices.Sorted(maps.Keys(inPlan))}); err != nil {
		return nil, errors.New("--plan: " + err.Error() + "; run `fleet preview --out` again")
	}
	if a.flags.addons == nil {
		a.flags.addons = slices.Sorted(maps.Keys(addons))
	}
	clusters, err := a.selected(p)
	if clusters = slices.DeleteFunc(clusters, func(c *config.Cluster) bool { return !inPlan[c.Name] }); err == nil && len(clusters) == 0 {
		err = fmt.Errorf("%w: the plan has none of the selected clusters", errNothingSelected)
	}
	return clusters, err
}
