package certmanager

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"

	"fleet/internal/check"
)

var gatewayAPI = schema.GroupVersion{Group: "gateway.networking.k8s.io", Version: "v1"}

// checkGatewayAPI makes the check that the controller makes as it starts, and exits on.
func checkGatewayAPI(ctx context.Context, v *check.Review) error {
	controller := component(v, "controller")
	if controller == nil {
		return nil
	}
	o, err := optionsOf(ctx, v, controller)
	if err != nil || !o.usesGatewayAPI(v.AppVersion) {
		return err
	}
	served, err := v.Platform.APIVersions()
	if apierrors.IsForbidden(err) {
		return nil
	}
	if err != nil {
		return err
	}
	wanted := []string{""} // any kind of that API
	if o.listenerSets && o.featureGate("ListenerSets", "AllAlpha", false) {
		wanted = append(wanted, "ListenerSet")
	}
	for _, kind := range wanted {
		isWanted := func(api string) bool { return strings.HasPrefix(api, gatewayAPI.String()+"/"+kind) }
		if slices.ContainsFunc(served, isWanted) || v.WillServe(gatewayAPI.WithKind(cmp.Or(kind, "Gateway"))) {
			continue
		}
		flag, behind := "enable-gateway-api", check.Settings{"config.gatewayAPI.enabled", "config.enableGatewayAPI", "featureGates", "config"}
		if kind != "" {
			flag, behind = "enable-gateway-api-listenerset", check.Settings{"config.gatewayAPI.enableListenerSet", "config.enableGatewayAPIListenerSet", "config"}
		}
		if o.timesGiven(flag) > 0 {
			behind = check.Settings{"extraArgs"}
		}
		v.Add(gatewayAPIMissing, behind,
			fmt.Sprintf("the controller's Gateway API support is on, and it exits at its start because the cluster doesn't serve %s", strings.TrimSpace(gatewayAPI.String()+" "+kind)),
			fmt.Sprintf("Install the Gateway API CRDs first, or switch that support off in %s.", v.Written(behind)))
		break
	}
	return nil
}

func (o options) usesGatewayAPI(appVersion string) bool {
	const gate = "ExperimentalGatewayAPISupport"
	// Before 1.15 this feature gate was the only switch. Since then it is on by default, and there is an option too.
	if app, err := version.ParseGeneric(appVersion); err == nil && app.Major() == 1 && app.Minor() < 15 {
		return o.featureGate(gate, "AllAlpha", false)
	}
	return o.gatewayAPI && o.featureGate(gate, "AllBeta", true)
}
