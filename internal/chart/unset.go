package chart

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	helm "helm.sh/helm/v3/pkg/chart"

	plainvalues "fleet/internal/values"
)

// Unset is a .Values path that has no value, in one of the release's own strings that
// the chart passes to tpl. Helm prints nothing in its place, and doesn't complain.
type Unset struct {
	// In is the path of the string among the values, with a list's index in decimal.
	In []string
	// Path is what follows .Values.
	Path []string
}

// Cause says what is wrong.
func (u Unset) Cause() string {
	return fmt.Sprintf("the chart runs %s as a template, and .Values.%s has no value there", strings.Join(u.In, "."), strings.Join(u.Path, "."))
}

// Fix says what to write instead. Such paths are mostly left over from helmfile, where .Values holds an environment's variables.
func (u Unset) Fix() string {
	return fmt.Sprintf("Write ${{ vars.%s }} instead, and set it under vars. If it may be empty, give it a default.", strings.Join(u.Path, "."))
}

// UnsetError is a render that failed on an unset path, as Helm's does where a map on the way is missing too.
type UnsetError struct {
	Unset []Unset
	// Failure is Helm's own error, which may have another cause besides.
	Failure error
}

func (e *UnsetError) Error() string {
	return fmt.Sprintf("%s. %s Helm says: %v", e.Unset[0].Cause(), e.Unset[0].Fix(), e.Failure)
}

func (e *UnsetError) Unwrap() error { return e.Failure }

func (c *Chart) blameUnset(release Release, failure error) error {
	if unset := c.findUnset(release); len(unset) > 0 {
		return &UnsetError{unset, failure}
	}
	return failure
}

// Unset lists the paths that the render printed as nothing.
func (r *Rendered) Unset() []Unset { return r.unset() }

// maxUnset bounds the renders that one release's mistakes can cost.
const maxUnset = 10

// A trap fails a render with its number. It has no quotes, which toYaml and toJson would escape.
const trapFormat = "{{if kindIs `invalid` %s}}{{fail (print `unset-value-` %d)}}{{end}}"

var sprungPattern = regexp.MustCompile(`^execution error at \(.*\): unset-value-(\d+)$`)

// findUnset lets Helm tell which strings reach tpl, with what scope, and which of their
// branches run: it sets a trap before each doubtful use of a value, and renders again.
// A release with no doubtful use, which is nearly every one, costs no render.
func (c *Chart) findUnset(release Release) (found []Unset) {
	if !c.Mentions("tpl") || !holdsTemplate(release.Values) {
		return nil
	}
	for len(found) < maxUnset {
		values, err := plain(release.Values)
		if err != nil {
			break
		}
		chart, known, err := coalesce(c.loaded, values)
		if err != nil {
			break
		}
		t := &trapper{chart: chart, known: known, found: found}
		if t.visit(values, nil); len(t.traps) == 0 {
			break
		}
		chart, scope, err := c.prepare(release, values)
		if err == nil {
			_, err = release.run(chart, scope)
		}
		sprung, ok := t.sprung(err)
		if !ok {
			break
		}
		found = append(found, sprung)
	}
	return found
}

func isTemplate(text string) bool {
	return strings.Contains(text, "{{") && strings.Contains(text, ".Values")
}

func holdsTemplate(value any) bool {
	switch value := value.(type) {
	case string:
		return isTemplate(value)
	case []any:
		return slices.ContainsFunc(value, holdsTemplate)
	case map[string]any:
		for key, field := range value {
			if isTemplate(key) || holdsTemplate(field) {
				return true
			}
		}
	}
	return false
}

// trapper sets the traps for one render.
type trapper struct {
	chart *helm.Chart
	// known are the values with the chart's defaults.
	known map[string]any
	// found get no trap again.
	found, traps []Unset
}

// visit changes maps and lists in place, and returns the value to use.
func (t *trapper) visit(value any, at []string) any {
	switch value := value.(type) {
	case string:
		return t.trapped(value, at)
	case []any:
		for i, item := range value {
			value[i] = t.visit(item, childPath(at, strconv.Itoa(i)))
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			field := t.visit(value[key], childPath(at, key))
			delete(value, key)
			value[t.trapped(key, childPath(at, key))] = field
		}
	}
	return value
}

func (t *trapper) trapped(text string, at []string) string {
	if !isTemplate(text) {
		return text
	}
	// A subchart has other values than its parent, so only the render can tell there.
	inSubchart := len(t.chart.Dependencies()) > 0 &&
		(at[0] == "global" || slices.ContainsFunc(t.chart.Dependencies(), func(sub *helm.Chart) bool { return sub.Name() == at[0] }))
	var trapped strings.Builder
	copied := 0
	for _, use := range printedValues(text) {
		reported := slices.ContainsFunc(t.found, func(u Unset) bool { return slices.Equal(u.In, at) && slices.Equal(u.Path, use.path) })
		if reported || !inSubchart && plainvalues.At(t.known, use.path) != nil {
			continue
		}
		trapped.WriteString(text[copied:use.action])
		fmt.Fprintf(&trapped, trapFormat, use.expression, len(t.traps))
		copied, t.traps = use.action, append(t.traps, Unset{In: at, Path: use.path})
	}
	return trapped.String() + text[copied:]
}

func (t *trapper) sprung(err error) (Unset, bool) {
	if err == nil {
		return Unset{}, false
	}
	match := sprungPattern.FindStringSubmatch(err.Error())
	if match == nil {
		return Unset{}, false
	}
	number, err := strconv.Atoi(match[1])
	if err != nil || number >= len(t.traps) {
		return Unset{}, false
	}
	return t.traps[number], true
}
