package chart

import (
	"encoding/json"
	"fmt"
	"slices"

	helm "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
)

// plain copies values into the form in which Helm reads a values file, with
// every number a float64. Nulls inside lists are left out: they can't be brought
// past Pulumi's provider, and to Kubernetes a null field is an absent one.
func plain(values map[string]any) (map[string]any, error) {
	copied := map[string]any{}
	if len(values) == 0 {
		return copied, nil
	}
	text, err := json.Marshal(values)
	if err == nil {
		err = json.Unmarshal(text, &copied)
	}
	if err != nil {
		return nil, fmt.Errorf("values: %w", err)
	}
	dropListedNulls(copied, false)
	return copied, nil
}

func dropListedNulls(value any, listed bool) any {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			if item == nil && listed {
				delete(value, key)
			} else {
				value[key] = dropListedNulls(item, listed)
			}
		}
	case []any:
		value = slices.DeleteFunc(value, func(item any) bool { return item == nil })
		for i, item := range value {
			value[i] = dropListedNulls(item, true)
		}
		return value
	}
	return value
}

// enabled returns the chart as Helm renders it for these values: subcharts
// switched on or off, under their aliases, with their values imported.
func enabled(shared *helm.Chart, values map[string]any) (*helm.Chart, error) {
	chart := clone(shared)
	return chart, chartutil.ProcessDependenciesWithMerge(chart, values)
}

// clone copies the parts of a chart that Helm changes as it processes dependencies.
func clone(shared *helm.Chart) *helm.Chart {
	chart, metadata := *shared, *shared.Metadata
	chart.Metadata = &metadata
	metadata.Dependencies = slices.Clone(metadata.Dependencies)
	for i, dependency := range metadata.Dependencies {
		metadata.Dependencies[i] = new(*dependency)
	}
	chart.SetDependencies()
	for _, sub := range shared.Dependencies() {
		chart.AddDependency(clone(sub))
	}
	return &chart
}
