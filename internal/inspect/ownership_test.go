package inspect

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/release"
	helmtime "helm.sh/helm/v3/pkg/time"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/record"
)

func TestAnInstallAfterFleetsLastRevisionIsSomebodyElses(t *testing.T) {
	noon := time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		name      string
		noted     record.Revision
		installed time.Duration
		continues bool
	}{
		{"an upgrade by hand", record.Revision{Deployed: noon}, -time.Minute, true},
		{"an install since", record.Revision{Deployed: noon}, time.Millisecond, false},
		{"an adopted one, whose time is rounded", record.Revision{Deployed: noon, Adopted: true}, time.Second / 2, true},
		{"an intent alone", record.Revision{}, -time.Minute, false},
	} {
		stored := &release.Release{Info: &release.Info{FirstDeployed: helmtime.Time{Time: noon.Add(c.installed)}}}
		assert.Equal(t, c.continues, continues(record.Entry{Revisions: []record.Revision{c.noted}}, stored), c.name)
	}
}

func TestOnlyTheHooksThatRunCanBeInTheWay(t *testing.T) {
	hooks, err := manifest.Parse(`{apiVersion: v1, kind: Pod, metadata: {name: both, annotations: {helm.sh/hook: "post-install, Pre-Upgrade"}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: test, annotations: {helm.sh/hook: test-success}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: last, annotations: {helm.sh/hook: pre-delete}}}`)
	require.NoError(t, err)
	assert.Equal(t, hooks[:1], hooks.Running("install"))
	assert.Equal(t, hooks[:1], hooks.Running("upgrade"))
	assert.Equal(t, hooks[2:], hooks.Running("delete"))
	assert.Empty(t, hooks.Running("rollback"))
}

func TestTheRecordSaysWhatIsFleets(t *testing.T) {
	older := []record.Revision{{}}
	added := &Release{Found: plan.Found{Entry: record.Entry{Revisions: older}}}
	added.own("other", "")
	migrated := added.Entry
	for _, c := range []struct {
		name, writer string
		entry        record.Entry
		owns         bool
	}{
		{"nothing recorded", kube.Manager, record.Entry{}, false},
		{"the very object", "", record.Entry{Live: record.Live{Owned: map[string]string{"key": "uid"}}}, true},
		{"somebody's under its name", "helm", record.Entry{Live: record.Live{Owned: map[string]string{"key": "earlier"}}}, false},
		{"made again by a repair", kube.Manager, record.Entry{Live: record.Live{Owned: map[string]string{"key": "earlier"}}}, true},
		{"intended and made", kube.Manager, record.Entry{Live: record.Live{Owned: map[string]string{"key": ""}}}, true},
		{"intended, and made by somebody", "helm", record.Entry{Live: record.Live{Owned: map[string]string{"key": ""}}}, false},
		{"never intended", kube.Manager, record.Entry{Revisions: older, Live: record.Live{Owned: map[string]string{"other": ""}}}, false},
		{"an older record's stamp", "", record.Entry{Live: record.Live{CRDs: map[string]string{"name": "uid/1/digest"}}}, true},
		{"an older record's stamp of another", "helm", record.Entry{Destroyed: true, Live: record.Live{CRDs: map[string]string{"name": "earlier/1/digest"}}}, false},
		{"an older fleet's atomic uninstall", kube.Manager, record.Entry{Rejected: &record.Rejection{}}, true},
		{"an older record that has been added to", kube.Manager, migrated, true},
		{"somebody's, beside an older record", "helm", migrated, false},
	} {
		live := &metav1.ObjectMeta{Name: "name", UID: "uid", ManagedFields: []metav1.ManagedFieldsEntry{{Manager: c.writer}}}
		assert.Equal(t, c.owns, (&Release{Found: plan.Found{Entry: c.entry}}).recordOwns("key", live), c.name)
	}
}
