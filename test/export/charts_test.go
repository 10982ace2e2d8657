package export_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/manifest"
)

const otherCharts = `
name: ` + project + `
addons:
  coredns: {enabled: false}
  certManager: {enabled: false}
  app:
    needs: [operator]
    helmOptions:
      chart: own/raw
      values: {manifests: {g: {apiVersion: example.com/v1, kind: Gadget, metadata: {name: g}}}}
    objects:
      login: {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {pin: {$env: PIN}}}
      same: {apiVersion: v1, kind: ConfigMap, metadata: {name: same}, data: {of: app}}
      w: {apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {size: 2}}
  operator:
    helmOptions: {chart: own/operator}
    objects:
      login: {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {pin: {$env: PIN}}}
      same: {apiVersion: v1, kind: ConfigMap, metadata: {name: same}, data: {of: operator}}
`

func TestAnExportOfOtherCharts(t *testing.T) {
	t.Parallel()
	for scene, installed := range map[string]bool{"from nothing": false, "over fleet's stack": true} {
		t.Run(scene, func(t *testing.T) {
			p := fleettest.New(t, fleettest.StandIns, name)
			cluster := p.Clusters[name]
			require.NoError(t, os.CopyFS(p.Path("own"), os.DirFS(filepath.Join(fleettest.Root(), "test", "charts", "testdata"))))
			p.Configure(otherCharts)
			uids := func() (all []any) {
				for _, ref := range []manifest.Ref{
					fleettest.Ref("Secret", "app", "login"), fleettest.Ref("Secret", "operator", "login"),
					fleettest.Ref("ConfigMap", "app", "same"), fleettest.Ref("ConfigMap", "operator", "same"),
					{APIVersion: "example.com/v1", Kind: "Widget", Namespace: "app", Name: "w"},
					{APIVersion: "example.com/v1", Kind: "Gadget", Namespace: "app", Name: "g"},
				} {
					live := cluster.Get(ref)
					require.NotNil(t, live, ref)
					all = append(all, live.GetUID())
				}
				return all
			}
			var before []any
			if installed {
				p.Env = []string{"PIN=" + secrets["env-PIN"]}
				p.Text(0, "up")
				p.Env, before = nil, uids()
			}

			s := exported(p)
			s.up()
			if after := uids(); installed {
				assert.Equal(t, before, after, "nothing is made anew")
			}
			assert.Equal(t, "operator", cluster.Field(fleettest.Ref("ConfigMap", "operator", "same"), "data", "of"))
			assertHidden(t, p.ReadFile(checkpointFile)+p.ReadFile("export/"+name+"/Pulumi.yaml"), secrets["env-PIN"])
			assert.NotRegexp(t, `\d+ (created|updated|deleted|replaced)`, s.up())
		})
	}
}
