package certmanager

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"fleet/internal/check"
	"fleet/internal/secret"
	"fleet/internal/workload"
	"fleet/stacks/certmanager"
)

const kubeletPort = 10250

func componentOf(d *appsv1.Deployment) string { return d.Labels["app.kubernetes.io/component"] }

// component returns the wanted Deployment of one of cert-manager's programs, or nil.
func component(v *check.Review, name string) *appsv1.Deployment {
	return workload.First(v.Wanted.Deployments, func(d *appsv1.Deployment) bool { return componentOf(d) == name })
}

func checkWebhook(v *check.Review) {
	webhook := component(v, "webhook")
	if webhook == nil {
		return
	}
	if workload.IsScaledToZero(webhook) {
		v.Add(check.NoReplicas, check.Settings{"webhook.replicaCount"},
			"the webhook would run no pods, so no Certificate or Issuer could be written", "Set webhook.replicaCount to 1 or more.")
	}
	if webhook.Spec.Template.Spec.HostNetwork && takesKubeletPort(webhook) {
		port, fix := movePort(v)
		v.Add(webhookOnKubeletPort, append(check.Settings{"webhook.hostNetwork"}, port...), "with hostNetwork, the webhook's port 10250 is the kubelet's", fix)
	}
}

func takesKubeletPort(d *appsv1.Deployment) bool {
	return slices.ContainsFunc(d.Spec.Template.Spec.Containers, func(container corev1.Container) bool {
		return slices.ContainsFunc(container.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == kubeletPort })
	})
}

// movePort returns the setting that decides the webhook's port, and how to move it off the kubelet's.
func movePort(v *check.Review) (behind check.Settings, fix string) {
	setting := v.Written(check.Settings{"webhook.config.securePort", "webhook.securePort"})
	return check.Settings{setting}, fmt.Sprintf("Set %s to a port that is free on the nodes, such as 10260.", setting)
}

// proxied is a container that sends HTTPS through a proxy.
type proxied struct {
	deployment string
	behind     check.Settings
	noProxy    string
	// apiHost is set where the container overrides the API server's address.
	apiHost string
}

// proxiedContainers leaves out those whose exceptions only the pod or a secret knows.
func proxiedContainers(v *check.Review) []proxied {
	var all []proxied
	for _, d := range v.Wanted.Deployments {
		for _, container := range d.Spec.Template.Spec.Containers {
			env := map[string]corev1.EnvVar{}
			for _, variable := range container.Env {
				if variable.Value != "" || variable.ValueFrom != nil {
					env[variable.Name] = variable
				}
			}
			proxy, noProxy := cmp.Or(env["HTTPS_PROXY"], env["https_proxy"]), cmp.Or(env["NO_PROXY"], env["no_proxy"])
			host := env["KUBERNETES_SERVICE_HOST"]
			if proxy.Name == "" || len(container.EnvFrom) > 0 || noProxy.ValueFrom != nil || host.ValueFrom != nil ||
				secret.HasPlaceholder(noProxy.Value) || strings.Contains(noProxy.Value, "$(") {
				continue
			}
			behind := check.Settings{componentOf(d) + ".extraEnv", "no_proxy", "https_proxy", "extraEnv"}
			all = append(all, proxied{d.Name, behind, noProxy.Value, host.Value})
		}
	}
	return all
}

func checkNoProxy(v *check.Review) {
	for _, p := range proxiedContainers(v) {
		mayCover := slices.ContainsFunc(strings.Split(p.noProxy, ","), func(entry string) bool {
			entry, _, _ = strings.Cut(strings.TrimSpace(entry), "/")
			_, notAddress := netip.ParseAddr(entry)
			_, notAddressAndPort := netip.ParseAddrPort(entry)
			return entry == "*" || notAddress == nil || notAddressAndPort == nil
		})
		if !mayCover && p.apiHost == "" {
			v.Add(noProxyWithoutAddresses, p.behind,
				fmt.Sprintf("Deployment %s has a proxy and no address in no_proxy, but pods reach the API server by its IP", p.deployment),
				"Add the cluster's Service range, such as 10.96.0.0/12, to no_proxy.")
		}
	}
}

