package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// spelledOn lists every add-on's settings as name=hash.
func spelledOn(t *testing.T, c *Cluster) []string {
	t.Helper()
	var all []string
	for _, a := range c.Addons {
		release, objects := valuesOf(t, a).Spelled()
		for _, s := range slices.Concat(release, objects) {
			all = append(all, s.Name+"="+s.Hash)
		}
	}
	return all
}

func settingNames(settings []Setting) (all []string) {
	for _, s := range settings {
		all = append(all, s.Name)
	}
	return all
}

func TestSpelledDiffersOnlyWhereTheFileDoes(t *testing.T) {
	dns := func(settings string) string { return "addons: {coredns: {" + settings + "}}" }
	raw := func(settings string) string { return dns("helmOptions: {values: {" + settings + "}}") }
	certs := func(settings string) string { return "addons: {certManager: {" + settings + "}}" }
	for name, test := range map[string]struct {
		// all is the fleet's layer, and a and b are two clusters' own.
		all, a, b string
		// want names the settings that b has and a lacks.
		want []string
	}{
		"a value":                 {b: dns("image: {tag: x}"), want: []string{"image.tag"}},
		"its type":                {a: raw("x: 1"), b: raw(`x: "1"`), want: []string{"x"}},
		"a null":                  {a: raw("x: 1"), b: raw("x: null"), want: []string{"x"}},
		"another layer and order": {all: dns("podLabels: {k: v, l: w}"), b: raw("podLabels: {l: w, k: v}")},
		"a shadowed value":        {all: dns(`image: {tag: "${{ vars.t }}"}`), a: "vars: {t: x}, " + dns("image: {tag: z}"), b: "vars: {t: w}, " + dns("image: {tag: z}")},
		"the cluster's name":      {all: dns(`podLabels: {c: "${{ cluster.name }}", "k-${{ cluster.name }}": v}`)},
		"a renamed value":         {all: dns(`rbac: {name: "${{ cluster.name }}"}, image: {pullSecrets: ["${{ cluster.name }}"]}`)},
		"a var":                   {all: dns(`image: {tag: "${{ vars.t }}"}`), a: "vars: {t: good}", b: "vars: {t: bad}", want: []string{"image.tag vars.t"}},
		"a label within text":     {all: dns(`image: {tag: "v${{ labels.t }}"}`), a: "labels: {t: good}", b: "labels: {t: bad}", want: []string{"image.tag labels.t"}},
		"a var of a var": {all: `vars: {t: "${{ cluster.name }}-${{ vars.u }}"}` + "\n" + dns(`image: {tag: "${{ vars.t }}"}`),
			a: "vars: {u: good}", b: "vars: {u: bad}", want: []string{"image.tag vars.u"}},
		"a var in a key": {all: raw(`m: {"${{ vars.k }}": {x: 1}}`), a: "vars: {k: one}", b: "vars: {k: two}", want: []string{`m["${{ vars.k }}"] vars.k`}},
		"part of a var":  {all: raw(`m: "${{ vars.m }}"`), a: "vars: {m: {k: 1, l: 1}}", b: "vars: {m: {k: 1, l: 2}}", want: []string{"m.l vars.m"}},
		"a var's list": {all: dns(`upstreams: "${{ vars.u }}"`), a: "vars: {u: [1.1.1.1]}", b: "vars: {u: [1.1.1.1, 8.8.8.8]}",
			want: []string{"upstreams vars.u", "upstreams[] vars.u"}},
		"an appended item":   {all: raw("l: [p]"), b: raw("l: {$append: [q]}"), want: []string{"l", "l[]"}},
		"a reordering":       {a: raw("l: [p, q]"), b: raw("l: [q, p]"), want: []string{"l"}},
		"the chart's list":   {a: raw("l: [p]"), b: raw("l: {$append: [p]}"), want: []string{"l"}},
		"the same secret":    {a: raw("s: {$env: A}"), b: raw("s: {$env: A}")},
		"another secret":     {a: raw("s: {$env: A}"), b: raw("s: {$env: B}"), want: []string{"s", "s {$env: B}"}},
		"a cluster's secret": {all: raw(`s: {$env: "T_${{ cluster.name }}"}`), want: []string{"s {$env: T_b}"}},
		"an issuer": {all: certs("clusterIssuers: {ca: {ca: {secretName: root}}}"), b: certs("clusterIssuers: {ca: {ca: {secretName: typo}}}"),
			want: []string{"ClusterIssuer/ca spec.ca.secretName"}},
		"a cluster's issuer": {all: certs(`clusterIssuers: {"${{ cluster.name }}": {ca: {secretName: "${{ cluster.name }}"}}}`)},
		"an issuer left out": {all: certs("clusterIssuers: {ca: {selfSigned: {}}}"), b: certs("clusterIssuers: {ca: null}")},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := load(t, fmt.Sprintf("%s\nclusters:\n- {name: a, context: a, %s}\n- {name: b, context: b, %s}\n", test.all, test.a, test.b))
			a := spelledOn(t, fleet.Clusters[0])
			var got []string
			for _, setting := range spelledOn(t, fleet.Clusters[1]) {
				if !slices.Contains(a, setting) {
					got = append(got, setting[:strings.LastIndexByte(setting, '=')])
				}
			}
			assert.Equal(t, test.want, got)
		})
	}
}

