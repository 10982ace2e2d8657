package config

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
)

// Selection narrows a run. A cluster must meet each part that is given.
type Selection struct {
	Envs, Clusters []string
	// Selector is a Kubernetes label selector.
	Selector string
}

// UnknownName is the error for selecting an environment or a cluster that the fleet doesn't have.
type UnknownName struct {
	// Kind is "environment" or "cluster".
	Kind string
	Name string
	// Nearest is the name that was probably meant, if there is one.
	Nearest string

	valid []string
}

func (e *UnknownName) Error() string {
	return fmt.Sprintf("unknown %s %q%s", e.Kind, e.Name, hint(e.Name, e.valid))
}

// Select returns the selected clusters in the order of the file.
func (f *Fleet) Select(s Selection) ([]*Cluster, error) {
	var envNames, clusterNames []string
	for _, env := range f.Environments {
		if env.Name != "" {
			envNames = append(envNames, env.Name)
		}
	}
	for _, c := range f.Clusters {
		clusterNames = append(clusterNames, c.Name)
	}
	envs, err := choose("environment", s.Envs, envNames)
	if err != nil {
		return nil, err
	}
	clusters, err := choose("cluster", s.Clusters, clusterNames)
	if err != nil {
		return nil, err
	}
	selector, err := labels.Parse(s.Selector)
	if err != nil {
		return nil, fmt.Errorf("selector %q: %w; %s", s.Selector, err, selectorExamples)
	}
	return slices.DeleteFunc(slices.Clone(f.Clusters), func(c *Cluster) bool {
		return !envs(c.Env) || !clusters(c.Name) || !c.matches(selector)
	}), nil
}

// choose returns a test for the chosen names, which all pass when none is chosen.
func choose(kind string, chosen, valid []string) (func(string) bool, error) {
	isChosen := make(map[string]bool, len(valid))
	for _, name := range valid {
		isChosen[name] = false
	}
	for _, name := range chosen {
		if _, known := isChosen[name]; !known {
			return nil, &UnknownName{Kind: kind, Name: name, Nearest: Nearest(name, valid), valid: valid}
		}
		isChosen[name] = true
	}
	return func(name string) bool { return len(chosen) == 0 || isChosen[name] }, nil
}

const selectorExamples = "write one such as provider=eks, 'region in (eu, us)' or 'tier!=edge,canary'"

// selector parses the selector of an override or a wave. A faulty one matches nothing.
func (l *loader) selector(text string, owner *node) labels.Selector {
	selector, err := labels.Parse(text)
	if err != nil {
		l.add(owner.originOf("selector"), "selector: %v; %s", err, selectorExamples)
		return labels.Nothing()
	}
	return selector
}

func (c *Cluster) matches(selector labels.Selector) bool {
	return selector.Matches((*selectable)(c))
}

// selectable shows a selector a cluster's labels, and its name and env unless a label has that key.
type selectable Cluster

func (s *selectable) Lookup(key string) (string, bool) {
	if value, ok := s.Labels[key]; ok {
		return value, true
	}
	switch key {
	case "name":
		return s.Name, true
	case "env":
		return s.Env, s.Env != ""
	}
	return "", false
}

func (s *selectable) Has(key string) bool {
	_, ok := s.Lookup(key)
	return ok
}

func (s *selectable) Get(key string) string {
	value, _ := s.Lookup(key)
	return value
}

// Shard returns the index-th of count shares of clusters, counting from 1, in their given order.
// Clusters are dealt out by name, so every machine works out the same shares, and their sizes
// differ by at most one. An index outside 1 to count has none.
func Shard(clusters []*Cluster, index, count int) []*Cluster {
	if index < 1 || index > count {
		return nil
	}
	byName := slices.SortedFunc(slices.Values(clusters), func(a, b *Cluster) int { return cmp.Compare(a.Name, b.Name) })
	dealt := map[*Cluster]bool{}
	for i, c := range byName {
		dealt[c] = i%count == index-1
	}
	return slices.DeleteFunc(slices.Clone(clusters), func(c *Cluster) bool { return !dealt[c] })
}
