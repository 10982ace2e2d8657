package check

import (
	"slices"

	"fleet/internal/chart"
	"fleet/internal/plan"
)

func checkTemplates(v *Review) {
	if v.Rendered != nil {
		v.addUnset(v.Rendered.Unset())
	}
}

// Unrenderable returns the findings behind a render that failed on unset values. None can be waived.
func Unrenderable(r Release, failure *chart.UnsetError) []plan.Finding {
	r.Allow = nil
	v := &Review{Release: r}
	v.addUnset(failure.Unset)
	return v.Findings
}

func (v *Review) addUnset(all []chart.Unset) {
	for _, unset := range all {
		if v.SecretPaths != nil && slices.ContainsFunc(v.SecretPaths(), func(path []string) bool { return slices.Equal(path, unset.In) }) {
			unset.Path = []string{"NAME"} // the real one may be a piece of the secret
		}
		v.addAt(UnsetValue, unset.In, unset.Cause(), unset.Fix())
	}
}
