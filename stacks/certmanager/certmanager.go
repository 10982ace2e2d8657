// Package certmanager turns typed settings into the values of the cert-manager chart.
package certmanager

import (
	"fleet/internal/values"
)

// The release and the chart that are used unless helmOptions name others.
const (
	Release   = "cert-manager"
	Namespace = "cert-manager"
	Chart     = "cert-manager"
	Repo      = "https://charts.jetstack.io"
	Version   = "v1.21.1"
)

// Defaults is the lowest layer.
func Defaults() *values.Node {
	return values.FromAny(map[string]any{"crds": map[string]any{"enabled": true, "keep": true}}, values.Origin{})
}

// Respell turns one layer into the chart's spelling.
func Respell(typed *values.Node) (*values.Node, []values.Problem) { return typed, nil }

// Finish turns the merged layers into the chart's values.
func Finish(merged *values.Node, chart values.Chart) (*values.Node, []*values.Node, []values.Problem) {
	return chart.ResolveAppends(merged), nil, nil
}
