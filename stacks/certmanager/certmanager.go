// Package certmanager turns typed settings into the values of the official
// cert-manager chart, and into the ClusterIssuers that go beside it.
package certmanager

import (
	"reflect"

	"fleet/internal/addon/certmanager/chartvalues"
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

// Objects returns the manifests of IssuerSecrets and then of ClusterIssuers, which are not part of the release.
func (s Settings) Objects() ([]map[string]any, error) {
	_, objects, err := translate.Program(kind, s, s.HelmOptions)
	return objects, err
}
