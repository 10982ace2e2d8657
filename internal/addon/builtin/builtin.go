// Package builtin lists the add-ons that come with fleet, for main, the generators and the tests to pass on.
package builtin

import (
	"fleet/internal/addon"
	"fleet/internal/addon/certmanager"
	"fleet/internal/addon/coredns"
)

// List returns them in the order of installation. DNS comes first, as the others' pods need it.
func List() addon.List { return addon.List{coredns.Addon, certmanager.Addon} }
