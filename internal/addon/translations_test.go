package addon_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/addon/builtin"
)

// row is a story: layers of settings, and what the manifest then has and lacks, or the refusal.
type row struct {
	name       string
	layers     []string
	has, lacks []string
	refusal    string
}

func list(items ...string) []string { return items }

func run(t *testing.T, r release, rows []row) {
	for _, row := range rows {
		t.Run(row.name, func(t *testing.T) {
			if row.refusal != "" {
				_, err := r.settle(t, row.layers...)
				require.ErrorContains(t, err, row.refusal)
				assert.Regexp(t, `fleet\.yaml:\d+`, err.Error())
				return
			}
			manifest := r.manifest(t, row.layers...)
			for _, text := range row.has {
				assert.True(t, strings.Contains(manifest, text), "the manifest lacks %q", text)
			}
			for _, text := range row.lacks {
				assert.False(t, strings.Contains(manifest, text), "the manifest has %q", text)
			}
		})
	}
}

func TestCoreDNS(t *testing.T) {
	const (
		metric = "{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}"
		served = "servers: [{plugins: [{name: file, parameters: /etc/coredns/a.db a.test}]}]"
	)
	run(t, official(t, "coredns", "1.46.2"), []row{
		{name: "two replicas by default", has: list("replicas: 2 ")},
		{name: "autoscaling", layers: list("autoscaling: {maxReplicas: 7, metrics: [" + metric + "]}"), has: list("kind: HorizontalPodAutoscaler", "maxReplicas: 7", "averageUtilization: 60")},
		{name: "hpa beats an earlier autoscaling", layers: list("autoscaling: {maxReplicas: 7}", "hpa: {maxReplicas: 9}"), has: list("maxReplicas: 9")},
		{name: "autoscaling removed", layers: list("autoscaling: {maxReplicas: 7}", "autoscaling: null"), lacks: list("HorizontalPodAutoscaler")},
		{name: "two spellings disagree", layers: list("{autoscaling: {maxReplicas: 7}, hpa: {maxReplicas: 9}}"), refusal: "disagrees with hpa.maxReplicas"},
		{name: "one metric", layers: list("hpa: {enabled: true, metrics: " + metric + "}"), has: list("metrics: - resource:")},
		{name: "pull secrets in both forms", layers: list("image: {pullSecrets: [a, {name: b}]}"), has: list("imagePullSecrets: - name: a - name: b")},
		{name: "two autoscalers", layers: list("hpa: {enabled: true}", "autoscaler: {enabled: true}"), refusal: "both enabled"},
		{name: "preStopSleep", layers: list("preStopSleep: 25"), has: list("health { lameduck 25s }"), lacks: list("lameduck 10s")},
		{name: "preStopSleep without health", layers: list("{preStopSleep: 5, servers: [{plugins: [{name: errors}]}]}"), refusal: "preStopSleep: becomes the health"},
		{name: "rbac.name", layers: list("rbac: {name: dns}"), has: list("serviceAccountName: dns ")},
		{name: "pspEnable", layers: list("rbac: {pspEnable: true}"), refusal: "rbac.pspEnable: PodSecurityPolicy left"},
		{name: "a probe's handler", layers: list("livenessProbe: {httpGet: {port: 80}}"), refusal: "livenessProbe.httpGet: "},
		{name: "more of a secret's mount", layers: list("extraSecrets: [{name: a, mountPath: /a, subPath: b}]"), refusal: "use extraVolumes"},
		{name: "a zone file's string", layers: list("zoneFiles: [{string: a.db}]"), refusal: "calls this filename"},
		{name: "a zone file that is not served", layers: list("zoneFiles: [{filename: a.db, domain: a.test, contents: x}]"), refusal: "no plugin serves"},
		{name: "a zone file that is served", layers: list("zoneFiles: [{filename: a.db, domain: a.test., contents: x}]", served), has: list("a.db: x")},
		{name: "no port or address", layers: list("servers: [{plugins: [{name: prometheus}]}]"), has: list(".:53 { prometheus 0.0.0.0:9153 }", `"containerPort":9153`, "tcp-53")},
		{name: "several zones", layers: list("servers: [{port: 1053, zones: [{zone: a.test b.test}, {zone: c.test}]}]"), has: list("a.test:1053 b.test:1053 c.test:1053 {")},
		{name: "TCP too", layers: list("servers: [{zones: [{zone: .}]}]"), has: list("tcp-53", "udp-53")},
		{name: "no TCP", layers: list("servers: [{zones: [{zone: ., use_tcp: false}]}]"), lacks: list("tcp-53")},
		{name: "parameters", layers: list("servers: [{plugins: [{name: cache, parameters: 30}, {name: reload, parameters: 5s}]}]"), has: list("cache 30 reload 5s")},
		{name: "a monitor", layers: list("prometheus: {monitor: {enabled: true}}"), has: list("name: coredns-metrics")},
		{name: "raw servers are Helm's", layers: list("helmOptions: {values: {servers: [{zones: [{zone: .}]}]}}"), has: list(".{"), lacks: list("tcp-53")},
		{name: "null removes a chart default", layers: list("resources: {limits: {cpu: null}}"), has: list("limits: memory: 128Mi")},
		{name: "append to the chart's servers", layers: list("servers: {$append: [{zones: [{zone: a.test}]}]}"), has: list("kubernetes cluster.local", "a.test:53 {")},

		{
			name:   "stub domains merge",
			layers: list("stubDomains: {a.test: [10.0.0.1], b.test: [10.0.0.2]}", "stubDomains: {a.test: {$append: ['[::1]:54']}, b.test: null, 10.0.0.0/8: [tls://10.0.0.3]}"),
			has:    list("kubernetes cluster.local", "a.test:53 { errors cache 30 forward . 10.0.0.1 [::1]:54 }", "10.0.0.0/8:53 {"),
			lacks:  list("b.test"),
		},
		{name: "a stub follows the root's port", layers: list("{servers: [{port: 1053, servicePort: 53}], stubDomains: {a.test: [10.0.0.1]}}"), has: list("a.test:1053 {"), lacks: list("udp-53")},
		{name: "a stub twice", layers: list("stubDomains: {a.test: [10.0.0.1], A.test.: [10.0.0.1]}"), refusal: "another block answers"},
		{name: "a stub for the root", layers: list("stubDomains: {.: [10.0.0.1]}"), refusal: "use upstreams"},
		{name: "a stub that is no zone", layers: list("stubDomains: {'a { }': [10.0.0.1]}"), refusal: "want a zone's name"},
		{name: "a stub with no servers", layers: list("stubDomains: {a.test: []}"), refusal: "want a list of 1 to 15"},
		{name: "a host name upstream", layers: list("upstreams: [dns.example.com]"), refusal: "upstreams[0]: want an IP address"},
		{name: "upstreams", layers: list("upstreams: [10.0.0.1, {$env: DNS}]"), has: list("forward . 10.0.0.1 (secret:env:DNS) "), lacks: list("resolv.conf")},
		{name: "upstreams keep options", layers: list("{upstreams: [10.0.0.1], servers: [{plugins: [{name: forward, parameters: . 1.1.1.1, configBlock: force_tcp}]}]}"), has: list("forward . 10.0.0.1 { force_tcp }")},
		{name: "upstreams with no root", layers: list("{upstreams: [10.0.0.1], servers: [{zones: [{zone: a.test}]}]}"), refusal: "servers has none"},
		{name: "clusterDomain", layers: list("clusterDomain: k8s.test"), has: list("kubernetes k8s.test in-addr.arpa ip6.arpa {"), lacks: list("cluster.local")},
		{name: "clusterDomain's own block", layers: list("{clusterDomain: k8s.test, servers: [{zones: [{zone: cluster.local.}], plugins: [{name: kubernetes}]}]}"), has: list("k8s.test:53 { kubernetes k8s.test ")},
		{name: "a registry with a scheme", layers: list("imageRegistry: https://mirror.test"), refusal: "imageRegistry: want a registry's host"},
	})
}

