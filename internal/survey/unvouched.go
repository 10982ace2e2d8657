package survey

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
)

// Unvouched lists, sorted, the strings in somebody else's chart values that are not known
// to be harmless. Of Corefile text it lists single lines. Nothing says which of those values
// are secret, so only what has a known meaning and the shape that goes with it is vouched for.
func Unvouched(values map[string]any) []string {
	var all []string
	rewrite(values, place{}, func(at place, text string) any {
		all = append(all, unvouched(at, text)...)
		return text
	})
	slices.Sort(all)
	return slices.Compact(all)
}

// place is where a string stands in chart values.
type place struct {
	// keys lead to it, without the indexes of lists.
	keys []string
	// item is the name of the nearest list item around it, such as a plugin or a variable.
	item string
}

// rewrite copies a value, with what change returns in place of each string. It goes in the order of the keys.
func rewrite(value any, at place, change func(place, string) any) any {
	switch value := value.(type) {
	case string:
		return change(at, value)
	case map[string]any:
		changed := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			changed[key] = rewrite(value[key], place{slices.Concat(at.keys, []string{key}), at.item}, change)
		}
		return changed
	case []any:
		changed := make([]any, len(value))
		for i, item := range value {
			fields, _ := item.(map[string]any)
			name, _ := fields["name"].(string)
			changed[i] = rewrite(item, place{at.keys, name}, change)
		}
		return changed
	}
	return value
}

// unvouched returns the parts of one string that may be secret.
func unvouched(at place, text string) []string {
	switch {
	case shapes().trivial.MatchString(strings.TrimSpace(text)):
		return nil
	case at.matches("servers/plugins/{parameters,configBlock}"):
		return unvouchedLines(at.item, text)
	case at.matches("extraConfig/*/parameters"):
		return unvouchedLines(at.keys[len(at.keys)-2], text)
	case at.matches("{http_proxy,https_proxy}") && shapes().server.MatchString(text):
		return nil
	case slices.ContainsFunc(harmless, at.matches) && shapes().names.MatchString(text):
		return nil
	}
	return []string{text}
}

// matches compares the keys with a pattern. The charts' components repeat the top level's keys.
func (p place) matches(pattern string) bool {
	keys := slices.Clone(p.keys)
	if len(keys) > 1 && slices.Contains([]string{"global", "webhook", "cainjector", "startupapicheck", "acmesolver", "autoscaler"}, keys[0]) {
		keys = keys[1:]
	}
	for i, key := range keys {
		keys[i] = strings.ReplaceAll(key, "/", "_")
	}
	return doublestar.MatchUnvalidated(pattern, strings.Join(keys, "/"))
}

const (
	requirement = "{key,operator,values}"
	selector    = "{matchLabels/*,matchExpressions/" + requirement + "}"
	containers  = "{,extraContainers/,initContainers/}"
)

// harmless are the places that hold names, addresses, quantities and choices from a fixed list.
var harmless = []string{
	// Images.
	"image/{registry,repository,name,tag,digest,pullPolicy,pullSecrets,pullSecrets/name}",
	"{imageRegistry,imageNamespace,imagePullSecrets/name}",
	"{extraContainers,initContainers}/{name,image,imagePullPolicy,ports/name,ports/protocol}",

	// The names of objects.
	"{nameOverride,fullnameOverride,k8sAppLabelOverride,namespace,clusterResourceNamespace,priorityClassName,runtimeClassName}",
	"{deployment/name,service/name,serviceAccount/name,clusterRole/nameOverride,approveSignerNames}",
	"ingressShim/defaultIssuer{Name,Kind,Group}",
	containers + "{env,extraEnv}/{name,valueFrom/*Ref/{name,key,fieldPath,apiVersion,resource,divisor}}",
	containers + "{volumeMounts,extraVolumeMounts,extraSecrets}/{name,mountPath,subPath}",
	"{volumes,extraVolumes}/{name,{configMap,secret}/{name,secretName,items/key,items/path},emptyDir/{medium,sizeLimit},hostPath/{path,type}}",

	// Resources, scaling and timing.
	containers + "resources/{limits,requests}/{cpu,memory,ephemeral-storage}",
	"{rollingUpdate,strategy,strategy/rollingUpdate,podDisruptionBudget}/{type,maxSurge,maxUnavailable,minAvailable,unhealthyPodEvictionPolicy}",
	"hpa/metrics/{type,resource/name,resource/target/{type,value,averageValue}}",
	"{timeout,leaderElection/{namespace,leaseDuration,renewDeadline,retryPeriod}}",
	"prometheus/{monitor,servicemonitor,podmonitor}/{namespace,interval,scrapeTimeout,scheme,path,targetPort,prometheusInstance}",

	// Selectors and scheduling.
	"{nodeSelector,service/selector,prometheus/service/selector}/*",
	"{deployment,podDisruptionBudget,prometheus/monitor}/selector/" + selector,
	"{validating,mutating}WebhookConfiguration/namespaceSelector/" + selector,
	"tolerations/{key,operator,value,effect}",
	"affinity/nodeAffinity/**/{matchExpressions,matchFields}/" + requirement,
	"{affinity/pod*Affinity/**,topologySpreadConstraints}/{topologyKey,namespaces,matchLabelKeys,whenUnsatisfiable,node*Policy,*Selector/" + selector + "}",

	// Policies.
	"{serviceType,podDnsPolicy,deployment/dnsPolicy,serviceIPFamilyPolicy,serviceIPFamilies}",
	"service/{externalTrafficPolicy,ipFamilyPolicy,trafficDistribution,loadBalancerClass}",
	containers + "{securityContext,podSecurityContext,containerSecurityContext}/{capabilities/{add,drop},*Profile/type,fsGroupChangePolicy,procMount}",

	// Addresses, and the Corefile's structure.
	"service/{clusterIP,clusterIPs,externalIPs,loadBalancerIP}",
	"{loadBalancerIP,url/host,no_proxy,dns01RecursiveNameservers,hostAliases/{ip,hostnames}}",
	"{podDnsConfig,deployment/dnsConfig}/{nameservers,searches,options/name}",
	"{servers/zones/{zone,scheme},servers/plugins/name,zoneFiles/{filename,domain}}",
}

