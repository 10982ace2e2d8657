package certmanager

import (
	"testing"

	"github.com/stretchr/testify/require"

	"fleet/internal/addon/addontest"
	"fleet/internal/check"
)

func TestGatewayAPI(t *testing.T) {
	const gateway, listenerSet = "gateway.networking.k8s.io/v1/Gateway", "gateway.networking.k8s.io/v1/ListenerSet"
	const listeners = "featureGates: ListenerSets=true, config: {gatewayAPI: {enabled: true, enableListenerSet: true}}"
	chart := addontest.Official(t, Addon)
	for _, c := range []struct{ values, served, says string }{
		{"", "", ""},
		{"config: {enableGatewayAPI: true}", "", "config.enableGatewayAPI"},
		{"config: {enableGatewayAPI: true}", gateway, ""},
		{"config: {enableGatewayAPI: true}", "gateway.networking.k8s.io/v1beta1/Gateway", "Install the Gateway API CRDs"},
		{"config: {gatewayAPI: {enabled: true}}", "", "config.gatewayAPI.enabled"},
		{"config: {enableGatewayAPI: true, gatewayAPI: {enabled: false}}", "", ""},
		{"extraArgs: [--unknown, value, --enable-gateway-api]", "", "extraArgs"},
		{"extraArgs: [--enable-gateway-api=$(ON)], extraEnv: [{name: 'ON', value: 'True'}]", "", "extraArgs"},
		{"extraArgs: [--enable-gateway-api=false], config: {enableGatewayAPI: true}", "", ""},
		{"featureGates: ExperimentalGatewayAPISupport=true", "", ""},
		{"featureGates: 'A=true,ExperimentalGatewayAPISupport=false', config: {enableGatewayAPI: true}", "", ""},
		{"config: {enableGatewayAPI: true, featureGates: {AllBeta: false}}", "", ""},
		{listeners, gateway, "ListenerSet"},
		{listeners, listenerSet, ""},
	} {
		t.Run(c.values, func(t *testing.T) {
			v, err := check.NewReview(chart.Release(t, addontest.Raw(c.values)).Release)
			require.NoError(t, err)
			v.Platform.APIVersions = func() ([]string, error) { return []string{c.served}, nil }
			require.NoError(t, checkGatewayAPI(t.Context(), v))
			addontest.AssertSays(t, v.Findings, gatewayAPIMissing, c.says)
		})
	}
}
