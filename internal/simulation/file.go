package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// BuiltIn are the add-ons that every fake fleet has, in order. Only the first has trials.
var BuiltIn = []string{"dns", "certs"}

// charts are those that some fleets have behind them, and needs says which of them must come first.
var (
	charts = []string{"operator", "app", "lone"}
	needs  = map[string][]string{"app": {"operator"}}
)

// Setting names a value in the fake fleet's file. Layer is "" for the top, an environment or a cluster.
// A key that starts with "issuer" is an object beside the release, and "token" is a secret.
type Setting struct{ Layer, Addon, Key string }

// File is the fake fleet.yaml. How a value starts says what it does to a cluster.
type File map[Setting]string

// The starts of the bad values.
const (
	Crash   = "crash"   // its probes fail
	Caught  = "crash!"  // the same, and so does its trial, where it gets one
	Late    = "late"    // its probes pass at first, and fail once it has run for some minutes
	Refused = "refused" // the API server refuses a part of it
	Cutoff  = "cutoff"  // the cluster can't be reached once it has it, and fails its probes when it can again
)

func isBad(value string) bool {
	return slices.ContainsFunc([]string{Crash, Late, Refused, Cutoff}, func(start string) bool { return strings.HasPrefix(value, start) })
}

// values are a release's or its objects', by key.
type values map[string]string

func (v values) String() string { return fmt.Sprint(map[string]string(v)) }

func (v values) has(start string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(v)), func(value string) bool { return strings.HasPrefix(value, start) })
}

// wanted merges the layers for one cluster.
func (f File) wanted(c *Cluster, addon string) (release, objects values) {
	release, objects = values{"chart": "1"}, values{}
	for _, layer := range []string{"", c.Env, c.Name} {
		for setting, value := range f {
			switch {
			case setting.Layer != layer || setting.Addon != addon:
			case strings.HasPrefix(setting.Key, "issuer"):
				objects[setting.Key] = value
			default:
				release[setting.Key] = value
			}
		}
	}
	return release, objects
}

// change stands for what the file wants, without its secrets.
func (f File) change(c *Cluster, addon string) string {
	release, objects := f.wanted(c, addon)
	if _, has := release["token"]; has {
		release["token"] = "(secret)"
	}
	return release.String() + objects.String()
}