func TestSpelledSecretsAreAlikeOnEveryMachine(t *testing.T) {
	var seen [][]string
	for _, before := range []string{"", "# a comment\nvars: {x: {$env: FIRST}}\n"} {
		t.Setenv("HOME", t.TempDir())
		fleet := loadFiles(t, files{"fleet.yaml": header + before + "include: eu/a.yaml\n", "eu/a.yaml": `clusters:
- name: a
  context: a
  addons:
    certManager:
      extraEnv: [{name: A, value: {$file: ~/a}}, {name: B, value: {$exec: [get, b]}}]
      issuerSecrets: {dns: {token: {$file: token}}}
`})
		seen = append(seen, spelledOn(t, fleet.Clusters[0]))
		release, objects := valuesOf(t, certManager(fleet.Clusters[0])).Spelled()
		require.Equal(t, []string{"crds.enabled", "crds.keep", "extraEnv", "extraEnv[]", "extraEnv[]",
			"extraEnv[].value {$exec: [get, b]} in eu", "extraEnv[].value {$file: ~/a}"}, settingNames(release))
		assert.Equal(t, []string{"extraEnv"}, release[5].Path)
		assert.Equal(t, []string{"get", "b"}, release[5].Secret.Exec)
		assert.Empty(t, release[5].Hash)
		assert.Contains(t, settingNames(objects), "Secret/dns stringData.token {$file: token} in eu")
	}
	assert.Equal(t, seen[0], seen[1])
}

func TestSpelledHashesTheLargestSubtreeWhole(t *testing.T) {
	var many strings.Builder
	for i := range 2 * maxSettings {
		fmt.Fprintf(&many, "k%d: v, ", i)
	}
	for raw, want := range map[string][]string{
		"big: {below: {" + many.String() + "s: {$env: S}}}": {"big.below", "big.below.s {$env: S}", "image.tag", "replicaCount"},
		many.String() + "s: {$env: S}":                      {"(all)", "s {$env: S}"},
	} {
		fleet := load(t, oneCluster+"addons: {coredns: {image: {tag: x}, helmOptions: {values: {"+raw+"}}}}")
		release, _ := valuesOf(t, coreDNS(fleet.Clusters[0])).Spelled()
		assert.Equal(t, want, settingNames(release))
	}
}

func BenchmarkSpelled(b *testing.B) {
	fleet := load(b, oneCluster+`vars: {tag: x}
addons: {coredns: {image: {tag: "${{ vars.tag }}"}, podLabels: {c: "${{ cluster.name }}"}, upstreams: [1.1.1.1], resources: {limits: {cpu: 1, memory: 1Gi}}}}`)
	v := valuesOf(b, coreDNS(fleet.Clusters[0]))
	for b.Loop() {
		v.Spelled()
	}
}
