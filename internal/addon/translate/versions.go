package translate

import (
	"reflect"
	"strings"

	"github.com/Masterminds/semver/v3"

	"fleet/internal/values"
)

// Span says which chart versions have a value. It comes from a field's since and until tags.
type Span struct {
	Path         string
	Since, Until *semver.Version
}

// Spans lists the fields of a settings struct that only some chart versions have.
func Spans(settings reflect.Type) []Span { return spans(settings, "") }

func spans(settings reflect.Type, prefix string) []Span {
	var found []Span
	for _, field := range reflect.VisibleFields(settings) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key == "" {
			continue
		}
		span := Span{Path: prefix + key, Since: release(field.Tag.Get("since")), Until: release(field.Tag.Get("until"))}
		if span.Since != nil || span.Until != nil {
			found = append(found, span)
		} else if field.Type.Kind() == reflect.Struct {
			found = append(found, spans(field.Type, span.Path+".")...)
		}
	}
	return found
}

// release parses a version and drops its suffix, so that 1.21.0-beta.0 counts as 1.21.0. It is nil for other text.
func release(version string) *semver.Version {
	parsed, err := semver.NewVersion(version)
	if err != nil {
		return nil
	}
	return semver.New(parsed.Major(), parsed.Minor(), parsed.Patch(), "", "")
}

// Before tells whether a chart's version is known to be older than limit.
func Before(version, limit string) bool {
	parsed := release(version)
	return parsed != nil && parsed.LessThan(release(limit))
}

// RefuseLacking refuses the typed values that the chart's version doesn't have. One that
// is off or empty asks for nothing, and is dropped. A chart's own defaults outrank its version.
func (d *Draft) RefuseLacking(spans []Span) {
	version := release(d.Chart.Version)
	if version == nil {
		return
	}
	for _, span := range spans {
		early := span.Since != nil && version.LessThan(span.Since)
		late := span.Until != nil && !version.LessThan(span.Until)
		if !early && !late || d.Get(span.Path) == nil || d.Chart.Default(steps(span.Path)...) != nil {
			continue
		}
		switch value := d.Take(span.Path); {
		case !AsksFor(value):
		case early:
			d.Refuse(value, span.Path, "chart %s doesn't have this value; remove it, or set helmOptions.version to %s or later", d.Chart.Version, span.Since)
		default:
			d.Refuse(value, span.Path, "the chart dropped this value in %s, and %s is in use; remove it, or set helmOptions.version to an earlier one", span.Until, d.Chart.Version)
		}
	}
}

// AsksFor tells whether a value holds anything that isn't off or empty.
func AsksFor(value *values.Node) bool {
	asks := false
	value.Walk(func(_ values.Path, leaf *values.Node) { asks = asks || leaf.Truthy() || leaf.Value == 0.0 })
	return asks
}
