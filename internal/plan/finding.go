package plan

import (
	"slices"
	"strings"
	"time"
)

// Severity says whether a finding stops a change.
type Severity string

// The severities of a finding.
const (
	Block Severity = "block"
	Warn  Severity = "warn"
)

// Finding is something that a check saw before a change.
type Finding struct {
	// Name is stable, and is what `allow` takes.
	Name     string   `json:"name"`
	Severity Severity `json:"severity"`
	Cause    string   `json:"cause"`
	Fix      string   `json:"fix"`
	// Source is the file:line of the setting behind it.
	Source string `json:"source,omitempty"`
	// Waived is set when `allow` names the finding.
	Waived bool `json:"waived,omitempty"`
}

// Blocks tells whether the finding stops its cluster.
func (f Finding) Blocks() bool { return f.Severity == Block && !f.Waived }

// Waivable is the error of a trial or a probe that has found nothing but what `allow` can waive.
type Waivable interface {
	error
	Findings() []string
}

// Obstacle says which findings stop a change, or "" if none does.
func Obstacle(findings []Finding) string {
	names := namesOf(findings, Finding.Blocks)
	if len(names) == 0 {
		return ""
	}
	return "stopped by the check " + strings.Join(names, ", ") + "; make its fix, or waive it with `allow`"
}

func namesOf(findings []Finding, fits func(Finding) bool) (names []string) {
	for _, finding := range findings {
		if fits(finding) && !slices.Contains(names, finding.Name) {
			names = append(names, finding.Name)
		}
	}
	return names
}

// Health is how an add-on is doing right now.
type Health struct {
	// Ready and Replicas are summed over the release's Deployments, StatefulSets and DaemonSets.
	Ready    int `json:"ready"`
	Replicas int `json:"replicas"`
	// Problems name the workloads, Issuers and Certificates that need attention.
	Problems []string `json:"problems,omitempty"`
	// Certificates lists those that aren't ready or expire soon, and the next to expire.
	Certificates []Certificate `json:"certificates,omitempty"`
}

// Certificate is a cert-manager Certificate.
type Certificate struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Ready     bool      `json:"ready"`
	NotAfter  time.Time `json:"notAfter,omitzero"`
}
