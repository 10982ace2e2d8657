package check

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/plan"
	"fleet/internal/workload"
)

// The findings that any chart can have. Users write these names in `allow`, so none may change.
const (
	MalformedObject    = "malformed-object"
	SelectorChanged    = "selector-changed"
	ServiceIPChanged   = "service-ip-changed"
	ServiceIPTaken     = "service-ip-taken"
	NoReplicas         = "no-replicas"
	KindNotServed      = "kind-not-served"
	TooLarge           = "too-large"
	UnsetValue         = "unset-value"
	ManagedNamespace   = "managed-namespace"
	ImmutableField     = "immutable-field"
	DropsStoredVersion = "drops-stored-version"
	UnmirroredImage    = "unmirrored-image"
	NothingToProbe     = "nothing-to-probe"
	DeletesVolume      = "deletes-volume"
	DeletesNamespace   = "deletes-namespace"
	// DeletesObjects says that a CRD would be deleted while it has objects. The built-in add-ons call that DeletesCertificates.
	DeletesObjects      = "deletes-objects"
	DeletesCertificates = "deletes-certificates"
)

var common = []string{
	MalformedObject, SelectorChanged, ServiceIPChanged, ServiceIPTaken, NoReplicas, KindNotServed, TooLarge, UnsetValue, ManagedNamespace,
	ImmutableField, DropsStoredVersion, UnmirroredImage, NothingToProbe, DeletesVolume, DeletesNamespace, DeletesObjects, DeletesCertificates,
}

// Severities returns every finding that these add-ons can have, by name.
func Severities[A Addon](addons ...A) map[string]plan.Severity {
	all := map[string]plan.Severity{}
	for _, name := range common {
		all[name] = plan.Block
	}
	for _, a := range addons {
		maps.Copy(all, a.Checks().Severities)
	}
	return all
}

// Settings are the chart values that may be behind a finding, likeliest first, each written "servers.0.port".
type Settings []string

// Add notes a finding. cause says what would go wrong, and fix what the user can do about it.
func (v *Review) Add(name string, behind Settings, cause, fix string) {
	v.note(name, v.locate(behind), cause, fix)
}

// addAt is Add for one value whose path is known, and may have dots in its keys.
func (v *Review) addAt(name string, path []string, cause, fix string) {
	var source string
	if v.Source != nil {
		source = v.Source(path...)
	}
	v.note(name, source, cause, fix)
}

// Written returns the first of the settings that has a value, or else the last.
func (v *Review) Written(behind Settings) string {
	return cmp.Or(workload.First(behind, func(setting string) bool {
		value, _, _ := unstructured.NestedFieldNoCopy(v.Values, strings.Split(setting, ".")...)
		return value != nil
	}), behind[len(behind)-1])
}

func (v *Review) note(name, source, cause, fix string) {
	finding := plan.Finding{
		Name: name, Severity: cmp.Or(v.checks.Severities[name], plan.Block), Cause: cause, Fix: fix,
		Source: source, Waived: slices.Contains(v.Allow, name),
	}
	if !slices.Contains(v.Findings, finding) {
		v.Findings = append(v.Findings, finding)
	}
}

// locate returns the file:line of the first setting that the user wrote, or else of the nearest thing to one.
func (v *Review) locate(behind Settings) string {
	if v.Source == nil {
		return ""
	}
	addon := v.Source()
	nearest := addon
	for _, setting := range behind {
		path := strings.Split(setting, ".")
		source := v.Source(path...)
		if source != v.Source(path[:len(path)-1]...) {
			return source
		}
		if nearest == addon {
			nearest = source
		}
	}
	return nearest
}
