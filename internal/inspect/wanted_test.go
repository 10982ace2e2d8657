package inspect

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"

	"fleet/internal/chart"
	"fleet/internal/config"
	"fleet/stacks/helmopts"
)

func digestWith(options helmopts.Options) string {
	options.Name, options.Namespace = "coredns", "kube-system"
	w := &Wanted{Addon: &config.Addon{Helm: options}, Chart: &chart.Chart{Digest: "sha256:00"}, Values: map[string]any{"replicaCount": 2.0, "a": nil}}
	digest := w.digest(options.Postrender)
	return hex.EncodeToString(digest[:])
}

// Clusters hold fingerprints of this digest. If it changes, a new fleet upgrades every release once.
func TestTheDigestStays(t *testing.T) {
	assert.Equal(t, "84c0f8cde22c984801a5ff299434959f1e333e83dba8fdf4d4af415ab4616881", digestWith(helmopts.Options{}))
}

func TestOnlyOptionsThatShapeARevisionCount(t *testing.T) {
	plain := digestWith(helmopts.Options{})
	assert.Equal(t, plain, digestWith(helmopts.Options{
		Chart: "/elsewhere/coredns", Timeout: 1, SkipAwait: new(true), ForceUpdate: new(false), MaxHistory: new(helmopts.DefaultMaxHistory),
	}))
	assert.NotEqual(t, plain, digestWith(helmopts.Options{Description: "why"}))
	assert.NotEqual(t, plain, digestWith(helmopts.Options{DisableCRDHooks: new(true)}))
	assert.NotEqual(t, plain, digestWith(helmopts.Options{Postrender: "kustomize.sh"}))
}
