package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"fleet/internal/config"
	"fleet/internal/plan"
	"fleet/internal/report"
)

func parseShard(text string) (*report.Shard, error) {
	if text == "" {
		return nil, nil
	}
	first, second, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(first)
	count, countErr := strconv.Atoi(second)
	if indexErr != nil || countErr != nil || index < 1 || index > count {
		return nil, fmt.Errorf("--shard %s: write I/N with I from 1 to N, such as 2/4", text)
	}
	return &report.Shard{Index: index, Count: count}, nil
}

// delegated returns the one cluster that a run with these tags is inside of.
func delegated(clusters []*config.Cluster, tags []string, shard *report.Shard) ([]*config.Cluster, error) {
	clusters = slices.DeleteFunc(slices.Clone(clusters), func(c *config.Cluster) bool {
		wanted := c.Connection.DelegateSelectors
		return len(wanted) == 0 || slices.ContainsFunc(wanted, func(tag string) bool { return !slices.Contains(tags, tag) })
	})
	switch {
	case shard != nil:
		return nil, errors.New("a --delegate run stands alone, and takes no --shard")
	case len(clusters) == 0:
		return nil, fmt.Errorf("%w: no cluster's delegateSelectors are all among %s", errNothingSelected, strings.Join(tags, ", "))
	case len(clusters) > 1:
		return nil, fmt.Errorf("the tags fit %s, but a pod is in just one cluster; give each a tag of its own, or add --cluster",
			plan.Some(clusterNames(&config.Fleet{Clusters: clusters})))
	}
	return clusters, nil
}

// deliberately is the selection of a command that must never mean every cluster by default.
func (a *app) deliberately(_ context.Context, p *project) ([]*config.Cluster, error) {
	if !a.flags.narrowed() {
		return nil, errNoSelection
	}
	return a.selected(p)
}

var errNoSelection = errors.New("say which clusters, with --cluster, --env, --selector or --all")

// errNothingSelected says that the flags match no cluster.
var errNothingSelected = errors.New("nothing is selected")
