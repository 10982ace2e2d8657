package translate

import (
	"cmp"
	"fmt"

	"helm.sh/helm/v3/pkg/chartutil"

	"fleet/internal/addon/spec"
	"fleet/internal/values"
	"fleet/stacks/helmopts"
)

// Program turns a Go program's settings, which are of the type kind.Settings, into a release's values and the objects beside it.
func Program(kind *spec.Kind, settings any, options helmopts.Options) (chartValues map[string]any, objects []map[string]any, err error) {
	merged, err := layers(kind, settings, options)
	if err != nil {
		return nil, nil, err
	}
	chart := values.Chart{Version: options.Version, Namespace: cmp.Or(options.Namespace, kind.Namespace)}
	if release(chart.Version) == nil { // a range, or none
		chart.Version = kind.Version
	}
	final, beside, problems := kind.ValuesToRelease(merged, chart)
	if len(problems) > 0 {
		return nil, nil, values.Join(problems)
	}
	objects = make([]map[string]any, len(beside))
	for i, object := range beside {
		objects[i] = object.Any().(map[string]any)
	}
	return final.Any().(map[string]any), objects, nil
}

// layers merges a Go program's settings as one layer of fleet.yaml is merged:
// defaults, then values files, then raw values, then the typed settings.
func layers(kind *spec.Kind, settings any, options helmopts.Options) (*values.Node, error) {
	if err := options.Validate(); err != nil {
		return nil, fmt.Errorf("helmOptions: %w", err)
	}
	merged := kind.Defaults
	for _, file := range options.ValueYamlFiles {
		raw, err := chartutil.ReadValuesFile(file)
		if err != nil {
			return nil, fmt.Errorf("helmOptions.valueYamlFiles: %s: %w", file, err)
		}
		merged = values.Merge(merged, values.FromAny(raw.AsMap(), values.Origin{File: file}))
	}
	written, err := values.Encode(settings, values.Origin{})
	if err != nil {
		return nil, fmt.Errorf("encoding the settings: %w", err)
	}
	typed, problems := kind.SettingsToValues(written.Without([]string{"helmOptions"}))
	return values.Merge(values.Merge(merged, written.Get("helmOptions", "values")), typed), values.Join(problems)
}
