package chart

import (
	"path"
	"reflect"
	"regexp"
	"strings"

	helm "helm.sh/helm/v3/pkg/chart"

	"fleet/internal/manifest"

	plainvalues "fleet/internal/values"
)

var (
	branchPattern = regexp.MustCompile(`(?s)\{\{-?\s*(?:else\s+)?(?:if|with|range)\s.*?\}\}`)
	valuePattern  = regexp.MustCompile(`\.Values\.([\w.]+)`)
)

// Switch returns the path of the value that most likely made the chart render an object:
// the first that its template branches on and that the release changes. It may be nil.
func (r *Rendered) Switch(object manifest.Ref) []string {
	values, err := plain(r.values)
	if err != nil {
		return nil
	}
	chart, err := enabled(r.chart.loaded, values)
	if err != nil {
		return nil
	}
	return switchIn(chart, nil, r.templates[object], values)
}

// switchIn looks for a template in a chart, whose values are at scope, and in its subcharts.
func switchIn(chart *helm.Chart, scope []string, template string, values map[string]any) []string {
	for _, file := range chart.Templates {
		if path.Join(chart.ChartFullPath(), file.Name) != template {
			continue
		}
		for _, branch := range branchPattern.FindAllString(string(file.Data), -1) {
			for _, match := range valuePattern.FindAllStringSubmatch(branch, -1) {
				own := strings.Split(match[1], ".")
				full := childPath(scope, own...)
				if value := plainvalues.At(values, full); value != nil && !reflect.DeepEqual(value, plainvalues.At(chart.Values, own)) {
					return full
				}
			}
		}
	}
	for _, sub := range chart.Dependencies() {
		if found := switchIn(sub, childPath(scope, sub.Name()), template, values); found != nil {
			return found
		}
	}
	return nil
}

func childPath(path []string, steps ...string) []string {
	return append(path[:len(path):len(path)], steps...)
}
