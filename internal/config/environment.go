package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

// environment is an Environment while the fleet is read.
type environment struct {
	*Environment
	node     *node
	layer    *layer
	windows  Windows
	rollout  rollout
	clusters []*Cluster
}

// Unless the file says otherwise, a quarter of an environment may be changing at
// once. The floor keeps a small environment from going one cluster at a time.
const (
	defaultInFlightPercent = 25
	defaultInFlightFloor   = 8
)

// rollout has the zero value for what it leaves to the top level.
type rollout struct {
	maxFailures *int
	maxInFlight Size
	waves       []wave
}

type wave struct {
	WaveEntry
	selector labels.Selector
	at       Origin
}

func (l *loader) declareEnvironment(entry EnvironmentEntry, e entry) {
	name := e.key.text
	l.declaresEnvironments = true
	l.checkName("an environment", name, e.key.at)
	if name == "" {
		l.add(e.key.at, "environments: an environment needs a name")
	}
	for other, first := range l.environments {
		if strings.EqualFold(name, other) {
			l.add(e.key.at, "duplicate environment %q; %q is declared at %s", name, other, first.node.origin())
			return
		}
	}
	l.addEnvironment(name, entry, e.value)
}

func (l *loader) addEnvironment(name string, entry EnvironmentEntry, n *node) *environment {
	env := &environment{
		Environment: &Environment{Name: name, Production: entry.Production, After: entry.After},
		node:        n,
		layer:       newLayer(entry.Layer, n),
		windows:     l.windows(entry.Windows, n.get("windows")),
		rollout:     l.readRollout(entry.Rollout, n.get("rollout")),
	}
	l.environments[name] = env
	l.fleet.Environments = append(l.fleet.Environments, env.Environment)
	return env
}

// environmentOf makes the cluster's environment if the file declares none.
func (l *loader) environmentOf(c *Cluster, n *node) *environment {
	if env := l.environments[c.Env]; env != nil {
		return env
	}
	switch at := n.originOf("env"); {
	case !l.declaresEnvironments:
		l.checkName("an environment", c.Env, at)
		return l.addEnvironment(c.Env, EnvironmentEntry{}, nil)
	case c.Env != "":
		l.add(at, "env: unknown environment %q%s", c.Env, hint(c.Env, l.environmentNames()))
	case n.lacks("env", []string{"env"}):
		l.add(at, "cluster %q needs an env, since the file declares environments%s", c.Name, hint("", l.environmentNames()))
	}
	return &environment{Environment: &Environment{}, layer: newLayer(Layer{}, nil)}
}

// orderEnvironments moves each environment behind those that it comes after.
func (l *loader) orderEnvironments() {
	var ordered []*Environment
	placed := map[string]bool{}
	var visit func(env *environment, waiting []string)
	visit = func(env *environment, waiting []string) {
		if placed[env.Name] {
			return
		}
		waiting = append(waiting, env.Name)
		for i, name := range env.After {
			at := env.node.get("after").item(i).origin()
			if start := slices.Index(waiting, name); start >= 0 {
				l.add(at, "after: these environments wait for each other: %s → %s", strings.Join(waiting[start:], " → "), name)
			} else if earlier := l.environments[name]; earlier != nil {
				visit(earlier, waiting)
			} else {
				l.add(at, "after: unknown environment %q%s", name, hint(name, l.environmentNames()))
			}
		}
		placed[env.Name] = true
		ordered = append(ordered, env.Environment)
	}
	for _, env := range l.fleet.Environments {
		visit(l.environments[env.Name], nil)
	}
	l.fleet.Environments = ordered
}

