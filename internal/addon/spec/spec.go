// Package spec describes an add-on as far as no cluster is involved: its names, its chart, and how its
// settings become chart values. The file's loader and the public components need no more of one than this.
package spec

import (
	"reflect"

	"fleet/internal/values"
)

// Kind describes one add-on.
type Kind struct {
	// Key is the add-on's name in fleet.yaml and in reports.
	Key string
	// Release, Namespace, Chart, Repo and Version are the defaults of its helmOptions. Only a built-in add-on has the last three.
	Release, Namespace, Chart, Repo, Version string
	// Component is its Pulumi type token. It is part of every URN, so it can't change.
	Component string

	// Settings is the struct of its typed settings.
	Settings reflect.Type
	// ProbeKeys are the keys under `probe` that its probe reads.
	ProbeKeys []string
	// Defaults is the lowest layer: the chart defaults that fleet overrides. It may be nil.
	Defaults *values.Node
	Translator

	// Imageless are keys of its values that often differ by cluster and never choose an image.
	Imageless []string
}

// IsBuiltIn tells an add-on that comes with fleet from one that the file brings by naming its chart.
func (k *Kind) IsBuiltIn() bool { return k.Chart != "" }

// RegistryKey is where the merged values have imageRegistry, if the add-on isn't built in. No chart reads a key of that name.
const RegistryKey = "(imageRegistry)"

// Translator turns an add-on's typed settings into its chart's values.
type Translator interface {
	// SettingsToValues turns one layer's typed settings, without enabled and helmOptions, into the
	// chart's spelling, so that a later layer beats an earlier one however each spells a value.
	SettingsToValues(typed *values.Node) (*values.Node, []values.Problem)
	// ValuesToRelease turns the merged layers into the release's values, and the objects that go beside it.
	ValuesToRelease(merged *values.Node, chart values.Chart) (final *values.Node, objects []*values.Node, problems []values.Problem)
}

// Kinds are add-ons in the order in which they are installed.
type Kinds []*Kind

// Named finds an add-on by its key, or a built-in one by its chart's name.
func (k Kinds) Named(name string) (*Kind, bool) {
	for _, kind := range k {
		if name == kind.Key || kind.IsBuiltIn() && name == kind.Chart {
			return kind, true
		}
	}
	return nil, false
}

// Keys returns the add-ons' keys.
func (k Kinds) Keys() []string {
	keys := make([]string, len(k))
	for i, kind := range k {
		keys[i] = kind.Key
	}
	return keys
}
