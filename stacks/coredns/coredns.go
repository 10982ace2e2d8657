// Package coredns turns typed settings into the values of the coredns chart.
package coredns

import (
	"fleet/internal/values"
)

// The release and the chart that are used unless helmOptions name others.
const (
	Release   = "coredns"
	Namespace = "kube-system"
	Chart     = "coredns"
	Repo      = "https://coredns.github.io/helm"
	Version   = "1.46.2"
)

// Defaults is the lowest layer.
func Defaults() *values.Node {
	return values.FromAny(map[string]any{"replicaCount": 2}, values.Origin{})
}

// Respell turns one layer into the chart's spelling.
func Respell(typed *values.Node) (*values.Node, []values.Problem) { return typed, nil }

// Finish turns the merged layers into the chart's values.
func Finish(merged *values.Node, chart values.Chart) (*values.Node, []*values.Node, []values.Problem) {
	return chart.ResolveAppends(merged), nil, nil
}
