// Package coredns turns typed settings into the values of the official CoreDNS chart.
package coredns

import (
	"reflect"

	"fleet/internal/addon/coredns/chartvalues"
	"fleet/internal/addon/translate"
)

// The release and the chart that are used unless helmOptions name others.
const (
	Release   = chartvalues.Release
	Namespace = chartvalues.Namespace
	Chart     = chartvalues.Chart
	Repo      = chartvalues.Repo
	Version   = chartvalues.Version
)

var kind = chartvalues.Kind(reflect.TypeFor[Settings]())

// Values returns the chart's values: fleet's default, HelmOptions' files and raw
// values, and the translated settings. It fails on a setting that fleet refuses.
func (s Settings) Values() (map[string]any, error) {
	chartValues, _, err := translate.Program(kind, s, s.HelmOptions)
	return chartValues, err
}