// unvouchedLines returns the lines of a plugin's text that hold more than keywords and addresses.
func unvouchedLines(plugin, text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		plain := shapes().plainPlugin.MatchString(plugin) &&
			!slices.ContainsFunc(strings.Fields(line), func(word string) bool { return !shapes().corefileWord.MatchString(word) })
		if !plain && !shapes().trivial.MatchString(line) {
			lines = append(lines, line)
		}
	}
	return lines
}

var shapes = sync.OnceValue(func() (s struct{ trivial, names, server, plainPlugin, corefileWord *regexp.Regexp }) {
	anyOf := func(patterns ...string) *regexp.Regexp {
		return regexp.MustCompile(`^(?:` + strings.Join(patterns, "|") + `)$`)
	}
	// Masking these would hide nothing, and would blot out much of a diff.
	s.trivial = anyOf(``, `[{}.]`, `(?i:true|false|yes|no|on|off|enabled|disabled)`, `\d{1,5}`, `coredns|kube-dns|cert-manager|kube-system`)
	s.names = anyOf(`[\w.,:/%*\[\]-]*(@sha256(:[0-9a-f]+)?)?`)
	s.server = anyOf(`(https?://)?([a-z0-9-]+(\.[a-z0-9-]+)+|[a-z0-9-]+|\[[0-9a-f:]+\]):\d+/?`, `https?://[a-z0-9.-]+/?`)
	// None of these plugins takes a credential.
	s.plainPlugin = anyOf(`acl|any|auto|autopath|bind|bufsize|cache|cancel|dns64|errors|file|forward|health|hosts|import|k8s_external`,
		`kubernetes|loadbalance|log|loop|minimal|multisocket|prometheus|ready|reload|rewrite|root|secondary|template|tls|transfer`)
	s.corefileWord = anyOf(
		`[{}.*]`, `@kubernetes`, `\d{1,6}(\.\d+)?(ms|s|m|h|%)?`,
		`(/[\w.*-]+)+`, // a file
		`((dns|tls)://)?([a-z0-9_-]+(\.[a-z0-9_-]+)+\.?|[a-z0-9-]+\.|localhost)(:\d+|/\d+)?`,
		`((dns|tls)://)?\[?[0-9a-fA-F]{0,4}(:[0-9a-fA-F]{0,4})+\]?(:\d+|/\d+)?`,
		`lameduck|fallthrough|ttl|reload|no_reverse|pods|insecure|verified|disabled|endpoint_pod_names|noendpoints|ignore|empty_service|upstream`,
		`max_concurrent|max_fails|expire|force_tcp|prefer_udp|except|policy|random|round_robin|sequential|health_check|no_rec|tls|tls_servername`,
		`success|denial|prefetch|serve_stale|immediate|verify|servfail|disable|keepttl|class|error|all|consolidate|stacktrace`,
		`stop|continue|name|exact|prefix|suffix|substring|answer|auto|allow|block|filter|drop|net|type|to|from|transfer|directory`,
		`rcode|IN|ANY|A|AAAA|NOERROR|NXDOMAIN|SERVFAIL|REFUSED`,
	)
	return s
})