func checkProxy(ctx context.Context, v *check.Review) error {
	containers := proxiedContainers(v)
	if len(containers) == 0 {
		return nil
	}
	api, err := workload.ReadAPIService(ctx, v.Client)
	if err != nil {
		return err
	}
	for _, p := range containers {
		host := cmp.Or(p.apiHost, api.Spec.ClusterIP)
		// The real proxy's URL may hold a password, and makes no difference.
		choose := (&httpproxy.Config{HTTPSProxy: "proxy.invalid", NoProxy: p.noProxy}).ProxyFunc()
		if through, _ := choose(&url.URL{Scheme: "https", Host: net.JoinHostPort(host, "443")}); through != nil {
			v.Add(proxiedAPIServer, p.behind,
				fmt.Sprintf("Deployment %s would reach the API server, at %s, through the proxy", p.deployment, host),
				fmt.Sprintf("Add %s to no_proxy.", host))
		}
	}
	return nil
}

// pinFor returns a helmOptions.version that gives cert-manager 1.minor.
func pinFor(minor uint) string {
	known, _ := certmanager.SupportOf(minor)
	return cmp.Or(known.Release, fmt.Sprintf(`"~1.%d.0"`, minor))
}

var versionSetting = check.Settings{"helmOptions.version", "helmOptions.chart"}

func checkVersions(_ context.Context, v *check.Review) error {
	wanted, err := version.ParseGeneric(cmp.Or(v.AppVersion, v.Version))
	if err != nil || wanted.Major() != 1 {
		return nil // a chart of the user's own, of which nothing is known
	}
	if installed, err := version.ParseGeneric(v.DeployedAppVersion); err == nil && installed.Major() == 1 {
		checkStep(v, installed, wanted)
	}
	kubernetes, err := version.ParseGeneric(v.KubeVersion)
	if err != nil {
		return fmt.Errorf("the cluster's Kubernetes version: %w", err)
	}
	checkSupport(v, wanted.Minor(), kubernetes.Minor())
	return nil
}

func checkStep(v *check.Review, installed, wanted *version.Version) {
	step := fmt.Sprintf("cert-manager would go from v%s to v%s", installed, wanted)
	stay := fmt.Sprintf("Set helmOptions.version to v%s or later. `fleet rollback` undoes the last change.", installed)
	switch {
	case wanted.Minor() > installed.Minor()+1:
		v.Add(skippedMinor, versionSetting, step+", but it is upgraded one minor version at a time",
			fmt.Sprintf("Pin helmOptions.version to %s on this cluster, run `fleet up`, and then move on.", pinFor(installed.Minor()+1)))
	case wanted.Minor() < installed.Minor():
		v.Add(downgrade, versionSetting, step+", whose older CRDs drop the fields that they don't know", stay)
	case wanted.LessThan(installed):
		v.Add(patchDowngrade, versionSetting, step+", and lose the fixes between them", stay)
	}
}

func checkSupport(v *check.Review, minor, kubernetes uint) {
	// A newer cert-manager is sure only to need no less than the newest known.
	tested, listed := certmanager.SupportOf(min(minor, certmanager.Supported[0].Minor))
	switch {
	case !listed:
	case kubernetes < tested.OldestKubernetes:
		fix := "Upgrade Kubernetes."
		if older, ok := certmanager.NewestFor(kubernetes); ok {
			fix = fmt.Sprintf("Upgrade Kubernetes, or pin helmOptions.version to %s on this cluster.", pinFor(older.Minor))
		}
		v.Add(kubernetesTooOld, versionSetting,
			fmt.Sprintf("cert-manager 1.%d needs Kubernetes 1.%d or later, and the cluster runs 1.%d", minor, tested.OldestKubernetes, kubernetes), fix)
	case kubernetes > tested.NewestKubernetes && minor == tested.Minor:
		v.Add(kubernetesUntested, versionSetting,
			fmt.Sprintf("cert-manager 1.%d is tested up to Kubernetes 1.%d, and the cluster runs 1.%d", minor, tested.NewestKubernetes, kubernetes),
			"Move to a newer cert-manager.")
	}
}
