package adopt_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/release"

	"fleet/internal/addon"
	"fleet/internal/kube/helm"
	"fleet/internal/sandbox/sandboxtest"
)

func TestAReleaseRendersTheSameWithItsSuggestion(t *testing.T) {
	for _, test := range []struct {
		name   string
		kind   addon.Addon
		values string
	}{
		{"CoreDNS with no values", coreDNS, ""},
		{"CoreDNS renamed", coreDNS, `
nameOverride: names
k8sAppLabelOverride: names
replicaCount: 3
resources: {limits: {cpu: null}}
podAnnotations: {a: "yes", b: "1.10", c: "${{ vars.x }} $${{", d: "\n  two\n\tlines ", e: "# no comment", f: "0755", g: "12:30"}
zoneFiles: [{filename: corp.db, contents: "@ SOA a b 1 2 3 4 5\n  TXT c\n"}]`},
		{"cert-manager without CRDs", certManager, "maxConcurrentChallenges: 2000000"},
		{"cert-manager with installCRDs", certManager, "installCRDs: true"},
		{"cert-manager with both switches", certManager, "{installCRDs: false, crds: {enabled: true}}"},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := newCluster(t)
			onBothCharts(t, test.kind, func(t *testing.T, chartPath string) {
				as := helm.Release{Name: "theirs", Namespace: "default"}
				stored := install(t, c, as, chartPath, test.values)
				defer uninstall(t, c, as)
				found := existing(t, c, test.kind, true)
				assert.Equal(t, as, found.Release)
				assert.Equal(t, stored.Chart.Metadata.Version, paste(t, test.kind, found.Suggested).Helm.Version)
				want := stored.Manifest
				if test.values == "" { // at one replica, fleet's safer default stays
					want = strings.NewReplacer(`"maxUnavailable":1`, `"maxUnavailable":0`, "maxUnavailable: 1", "maxUnavailable: 0").Replace(want)
				}
				assert.Equal(t, want, render(t, test.kind, found.Suggested, chartPath).Manifest)
			})
		})
	}
}

func TestAReleasesSuggestionHidesWhatMayBeSecret(t *testing.T) {
	c, chartPath := newCluster(t), sandboxtest.Chart(t, "cert-manager")
	as := helm.Release{Name: "cert-manager", Namespace: "default"}
	stored := install(t, c, as, chartPath, `
extraEnv: [{name: API_TOKEN, value: canary-1}]
extraArgs: [--a=canary-2, --b=canary-3]
unknown: [{name: canary-4, value: canary-5}, {$exec: ["true"]}]`)
	found := existing(t, c, certManager, false)
	assert.NotContains(t, strings.ToLower(found.Suggested), "canary")
	assert.NotContains(t, found.Suggested, "$exec:")
	assert.Equal(t, 1, strings.Count(found.Suggested, "--show-values"))

	for name, value := range map[string]string{
		"EXTRA_ENV_API_TOKEN_VALUE": "canary-1", "EXTRA_ARGS": "--a=canary-2", "EXTRA_ARGS_2": "--b=canary-3", "UNKNOWN_NAME": "x", "UNKNOWN_VALUE": "x",
	} {
		t.Setenv("CERT_MANAGER_"+name, value)
	}
	assert.Equal(t, stored.Manifest, render(t, certManager, found.Suggested, chartPath).Manifest)

	t.Run("a failed upgrade's values aren't the current ones", func(t *testing.T) {
		stored.Version, stored.Info.Status, stored.Config = 2, release.StatusFailed, nil
		require.NoError(t, helm.Storage(c, as.Namespace).Create(stored))
		assert.Equal(t, found.Suggested, existing(t, c, certManager, false).Suggested)
	})
	t.Run("part of another chart is left alone", func(t *testing.T) {
		stored.Version, stored.Info.Status, stored.Chart.Metadata.Name = 3, release.StatusDeployed, "platform"
		require.NoError(t, helm.Storage(c, as.Namespace).Create(stored))
		assert.False(t, paste(t, certManager, existing(t, c, certManager, false).Suggested).Enabled)
	})
	t.Run("marks without a release are plain objects", func(t *testing.T) {
		stored.Version, stored.Info.Status = 4, release.StatusUninstalled
		require.NoError(t, helm.Storage(c, as.Namespace).Create(stored))
		assert.Zero(t, existing(t, c, certManager, false).Release)
	})
}
