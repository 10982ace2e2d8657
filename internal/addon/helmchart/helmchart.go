// Package helmchart describes an add-on that is nothing but a chart which the file names.
package helmchart

import (
	"reflect"
	"regexp"
	"strings"

	"fleet/internal/addon/spec"
	"fleet/internal/addon/translate"
	"fleet/internal/values"
)

// Settings are those that such an add-on has beside the keys of every add-on.
type Settings struct {
	// A registry that mirrors the chart's images. It beats the imageRegistry of its own layer.
	ImageRegistry string `json:"imageRegistry,omitempty"`
}

// Kind describes the add-on that has this key in the file.
func Kind(key string) *spec.Kind {
	name := releaseName(key)
	return &spec.Kind{
		Key: key, Release: name, Namespace: name, Settings: reflect.TypeFor[Settings](), Translator: translator{},
		// A URN has its parents' types and not their names, so each add-on takes a type of its own.
		Component: "fleet:charts:" + key,
	}
}

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)

// releaseName makes external-dns of externalDns and of external_dns.
func releaseName(key string) string {
	return strings.ToLower(strings.ReplaceAll(wordStart.ReplaceAllString(key, "$1-$2"), "_", "-"))
}

type translator struct{}

// SettingsToValues keeps imageRegistry apart from the value of that name which many charts have.
func (translator) SettingsToValues(typed *values.Node) (*values.Node, []values.Problem) {
	d := translate.Layer(typed)
	d.Rename("imageRegistry", spec.RegistryKey)
	return d.Values, d.Problems
}

// ValuesToRelease passes the values on as they are, but for the images that imageRegistry moves.
func (translator) ValuesToRelease(merged *values.Node, chart values.Chart) (*values.Node, []*values.Node, []values.Problem) {
	d := translate.Merged(merged, chart)
	if registry := d.RegistryAt(spec.RegistryKey); registry != nil {
		d.Values = values.Merge(d.Values, translate.MirrorValues(registry, d.Chart.Effective(d.Values)))
	}
	return d.Values, nil, d.Problems
}
