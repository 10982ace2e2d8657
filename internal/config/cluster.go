package config

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"fleet/internal/values"
)

// declaredCluster waits until every file is read, since any of them may hold its environment or an override.
type declaredCluster struct {
	ClusterEntry
	node *node
}

type override struct {
	selector labels.Selector
	layer    *layer
	at       Origin
	matched  bool
}

// resolveClusters tells whether it got through them all.
func (l *loader) resolveClusters() bool {
	byName, byDestination := map[string]*Cluster{}, map[string]*Cluster{}
	validLabels := map[[2]string]bool{}
	for _, entry := range l.entries {
		if entry.node.kind != values.Map {
			continue
		}
		l.checkName("a cluster", entry.Name, entry.node.originOf("name"))
		l.checkLabels(entry, validLabels)
		c := l.cluster(entry)
		if !l.hasRoom(c.Origin) {
			return false
		}
		l.fleet.Clusters = append(l.fleet.Clusters, c)

		// Stacks are files, and some file systems ignore case.
		name := strings.ToLower(c.Name)
		if first := byName[name]; first != nil && name != "" {
			l.add(entry.node.originOf("name"), "duplicate cluster name %q; %q is declared at %s", c.Name, first.Name, first.Origin)
			continue
		}
		byName[name] = c
		destination, shared := c.Connection.destination()
		if first := byDestination[destination]; first != nil && destination != "" {
			l.add(c.Origin, "%q and %q (%s) are two entries for one cluster, as they have the same %s; keep one", c.Name, first.Name, first.Origin, shared)
			continue
		}
		byDestination[destination] = c
	}
	for _, o := range l.overrides {
		if !o.matched {
			l.warn(o.at, "the override's selector %q matches no cluster", o.selector)
		}
	}
	return true
}

// checkLabels skips the pairs in valid, and adds to it: most clusters share theirs.
func (l *loader) checkLabels(entry declaredCluster, valid map[[2]string]bool) {
	for _, e := range entry.node.get("labels").fields() {
		key, value := e.key.text, entry.Labels[e.key.text]
		switch {
		case valid[[2]string{key, value}]:
		case len(validation.IsQualifiedName(key)) > 0:
			l.add(e.key.at, "labels: %q is not a Kubernetes label key; use up to 63 letters, digits, '-', '_' and '.', after an optional prefix/", key)
		case len(validation.IsValidLabelValue(value)) > 0:
			l.add(e.value.at, "labels: no selector could match %q; use up to 63 letters, digits, '-', '_' and '.', or move it to vars", value)
		default:
			valid[[2]string{key, value}] = true
		}
	}
}

func (l *loader) cluster(entry declaredCluster) *Cluster {
	n := entry.node
	c := &Cluster{Name: entry.Name, Env: entry.Env, Labels: entry.Labels, Paused: entry.Paused, Origin: n.at}
	env := l.environmentOf(c, n)
	env.clusters = append(env.clusters, c)
	if c.Windows = env.windows; n.get("windows") != nil && !n.get("windows").isBlank() {
		c.Windows = l.windows(entry.Windows, n.get("windows"))
	}

	layers := []*layer{l.base, env.layer}
	for _, o := range l.overrides {
		if c.matches(o.selector) {
			layers, o.matched = append(layers, o.layer), true
		}
	}
	own := newLayer(entry.Layer, n)
	l.readAddons(own)
	layers = append(layers, own)
	l.keptTotal += len(layers)
	s := &scope{cluster: c}
	unreachable := ""
	for _, layer := range layers {
		if layer.vars != nil {
			s.vars = append(s.vars, layer.vars)
		}
		unreachable = cmp.Or(layer.unreachable, unreachable)
	}
	c.WarnUnreachable = unreachable == "warn"
	c.Connection = l.connection(n, s)
	c.Connection.SkipValidation = entry.SkipValidation
	c.Addons = l.clusterAddons(layers, s)
	l.checkReleasesDiffer(c)
	l.applyUsageScopes(c, env.Production, entry.UsageScopes, n.get("usageScopes"))
	return c
}

func (l *loader) checkReleasesDiffer(c *Cluster) {
	for i, a := range c.Addons {
		for _, b := range c.Addons[:i] {
			if a.Enabled && b.Enabled && a.Helm.Name == b.Helm.Name && a.Helm.Namespace == b.Helm.Namespace {
				l.addFor(c.Name, Problem{a.Origin, b.Kind.Key + " and " + a.Kind.Key + " would both be the release " +
					a.Helm.Namespace + "/" + a.Helm.Name + "; give one of them another helmOptions.name"})
			}
		}
	}
}