func (l *loader) readRollout(declared Rollout, n *node) rollout {
	r := rollout{maxFailures: declared.MaxFailures, maxInFlight: declared.MaxInFlight}
	if r.maxFailures != nil && *r.maxFailures < 0 {
		l.add(n.originOf("maxFailures"), "maxFailures: can't be negative; 0 halts at the first failure")
	}
	if declared.Waves != nil {
		r.waves = []wave{}
	}
	for i, entry := range declared.Waves {
		at := n.get("waves").item(i)
		l.checkName("a wave", entry.Name, at.originOf("name"))
		if entry.Name != "" && slices.ContainsFunc(r.waves, func(w wave) bool { return strings.EqualFold(w.Name, entry.Name) }) {
			l.add(at.originOf("name"), "duplicate wave name %q", entry.Name)
		}
		keys := []string{"name", "selector", "size", "soak"}
		if at.isSet() && at.lacks("selector", keys) && at.lacks("size", keys) && i < len(declared.Waves)-1 {
			l.add(at.origin(), "wave %q would take every cluster and leave none for the next; give it a selector or a size", entry.Name)
		}
		r.waves = append(r.waves, wave{entry, l.selector(entry.Selector, at), at.originOf("selector")})
	}
	return r
}

// formWaves puts each cluster in a wave. It goes by names alone, so the order of the file has no effect.
func (l *loader) formWaves() {
	var inheriting []*Cluster // the clusters that the top-level waves are for
	for _, env := range l.environments {
		if env.rollout.waves == nil {
			inheriting = append(inheriting, env.clusters...)
		}
	}
	for _, declared := range l.fleet.Environments {
		env := l.environments[declared.Name]
		if limit := cmp.Or(env.rollout.maxFailures, l.rollout.maxFailures); limit != nil {
			env.MaxFailures = *limit
		}
		env.MaxInFlight = maxInFlight(cmp.Or(env.rollout.maxInFlight, l.rollout.maxInFlight), len(env.clusters))
		waves, sharing := env.rollout.waves, env.clusters
		if waves == nil {
			waves, sharing = l.rollout.waves, inheriting
		}
		// A wave of paused clusters could never pass, so a size takes them last.
		slices.SortFunc(env.clusters, func(a, b *Cluster) int {
			if a.Paused == b.Paused {
				return cmp.Compare(a.Name, b.Name)
			}
			if a.Paused {
				return 1
			}
			return -1
		})
		for _, w := range waves {
			switch matched := env.addWave(w); {
			case matched, len(env.clusters) == 0:
			case slices.ContainsFunc(sharing, func(c *Cluster) bool { return c.matches(w.selector) }):
				l.warn(w.at, "wave %q is left out%s, since its selector %q matches no cluster there", w.Name, ofEnvironment(env.Name), w.Selector)
			case env.rollout.waves != nil:
				l.refuseSelector(w, ofEnvironment(env.Name))
			default:
				l.refuseSelector(w, " that this rollout is for")
			}
		}
		env.addWave(wave{selector: labels.Everything()})
	}
}

// refuseSelector makes an error of what is most likely a typo, which would leave the rollout without its canary.
func (l *loader) refuseSelector(w wave, which string) {
	if _, err := labels.Parse(w.Selector); err == nil { // one that doesn't parse is reported already
		l.add(w.at, "wave %q: the selector %q matches no cluster%s; correct it, label a cluster, or remove the wave", w.Name, w.Selector, which)
	}
}

func maxInFlight(declared Size, clusters int) int {
	if declared == (Size{}) {
		return max(Size{percent: defaultInFlightPercent}.of(clusters), defaultInFlightFloor)
	}
	return max(declared.of(clusters), 1)
}

func ofEnvironment(name string) string {
	if name == "" {
		return " of the rollout"
	}
	return " of " + name
}

// addWave takes a wave's clusters from those that have none yet, and tells whether its selector matches any at all.
func (env *environment) addWave(w wave) bool {
	matching := slices.DeleteFunc(slices.Clone(env.clusters), func(c *Cluster) bool { return !c.matches(w.selector) })
	formed := &Wave{Name: w.Name, Soak: time.Duration(w.Soak)}
	for _, c := range matching {
		if c.Wave == nil && len(formed.Clusters) < w.Size.of(len(matching)) {
			c.Wave, formed.Clusters = formed, append(formed.Clusters, c)
		}
	}
	if len(formed.Clusters) > 0 {
		env.Waves = append(env.Waves, formed)
	}
	return len(matching) > 0
}
