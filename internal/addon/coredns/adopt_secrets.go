package coredns

import (
	"slices"
	"strings"

	"fleet/internal/adopt"
)

// corefileSecrets judges Corefile text a line at a time, so that one credential doesn't hide a whole block.
func corefileSecrets(at adopt.Place, text string) (lines []string, known bool) {
	plugin := at.Item
	if at.Matches("extraConfig/*/parameters") {
		plugin = at.Keys[len(at.Keys)-2]
	} else if !at.Matches("servers/plugins/{parameters,configBlock}") {
		return nil, false
	}
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		plain := plainPlugin().MatchString(plugin) &&
			!slices.ContainsFunc(strings.Fields(line), func(word string) bool { return !plainWord().MatchString(word) })
		if !plain && !adopt.IsTrivial(line) {
			lines = append(lines, line)
		}
	}
	return lines, true
}

// plainPlugin matches the plugins that take no credential.
var plainPlugin = adopt.Shape(`acl|any|auto|autopath|bind|bufsize|cache|cancel|dns64|errors|file|forward|health|hosts|import|k8s_external`,
	`kubernetes|loadbalance|log|loop|minimal|multisocket|prometheus|ready|reload|rewrite|root|secondary|template|tls|transfer`)

// plainWord matches a keyword, a number, a path or an address.
var plainWord = adopt.Shape(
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
