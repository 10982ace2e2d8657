package workload

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// Steps returns how many pods a rollout may add, and how many it may end before others are ready.
func Steps(d *appsv1.Deployment) (surge, unavailable int) {
	replicas := int(ptr.Deref(d.Spec.Replicas, 1))
	if d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return 0, replicas
	}
	rolling, quarter := ptr.Deref(d.Spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{}), intstr.FromString("25%")
	surge, _ = intstr.GetScaledValueFromIntOrPercent(cmp.Or(rolling.MaxSurge, &quarter), replicas, true) // the API server refuses what doesn't parse
	unavailable, _ = intstr.GetScaledValueFromIntOrPercent(cmp.Or(rolling.MaxUnavailable, &quarter), replicas, false)
	if surge == 0 {
		unavailable = max(unavailable, 1)
	}
	return surge, unavailable
}

// Refusal returns why the API server won't make a Deployment's next pod, or "".
func Refusal(d *appsv1.Deployment) string {
	return First(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == appsv1.DeploymentReplicaFailure }).Message
}

// Repulsions returns the terms by which a Deployment's pods must keep away from others.
func Repulsions(d *appsv1.Deployment) []corev1.PodAffinityTerm {
	if affinity := d.Spec.Template.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
		return affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}
