package trial

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"

	"fleet/internal/manifest"
	"fleet/internal/probe"
)

// Account says how to try a change that brings a service account or rights of its own, which don't exist before it is written.
// Borrowed is the serving pods' account, if the trial needs that. Handicap says what the trial lacks even so, or is "".
func Account(t probe.Target, serving, wanted *corev1.PodSpec) (borrowed, handicap string) {
	was, is := cmp.Or(serving.ServiceAccountName, "default"), cmp.Or(wanted.ServiceAccountName, "default")
	bindsIt := slices.ContainsFunc(slices.Concat(t.Objects.OfKind("ClusterRoleBinding"), t.Objects.OfKind("RoleBinding")), func(o *manifest.Object) bool {
		var binding rbacv1.RoleBinding
		return o.Into(&binding) == nil && slices.ContainsFunc(binding.Subjects, func(s rbacv1.Subject) bool { return s.Name == is })
	})
	if is != was && (bindsIt || t.Objects.Find("ServiceAccount", is) != nil) {
		borrowed = was
	}
	// A cloud gives an account its identity by an annotation.
	if t.Objects.Find("ServiceAccount", is) != nil && !maps.Equal(annotationsOf(t.Before, was), annotationsOf(t.Objects, is)) {
		return borrowed, "the service account's new annotations"
	}
	// Where the release had no role, the pods have their rights from elsewhere, and there is nothing to compare.
	if had := rulesOf(t.Before); len(had) > 0 {
		if covered, _ := validation.Covers(had, rulesOf(t.Objects)); !covered {
			return borrowed, "the rights that the change adds to its role"
		}
	}
	return borrowed, ""
}

func annotationsOf(objects manifest.Set, account string) map[string]string {
	var typed corev1.ServiceAccount
	if object := objects.Find("ServiceAccount", account); object != nil {
		_ = object.Into(&typed) // the write says what is wrong with it
	}
	return typed.Annotations
}

func rulesOf(objects manifest.Set) (rules []rbacv1.PolicyRule) {
	for _, object := range slices.Concat(objects.OfKind("ClusterRole"), objects.OfKind("Role")) {
		var role rbacv1.Role
		_ = object.Into(&role) // the write says what is wrong with it
		rules = append(rules, role.Rules...)
	}
	return rules
}
