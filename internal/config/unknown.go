package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"fleet/internal/addon/spec"
	"fleet/internal/addon/translate"
	"fleet/internal/values"
)

// keyCheck finds the raw keys that a chart would ignore. A key is known if the
// chart's defaults have it, or the typed settings do: those also cover the
// values that a chart mentions only in comments. With no such settings, a word in the templates counts.
type keyCheck struct {
	kind     *spec.Kind
	chart    values.Chart
	warnings []string
}

// maxKeyWarnings bounds the search for the nearest key, which is slow and is made for each cluster.
const maxKeyWarnings = 100

func unknownKeys(merged *values.Node, kind *spec.Kind, chart values.Chart) []string {
	if chart.Defaults == nil {
		return nil // no chart is at hand
	}
	check := keyCheck{kind: kind, chart: chart}
	check.walk(merged, chart.Defaults, kind.Settings, nil)
	slices.Sort(check.warnings)
	return check.warnings
}

func (c *keyCheck) walk(n *values.Node, defaults map[string]any, settings reflect.Type, path values.Path) {
	fields := shapeOf(settings).fields
	for _, key := range n.Keys() {
		if len(c.warnings) == maxKeyWarnings {
			return
		}
		value := n.Fields[key]
		below, inChart := defaults[key]
		f, inSettings := fields[key]
		raw := !value.Typed && value.Origin.Line > 0
		switch {
		case !c.kind.IsBuiltIn() && c.chart.Mentions != nil && c.chart.Mentions(key):
		case raw && !inChart && inSettings && c.isTranslated(path.Child(key), value):
			c.warn(value, path.Child(key), "; it is a typed setting, so move it out of the raw values and under "+c.kind.Key)
		case inSettings && isSection(f.typ) && pointee(f.typ).Kind() == reflect.Struct:
			belowDefaults, _ := below.(map[string]any)
			c.walk(value, belowDefaults, pointee(f.typ), path.Child(key))
		case raw && !inChart && !inSettings && path.Child(key).String() != "global": // Helm gives every chart a global
			advice := ""
			if nearest := Nearest(key, slices.AppendSeq(slices.Collect(maps.Keys(defaults)), maps.Keys(fields))); nearest != "" {
				advice = fmt.Sprintf("; did you mean %s?", path.Child(nearest))
			}
			c.warn(value, path.Child(key), advice)
		}
	}
}

func (c *keyCheck) warn(value *values.Node, path values.Path, advice string) {
	c.warnings = append(c.warnings, fmt.Sprintf("%s: the chart has no value %s%s", value.Origin, path, advice))
}

// isTranslated tells whether a setting is fleet's and not the chart's, as stubDomains
// is. The add-on knows best: such a key is gone once it has translated it.
func (c *keyCheck) isTranslated(path values.Path, value *values.Node) bool {
	if !value.Truthy() {
		return false
	}
	var alone *values.Node
	translated, _ := c.kind.SettingsToValues(translate.Typed(alone.With(path, value)))
	final, _, _ := c.kind.ValuesToRelease(translated, c.chart)
	return final.Get(path...) == nil
}
