package translate

import (
	"fmt"

	"helm.sh/helm/v3/pkg/chartutil"

	"fleet/internal/values"
	"fleet/stacks/helmopts"
)

// Layers merges a Go program's settings as one layer of fleet.yaml is merged:
// defaults, then values files, then raw values, then the typed settings.
func Layers(settings any, options helmopts.Options, defaults *values.Node, respell func(*values.Node) (*values.Node, []values.Problem)) (*values.Node, error) {
	if err := options.Validate(); err != nil {
		return nil, fmt.Errorf("helmOptions: %w", err)
	}
	merged := defaults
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
	typed, problems := respell(written.Without([]string{"helmOptions"}))
	return values.Merge(values.Merge(merged, written.Get("helmOptions", "values")), typed), values.Join(problems)
}

// Pinned is the version that options name exactly, or else fallback.
func Pinned(options helmopts.Options, fallback string) string {
	if release(options.Version) == nil {
		return fallback
	}
	return options.Version
}
