package inspect

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/release"
	helmtime "helm.sh/helm/v3/pkg/time"

	"fleet/internal/kube"
	"fleet/internal/manifest"
)

func TestAnInstallAfterFleetsLastRevisionIsSomebodyElses(t *testing.T) {
	noon := time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		name      string
		noted     kube.Applied
		installed time.Duration
		continues bool
	}{
		{"an upgrade by hand", kube.Applied{Deployed: noon}, -time.Minute, true},
		{"an install since", kube.Applied{Deployed: noon}, time.Millisecond, false},
		{"an adopted one, whose time is rounded", kube.Applied{Deployed: noon, Adopted: true}, time.Second / 2, true},
		{"an intent alone", kube.Applied{}, -time.Minute, false},
	} {
		stored := &release.Release{Info: &release.Info{FirstDeployed: helmtime.Time{Time: noon.Add(c.installed)}}}
		assert.Equal(t, c.continues, continues(&kube.Entry{Revisions: []*kube.Applied{&c.noted}}, stored), c.name)
	}
}

func TestOnlyTheHooksThatRunCanBeInTheWay(t *testing.T) {
	hooks, err := manifest.Parse(`{apiVersion: v1, kind: Pod, metadata: {name: both, annotations: {helm.sh/hook: "post-install, Pre-Upgrade"}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: test, annotations: {helm.sh/hook: test-success}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: last, annotations: {helm.sh/hook: pre-delete}}}`)
	require.NoError(t, err)
	assert.Equal(t, hooks[:1], running(hooks, "install"))
	assert.Equal(t, hooks[:1], running(hooks, "upgrade"))
	assert.Equal(t, hooks[2:], running(hooks, "delete"))
	assert.Empty(t, running(hooks, "rollback"))
}
