package coredns

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"fleet/internal/addon/translate"
)

// HPA is a HorizontalPodAutoscaler for CoreDNS.
type HPA struct {
	// How fast to scale up and down.
	Behavior *autoscalingv2.HorizontalPodAutoscalerBehavior `json:"behavior,omitzero"`
	// Whether to create it.
	Enabled *bool `json:"enabled,omitzero"`
	// The most pods to run.
	MaxReplicas *int32 `json:"maxReplicas,omitzero"`
	// What to scale on: a list of metrics, or one.
	Metrics Metrics `json:"metrics,omitzero"`
	// The fewest pods to run.
	MinReplicas *int32 `json:"minReplicas,omitzero"`
}

// Metrics is a list of metrics, which may be written as its only item.
type Metrics []autoscalingv2.MetricSpec

// UnmarshalJSON takes both forms.
func (m *Metrics) UnmarshalJSON(data []byte) error {
	list := make([]autoscalingv2.MetricSpec, 1)
	err := translate.Either(data, '{', &list[0], &list, "a metric or a list of metrics")
	*m = list
	return err
}

// Forms lists the types that Metrics may be written as.
func (Metrics) Forms() []any { return []any{[]autoscalingv2.MetricSpec{}, autoscalingv2.MetricSpec{}} }

// Autoscaler is the cluster-proportional autoscaler.
type Autoscaler struct {
	// Which nodes and neighbours its pod prefers or requires.
	Affinity *corev1.Affinity `json:"affinity,omitzero"`
	// The ConfigMap that holds its parameters.
	ConfigMap AutoscalerConfigMap `json:"configmap,omitzero"`
	// Run one CoreDNS pod for this many cores.
	CoresPerReplica *float64 `json:"coresPerReplica,omitzero"`
	// More command-line flags for it.
	CustomFlags []string `json:"customFlags,omitzero"`
	// Whether to run it.
	Enabled *bool `json:"enabled,omitzero"`
	// Containers that run beside it.
	ExtraContainers []corev1.Container `json:"extraContainers,omitzero"`
	// Its image.
	Image Image `json:"image,omitzero"`
	// Count cordoned nodes and their cores too.
	IncludeUnschedulableNodes *bool `json:"includeUnschedulableNodes,omitzero"`
	// Restarts it when it stops answering.
	LivenessProbe Probe `json:"livenessProbe,omitzero"`
	// The most CoreDNS pods to run; 0 is no limit.
	Max *int32 `json:"max,omitzero"`
	// The fewest CoreDNS pods to run.
	Min *int32 `json:"min,omitzero"`
	// Labels that a node must have to run it.
	NodeSelector map[string]string `json:"nodeSelector,omitzero"`
	// Run one CoreDNS pod for this many nodes. The larger of the two counts wins.
	NodesPerReplica *float64 `json:"nodesPerReplica,omitzero"`
	// Annotations for its pod.
	PodAnnotations map[string]string `json:"podAnnotations,omitzero"`
	// Security settings of its whole pod.
	PodSecurityContext *corev1.PodSecurityContext `json:"podSecurityContext,omitzero" since:"1.46.2"`
	// Run at least two CoreDNS pods once there are two nodes.
	PreventSinglePointFailure *bool `json:"preventSinglePointFailure,omitzero"`
	// Its pod's PriorityClass. The default is CoreDNS's.
	PriorityClassName string `json:"priorityClassName,omitzero"`
	// Requests and limits of its container.
	Resources *corev1.ResourceRequirements `json:"resources,omitzero"`
	// Security settings of its container.
	SecurityContext *corev1.SecurityContext `json:"securityContext,omitzero" since:"1.46.2"`
	// The taints that its pod puts up with.
	Tolerations []corev1.Toleration `json:"tolerations,omitzero"`
}

// AutoscalerConfigMap holds the autoscaler's parameters.
type AutoscalerConfigMap struct {
	// Annotations for the ConfigMap.
	Annotations map[string]string `json:"annotations,omitzero"`
}
