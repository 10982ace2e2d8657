package check

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"fleet/internal/workload"
)

// checkAddresses finds a change to how clients reach the pods: a Deployment's selector, or a Service's address.
func checkAddresses(ctx context.Context, v *Review) error {
	running, err := v.Running()
	if err != nil {
		return err
	}
	for _, wanted := range v.Wanted.Deployments {
		if live := workload.Namesake(running.Deployments, wanted); live != nil && !equality.Semantic.DeepEqual(live.Spec.Selector, wanted.Spec.Selector) {
			v.Add(SelectorChanged, v.checks.Behind[SelectorChanged],
				fmt.Sprintf("the selector of Deployment %s can't change from %s to %s",
					workload.NameOf(live), metav1.FormatLabelSelector(live.Spec.Selector), metav1.FormatLabelSelector(wanted.Spec.Selector)),
				fmt.Sprintf("Undo the setting that changes these labels, or set %s to the current one.", v.settingFor(SelectorChanged, "the selector")))
		}
	}

	claims := map[string]string{}
	for _, wanted := range v.Wanted.Services {
		live := workload.Namesake(running.Services, wanted)
		ips, held := workload.Addresses(wanted), workload.Addresses(live)
		if live == nil {
			held = workload.CanonicalIPs(v.ServiceIPs[wanted.Name])
		}
		headless := wanted.Spec.ClusterIP == corev1.ClusterIPNone
		if len(held) > 0 && (headless || len(ips) > 0 && ips[0] != held[0]) {
			v.Add(ServiceIPChanged, v.checks.Behind[ServiceIPChanged],
				fmt.Sprintf("Service %s would move from %s, where its clients look for it, to %s", workload.NameOf(wanted), held[0], cmp.Or(wanted.Spec.ClusterIP, strings.Join(ips, ", "))),
				fmt.Sprintf("Set %s to %s.", v.settingFor(ServiceIPChanged, "the Service's clusterIP"), held[0]))
		}
		if len(ips) == 0 {
			ips = held
		}
		for _, ip := range ips {
			if live == nil {
				claims[ip] = workload.NameOf(wanted)
			}
		}
	}
	return v.checkAddressesFree(ctx, claims)
}

// checkAddressesFree takes the addresses that new Services need, each with its Service's name.
func (v *Review) checkAddressesFree(ctx context.Context, claims map[string]string) error {
	if len(claims) == 0 {
		return nil
	}
	err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return v.Client.Typed().CoreV1().Services("").List(ctx, options)
	}).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		holder := item.(*corev1.Service)
		for _, ip := range workload.Addresses(holder) {
			if claimant, claimed := claims[ip]; claimed {
				v.Add(ServiceIPTaken, v.checks.Behind[ServiceIPTaken],
					fmt.Sprintf("Service %s needs the address %s, which Service %s holds", claimant, ip, workload.NameOf(holder)),
					"If that Service belongs to an earlier install of this add-on, take it over with `fleet adopt`. Otherwise free the address or choose another.")
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("listing Services: %w", err)
	}
	return nil
}

// settingFor names the chart's likeliest setting behind a finding, for an add-on that knows it.
func (v *Review) settingFor(finding, otherwise string) string {
	if behind := v.checks.Behind[finding]; len(behind) > 0 {
		return behind[0]
	}
	return otherwise
}
