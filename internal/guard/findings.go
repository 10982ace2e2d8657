package guard

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/plan"
)

// The findings that Removal returns. An upgrade can earn them too.
const (
	RemovesDNS          = "removes-dns"
	DeletesCertificates = "deletes-certificates"
)

// Users write these names in `allow`, so none may change.
const (
	malformedObject  = "malformed-object"
	selectorChanged  = "selector-changed"
	serviceIPChanged = "service-ip-changed"
	serviceIPTaken   = "service-ip-taken"
	noReplicas       = "no-replicas"
	kindNotServed    = "kind-not-served"
	tooLarge         = "too-large"
	unsetValue       = "unset-value"
	managedNamespace = "managed-namespace"

	corefileSyntax          = "corefile-syntax"
	unknownPlugin           = "unknown-plugin"
	removedPlugin           = "removed-plugin"
	repeatedPlugin          = "repeated-plugin"
	repeatedZone            = "repeated-zone"
	missingReadyPlugin      = "missing-ready-plugin"
	missingHealthPlugin     = "missing-health-plugin"
	missingKubernetesPlugin = "missing-kubernetes-plugin"
	forwardsToItself        = "forwards-to-itself"
	selectsNoPod            = "selects-no-pod"
	missingDNSPort          = "missing-dns-port"
	dnsPortRemoved          = "dns-port-removed"
	unusedDNS               = "unused-dns"
	dnsAddressUnconfirmed   = "dns-address-unconfirmed"
	wrongClusterDomain      = "wrong-cluster-domain"
	clusterDomainChanged    = "cluster-domain-changed"

	webhookOnKubeletPort    = "webhook-on-kubelet-port"
	noProxyWithoutAddresses = "no-proxy-without-addresses"
	proxiedAPIServer        = "proxied-api-server"
	crdsNotKept             = "crds-not-kept"
	crdsMissing             = "crds-missing"
	invalidIssuer           = "invalid-issuer"
	skippedMinor            = "skipped-minor"
	downgrade               = "downgrade"
	patchDowngrade          = "patch-downgrade"
	kubernetesTooOld        = "kubernetes-too-old"
	kubernetesUntested      = "kubernetes-untested"
	gatewayAPIMissing       = "gateway-api-missing"
	fargateUnconfirmed      = "fargate-unconfirmed"
)

var severities = map[string]plan.Severity{
	RemovesDNS: plan.Block, DeletesCertificates: plan.Block,

	malformedObject: plan.Block, selectorChanged: plan.Block, serviceIPChanged: plan.Block,
	serviceIPTaken: plan.Block, noReplicas: plan.Block,
	kindNotServed: plan.Block, tooLarge: plan.Block, unsetValue: plan.Block, managedNamespace: plan.Block,

	corefileSyntax: plan.Block, unknownPlugin: plan.Block, removedPlugin: plan.Block, repeatedPlugin: plan.Block,
	repeatedZone: plan.Block, missingReadyPlugin: plan.Block, missingHealthPlugin: plan.Block,
	missingKubernetesPlugin: plan.Block, forwardsToItself: plan.Block, selectsNoPod: plan.Block,
	dnsPortRemoved: plan.Block, unusedDNS: plan.Block, wrongClusterDomain: plan.Block,
	missingDNSPort: plan.Warn, dnsAddressUnconfirmed: plan.Warn, clusterDomainChanged: plan.Warn,

	webhookOnKubeletPort: plan.Block, proxiedAPIServer: plan.Block, crdsMissing: plan.Block, invalidIssuer: plan.Block,
	skippedMinor: plan.Block, downgrade: plan.Block, kubernetesTooOld: plan.Block, gatewayAPIMissing: plan.Block,
	noProxyWithoutAddresses: plan.Warn, crdsNotKept: plan.Warn, patchDowngrade: plan.Warn, kubernetesUntested: plan.Warn,
	fargateUnconfirmed: plan.Warn,
}

// Names lists every finding's name, in order.
func Names() []string { return slices.Sorted(maps.Keys(severities)) }

// settings are the chart values that may be behind a finding, likeliest first, each written "servers.0.port".
type settings []string

func (v *review) add(name string, behind settings, cause, fix string) {
	v.note(name, v.locate(behind), cause, fix)
}

// addAt is add for one value whose path is known, and may have dots in its keys.
func (v *review) addAt(name string, path []string, cause, fix string) {
	var source string
	if v.Source != nil {
		source = v.Source(path...)
	}
	v.note(name, source, cause, fix)
}

// written returns the first of the settings that has a value, or else the last.
func (v *review) written(behind settings) string {
	return cmp.Or(first(behind, func(setting string) bool {
		value, _, _ := unstructured.NestedFieldNoCopy(v.Values, strings.Split(setting, ".")...)
		return value != nil
	}), behind[len(behind)-1])
}

func (v *review) note(name, source, cause, fix string) {
	finding := plan.Finding{
		Name: name, Severity: severities[name], Cause: cause, Fix: fix,
		Source: source, Waived: slices.Contains(v.Allow, name),
	}
	if !slices.Contains(v.findings, finding) {
		v.findings = append(v.findings, finding)
	}
}

// locate returns the file:line of the first setting that the user wrote, or else of the nearest thing to one.
func (v *review) locate(behind settings) string {
	if v.Source == nil {
		return ""
	}
	addon := v.Source()
	nearest := addon
	for _, setting := range behind {
		path := strings.Split(setting, ".")
		source := v.Source(path...)
		if source != v.Source(path[:len(path)-1]...) {
			return source
		}
		if nearest == addon {
			nearest = source
		}
	}
	return nearest
}
