package chart

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	helm "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

// ForProvider works around Pulumi's Kubernetes provider, which drops the nulls
// that tell Helm to remove a default. It returns a chart archive that renders
// with rest, which has no nulls, as this chart does with values.
//
// The archive holds the dependencies and none of the values. The digest stands
// for its content, and is the chart's own when values has no nulls.
func (c *Chart) ForProvider(values map[string]any) (archive []byte, digest string, rest map[string]any, err error) {
	if values, err = plain(values); err != nil {
		return nil, "", nil, err
	}
	rest, nulls := splitNulls(values, nil)
	if len(nulls) == 0 {
		archive, err = c.archive()
		return archive, c.Digest, rest, err
	}
	content, err := c.withNulls(values, rest, nulls)
	if err != nil {
		var names []string
		for _, path := range nulls {
			names = append(names, strings.Join(path, "."))
		}
		return nil, "", nil, fmt.Errorf("chart %s %s: null at %s: %w", c.Name, c.Version, strings.Join(names, ", "), err)
	}
	digest = content.digest()
	archive, err = c.derived.Get(digest, func() ([]byte, error) { return content.pack(c.Name) })
	return archive, digest, rest, err
}

// splitNulls returns the values without their nulls, and the path of each null.
func splitNulls(values map[string]any, at []string) (rest map[string]any, nulls [][]string) {
	rest = map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		path := slices.Concat(at, []string{key})
		switch value := values[key].(type) {
		case nil:
			nulls = append(nulls, path)
		case map[string]any:
			var below [][]string
			rest[key], below = splitNulls(value, path)
			nulls = append(nulls, below...)
		default:
			rest[key] = value
		}
	}
	return rest, nulls
}

// withNulls returns the chart's files with the nulls worked into its defaults.
func (c *Chart) withNulls(values, rest map[string]any, nulls [][]string) (files, error) {
	chart, wanted, err := coalesce(c.loaded, values)
	if err != nil {
		return nil, err
	}
	// By now the chart's defaults include its subcharts' and what it imports from them.
	defaults := map[string]any{}
	if chart.Values != nil {
		defaults = runtime.DeepCopyJSON(chart.Values)
	}
	for _, path := range nulls {
		// Helm keeps a null that has no default to remove. And a null in a parent's
		// defaults does to a subchart what the user's would, under any alias.
		_, kept, _ := unstructured.NestedFieldNoCopy(wanted, path...)
		inSubchart := len(path) > 1 && slices.ContainsFunc(chart.Dependencies(), func(sub *helm.Chart) bool { return sub.Name() == path[0] })
		if kept || inSubchart {
			setNull(defaults, path)
		} else {
			unstructured.RemoveNestedField(defaults, path...)
		}
	}

	content := filesOf(c.loaded)
	if content[chartutil.ValuesfileName], err = yaml.Marshal(defaults); err != nil {
		return nil, err
	}
	if err := content.dropImports(clone(c.loaded).Metadata); err != nil {
		return nil, err
	}
	derived, err := content.load()
	if err != nil {
		return nil, err
	}
	if _, got, err := coalesce(derived, rest); err != nil || !reflect.DeepEqual(got, wanted) {
		return nil, errors.New("it can't be passed to Pulumi with the meaning that Helm gives it: set a value instead")
	}
	return content, nil
}

// coalesce returns the values that the templates would see.
func coalesce(shared *helm.Chart, values map[string]any) (*helm.Chart, map[string]any, error) {
	chart, err := enabled(shared, values)
	if err != nil {
		return nil, nil, err
	}
	coalesced, err := chartutil.CoalesceValues(chart, values)
	return chart, coalesced, err
}

func setNull(values map[string]any, path []string) {
	for _, key := range path[:len(path)-1] {
		below, ok := values[key].(map[string]any)
		if !ok {
			below = map[string]any{}
			values[key] = below
		}
		values = below
	}
	values[path[len(path)-1]] = nil
}

// dropImports keeps import-values from bringing back a default that was removed.
func (f files) dropImports(metadata *helm.Metadata) (err error) {
	if !slices.ContainsFunc(metadata.Dependencies, func(d *helm.Dependency) bool { return len(d.ImportValues) > 0 }) {
		return nil
	}
	for _, dependency := range metadata.Dependencies {
		dependency.ImportValues = nil
	}
	delete(f, "requirements.yaml")
	f[chartutil.ChartfileName], err = yaml.Marshal(metadata)
	return err
}
