package trial

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"fleet/internal/workload"
)

// lifeSeconds is how long the kubelet lets a pod run, so that none outlives a run that is killed by long.
const lifeSeconds = 180

// selectorsOf returns the selectors by which a pod would get clients, count as a replica, or keep one off its node.
func selectorsOf(release workload.Set) (all []labels.Selector) {
	add := func(selector *metav1.LabelSelector) {
		if parsed, err := metav1.LabelSelectorAsSelector(selector); err == nil {
			all = append(all, parsed)
		}
	}
	for _, service := range release.Services {
		all = append(all, labels.SelectorFromValidatedSet(service.Spec.Selector))
	}
	for _, d := range release.Deployments {
		add(d.Spec.Selector)
		for _, term := range workload.Repulsions(d) {
			add(term.LabelSelector)
		}
		for _, spread := range d.Spec.Template.Spec.TopologySpreadConstraints {
			add(spread.LabelSelector)
		}
	}
	return all
}

// escape returns the labels less the few that it takes for no selector to match. The others
// stay, since policies of the network and of admission may go by them.
func escape(from labels.Set, avoid []labels.Selector) labels.Set {
	left := labels.Merge(from, nil)
	for _, selector := range avoid {
		requirements, _ := selector.Requirements()
		var keys []string
		for _, requirement := range requirements {
			if !requirement.Matches(labels.Set{}) {
				keys = append(keys, requirement.Key())
			}
		}
		if len(keys) > 0 && selector.Matches(left) {
			delete(left, slices.MinFunc(keys, func(a, b string) int { return cmp.Or(worthKeeping[a]-worthKeeping[b], cmp.Compare(a, b)) }))
		}
	}
	return left
}

// worthKeeping ranks labels by how often policies name them.
var worthKeeping = map[string]int{"app.kubernetes.io/instance": -1, "app.kubernetes.io/name": 1, "k8s-app": 2}

// podOf turns a template into a pod that can run beside the template's own, and that shows soon whether it works.
func podOf(name string, template corev1.PodTemplateSpec, avoid []labels.Selector) *corev1.Pod {
	template = *template.DeepCopy()
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Name: name, Labels: labels.Merge(escape(template.Labels, avoid), labels.Set{Label: name}), Annotations: template.Annotations,
	}}
	spec := &pod.Spec
	spec.ActiveDeadlineSeconds, spec.TerminationGracePeriodSeconds = new(int64(lifeSeconds)), new(int64(1))
	spec.TopologySpreadConstraints, spec.ReadinessGates = nil, nil
	spec.PriorityClassName, spec.Priority = "", nil // it is not worth another pod's place
	if spec.Affinity != nil {
		spec.Affinity = &corev1.Affinity{NodeAffinity: spec.Affinity.NodeAffinity}
	}
	if spec.HostNetwork && cmp.Or(spec.DNSPolicy, corev1.DNSClusterFirst) == corev1.DNSClusterFirst {
		spec.DNSPolicy = corev1.DNSDefault // which is what the kubelet makes of that on the host's network
	}
	spec.HostNetwork = false
	for _, container := range containersOf(spec) {
		container.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
		for i := range container.Ports {
			container.Ports[i].HostPort, container.Ports[i].HostIP = 0, ""
		}
		// As a startup probe, the liveness probe is shown to pass, and kills no pod that is slow to start.
		container.StartupProbe, container.LivenessProbe = cmp.Or(container.LivenessProbe, container.StartupProbe), nil
		for _, check := range []*corev1.Probe{container.StartupProbe, container.ReadinessProbe} {
			if check != nil {
				check.InitialDelaySeconds, check.PeriodSeconds, check.SuccessThreshold, check.FailureThreshold = 0, 1, 1, lifeSeconds
			}
		}
	}
	return pod
}

func containersOf(spec *corev1.PodSpec) (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// requestsOf sums what a pod's containers ask of a node.
func requestsOf(spec *corev1.PodSpec) corev1.ResourceList {
	total := corev1.ResourceList{}
	for _, container := range spec.Containers {
		for name, amount := range container.Resources.Requests {
			sum := total[name]
			sum.Add(amount)
			total[name] = sum
		}
	}
	maps.DeleteFunc(total, func(_ corev1.ResourceName, amount resource.Quantity) bool { return amount.IsZero() })
	return total
}

// requestNothing lets a pod onto a node that is full. It keeps its limits.
func requestNothing(spec *corev1.PodSpec) {
	for _, container := range containersOf(spec) {
		// Without a request, a pod gets one of its limit's size.
		container.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: {}, corev1.ResourceMemory: {}}
	}
}
