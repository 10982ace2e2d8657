package config

import (
	"regexp"
	"slices"
	"strings"

	"fleet/internal/addon/helmchart"
	"fleet/internal/addon/spec"
	"fleet/internal/values"
)

// This file finds out which add-ons a fleet has, and in what order each cluster gets them.

// declareAddons adds a kind for each key that has a chart in any layer. Only then can the layers' add-ons be read.
func (l *loader) declareAddons() {
	layers := []*layer{l.base}
	for _, env := range l.fleet.Environments {
		layers = append(layers, l.environments[env.Name].layer)
	}
	for _, o := range l.overrides {
		layers = append(layers, o.layer)
	}
	for _, shared := range layers {
		l.declareCharts(shared.node)
	}
	for _, cluster := range l.entries {
		l.declareCharts(cluster.node)
	}
	l.fleet.Addons = l.kinds
	for _, shared := range layers {
		l.readAddons(shared)
	}
}

// addonKey is what can stand in a hold's annotation, and make a release's name.
var addonKey = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9_-]{0,46}[A-Za-z0-9])?$`)

func (l *loader) declareCharts(layer *node) {
	for _, e := range layer.get("addons").fields() {
		key := e.key.text
		if !namesChart(e.value) || l.addonShapes[key] != nil || l.refused[key] {
			continue
		}
		kind := helmchart.Kind(key)
		twin := slices.IndexFunc(l.kinds, func(other *spec.Kind) bool { return strings.EqualFold(other.Key, key) || other.Release == kind.Release })
		switch l.refused[key] = true; {
		case !addonKey.MatchString(key) || len(kind.Release) > maxReleaseName:
			l.add(e.key.at, "%q can't name an add-on; use up to 48 letters, digits, '-' and '_', start with a letter, and end with a letter or a digit", key)
		case twin >= 0:
			l.add(e.key.at, "unknown add-on %q; did you mean %q? For a second release of its chart, choose a key that differs more", key, l.kinds[twin].Key)
		case len(l.kinds) == maxAddons:
			l.add(e.key.at, "more add-ons than the limit of %d", maxAddons)
		default:
			l.refused[key] = false
			l.kinds, l.addonShapes[key] = append(l.kinds, kind), addonShape(kind)
		}
	}
}

const maxReleaseName = 53

func namesChart(addon *node) bool {
	options := addon.get("helmOptions")
	return options.get("chart").isSet() || options.isSet() && options.kind == values.Scalar && options.templated
}

// clusterAddons returns the built-in add-ons, and those for which one of a cluster's layers names a chart.
func (l *loader) clusterAddons(layers []*layer, s *scope) (addons []*Addon) {
	for _, kind := range l.kinds {
		present, asked := kind.IsBuiltIn(), (*node)(nil)
		for i, layer := range layers {
			if own := layer.addons[kind.Key]; own != nil && own.entry != nil {
				present = present || namesChart(own.entry)
				// A shared layer may hold values for the clusters that have the add-on, and mean nothing for the others.
				if enabled := own.entry.get("enabled"); enabled.isSet() && enabled.value == false {
					asked = nil
				} else if enabled.isSet() || i == len(layers)-1 {
					asked = own.entry
				}
			}
		}
		if present {
			if a := l.addon(kind, layers, s); a != nil {
				addons = append(addons, a)
			}
		} else if asked != nil {
			l.addFor(s.cluster.Name, Problem{asked.at, kind.Key + " has no helmOptions.chart in any layer of this cluster; " +
				"name the chart at the top of the file, with enabled: false if only some clusters are to have it"})
		}
	}
	return l.inOrder(addons)
}

// inOrder moves each add-on behind those that it needs, and fills in its Needs.
func (l *loader) inOrder(addons []*Addon) (ordered []*Addon) {
	var visit func(a *Addon, waiting []string)
	visit = func(a *Addon, waiting []string) {
		if slices.Contains(ordered, a) {
			return
		}
		waiting = append(waiting, a.Kind.Key)
		for _, need := range a.needs {
			kind, known := l.kinds.Named(need.Text())
			at := slices.IndexFunc(addons, func(other *Addon) bool { return other.Kind == kind })
			switch {
			case !need.IsSet() || l.refused[need.Text()]: // it is reported already
			case !known:
				l.add(need.Origin, "needs: unknown add-on %q%s", need.Text(), hint(need.Text(), l.kinds.Keys()))
			case slices.Contains(waiting, kind.Key):
				l.add(need.Origin, "needs: these add-ons wait for each other: %s → %s", strings.Join(waiting[slices.Index(waiting, kind.Key):], " → "), kind.Key)
			case at >= 0:
				if visit(addons[at], waiting); addons[at].Enabled {
					a.Needs = append(a.Needs, addons[at])
				}
			}
		}
		ordered, a.needs = append(ordered, a), nil
	}
	for _, a := range addons {
		visit(a, nil)
	}
	return ordered
}

// Former stands for an add-on that a cluster has had, and that the file no longer gives it.
// It is nil where usageScopes don't let the cluster's credentials be used for every add-on.
func (c *Cluster) Former(key string) *Addon {
	if slices.ContainsFunc(c.Addons, func(a *Addon) bool { return a.OutOfScope != "" }) {
		return nil
	}
	a := &Addon{Kind: helmchart.Kind(key), Dropped: true, Origin: c.Origin}
	a.Helm.Name, a.Helm.Namespace = a.Kind.Release, a.Kind.Namespace
	return a
}
