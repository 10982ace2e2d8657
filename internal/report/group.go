package report

import (
	"cmp"
	"slices"
)

// release is one add-on on one cluster.
type release struct {
	*Addon
	addon   string
	cluster *Cluster
}

func releasesOf(c *Cluster) []release {
	var releases []release
	for name, a := range c.Addons {
		if a != nil {
			releases = append(releases, release{a, name, c})
		}
	}
	slices.SortFunc(releases, inInstallOrder)
	return releases
}

// inInstallOrder compares by add-on. One that this fleet doesn't know, from another's report, comes first.
func inInstallOrder(a, b release) int {
	place := func(r release) int { return slices.Index(r.cluster.Order, r.addon) }
	return cmp.Or(place(a)-place(b), cmp.Compare(a.addon, b.addon))
}

func allReleases(r *Report) []release {
	var releases []release
	for i := range r.Clusters {
		releases = append(releases, releasesOf(&r.Clusters[i])...)
	}
	return releases
}

func byAddon(releases []release) [][]release {
	groups := groupBy(releases, func(r release) string { return r.addon })
	slices.SortFunc(groups, func(a, b []release) int { return inInstallOrder(a[0], b[0]) })
	return groups
}

func clusterNames(releases []release) []string {
	return distinct(each(releases, func(r release) string { return r.cluster.Name }))
}

// groupBy gathers the items that have the same key, in order of first appearance.
func groupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		i, ok := index[k]
		if !ok {
			i = len(groups)
			index[k] = i
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// oddFirst puts the smallest groups first: they are what a reader would miss.
func oddFirst[T any](groups [][]T) [][]T {
	slices.SortStableFunc(groups, func(a, b []T) int { return cmp.Compare(len(a), len(b)) })
	return groups
}

func distinct[T comparable](items []T) []T {
	var kept []T
	seen := map[T]bool{}
	for _, item := range items {
		if !seen[item] {
			seen[item] = true
			kept = append(kept, item)
		}
	}
	return kept
}

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func where[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
