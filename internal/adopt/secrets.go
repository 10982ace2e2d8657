package adopt

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"fleet/internal/addon/spec"
)

// MaybeSecret lists, sorted, the strings in somebody else's chart values that are not known to be harmless.
// Nothing says which values are secret, so a string is harmless only if its place has a known meaning
// and it has the shape that goes with that.
func MaybeSecret(a Addon, values map[string]any) []string {
	var all []string
	kind, profile := a.Kind(), a.Adoption()
	rewrite(values, Place{}, func(at Place, text string) any {
		all = append(all, secretParts(kind, profile, at, text)...)
		return text
	})
	slices.Sort(all)
	return slices.Compact(all)
}

// Place is where a string stands in chart values.
type Place struct {
	// Keys lead to it, without the indexes of lists.
	Keys []string
	// Item is the name of the nearest list item around it, such as a plugin or a variable.
	Item string
}

// rewrite copies a value, with what change returns in place of each string. It goes in the order of the keys.
func rewrite(value any, at Place, change func(Place, string) any) any {
	switch value := value.(type) {
	case string:
		return change(at, value)
	case map[string]any:
		changed := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			changed[key] = rewrite(value[key], Place{slices.Concat(at.Keys, []string{key}), at.Item}, change)
		}
		return changed
	case []any:
		changed := make([]any, len(value))
		for i, item := range value {
			fields, _ := item.(map[string]any)
			name, _ := fields["name"].(string)
			changed[i] = rewrite(item, Place{at.Keys, name}, change)
		}
		return changed
	}
	return value
}

// secretParts returns the parts of one string that may be secret.
func secretParts(kind *spec.Kind, p Profile, at Place, text string) []string {
	word := strings.TrimSpace(text)
	if IsTrivial(word) || word == kind.Chart || slices.Contains(p.WellKnown, word) {
		return nil
	}
	if len(at.Keys) > 1 && (at.Keys[0] == "global" || slices.Contains(p.Components, at.Keys[0])) {
		at.Keys = at.Keys[1:]
	}
	if p.SecretParts != nil {
		if parts, known := p.SecretParts(at, text); known {
			return parts
		}
	}
	if at.Matches("{http_proxy,https_proxy}") && serverShape().MatchString(text) ||
		slices.ContainsFunc(slices.Concat(harmless, p.Harmless), at.Matches) && namesShape().MatchString(text) {
		return nil
	}
	return []string{text}
}

// Matches compares the keys, joined by slashes, with a glob.
func (p Place) Matches(pattern string) bool {
	keys := make([]string, len(p.Keys))
	for i, key := range p.Keys {
		keys[i] = strings.ReplaceAll(key, "/", "_")
	}
	return doublestar.MatchUnvalidated(pattern, strings.Join(keys, "/"))
}

// IsTrivial tells whether masking a text would hide nothing, and only blot out much of a diff.
func IsTrivial(text string) bool { return trivialShape().MatchString(text) }

// Shape returns a regular expression, compiled on first use, that matches a whole text of any of these forms.
func Shape(patterns ...string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + strings.Join(patterns, "|") + `)$`) })
}

var (
	trivialShape = Shape(``, `[{}.]`, `(?i:true|false|yes|no|on|off|enabled|disabled)`, `\d{1,5}`, `kube-system`)
	namesShape   = Shape(`[\w.,:/%*\[\]-]*(@sha256(:[0-9a-f]+)?)?`)
	serverShape  = Shape(`(https?://)?([a-z0-9-]+(\.[a-z0-9-]+)+|[a-z0-9-]+|\[[0-9a-f:]+\]):\d+/?`, `https?://[a-z0-9.-]+/?`)
)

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
	"{nameOverride,fullnameOverride,namespace,priorityClassName,runtimeClassName}",
	"{deployment/name,service/name,serviceAccount/name,clusterRole/nameOverride}",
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

	// Addresses.
	"service/{clusterIP,clusterIPs,externalIPs,loadBalancerIP}",
	"{loadBalancerIP,url/host,no_proxy,hostAliases/{ip,hostnames}}",
	"{podDnsConfig,deployment/dnsConfig}/{nameservers,searches,options/name}",
}
