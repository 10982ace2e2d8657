package charts

import (
	"crypto/rand"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/kube"
	"fleet/internal/record"
	"fleet/internal/record/store"
)

// longHistory is an entry at all of its limits, of a chart with 400 settings and 300 objects.
func longHistory(key string) (entry record.Entry) {
	hash := func(length int) string { return strings.ToLower(rand.Text()[:length]) }
	var settings record.Edits
	for i := range 400 {
		settings = append(settings, record.NewEdit(key, fmt.Sprintf("prometheus.prometheusSpec.%s.setting%d", hash(4), i), hash(12)))
	}
	audit := record.Audit{By: "ci@runner-17", At: time.Unix(1e9, 0).UTC(), Commit: hash(26), RunURL: "https://ci.example.com/acme/platform/runs/" + hash(10), ChartDigest: hash(26) + hash(26)}
	for number := range 30 {
		entry = entry.Intend(record.Revision{
			Status: record.ReleaseStatus{Name: key, Namespace: key, Chart: key, Revision: number + 1}, UID: hash(26), Fingerprint: hash(26), Manifest: hash(26),
			Settings: settings, Edits: settings, Change: hash(26), Run: hash(20), Audit: audit, Verified: number == 0,
		}).Repaired(record.Event{Revision: number, Audit: &audit})
	}
	entry.Owned = map[string]string{}
	for range 300 {
		entry.Owned[hash(16)] = hash(26)
	}
	return entry
}

func TestTheRecordHoldsAHundredAddonsWithTheirHistory(t *testing.T) {
	p := oneCluster(t)
	client, err := kube.New(p.proxy.Config)
	require.NoError(t, err)
	require.NoError(t, client.EnsureNamespace(t.Context(), kube.Namespace))
	whole := record.New("test", "a")
	for i := range 100 {
		whole.Addons[fmt.Sprint("addon", i)] = longHistory(fmt.Sprint("addon", i))
	}
	require.NoError(t, new(store.Store).Save(t.Context(), client, whole))

	var records store.Store
	loaded, err := records.Load(t.Context(), client)
	require.NoError(t, err)
	require.True(t, reflect.DeepEqual(whole.Addons, loaded.Addons))
	p.proxy.Requests()
	require.NoError(t, records.Save(t.Context(), client, loaded.With("addon77", longHistory("addon77"))))
	assert.Len(t, p.proxy.Writes(), 1, "an entry is saved in one write")

	// What a deleted record has left is no part of the next one.
	p.Delete(fleettest.Ref("Secret", kube.Namespace, "fleet"))
	next := record.New("test", "a").With("x", longHistory("x")).With("y", longHistory("y")).With("z", longHistory("z"))
	require.NoError(t, new(store.Store).Save(t.Context(), client, next))
	assert.Len(t, p.Record().Addons, 3)
}
