package record

import (
	"strings"
	"time"
)

// Hold keeps every run from writing to a cluster, or to one add-on of it.
type Hold struct {
	// Addon is empty for a hold on the whole cluster.
	Addon  string `json:"addon,omitempty"`
	Reason string `json:"reason"`
	// Until is zero for a hold that lasts until it is lifted.
	Until time.Time `json:"until,omitzero"`
}

// holdKey, as an annotation on fleet's namespace, holds the cluster; with ".ADDON" after it, one add-on.
// Its value is the reason, after an optional "until 2027-01-02T15:04:05Z: ".
const holdKey = "fleet/hold"

// ParseHold reads an annotation, and tells whether it is a hold. The function gives the key of the
// add-on that a name stands for, or "". People type these, so it errs towards holding: a misspelt
// add-on holds the whole cluster, and a misspelt time never ends.
func ParseHold(key, value string, addonNamed func(string) string) (Hold, bool) {
	hold := Hold{Addon: addonNamed(strings.TrimPrefix(key, holdKey+".")), Reason: value}
	if rest, ok := strings.CutPrefix(value, "until "); ok {
		stamp, reason, _ := strings.Cut(rest, " ")
		if until, err := time.Parse(time.RFC3339, strings.TrimSuffix(stamp, ":")); err == nil {
			hold.Until, hold.Reason = until, reason
		}
	}
	return hold, strings.HasPrefix(key, holdKey)
}

// Annotation spells the hold as it is stored.
func (h Hold) Annotation() (key, value string) {
	key, value = strings.TrimSuffix(holdKey+"."+h.Addon, "."), h.Reason
	if !h.Until.IsZero() {
		value = "until " + h.Until.UTC().Format(time.RFC3339) + ": " + value
	}
	return key, value
}

// InForce tells whether the hold hasn't run out.
func (h Hold) InForce(now time.Time) bool { return h.Until.IsZero() || h.Until.After(now) }
