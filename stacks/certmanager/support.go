package certmanager

import "slices"

// Support is the range of Kubernetes 1.x that cert-manager 1.Minor is tested on.
type Support struct {
	Minor                              uint
	OldestKubernetes, NewestKubernetes uint
	// Release is a patch release to pin, where fleet knows one.
	Release string
}

// Supported lists the minor versions that fleet knows, newest first.
var Supported = []Support{
	{21, 33, 36, Version},
	{20, 32, 35, "v1.20.3"},
	{19, 31, 35, "v1.19.6"},
	{18, 29, 33, "v1.18.2"},
	{17, 29, 33, ""},
	{16, 25, 32, "v1.16.5"},
	{15, 25, 32, ""},
}

// SupportOf returns what is known of cert-manager 1.minor.
func SupportOf(minor uint) (Support, bool) {
	return firstSupported(func(s Support) bool { return s.Minor == minor })
}

// NewestFor returns the newest cert-manager that Kubernetes 1.minor isn't too old for.
func NewestFor(minor uint) (Support, bool) {
	return firstSupported(func(s Support) bool { return minor >= s.OldestKubernetes })
}

func firstSupported(matches func(Support) bool) (Support, bool) {
	if at := slices.IndexFunc(Supported, matches); at >= 0 {
		return Supported[at], true
	}
	return Support{}, false
}
