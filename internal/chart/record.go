package chart

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"

	"helm.sh/helm/v3/pkg/release"
	corev1 "k8s.io/api/core/v1"

	"fleet/internal/memo"
)

// RecordLimit is the most that Helm can store of one revision: it goes into one Secret.
const RecordLimit = corev1.MaxSecretSize

const (
	// recordExtras is room for what an install adds to a record: its notes, times and status.
	recordExtras = 4 << 10
	// A part smaller than this costs more to compress than the estimate would gain.
	worthCompressing = 16 << 10
)

// compressedObjects spares each render the compressing of the CRDs, which all have in common.
var compressedObjects = memo.New[[sha256.Size]byte, int](256)

// RecordExcess is by how many bytes Helm's record of the release would pass RecordLimit, or 0.
func (r *Rendered) RecordExcess() int { return r.recordExcess() }

func (c *Chart) recordExcess(r *Rendered) int {
	// Compressing as Helm does takes longer than a render, so it is left for the few releases near the limit.
	if stored(c.recordCeiling(r)) <= RecordLimit {
		return 0
	}
	record := release.Release{Chart: c.loaded, Config: r.values, Manifest: r.Manifest}
	for _, hook := range r.Hooks {
		record.Hooks = append(record.Hooks, &release.Hook{Name: hook.Name, Kind: hook.Kind, Manifest: hook.Text})
	}
	return max(0, stored(compressedSize(encode(record), gzip.BestCompression))-RecordLimit)
}

// recordCeiling overestimates the compressed record, by compressing its parts apart and in haste.
func (c *Chart) recordCeiling(r *Rendered) int {
	size := c.compressed() + hastySize(encode(r.values))
	between := len(r.Manifest) // comments, and the lines that name each template
	for _, object := range r.Objects {
		between -= len(object.Text)
	}
	for _, object := range slices.Concat(r.Objects, r.Hooks) {
		if len(object.Text) < worthCompressing {
			size += 2 * len(object.Text) // JSON's escapes lengthen it
			continue
		}
		compressed, _ := compressedObjects.Get(object.Digest, func() (int, error) { return hastySize(encode(object.Text)), nil })
		size += compressed
	}
	return size + 2*between
}

func hastySize(data []byte) int {
	if len(data) < worthCompressing {
		return len(data)
	}
	return compressedSize(data, gzip.BestSpeed)
}

// stored is the size in Helm's Secret of a compressed record.
func stored(compressed int) int { return base64.StdEncoding.EncodedLen(compressed) + recordExtras }

func encode(part any) []byte {
	text, _ := json.Marshal(part) // a chart and its values came from YAML, and a render has encoded the values once
	return text
}

func compressedSize(data []byte, level int) int {
	// The level is one of gzip's own and the writes go to memory, so nothing here can fail.
	var compressed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&compressed, level)
	_, _ = writer.Write(data)
	_ = writer.Close()
	return compressed.Len()
}
