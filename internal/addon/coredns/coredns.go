// Package coredns is all that fleet knows of CoreDNS: its checks, its trial and its probes, what must not be
// deleted while it serves, and how to adopt one that already runs.
package coredns

import (
	"reflect"

	"fleet/internal/addon"
	"fleet/internal/addon/coredns/chartvalues"
	"fleet/internal/check"
	"fleet/internal/plan"
	"fleet/stacks/coredns"
)

// Addon is CoreDNS.
var Addon addon.Addon = coreDNS{addon.Default{Spec: chartvalues.Kind(reflect.TypeFor[coredns.Settings]())}}

type coreDNS struct{ addon.Default }

// RemovesDNS is the finding that the cluster would be left without DNS.
const RemovesDNS = "removes-dns"

// Users write these names in `allow`, so none may change.
const (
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
	dnsPortMoved            = "dns-port-moved"
	noRoomForNewPod         = "no-room-for-new-pod"

	// These come of questions, in the trial and after the write.
	clusterNamesLost = "cluster-names-lost"
	upstreamLost     = "upstream-lost"
	zoneLost         = "zone-lost"
	probeNameLost    = "probe-name-lost"
)

var checks = check.Checks{
	Severities: map[string]plan.Severity{
		RemovesDNS:              plan.Block,
		corefileSyntax:          plan.Block,
		unknownPlugin:           plan.Block,
		removedPlugin:           plan.Block,
		repeatedPlugin:          plan.Block,
		repeatedZone:            plan.Block,
		missingReadyPlugin:      plan.Block,
		missingHealthPlugin:     plan.Block,
		missingKubernetesPlugin: plan.Block,
		forwardsToItself:        plan.Block,
		selectsNoPod:            plan.Block,
		missingDNSPort:          plan.Warn,
		dnsPortRemoved:          plan.Block,
		unusedDNS:               plan.Block,
		dnsAddressUnconfirmed:   plan.Warn,
		wrongClusterDomain:      plan.Block,
		clusterDomainChanged:    plan.Warn,
		dnsPortMoved:            plan.Block,
		noRoomForNewPod:         plan.Block,
		clusterNamesLost:        plan.Block,
		upstreamLost:            plan.Block,
		zoneLost:                plan.Block,
		probeNameLost:           plan.Block,
	},
	Static:  []func(*check.Review){checkDNS},
	Live:    []check.LiveCheck{checkClusterDNS, checkRoom},
	Removal: []check.LiveCheck{checkDNSRemoval},
	Behind: map[string]check.Settings{
		check.SelectorChanged:  {"deployment.selector", "k8sAppLabelOverride", "isClusterService", "nameOverride"},
		check.ServiceIPChanged: {"service.clusterIP", "service.clusterIPs"},
		check.ServiceIPTaken:   {"service.clusterIP", "service.clusterIPs"},
	},
}

func (coreDNS) Checks() check.Checks { return checks }
