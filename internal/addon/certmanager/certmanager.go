// Package certmanager is all that fleet knows of cert-manager: its checks, its probe, the health
// of its Certificates and issuers, and how to adopt one that already runs.
package certmanager

import (
	"reflect"
	"strings"

	"fleet/internal/addon"
	"fleet/internal/addon/certmanager/chartvalues"
	"fleet/internal/check"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/stacks/certmanager"
)

// Addon is cert-manager.
var Addon addon.Addon = certManager{addon.Default{Spec: chartvalues.Kind(reflect.TypeFor[certmanager.Settings]())}}

type certManager struct{ addon.Default }

// Users write these names in `allow`, so none may change.
const (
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

var checks = check.Checks{
	Severities: map[string]plan.Severity{
		webhookOnKubeletPort:    plan.Block,
		noProxyWithoutAddresses: plan.Warn,
		proxiedAPIServer:        plan.Block,
		crdsNotKept:             plan.Warn,
		crdsMissing:             plan.Block,
		invalidIssuer:           plan.Block,
		skippedMinor:            plan.Block,
		downgrade:               plan.Block,
		patchDowngrade:          plan.Warn,
		kubernetesTooOld:        plan.Block,
		kubernetesUntested:      plan.Warn,
		gatewayAPIMissing:       plan.Block,
		fargateUnconfirmed:      plan.Warn,
	},
	Static: []func(*check.Review){checkWebhook, checkNoProxy, checkCRDsKept, checkIssuers},
	Live:   []check.LiveCheck{checkVersions, checkProxy, checkGatewayAPI, checkLeases, checkFargate, checkForeignCRDs},
	Behind: map[string]check.Settings{check.DeletesCertificates: crdSettings},
}

func (certManager) Checks() check.Checks { return checks }

// ObjectRef knows the issuers and their Secrets. Such a Secret is looked
// for where the wanted ones are, since clusterResourceNamespace may have moved them all.
func (certManager) ObjectRef(key, namespace string, wanted manifest.Set) (manifest.Ref, bool) {
	switch kind, name, _ := strings.Cut(key, "/"); kind {
	case clusterIssuerKind:
		return manifest.Ref{APIVersion: clusterIssuers.GroupVersion().String(), Kind: kind, Name: name}, true
	case "Secret":
		if others := wanted.OfKind(kind); len(others) > 0 {
			namespace = others[0].Namespace
		}
		return manifest.Ref{APIVersion: "v1", Kind: kind, Namespace: namespace, Name: name}, true
	}
	return manifest.Ref{}, false
}
