package faults

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/plan"
	"fleet/internal/record"
)

// The files in testdata are what users have stored, so they are never made again. Fleet wrote them
// for fixtureSettings with the passphrase "fixture"; the checkpoint's source positions were taken out.
const fixtureSettings = `addons: {certManager: {issuerSecrets: {dns: {token: any}}, clusterIssuers: {own: {selfSigned: {}}}}}`

func fixture(t *testing.T, name string) string {
	text, err := os.ReadFile("testdata/" + name + ".json")
	require.NoError(t, err)
	return string(text)
}

func TestStoredFormatsLoseNoField(t *testing.T) {
	for name, into := range map[string]any{
		"record": &record.Record{}, "record-with-edits": &record.Record{},
		"note": &record.Notes{}, "note-with-edits": &record.Notes{}, "alerts": &record.Alerts{},
	} {
		require.NoError(t, json.Unmarshal([]byte(fixture(t, name)), into))
		again, err := json.Marshal(into)
		require.NoError(t, err)
		assert.JSONEq(t, fixture(t, name), string(again))
	}
}

func urnsIn(checkpoint string) (urns []string) {
	for _, found := range regexp.MustCompile(`"urn": ?"([^"]+)"`).FindAllStringSubmatch(checkpoint, -1) {
		urns = append(urns, found[1])
	}
	return slices.Sorted(slices.Values(urns))
}

func TestStoredFormatsStillOpen(t *testing.T) {
	t.Parallel()
	s := newScene(t, fleettest.StandIns)
	s.Configure(fixtureSettings)
	s.Env = []string{"PULUMI_CONFIG_PASSPHRASE=fixture"}
	checkpoint := regexp.MustCompile(`"clusterIdentifier":"[^"]+"`).ReplaceAllString(fixture(t, "checkpoint"),
		`"clusterIdentifier":"`+string(s.a.Get(fleettest.Ref("Namespace", "", "kube-system")).GetUID())+`"`)
	record := fleettest.Ref("Secret", "fleet-system", "fleet")
	s.a.Create("{apiVersion: v1, kind: Namespace, metadata: {name: fleet-system}}")
	s.a.Create("{apiVersion: v1, kind: Secret, metadata: {name: fleet, namespace: fleet-system}}")
	store := func(text string) {
		s.a.Edit(record, "{data: {record: "+base64.StdEncoding.EncodeToString([]byte(text))+"}}")
	}

	t.Log("newer ones are refused")
	store(strings.Replace(fixture(t, "record"), `"format": 1`, `"format": 99`, 1))
	s.requireRefused("a newer fleet wrote; upgrade fleet")
	store(fixture(t, "record"))
	s.WriteFile(checkpointFile, strings.Replace(checkpoint, `"version":3`, `"version":99`, 1))
	s.requireRefused("a newer Pulumi wrote it; upgrade fleet")

	s.WriteFile(checkpointFile, checkpoint)
	assert.Equal(t, "1.46.2-standin", s.JSON(0, "outputs").Addon("a", "coredns").Status.Version)
	assert.Contains(t, s.JSON(0, "up").Requires("a changed").Addon("a", "coredns").Reason, "uninstalled by hand", "the record knows the release")
	assert.Equal(t, urnsIn(checkpoint), urnsIn(s.ReadFile(checkpointFile)))

	rebuilt := s.elsewhere()
	rebuilt.JSON(0, "up").Requires("a changed")
	assert.Equal(t, urnsIn(checkpoint), urnsIn(rebuilt.ReadFile(checkpointFile)))
}

// testdata/format1 has all that the first release of fleet left in a cluster after two runs and a hold.
func TestTheFirstReleasesClusterOpensWhole(t *testing.T) {
	t.Parallel()
	s := newScene(t, fleettest.StandIns) // only for the disabled add-on: the release has a chart of its own
	require.NoError(t, os.CopyFS(s.Dir, os.DirFS("testdata/format1")))
	s.Env = []string{"TOKEN=a-fixture"}
	s.Configure(dnsOnly("helmOptions: {chart: chart}, podAnnotations: {token: {$env: TOKEN}}, podLabels: {round: two}"))
	s.a.CreateAs("fleet", s.ReadFile("objects.yaml"))

	holds := s.JSON(0, "status").Cluster("a").Holds
	require.Len(t, holds, 1)
	assert.Equal(t, record.Hold{Addon: "coredns", Reason: "an incident (fixture)"}, holds[0])
	s.JSON(0, "unhold", "-c", "a")

	assert.Equal(t, plan.UpdateState, s.JSON(0, "up").Addon("a", "coredns").Action, "only the stack is missing")
	s.JSON(0, "up").Requires("a unchanged")
	history := s.JSON(0, "history", "a").Addon("a", "coredns").History
	require.Len(t, history, 2, "there is no new revision")
	for _, event := range history {
		require.NotNil(t, event.Audit)
		assert.Equal(t, "fixture", event.Audit.By)
	}

	s.JSON(0, "rollback", "-c", "a", "--run", history[1].Run).Requires("a changed")
	assert.Equal(t, "one", s.a.Field(fleettest.Ref("ConfigMap", "kube-system", "stored"), "data", "round"))
}

// testdata/format2 has the data of the two Secrets of a record with three add-ons.
func TestARecordInPartsOpensWhole(t *testing.T) {
	t.Parallel()
	a := fleettest.New(t, fleettest.StandIns, "a").Clusters["a"]
	a.Create("{apiVersion: v1, kind: Namespace, metadata: {name: fleet-system}}")
	stored := map[string]json.RawMessage{}
	for _, name := range []string{"fleet", "fleet.1"} {
		data, err := os.ReadFile("testdata/format2/" + name)
		require.NoError(t, err)
		a.Create("{apiVersion: v1, kind: Secret, metadata: {name: " + name + ", namespace: fleet-system}, data: {record: " + base64.StdEncoding.EncodeToString(data) + "}}")
		var text io.Reader = bytes.NewReader(data)
		if name != "fleet" {
			text, err = gzip.NewReader(text)
			require.NoError(t, err)
		}
		require.NoError(t, json.NewDecoder(text).Decode(&struct{ Addons *map[string]json.RawMessage }{&stored}))
	}
	require.Len(t, stored, 3)
	for key, entry := range stored {
		opened, err := json.Marshal(a.Record().Addons[key])
		require.NoError(t, err)
		assert.JSONEq(t, string(entry), string(opened))
	}
}
