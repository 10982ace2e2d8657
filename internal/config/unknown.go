package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"fleet/internal/values"
)

// unknownKeys warns of the raw keys that the chart would ignore. A key is known
// if the chart's defaults have it, or the typed settings do: those also cover
// the values that a chart mentions only in comments.
func unknownKeys(n *values.Node, defaults map[string]any, settings reflect.Type, path values.Path) []string {
	if !n.Is(values.Map) {
		return nil
	}
	fields := shapeOf(settings).fields
	var warnings []string
	for key, value := range n.Fields {
		below, inChart := defaults[key]
		f, inSettings := fields[key]
		switch {
		case inSettings && isSection(f.typ) && pointee(f.typ).Kind() == reflect.Struct:
			belowDefaults, _ := below.(map[string]any)
			warnings = append(warnings, unknownKeys(value, belowDefaults, pointee(f.typ), path.Child(key))...)
		case inChart, inSettings, value.Typed, value.Origin.Line == 0, key == "global" && len(path) == 0:
		default:
			warning := fmt.Sprintf("%s: the chart has no value %s", value.Origin, path.Child(key))
			if nearest := Nearest(key, slices.AppendSeq(slices.Collect(maps.Keys(defaults)), maps.Keys(fields))); nearest != "" {
				warning += fmt.Sprintf("; did you mean %s?", path.Child(nearest))
			}
			warnings = append(warnings, warning)
		}
	}
	return warnings
}
