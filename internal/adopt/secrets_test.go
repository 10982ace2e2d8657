package adopt_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart/loader"

	"fleet/internal/adopt"
)

func TestFreeFormValuesMayBeSecret(t *testing.T) {
	for values, want := range map[string]string{
		`podAnnotations: {name: canary}`:                            "canary",
		`webhook: {podLabels: {a/b: canary}}`:                       "canary",
		`extraEnv: [{name: TOKEN, value: canary}]`:                  "canary",
		`extraArgs: [--token=canary]`:                               "--token=canary",
		`https_proxy: "http://me:canary@proxy.example:3128"`:        "http://me:canary@proxy.example:3128",
		`http_proxy: canary`:                                        "canary",
		`image: {repository: "me:canary@registry.example/coredns"}`: "me:canary@registry.example/coredns",
		`image: {password: canary}`:                                 "canary",
		`resources: {token: canary}`:                                "canary",
		`other: {image: {tag: canary}}`:                             "canary",
		`"image/tag": canary`:                                       "canary",
		`zoneFiles: [{filename: a.db, contents: "a\ncanary"}]`:      "a\ncanary",
		`extraObjects: [{stringData: {name: canary}}]`:              "canary",
		`extraContainers: [{name: a, image: b, args: [canary]}]`:    "canary",
		`extraConfig: {tsig: {parameters: canary}}`:                 "canary",
		`podAnnotations: {pin: "83920174"}`:                         "83920174",

		`servers: [{plugins: [{name: etcd, configBlock: "credentials me canary\n"}]}]`:           "credentials me canary",
		`servers: [{plugins: [{name: route53, configBlock: "aws_access_key a.b /canary"}]}]`:     "aws_access_key a.b /canary",
		`servers: [{plugins: [{name: forward, configBlock: "force_tcp\n  # canary"}]}]`:          "# canary",
		`servers: [{plugins: [{name: rewrite, parameters: "edns0 local set 0xffee canary"}]}]`:   "edns0 local set 0xffee canary",
		`servers: [{plugins: [{name: kubernetes, configBlock: "endpoint https://a:b@c.test"}]}]`: "endpoint https://a:b@c.test",
	} {
		assert.Equal(t, []string{want}, adopt.MaybeSecret(coreDNS, parseValues(t, values)), values)
		if !strings.HasPrefix(values, "servers") && !strings.HasPrefix(values, "zoneFiles") { // only CoreDNS knows these
			assert.Equal(t, []string{want}, adopt.MaybeSecret(certManager, parseValues(t, values)), values)
		}
	}
}

func TestKnownAndTrivialValuesAreHarmless(t *testing.T) {
	assert.Empty(t, adopt.MaybeSecret(coreDNS, parseValues(t, `
image: {repository: "registry.example:5000/coredns", tag: "1.13.1@sha256:0a1b", pullSecrets: [{name: pull}]}
service: {clusterIPs: [10.96.0.10, "fd00::a"]}
podAnnotations: {scrape: "true", port: "9153", empty: ""}
https_proxy: http://proxy.example:3128
no_proxy: 10.0.0.0/8,.svc
extraEnv: [{name: KEY, valueFrom: {secretKeyRef: {name: dns, key: token}}}]
unknown: [1, true, null]
servers:
  - zones: [{zone: consul, scheme: "dns://"}]
    plugins:
      - {name: forward, parameters: ". 10.0.0.2:8600 tls://9.9.9.9 [fd00::1]:53", configBlock: "policy sequential"}
      - {name: hosts, configBlock: "10.0.0.7 git.corp.example\nfallthrough"}
`)))
	assert.Empty(t, adopt.MaybeSecret(certManager, parseValues(t, "webhook: {tolerations: [{key: example.com/pool, value: system, effect: NoSchedule}]}")))
	onBothCharts(t, coreDNS, func(t *testing.T, chartPath string) {
		loaded, err := loader.Load(chartPath)
		require.NoError(t, err)
		assert.Empty(t, strings.Join(adopt.MaybeSecret(coreDNS, loaded.Values), "\n"))
	})
}
