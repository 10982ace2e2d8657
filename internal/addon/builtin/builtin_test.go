package builtin

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/addon"
	"fleet/internal/addon/addontest"
	"fleet/internal/addon/certmanager"
	"fleet/internal/addon/coredns"
	"fleet/internal/charttest"
	"fleet/internal/check"
	"fleet/internal/plan"
	"fleet/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { os.Exit(sandboxtest.Main(m)) }

func TestDocsListEveryFinding(t *testing.T) {
	docs, err := os.ReadFile("../../../docs/checks.md")
	require.NoError(t, err)
	documented := map[string]plan.Severity{}
	for line := range strings.Lines(string(docs)) {
		if cells := strings.Split(line, " | "); len(cells) == 5 && strings.HasPrefix(line, "| `") {
			documented[strings.Trim(cells[0], "| `")] = plan.Severity(strings.TrimSuffix(cells[1], "s"))
		}
	}
	assert.Equal(t, check.Severities(List()...), documented)
}

func TestDefaultsHaveNoFindings(t *testing.T) {
	for a, versions := range map[addon.Addon][]string{coredns.Addon: {"1.45.2", "1.46.2"}, certmanager.Addon: {"v1.19.6", "v1.20.3", "v1.21.1"}} {
		name := a.Kind().Chart
		assert.Empty(t, addontest.StandIn(t, a).Release(t, "").Static())
		for _, version := range versions {
			t.Run(name+" "+version, func(t *testing.T) {
				assert.Empty(t, addontest.Load(t, a, charttest.Official(t, name, version)).Release(t, "").Static())
			})
		}
	}
}

func BenchmarkStatic(b *testing.B) {
	for a, settings := range map[addon.Addon]string{coredns.Addon: "", certmanager.Addon: "clusterIssuers: {own: {selfSigned: {}}}"} {
		b.Run(a.Kind().Chart, func(b *testing.B) {
			r := addontest.Official(b, a).Release(b, settings)
			for b.Loop() {
				r.Static()
			}
		})
	}
}
