package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"fleet/internal/values"
)

const (
	header     = "apiVersion: fleet/v1\nname: acme\n"
	oneCluster = "clusters: [{name: a, context: a}]\n"
)

type files map[string]string

// enter writes the files into a new directory, and makes it the working one.
func enter(t testing.TB, all files) string {
	t.Helper()
	dir := t.TempDir()
	t.Chdir(dir)
	for name, text := range all {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
	return dir
}

func loadFiles(t testing.TB, all files) *Fleet {
	t.Helper()
	enter(t, all)
	fleet, err := Load("fleet.yaml", kinds)
	require.NoError(t, err)
	return fleet
}

// load reads a fleet.yaml that has body after its first two lines.
func load(t testing.TB, body string) *Fleet {
	t.Helper()
	return loadFiles(t, files{"fleet.yaml": header + body})
}

func refusal(t testing.TB, all files) Problems {
	t.Helper()
	enter(t, all)
	_, err := Load("fleet.yaml", kinds)
	var problems Problems
	require.ErrorAs(t, err, &problems)
	return problems
}

func coreDNS(c *Cluster) *Addon     { return c.Addons[0] }
func certManager(c *Cluster) *Addon { return c.Addons[1] }

func valuesOf(t testing.TB, a *Addon) *Values {
	t.Helper()
	v, err := a.Values(values.Chart{Version: a.Kind.Version})
	require.NoError(t, err)
	return v
}

func masked(t testing.TB, a *Addon) map[string]any {
	t.Helper()
	chartValues, _ := valuesOf(t, a).Masked()
	return chartValues
}

func names(clusters []*Cluster) []string {
	var all []string
	for _, c := range clusters {
		all = append(all, c.Name)
	}
	return all
}

func TestTheSmallestFile(t *testing.T) {
	fleet := load(t, oneCluster)
	assert.Equal(t, "acme", fleet.Name)
	assert.True(t, filepath.IsAbs(fleet.Dir))
	require.Len(t, fleet.Clusters, 1)
	c := fleet.Clusters[0]
	assert.Equal(t, Connection{Context: "a"}, c.Connection)
	assert.Equal(t, []*Environment{{MaxInFlight: 8, Waves: []*Wave{c.Wave}}}, fleet.Environments)
	for i, a := range c.Addons {
		kind := kinds[i]
		assert.True(t, a.Enabled)
		assert.False(t, a.VersionNamed)
		assert.Equal(t, []string{kind.Release, kind.Namespace, kind.Chart, kind.Repo, kind.Version},
			[]string{a.Helm.Name, a.Helm.Namespace, a.Helm.Chart, a.Helm.RepositoryOpts.Repo, a.Helm.Version})
	}
	assert.EqualValues(t, 2, masked(t, coreDNS(c))["replicaCount"])
}

func TestFilesAsPeopleWriteThem(t *testing.T) {
	const plain = header + `addons:
  coredns:
    image: {tag: "1.10"}
    isClusterService: true
    podAnnotations:
      note: |
        café
    helmOptions: {version: "1.20"}
clusters:
  - {name: "007", context: a, labels: {canary: "true", "on": "no"}}
`
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(plain)
		require.NoError(t, err)
		return text
	}
	for name, text := range map[string]string{
		"plain":            plain,
		"BOM":              "\uFEFF" + plain,
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"CRLF":             strings.ReplaceAll(plain, "\n", "\r\n"),
		"document markers": "# ours\n---\n" + plain + "---\n# the end\n",
		"unquoted":         strings.ReplaceAll(plain, `"`, ""),
		"YAML 1.1 boolean": strings.Replace(plain, "Service: true", "Service: yes", 1),
		"empty sections": strings.Replace(plain, "addons:\n  coredns:\n", "addons:\n  certManager:\n  coredns:\n    service:\n    drift:\n", 1) +
			"state:\nvars:\ninclude:\nenvironments:\noverrides:\nrollout:\n",
		"anchors": header + `x-image: &image {tag: 1.10}
x-dns: &dns {image: *image, isClusterService: false, podAnnotations: {note: "café\n"}}
addons:
  coredns:
    isClusterService: true
    <<: [*dns, {image: {tag: other}, helmOptions: {version: 1.20}}]
clusters: [{name: 007, context: a, labels: {canary: true, on: no}}]`,
		"JSON": "{\n\t" + `"apiVersion":"fleet/v1","name":"acme","addons":{"coredns":{"image":{"tag":"1.10"},"isClusterService":true,
			"podAnnotations":{"note":"caf\u00e9\n"},"helmOptions":{"version":"1.20"}}},
			"clusters":[{"name":"007","context":"a","labels":{"canary":"true","on":"no"}}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			c := loadFiles(t, files{"fleet.yaml": text}).Clusters[0]
			assert.Equal(t, "007", c.Name)
			assert.Equal(t, map[string]string{"canary": "true", "on": "no"}, c.Labels)
			assert.Equal(t, "1.20", coreDNS(c).Helm.Version)
			assert.Equal(t, map[string]any{
				"replicaCount": 2.0, "isClusterService": true,
				"image": map[string]any{"tag": "1.10"}, "podAnnotations": map[string]any{"note": "café\n"},
			}, masked(t, coreDNS(c)))
		})
	}
}

func TestInclude(t *testing.T) {
	dir := enter(t, files{
		"repo/fleet.yaml": header + `include: ["regions/**/*.yaml", regions/us.yaml, "*.yaml"]
overrides: [{selector: env=prod, addons: {coredns: {replicaCount: 3}}}]
clusters: [{name: own, env: prod, context: own}]`,
		"repo/regions/eu/west.yaml": `apiVersion: fleet/v1
include: ../../fleet.yaml
clusters:
  - {name: eu, env: prod, context: eu, kubeconfig: config, addons: {coredns: {helmOptions: {valueYamlFiles: [dns.yml]}}}}`,
		"repo/regions/eu/dns.yml":    "priorityClassName: high",
		"repo/regions/.#locked.yaml": "an editor's lock",
		"repo/regions/empty.yaml":    "# nothing yet",
		"repo/regions/us.yaml": `environments: {prod: }
overrides: [{selector: name=us, addons: {coredns: {replicaCount: 4}}}]
clusters: [{name: us, env: prod, context: us}]`,
	})
	fleet, err := Load("repo/fleet.yaml", kinds)
	require.NoError(t, err)
	require.Equal(t, []string{"own", "eu", "us"}, names(fleet.Clusters), "each file is read once")
	eu, us := fleet.Clusters[1], fleet.Clusters[2]
	assert.Equal(t, filepath.Join(dir, "repo/regions/eu/config"), eu.Connection.Kubeconfig)
	assert.Equal(t, "repo/regions/eu/dns.yml:1", valuesOf(t, coreDNS(eu)).Source("priorityClassName"))
	assert.EqualValues(t, 4, masked(t, coreDNS(us))["replicaCount"], "an included override follows the naming file's")
}

func TestALocalBackendIsRelativeToTheFile(t *testing.T) {
	fleet := load(t, "state: {backend: 'file://./state?no_tmp_dir=true'}")
	assert.Equal(t, "file://"+fleet.Dir+"/state?no_tmp_dir=true", fleet.State.Backend)
}

func TestChartSources(t *testing.T) {
	pinned, official := kinds[0].Version, kinds[0].Repo
	const mirror = "repositoryOpts: {repo: 'https://mirror.example.com'}"
	for _, test := range []struct {
		options, chart, repo, version string
		local, named                  bool
	}{
		{"version: 1.45.2", "coredns", official, "1.45.2", false, true},
		{"chart: coredns", "coredns", official, pinned, false, false},
		{mirror, "coredns", "https://mirror.example.com", pinned, false, false},
		{"chart: dns, " + mirror, "dns", "https://mirror.example.com", pinned, false, false},
		{"chart: 'oci://example.com:5000/coredns', " + mirror, "oci://example.com:5000/coredns", "", pinned, false, false},
		{"chart: 'oci://example.com/coredns:1.2.3'", "oci://example.com/coredns:1.2.3", "", "", false, true},
		{"chart: 'https://example.com/dns.tgz'", "https://example.com/dns.tgz", "", "", false, true},
		{"chart: ./coredns, " + mirror, "coredns", "", "", true, true},
		{"chart: charts/dns", "charts/dns", "", "", true, true},
		{"chart: dns.tgz", "dns.tgz", "", "", true, true},
	} {
		fleet := loadFiles(t, files{
			"fleet.yaml":         header + oneCluster + "addons: {coredns: {helmOptions: {" + test.options + "}}}",
			"coredns/Chart.yaml": "", "charts/dns/Chart.yaml": "",
		})
		if test.local {
			test.chart = filepath.Join(fleet.Dir, test.chart)
		}
		a := coreDNS(fleet.Clusters[0])
		assert.Equal(t, []any{test.chart, test.repo, test.version, test.local, test.named},
			[]any{a.Helm.Chart, a.Helm.RepositoryOpts.Repo, a.Helm.Version, a.LocalChart, a.VersionNamed}, test.options)
	}
}

func TestPoliciesMergeAcrossLayers(t *testing.T) {
	fleet := load(t, `unreachable: warn
addons:
  coredns:
    allow: [one]
    drift: {mode: warn, ignore: [spec.replicas]}
    probe: {names: [example.com]}
    helmOptions:
      version: 1.45.2
      timeout: 90
      postrender: bin/patch
      values: {a: 1}
      repositoryOpts: {username: me, password: {$env: PASSWORD}, caFile: ca.pem}
  certManager: {enabled: false, probe: {issue: true}, helmOptions: {postrender: kustomize}}
clusters:
  - {name: a, context: a}
  - name: b
    context: b
    unreachable: fail
    addons:
      certManager: {enabled: true}
      coredns:
        allow: {$append: [two]}
        drift: {ignore: {$append: [{kind: Service}]}}
        helmOptions: {version: null}
`)
	a, b := fleet.Clusters[0], fleet.Clusters[1]
	assert.Equal(t, []bool{true, false}, []bool{a.WarnUnreachable, b.WarnUnreachable})
	assert.Equal(t, []bool{false, true}, []bool{certManager(a).Enabled, certManager(b).Enabled})
	assert.True(t, certManager(b).Probe.Issue)
	assert.Equal(t, "kustomize", certManager(b).Helm.Postrender)

	dns := coreDNS(b)
	assert.Equal(t, []string{"one", "two"}, dns.Allow)
	assert.Equal(t, "fleet.yaml:24", dns.AllowOrigins[1].String())
	assert.Equal(t, Drift{Warn: true, Ignore: []IgnoreRule{{Path: "spec.replicas"}, {Kind: "Service"}}}, dns.Drift)
	assert.Equal(t, []string{"example.com"}, dns.Probe.Names)
	assert.False(t, dns.VersionNamed)
	assert.Equal(t, "1m30s", dns.Helm.WaitLimit().String())
	assert.Equal(t, filepath.Join(fleet.Dir, "bin/patch"), dns.Helm.Postrender)
	assert.Equal(t, filepath.Join(fleet.Dir, "ca.pem"), dns.Helm.RepositoryOpts.CAFile)
	assert.Equal(t, "{$env: PASSWORD}", dns.RepoPassword.String())
	assert.Empty(t, dns.Helm.RepositoryOpts.Password)
	assert.Empty(t, dns.Helm.Values)
}

func TestConnections(t *testing.T) {
	fleet := load(t, `vars: {domain: example.com}
environments: {prod: {production: true}}
x-login: &login
  serviceAccount:
    masterUrl: https://${{ cluster.name }}.${{ vars.domain }}
    token: {$exec: [vault, read, "secret/${{ cluster.name }}"]}
clusters:
  - {name: a, env: prod, authentication: *login, skipValidation: true}
  - {name: b, env: prod, authentication: *login}
  - name: c
    env: prod
    authentication:
      oidc: {masterUrl: {$env: URL}, identityProviderUrl: "http://127.0.0.1:1", clientId: 123, clientSecret: s, scopes: [groups]}
  - name: d
    env: prod
    authentication: {delegateSelectors: [edge]}
    usageScopes:
      - {application: cert-manager, environmentFilterType: PRODUCTION_ENVIRONMENTS}
      - {application: coredns, environmentFilterType: NON_PRODUCTION_ENVIRONMENTS}
  - {name: e, env: prod, context: "${{ cluster.env }}-e", usageScopes: [{environment: prod}]}
`)
	a, b, c, d, e := fleet.Clusters[0], fleet.Clusters[1], fleet.Clusters[2], fleet.Clusters[3], fleet.Clusters[4]
	assert.True(t, a.Connection.SkipValidation)
	address, _ := b.Connection.ServiceAccount.MasterURL.Literal()
	assert.Equal(t, "https://b.example.com", address)
	token, _ := b.Connection.ServiceAccount.Token.Ref()
	assert.Equal(t, []any{[]string{"vault", "read", "secret/b"}, fleet.Dir, "fleet.yaml:8"}, []any{token.Exec, token.Dir, token.Origin})
	client, _ := c.Connection.OIDC.ClientID.Literal()
	assert.Equal(t, "123", client)
	assert.Equal(t, []string{"edge"}, d.Connection.DelegateSelectors)
	assert.Contains(t, coreDNS(d).OutOfScope, "usageScopes (fleet.yaml:19)")
	assert.Empty(t, certManager(d).OutOfScope)
	assert.Equal(t, "prod-e", e.Connection.Context)
	assert.Empty(t, coreDNS(e).OutOfScope)
}
