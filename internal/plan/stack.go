package plan

import "time"

// Stack is what a cluster's Pulumi stack says. The zero Stack doesn't exist.
type Stack struct {
	// ClusterID is the UID of the kube-system that the stack belongs to.
	ClusterID string
	// Outputs and Releases give each add-on's status, as exported and as its resource has it.
	Outputs, Releases map[string]ReleaseStatus
	// Mended holds the add-ons whose resource was written from the cluster, and so has no inputs to compare.
	Mended map[string]bool
	// Extras holds the objects beside the releases, each as "Kind/name".
	Extras map[string]bool
	// Interrupted is set by a lock or a pending operation.
	Interrupted bool
}

// Agrees tells whether the stack is true to an add-on's release, which is nil where there is none.
func (s Stack) Agrees(addon string, release *ReleaseStatus) bool {
	output, exported := s.Outputs[addon]
	resource, present := s.Releases[addon]
	if release == nil {
		return !exported && !present
	}
	return output == *release && resource == *release
}

// Note tells other shards how a change has fared on a cluster. It is a stored format.
type Note struct {
	// Change stands for the chart and settings, with references in place of secrets.
	Change  string    `json:"change"`
	Outcome Outcome   `json:"outcome"`
	At      time.Time `json:"at"`
}

// Outcome is what a cluster means for the waves behind it.
type Outcome string

// The outcomes, from the best to the worst.
const (
	Passed    Outcome = "passed"    // the change is verified
	Unchecked Outcome = "unchecked" // unreachable, blocked, paused or held: it counts neither way
	Waiting   Outcome = "waiting"   // not there yet, or soaking
	Rejected  Outcome = "rejected"  // the change failed
)