func TestCertManager(t *testing.T) {
	const (
		crd   = "kind: CustomResourceDefinition"
		terms = "nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]}"
	)
	rawOn := "helmOptions: {values: {installCRDs: true}}"
	for _, version := range supported["certManager"] {
		monitorPath := row{name: "a monitor's path", layers: list("prometheus: {serviceMonitor: {enabled: true, path: /m, targetPort: 99}}"), has: list("path: /m ", "targetPort: 99")}
		if version == "v1.21.1" {
			monitorPath.refusal = "prometheus.servicemonitor.path: the chart dropped"
		}
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			run(t, official(t, "certManager", version), []row{
				monitorPath,
				{name: "CRDs are installed and kept", has: list(crd, "helm.sh/resource-policy: keep")},
				{name: "extra volumes", layers: list("{extraVolumes: [{name: a}], volumes: [{name: b}], extraVolumeMounts: [{name: a, mountPath: /a}]}"), has: list("- name: b - name: a", "mountPath: /a")},
				{name: "volumes beat earlier extraVolumes", layers: list("extraVolumes: [{name: first}]", "volumes: [{name: second}]"), has: list("name: second"), lacks: list("name: first")},
				{name: "no_proxy as a list", layers: list("no_proxy: [a, {$env: B}]"), has: list("value: a,(secret:env:B) ")},
				{name: "no_proxy as text, added to", layers: list("no_proxy: a,b", "no_proxy: {$append: [c]}"), has: list("value: a,b,c ")},
				{name: "node terms", layers: list("webhook: {" + terms + "}"), has: list("requiredDuringSchedulingIgnoredDuringExecution: nodeSelectorTerms: - matchExpressions: - key: pool"), lacks: list("map[")},
				{name: "node labels", layers: list("nodeSelector: {pool: 1.10}"), has: list(`pool: "1.10"`)},
				{name: "node terms twice", layers: list("{" + terms + ", affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: []}}}}"), refusal: "write all the terms there"},
				{name: "serviceMonitor", layers: list("prometheus: {serviceMonitor: {enabled: true}}"), has: list("kind: ServiceMonitor")},
				{name: "the injector's podSecurityContext", layers: list("cainjector: {podSecurityContext: {fsGroup: 77}}"), has: list("fsGroup: 77")},
				{name: "the injector's timeout", layers: list("cainjector: {timeoutSeconds: 5}"), refusal: "use webhook.timeoutSeconds"},
				{name: "installCRDs off", layers: list("installCRDs: false"), lacks: list(crd)},
				{name: "installCRDs off beside crds.enabled", layers: list("{installCRDs: false, crds: {enabled: true}}"), has: list(crd)},
				{name: "installCRDs on in a pasted file", layers: list("{installCRDs: true, crds: {enabled: false}}"), has: list(crd)},
				{name: "both on", layers: list("{installCRDs: true, crds: {enabled: true}}"), has: list(crd)},
				{name: "raw installCRDs", layers: list(rawOn), has: list(crd)},
				{name: "raw installCRDs off", layers: list("helmOptions: {values: {installCRDs: false}}"), lacks: list(crd)},
				{name: "crds.enabled beats an earlier raw installCRDs", layers: list(rawOn, "crds: {enabled: false}"), lacks: list(crd)},
				{name: "an image's registry", layers: list("image: {registry: r.test}"), has: list(`"r.test/jetstack/cert-manager-controller:`, `"quay.io/jetstack/cert-manager-webhook:`)},
				{name: "registry and repository", layers: list("image: {registry: r.test, repository: own/cm}"), has: list(`"r.test/own/cm:`)},
				{name: "a raw registry is Helm's", layers: list("helmOptions: {values: {image: {registry: r.test}}}"), has: list(`"r.test/quay.io/jetstack/`)},
				{name: "the chart's own registry moves nothing", layers: list("{imageRegistry: quay.io, image: {repository: r.test/cm}}"), has: list(`"r.test/cm:`)},
				{name: "a mirror turned off", layers: list("imageRegistry: mirror.test", "imageRegistry: null"), has: list(`"quay.io/jetstack/cert-manager-controller:`)},
				{name: "podSecurityPolicy", layers: list("global: {podSecurityPolicy: {enabled: true}}"), refusal: "PodSecurityPolicy left"},
				{name: "logLevel", layers: list("global: {logLevel: 7}"), refusal: "global.logLevel: want a number from 0 to 6"},
				{name: "null removes an earlier layer's key", layers: list("podDisruptionBudget: {enabled: true, minAvailable: 2}", "podDisruptionBudget: {minAvailable: null, maxUnavailable: 1}"), lacks: list("minAvailable")},
				{name: "an issuer's name", layers: list("clusterIssuers: {Bad_Name: {selfSigned: {}}}"), refusal: "clusterIssuers.Bad_Name: is not an object's name"},
				{name: "an issuer with no spec", layers: list("clusterIssuers: {a: {}}"), refusal: "needs a spec"},
				{name: "a secret's key", layers: list("issuerSecrets: {a: {'b c': d}}"), refusal: "is not a Secret's key"},
			})
		})
	}
}

