// Package addon lists the add-ons that fleet manages. A new one is a package
// under stacks and an entry in All.
package addon

import (
	"reflect"

	"fleet/internal/values"
	"fleet/stacks/certmanager"
	"fleet/stacks/coredns"
)

// Chart is what Finish knows of the chart and its release.
type Chart = values.Chart

// Addon is what the rest of fleet needs to know of an add-on.
type Addon struct {
	// Key is the add-on's name in fleet.yaml and in reports.
	Key string
	// Release, Namespace, Chart, Repo and Version are the defaults of its helmOptions.
	Release, Namespace, Chart, Repo, Version string
	// Component is its Pulumi type token.
	Component string
	// Settings is the struct of its typed settings.
	Settings reflect.Type
	// Defaults is the lowest layer: the chart defaults that fleet overrides.
	Defaults *values.Node
	// Respell turns one layer's typed settings, without enabled and helmOptions, into the
	// chart's spelling, so that a later layer beats an earlier one however each spells a value.
	Respell func(typed *values.Node) (*values.Node, []values.Problem)
	// Finish turns the merged layers into the chart's values, and the objects that go beside the release.
	Finish func(merged *values.Node, chart Chart) (final *values.Node, extras []*values.Node, problems []values.Problem)
}

// All lists the add-ons in the order in which they are installed.
var All = []*Addon{
	{
		Key: "coredns", Component: "fleet:addons:CoreDNS", Settings: reflect.TypeFor[coredns.Settings](),
		Release: coredns.Release, Namespace: coredns.Namespace, Chart: coredns.Chart, Repo: coredns.Repo, Version: coredns.Version,
		Defaults: coredns.Defaults(), Respell: coredns.Respell, Finish: coredns.Finish,
	},
	{
		Key: "certManager", Component: "fleet:addons:CertManager", Settings: reflect.TypeFor[certmanager.Settings](),
		Release: certmanager.Release, Namespace: certmanager.Namespace, Chart: certmanager.Chart, Repo: certmanager.Repo, Version: certmanager.Version,
		Defaults: certmanager.Defaults(), Respell: certmanager.Respell, Finish: certmanager.Finish,
	},
}

// Named finds an add-on by its key or by its chart's name.
func Named(name string) (*Addon, bool) {
	for _, addon := range All {
		if name == addon.Key || name == addon.Chart {
			return addon, true
		}
	}
	return nil, false
}
