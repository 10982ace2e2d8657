// Package store keeps a cluster's record in Secrets, and its holds in annotations on fleet's namespace.
package store

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"fleet/internal/kube"
	"fleet/internal/record"
)

// A Secret holds 1 MiB, and an add-on with a long history takes up to a fifth of that. So the Secret "fleet" has the
// first add-ons, and says which of the Secrets "fleet.1" to "fleet.16" has each of the others. Those are records
// of their own, compressed. An entry stays where it is first put, so that saving it is always one write.
const (
	secretName = "fleet"
	secretKey  = "record"

	inFirst, inEachPart = 2, 16
	maxParts            = 16
)

// SecretNames returns the name of every Secret that a record may take.
func SecretNames() (names []string) {
	for part := range maxParts + 1 {
		names = append(names, nameOf(part))
	}
	return names
}

func nameOf(part int) string {
	if part == 0 {
		return secretName
	}
	return secretName + "." + strconv.Itoa(part)
}

// Store reads and writes one cluster's record. Load comes first, unless the cluster has none.
type Store struct {
	// parts says where each entry is. Part 0 is the first Secret.
	parts map[string]int
	// stored has the digest of what each Secret is known to hold.
	stored map[int][sha256.Size]byte
}

// Load returns the cluster's record, or nil.
func (s *Store) Load(ctx context.Context, c *kube.Client) (*record.Record, error) {
	s.parts, s.stored = map[string]int{}, map[int][sha256.Size]byte{}
	first, digest, err := read(ctx, c, 0)
	if first == nil {
		return nil, err
	}
	s.stored[0] = digest
	for key := range first.Addons {
		s.parts[key] = 0
	}
	maps.Copy(s.parts, first.Parts)

	numbers := slices.Compact(slices.Sorted(maps.Values(first.Parts)))
	parts, digests := make([]*record.Record, len(numbers)), make([][sha256.Size]byte, len(numbers))
	var group errgroup.Group
	for i, number := range numbers {
		group.Go(func() (err error) { parts[i], digests[i], err = read(ctx, c, number); return err })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, part := range parts {
		if part == nil || part.Key != first.Key { // it is yet to be written, or left over from a record that was deleted
			continue
		}
		s.stored[numbers[i]] = digests[i]
		for key, entry := range part.Addons {
			if s.parts[key] == numbers[i] {
				first.Addons[key] = entry
			}
		}
	}
	first.Parts = nil
	return first, nil
}

func read(ctx context.Context, c *kube.Client, part int) (_ *record.Record, digest [sha256.Size]byte, err error) {
	stored, err := kube.OrNil(c.Typed().CoreV1().Secrets(kube.Namespace).Get(ctx, nameOf(part), metav1.GetOptions{}))
	if err != nil {
		return nil, digest, fmt.Errorf("reading fleet's record: %w", err)
	}
	if stored == nil {
		return nil, digest, nil
	}
	data := stored.Data[secretKey]
	if part > 0 {
		data = unpack(data)
	}
	decoded, err := record.Decode(data)
	if errors.Is(err, record.ErrDamaged) {
		err = fmt.Errorf("the Secret %s/%s %w; delete it and run `fleet adopt`", kube.Namespace, stored.Name, err)
	}
	if err != nil {
		return nil, digest, err
	}
	return &decoded, sha256.Sum256(data), nil
}

// Save writes the Secrets whose part of the record has changed, the first one first. The Lease must be held.
func (s *Store) Save(ctx context.Context, c *kube.Client, r record.Record) error {
	parts := s.split(r)
	for _, number := range slices.Sorted(maps.Keys(parts)) {
		data, err := json.Marshal(parts[number])
		if err != nil {
			return err
		}
		digest := sha256.Sum256(data)
		if s.stored[number] == digest {
			continue
		}
		if delete(s.stored, number); number > 0 { // a write that fails may still have been made
			data = pack(data)
		}
		secret := applycorev1.Secret(nameOf(number), kube.Namespace).WithData(map[string][]byte{secretKey: data})
		if _, err := c.Typed().CoreV1().Secrets(kube.Namespace).Apply(ctx, secret, metav1.ApplyOptions{FieldManager: kube.Manager, Force: true}); err != nil {
			return fmt.Errorf("saving fleet's record: %w", err)
		}
		s.stored[number] = digest
	}
	return nil
}

// split returns the record of each Secret, and finds a place for each new entry that isn't empty.
func (s *Store) split(r record.Record) map[int]record.Record {
	if s.parts == nil {
		s.parts, s.stored = map[string]int{}, map[int][sha256.Size]byte{}
	}
	for _, key := range slices.Sorted(maps.Keys(r.Addons)) {
		if _, placed := s.parts[key]; !placed && !r.Addons[key].IsEmpty() {
			s.parts[key] = s.room()
		}
	}
	parts := map[int]record.Record{0: r.Part(nil)}
	elsewhere := map[string]int{}
	for key, number := range s.parts {
		if number > 0 {
			if elsewhere[key] = number; parts[number].Addons == nil {
				parts[number] = r.Part(nil)
			}
		}
		parts[number].Addons[key] = r.Addons[key]
	}
	first := r.Part(elsewhere)
	first.Addons = parts[0].Addons
	parts[0] = first
	return parts
}

// room returns the first part that isn't full, or else one of them in turn.
func (s *Store) room() int {
	counts := map[int]int{}
	for _, number := range s.parts {
		counts[number]++
	}
	for number := range maxParts + 1 {
		if number == 0 && counts[0] < inFirst || number > 0 && counts[number] < inEachPart {
			return number
		}
	}
	return 1 + len(s.parts)%maxParts
}

// Delete lets go of the cluster. The Lease must be held.
func (s *Store) Delete(ctx context.Context, c *kube.Client) error {
	numbers := slices.SortedFunc(maps.Keys(s.stored), func(a, b int) int { return cmp.Compare(b, a) }) // the first goes last, as it leads to the others
	for _, number := range numbers {
		if err := c.Typed().CoreV1().Secrets(kube.Namespace).Delete(ctx, nameOf(number), metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting fleet's record: %w", err)
		}
	}
	return nil
}

func pack(data []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(data) // to memory
	_ = writer.Close()
	return packed.Bytes()
}

// unpack returns nil for damaged data.
func unpack(packed []byte) []byte {
	const limit = 64 << 20
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(reader, limit))
	if err != nil {
		return nil
	}
	return data
}