var imageInManifest = regexp.MustCompile(`(?:\bimage: "?|solver-image=)([^\s"@]+):`)

func TestImageRegistryMovesEveryImage(t *testing.T) {
	stories := map[string]map[string][]string{
		"coredns": {
			"autoscaler: {enabled: true}": list("coredns/coredns", "cpa/cluster-proportional-autoscaler"),
			"{image: {repository: 'own.test:5000/a/dns'}, initContainers: [{name: a, image: 'busybox:1'}]}": list("a/dns", "library/busybox"),
			"image: {repository: mirror.test/all/dns}":                                                      list("dns"),
		},
		"certManager": {
			"{}": list("jetstack/cert-manager-acmesolver", "jetstack/cert-manager-cainjector", "jetstack/cert-manager-controller", "jetstack/cert-manager-startupapicheck", "jetstack/cert-manager-webhook"),
			"{image: {repository: own.test/a}, webhook: {image: {registry: own.test, repository: b}}, acmesolver: {image: {registry: own.test}}, cainjector: {enabled: false}, startupapicheck: {enabled: false}}": list("a", "b", "jetstack/cert-manager-acmesolver"),
		},
	}
	eachRelease(t, func(t *testing.T, r release) {
		for layer, paths := range stories[r.Key] {
			var want, found []string
			for _, path := range paths {
				want = append(want, "mirror.test/all/"+path)
			}
			for _, match := range imageInManifest.FindAllStringSubmatch(r.manifest(t, "imageRegistry: mirror.test/all/", layer), -1) {
				found = append(found, match[1])
			}
			assert.ElementsMatch(t, want, found, layer)
		}
	})
}

