package record

import (
	"maps"
	"slices"
	"time"
)

// Live is what fleet has learned of a release's live objects. No plan depends on it.
type Live struct {
	// Owned are the release's objects that fleet made or adopted, by a keyed hash of their names.
	// Each has its UID, or "" while it is only intended.
	Owned map[string]string `json:"objects,omitempty"`
	// Adopted are the UIDs of the objects that were there before fleet. No rollback deletes them.
	Adopted []string `json:"adopted,omitempty"`
	// ServiceIPs are where a deleted Service must come back: its clients may know it by its address.
	ServiceIPs map[string][]string `json:"serviceIPs,omitempty"`
	// CRDs holds, for each CRD, the UID and generation at which its spec was seen to match a manifest.
	CRDs map[string]string `json:"crds,omitempty"`
	// Restart names the workloads whose pods may have loaded other files than they are to have. The next probe restarts them.
	// A Deployment in the release's namespace goes by its name, and any other by "Kind/namespace/name".
	Restart []string `json:"restart,omitempty"`
	// Placed are the objects that fleet has written beside the release. They can be found by it once they have left the file.
	Placed []Placed `json:"placed,omitempty"`
	// SecretObjects are the keys of the objects beside the release that have held a secret.
	SecretObjects []string `json:"secretExtras,omitempty"`
	// Admitted and AdmittedObjects say what the API server has made of the release's objects, and of those beside it.
	Admitted        Admitted `json:"admitted,omitzero"`
	AdmittedObjects Admitted `json:"admittedExtras,omitzero"`
}

// Placed is an object beside a release. Key is its key in Entry.Objects.
type Placed struct {
	Key        string `json:"key"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// Admitted remembers which differences between wanted and live objects are the API
// server's own doing, so that later runs, and accounts that can only read, needn't ask it.
type Admitted struct {
	// Notes are the fingerprints of those differences: object, field, wanted value and live value.
	Notes []string `json:"notes,omitempty"`
	// Settled is when the objects were last seen to have no other difference.
	Settled time.Time `json:"settled,omitzero"`
	// Learned is set while the notes hold something from a dry run that the stored record lacked.
	Learned bool `json:"-"`
}

// Clone returns a copy that can be changed.
func (l Live) Clone() Live {
	l.Owned, l.ServiceIPs, l.CRDs = maps.Clone(l.Owned), maps.Clone(l.ServiceIPs), maps.Clone(l.CRDs)
	l.Adopted, l.SecretObjects, l.Restart = slices.Clone(l.Adopted), slices.Clone(l.SecretObjects), slices.Clone(l.Restart)
	l.Placed = slices.Clone(l.Placed)
	l.Admitted.Notes, l.AdmittedObjects.Notes = slices.Clone(l.Admitted.Notes), slices.Clone(l.AdmittedObjects.Notes)
	return l
}
