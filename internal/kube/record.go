package kube

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"fleet/internal/plan"
)

const (
	recordName   = "fleet"
	recordKey    = "record"
	recordFormat = 1
	// keptRevisions bounds the history in a record, which every run reads.
	keptRevisions = 20
)

// Record is what fleet has done to a cluster, kept there in a Secret so that a
// fresh runner needs no cache. Its JSON is a stored format: add to it, and raise
// recordFormat with a migration for anything else.
type Record struct {
	Format int    `json:"format"`
	Fleet  string `json:"fleet"`
	Stack  string `json:"stack"`
	// Key keeps fingerprints from being used to guess the secrets in them.
	Key    string            `json:"key"`
	Addons map[string]*Entry `json:"addons"`
}

// Entry is one add-on's part of the record.
type Entry struct {
	// Revisions are those that fleet made or adopted, oldest first. Each is noted
	// before it is written, so the last may be an intent that never came true.
	Revisions []*Applied `json:"revisions,omitempty"`
	// Repairs are the latest mends that made no revision.
	Repairs []plan.Revision `json:"repairs,omitempty"`
	// Rejected is a change that failed here and is not tried again unasked.
	Rejected *Rejection `json:"rejected,omitempty"`
	// Destroyed keeps a schedule from reinstalling what `fleet destroy` removed.
	Destroyed bool `json:"destroyed,omitempty"`
	// Objects are the release's objects that fleet made or adopted, each with its UID, or "" while it is only intended.
	Objects map[string]string `json:"objects,omitempty"`
	// ServiceIPs are where a deleted Service must come back: the kubelets know CoreDNS by its address.
	ServiceIPs map[string][]string `json:"serviceIPs,omitempty"`
	// CRDs holds, for each CRD, the UID and generation at which its spec was seen to match a manifest.
	CRDs map[string]string `json:"crds,omitempty"`
	// Extras holds the fingerprint of each object applied beside the release.
	Extras map[string]string `json:"extras,omitempty"`
	// SecretExtras are those of them that have held a secret.
	SecretExtras []string `json:"secretExtras,omitempty"`
	// Admitted and AdmittedExtras say what the API server has made of the release's objects, and of the extras.
	Admitted       Admitted `json:"admitted,omitzero"`
	AdmittedExtras Admitted `json:"admittedExtras,omitzero"`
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

// Applied is one revision.
type Applied struct {
	// Status lacks its last field, which only Helm's own record can tell.
	Status plan.ReleaseStatus `json:"status"`
	// Fingerprint stands for the chart, values and options. It is empty for an adopted revision.
	Fingerprint string     `json:"fingerprint,omitempty"`
	SecretPaths [][]string `json:"secretPaths,omitempty"`
	// Manifest is the fingerprint of the stored manifest. A render that matches saves downloading it.
	Manifest string `json:"manifest,omitempty"`
	// Probed is set when the probes have passed since the last write.
	Probed bool `json:"probed,omitempty"`
	// Verified is set when they have also passed after the soak. It makes this a revision to go back to.
	Verified bool `json:"verified,omitempty"`
	// Deployed is when Helm was seen to have finished. The soak counts from it.
	Deployed time.Time `json:"deployed,omitzero"`
	// Run is the same for the revisions that one command made.
	Run string `json:"run,omitempty"`
	// Adopted marks a revision that someone else wrote.
	Adopted bool       `json:"adopted,omitempty"`
	Audit   plan.Audit `json:"audit"`
}

// Rejection is a change that failed, and why.
type Rejection struct {
	Fingerprint string `json:"fingerprint"`
	Reason      string `json:"reason"`
}

// NewRecord returns the record of a cluster that has none yet.
func NewRecord(fleet, stack string) *Record {
	return &Record{Format: recordFormat, Fleet: fleet, Stack: stack, Key: rand.Text(), Addons: map[string]*Entry{}}
}

// Entry returns an add-on's entry, which is empty where fleet has done nothing.
func (r *Record) Entry(addon string) *Entry {
	if r.Addons[addon] == nil {
		r.Addons[addon] = &Entry{}
	}
	return r.Addons[addon]
}

// Fingerprint returns a keyed hash of a digest.
func (r *Record) Fingerprint(digest [sha256.Size]byte) string {
	mac := hmac.New(sha256.New, []byte(r.Key))
	mac.Write(digest[:])
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// Last returns the newest revision noted, or nil.
func (e *Entry) Last() *Applied {
	if len(e.Revisions) == 0 {
		return nil
	}
	return e.Revisions[len(e.Revisions)-1]
}

// LastDeployed returns the newest revision that is known to have come true, or nil.
func (e *Entry) LastDeployed() *Applied {
	for _, applied := range slices.Backward(e.Revisions) {
		if !applied.Deployed.IsZero() {
			return applied
		}
	}
	return nil
}

// Find returns the note on one of Helm's revisions, or nil if it isn't fleet's.
// Only the writer tells an intent that came true from someone else's revision of the same number.
func (e *Entry) Find(revision Revision) *Applied {
	for _, applied := range e.Revisions {
		if applied.Status.Revision == revision.Number && (revision.Writer == Manager || applied.Adopted) {
			return applied
		}
	}
	return nil
}

// LastVerified returns the newest verified revision with a number below before, or nil.
func (e *Entry) LastVerified(before int) *Applied {
	for _, applied := range slices.Backward(e.Revisions) {
		if applied.Verified && applied.Status.Revision < before {
			return applied
		}
	}
	return nil
}

// Intend notes the revision that is about to be written.
func (e *Entry) Intend(next *Applied) {
	e.Revisions = slices.DeleteFunc(e.Revisions, func(a *Applied) bool { return a.Status.Revision >= next.Status.Revision })
	verified := e.LastVerified(next.Status.Revision)
	e.Revisions = append(e.Revisions, next)
	if len(e.Revisions) > keptRevisions {
		oldest := slices.IndexFunc(e.Revisions, func(a *Applied) bool { return a != verified })
		e.Revisions = slices.Delete(e.Revisions, oldest, oldest+1)
	}
	e.Destroyed = false
}

// Repaired notes a mend that made no revision.
func (e *Entry) Repaired(repair plan.Revision) {
	e.Repairs = append(e.Repairs, repair)
	e.Repairs = e.Repairs[max(0, len(e.Repairs)-keptRevisions):]
}

// Record returns the cluster's record, or nil.
func (c *Client) Record(ctx context.Context) (*Record, error) {
	stored, err := found(c.Typed().CoreV1().Secrets(Namespace).Get(ctx, recordName, metav1.GetOptions{}))
	if err != nil {
		return nil, fmt.Errorf("reading fleet's record: %w", err)
	}
	if stored == nil {
		return nil, nil
	}
	return decodeRecord(stored.Data[recordKey])
}

func decodeRecord(data []byte) (*Record, error) {
	record := Record{Addons: map[string]*Entry{}}
	err := json.Unmarshal(data, &record)
	switch {
	case record.Format > recordFormat:
		return nil, fmt.Errorf("the record in this cluster has format %d, which a newer fleet wrote; upgrade fleet", record.Format)
	case err != nil || record.Key == "" || record.Addons == nil:
		return nil, fmt.Errorf("the Secret %s/%s is not a whole record; delete it and run `fleet adopt`", Namespace, recordName)
	}
	return &record, nil
}

// SaveRecord writes the record. The Lease must be held.
func (c *Client) SaveRecord(ctx context.Context, record *Record) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	secret := applycorev1.Secret(recordName, Namespace).WithData(map[string][]byte{recordKey: data})
	_, err = c.Typed().CoreV1().Secrets(Namespace).Apply(ctx, secret, metav1.ApplyOptions{FieldManager: Manager, Force: true})
	if err != nil {
		return fmt.Errorf("saving fleet's record: %w", err)
	}
	return nil
}

// DeleteRecord lets go of the cluster. The Lease must be held.
func (c *Client) DeleteRecord(ctx context.Context) error {
	return c.Typed().CoreV1().Secrets(Namespace).Delete(ctx, recordName, metav1.DeleteOptions{})
}