func TestIssuersBecomeObjectsBesideTheRelease(t *testing.T) {
	r := official(t, "certManager", "v1.21.1")
	base := "{clusterIssuers: {ca: {ca: {secretName: root, ocspServers: [a]}}, old: {selfSigned: {}}}, issuerSecrets: {root: {tls.key: {$env: KEY}}}}"
	for layer, namespace := range map[string]string{
		"{}":                          "cert-manager",
		"helmOptions: {namespace: a}": "a",
		"clusterResourceNamespace: b": "b",
		"extraArgs: [--cluster-resource-namespace=c]": "c",
	} {
		settled, err := r.settle(t, base, "clusterIssuers: {old: null, ca: {ca: {ocspServers: null}}}", layer)
		require.NoError(t, err)
		chartValues, objects := settled.Masked()
		assert.NotContains(t, chartValues, "clusterIssuers")
		assert.NotContains(t, chartValues, "issuerSecrets")
		assert.Equal(t, []map[string]any{
			parse(t, "{apiVersion: v1, kind: Secret, type: Opaque, metadata: {name: root, namespace: "+namespace+"}, stringData: {tls.key: '(secret:env:KEY)'}}"),
			parse(t, "{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: ca}, spec: {ca: {secretName: root}}}"),
		}, objects)
	}
}

func TestTranslatedValuesKeepTheirLines(t *testing.T) {
	settled, err := official(t, "coredns", "1.46.2").settle(t, "rbac: {name: dns}\nupstreams: [10.0.0.1]\nstubDomains: {a.test: [10.0.0.2]}")
	require.NoError(t, err)
	assert.Contains(t, settled.Source("serviceAccount", "name"), "fleet.yaml:8")
	assert.Contains(t, settled.Source("servers", "0", "plugins", "5", "parameters"), "fleet.yaml:9")
	assert.Contains(t, settled.Source("servers", "1", "plugins", "2", "parameters"), "fleet.yaml:10")
}

func TestNamed(t *testing.T) {
	for name, index := range map[string]int{"coredns": 0, "certManager": 1, "cert-manager": 1, "dns": -1} {
		found, ok := builtin.List().Kinds().Named(name)
		assert.Equal(t, index, slices.Index(builtin.List().Kinds(), found), name)
		assert.Equal(t, index >= 0, ok, name)
	}
}
