package config

import (
	"fmt"
	"sync/atomic"

	"fleet/internal/values"
)

// The limits keep a fleet's cost in proportion to its files, however aliases, vars, includes and
// layers multiply what is written. They lie well above real use, and docs/file.md states them.
// Sizes are counted in values.
const (
	maxFileSize = 16 << 20
	maxNesting  = 100
	// These are for all of a fleet's files together, values files included.
	maxFiles      = 20_000
	maxTextTotal  = 64 << 20
	maxMarksTotal = 1_000_000
	maxAliasTotal = 5_000_000

	maxAnchorSize = 100_000
	maxClusters   = 10_000
	maxOverrides  = 10_000
	maxAddons     = 200
	// maxSettingsSize is for one add-on on one cluster. As text it is about the 3 MiB that an API server takes in a request.
	maxSettingsSize = 100_000
	// maxSettingsTotal bounds the time that all clusters take, since chart values are built for a few at once.
	maxSettingsTotal = 50_000_000
	// maxKeptTotal bounds what stays in memory for each cluster: its connection, its layers and its add-ons' policies.
	maxKeptTotal = 5_000_000

	maxProblems    = 1000
	maxMessageSize = 2000
)

// bytesPerValue makes long text count as several values.
const bytesPerValue = 32

// usage is how much of the limits a fleet's files have taken.
type usage struct{ text, marks, aliased atomic.Int64 }

// admit counts a file before it is parsed, since the parser builds some hundred bytes for each value and can't be stopped.
func (u *usage) admit(text []byte) error {
	if u.text.Add(int64(len(text))) > maxTextTotal {
		return fmt.Errorf("the fleet's files together are larger than the limit of %d MiB; split it into several fleets", maxTextTotal>>20)
	}
	if u.marks.Add(countMarks(text)) > maxMarksTotal {
		return fmt.Errorf("the fleet's files have more keys, items and commas than the limit of %d; share settings through overrides, or split it into several fleets", maxMarksTotal)
	}
	return nil
}

func (u *usage) exceeded() bool {
	return u.text.Load() > maxTextTotal || u.marks.Load() > maxMarksTotal || u.aliased.Load() > maxAliasTotal
}

// countMarks counts the punctuation without which YAML can't start another key or item.
func countMarks(text []byte) (marks int64) {
	for i, c := range text {
		switch c {
		case ',', '[', '{':
			marks++
		case ':', '-', '?':
			// Only before white space, which for YAML includes line breaks outside ASCII.
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] >= 0x80 {
				marks++
			}
		}
	}
	return marks
}

// spend counts values towards the settings that are being decoded, before any work is done on them.
func (d *decoder) spend(size int, at Origin) bool {
	if d.spent <= maxSettingsSize {
		d.spent, d.lastSpentAt = d.spent+size, at
	}
	if d.spent <= maxSettingsSize {
		return true
	}
	d.fail(d.lastSpentAt, "with this, the settings come to more than the limit of %d values (or %d MiB of text) for one add-on or connection",
		maxSettingsSize, maxSettingsSize*bytesPerValue>>20)
	return false
}

// sizeOf counts a decoded value as node.size counts a written one.
func sizeOf(value *values.Node) int {
	if value == nil {
		return 0
	}
	text, _ := value.Value.(string)
	size := 1 + len(text)/bytesPerValue
	for _, field := range value.Fields {
		size += sizeOf(field)
	}
	for _, item := range value.Items {
		size += sizeOf(item)
	}
	return size
}

// hasRoom tells whether the loader may go on to what is written at a place. If not, it has said why.
func (l *loader) hasRoom(at Origin) bool {
	const advice = "; each cluster counts with all that it uses, so give large settings only to those that need them, or split the fleet"
	switch {
	case l.usage.exceeded(), l.full():
	case l.settingsTotal > maxSettingsTotal:
		l.add(at, "the settings of the clusters up to this one come to more than the limit of %d values (or %d MiB of text)%s",
			maxSettingsTotal, maxSettingsTotal*bytesPerValue>>20, advice)
	case l.keptTotal > maxKeptTotal:
		l.add(at, "the connections, layers and Helm options of the clusters up to this one come to more than the limit of %d values (or %d MiB of text)%s",
			maxKeptTotal, maxKeptTotal*bytesPerValue>>20, advice)
	default:
		return true
	}
	return false
}
