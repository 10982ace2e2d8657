// Package record is what fleet stores about a cluster: in the cluster, its revisions, history
// and holds; in the state backend, the alerts and notes that other runs read.
//
// All of it is a stored format. Add optional fields freely; anything else takes a new format
// number and a migration. The values are immutable: a method that changes one returns a copy.
package record

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
)

// Format 2 is format 1 with Parts. A fleet that doesn't know those must refuse the record, or it would lose them.
const (
	wholeFormat = 1
	format      = 2
)

// Record is what fleet has done to a cluster. It is kept there, so a fresh runner needs no cache.
type Record struct {
	Format int    `json:"format"`
	Fleet  string `json:"fleet"`
	Stack  string `json:"stack"`
	// Key keeps fingerprints from being used to guess the secrets in them.
	Key    string           `json:"key"`
	Addons map[string]Entry `json:"addons"`
	// Parts says, for each add-on that is stored apart, which part has it. Only the store sees it.
	Parts map[string]int `json:"parts,omitempty"`
}

// Part returns a record of the same cluster that has no entries, and names these other parts.
func (r Record) Part(others map[string]int) Record {
	r.Format, r.Addons, r.Parts = wholeFormat, map[string]Entry{}, others
	if len(others) > 0 {
		r.Format = format
	}
	return r
}

// New returns the record of a cluster that has none yet.
func New(fleet, stack string) Record {
	return Record{Format: wholeFormat, Fleet: fleet, Stack: stack, Key: rand.Text(), Addons: map[string]Entry{}}
}

// ErrDamaged says that stored bytes are not a record.
var ErrDamaged = errors.New("is not a whole record")

// Decode reads a record of this format or an earlier one.
func Decode(data []byte) (Record, error) {
	r := Record{Addons: map[string]Entry{}}
	err := json.Unmarshal(data, &r)
	switch {
	case r.Format > format:
		return Record{}, fmt.Errorf("the record in this cluster has format %d, which a newer fleet wrote; upgrade fleet", r.Format)
	case err != nil || r.Key == "" || r.Addons == nil:
		return Record{}, ErrDamaged
	}
	return r, nil
}

// With returns the record with another entry for an add-on.
func (r Record) With(addon string, entry Entry) Record {
	r.Addons = maps.Clone(r.Addons)
	r.Addons[addon] = entry
	return r
}

// Fingerprint returns a keyed hash of a digest.
func (r Record) Fingerprint(digest [sha256.Size]byte) string {
	mac := hmac.New(sha256.New, []byte(r.Key))
	mac.Write(digest[:])
	return hex.EncodeToString(mac.Sum(nil)[:16])
}
