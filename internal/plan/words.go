package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"fleet/internal/record"
)

// Some names the first few of many, in order.
func Some(names []string) string {
	const shown = 3
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// HeldReason says why a held add-on is skipped.
func HeldReason(hold record.Hold) string {
	text := "held"
	if !hold.Until.IsZero() {
		text += " until " + stamp(hold.Until)
	}
	return text + ": " + hold.Reason + "; `fleet unhold` lifts it"
}

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }
