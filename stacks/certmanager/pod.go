package certmanager

import (
	"bytes"
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"fleet/internal/addon/translate"
	"fleet/stacks/podopts"
)

// Pod holds what the controller, the webhook, the CA injector and the start-up check all have.
type Pod struct {
	// Which nodes and neighbours the pods prefer or require.
	Affinity *corev1.Affinity `json:"affinity,omitzero"`
	// Whether the pods get an API token without a volume of your own.
	AutomountServiceAccountToken *bool `json:"automountServiceAccountToken,omitzero"`
	// Security settings of the container.
	ContainerSecurityContext *corev1.SecurityContext `json:"containerSecurityContext,omitzero"`
	// Whether the namespace's Services appear as environment variables.
	EnableServiceLinks *bool `json:"enableServiceLinks,omitzero"`
	// More command-line flags.
	ExtraArgs []string `json:"extraArgs,omitzero"`
	// More environment variables.
	ExtraEnv []corev1.EnvVar `json:"extraEnv,omitzero"`
	// The container's image.
	Image Image `json:"image,omitzero"`
	// Labels that a node must have, or nodeSelectorTerms, which become required node affinity.
	NodeSelector NodeSelector `json:"nodeSelector,omitzero"`
	// Annotations for the pods.
	PodAnnotations map[string]string `json:"podAnnotations,omitzero"`
	// Labels for the pods.
	PodLabels map[string]string `json:"podLabels,omitzero"`
	// Requests and limits of the container.
	Resources *corev1.ResourceRequirements `json:"resources,omitzero"`
	// The pods' RuntimeClass.
	RuntimeClassName string `json:"runtimeClassName,omitzero" since:"1.21.0"`
	// Security settings of the whole pod.
	SecurityContext *corev1.PodSecurityContext `json:"securityContext,omitzero"`
	// The account that the pods run as.
	ServiceAccount ServiceAccount `json:"serviceAccount,omitzero"`
	// The taints that the pods put up with.
	Tolerations []corev1.Toleration `json:"tolerations,omitzero"`
	// Where the container mounts volumes.
	VolumeMounts []corev1.VolumeMount `json:"volumeMounts,omitzero"`
	// More volumes for the pods.
	Volumes []corev1.Volume `json:"volumes,omitzero"`
}

// Workload holds what the three components that keep running have besides.
type Workload struct {
	// The component's configuration file, as cert-manager spells it. Flags beat it.
	Config map[string]any `json:"config,omitzero"`
	// Annotations for the Deployment.
	DeploymentAnnotations map[string]string `json:"deploymentAnnotations,omitzero"`
	// Features to turn on or off, as Name=true with commas between.
	FeatureGates string `json:"featureGates,omitzero"`
	// Limits how many pods a drain may evict at once.
	PodDisruptionBudget DisruptionBudget `json:"podDisruptionBudget,omitzero"`
	// Annotations for the Service.
	ServiceAnnotations map[string]string `json:"serviceAnnotations,omitzero"`
	// Labels for the Service.
	ServiceLabels map[string]string `json:"serviceLabels,omitzero"`
	// How an update replaces the pods.
	Strategy *appsv1.DeploymentStrategy `json:"strategy,omitzero"`
	// How the pods spread over zones and nodes.
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitzero"`
}

// Probe holds a probe's switch and its five numbers.
type Probe = podopts.Probe

// ProbeTimings are a probe's five numbers.
type ProbeTimings = podopts.ProbeTimings

// PullSecret is the name of a Secret with registry credentials.
type PullSecret = podopts.PullSecret

// Image is a container image.
type Image struct {
	// The digest to pin, as sha256:....
	Digest string `json:"digest,omitzero"`
	// The last part of the image's path, where repository is unset.
	Name string `json:"name,omitzero" since:"1.20.0"`
	// When to pull: Always, IfNotPresent or Never.
	PullPolicy corev1.PullPolicy `json:"pullPolicy,omitzero"`
	// This image's registry. Alone it replaces quay.io; with repository it goes in front of that.
	Registry string `json:"registry,omitzero"`
	// The image's whole name, without a tag.
	Repository string `json:"repository,omitzero"`
	// The image's tag. The default comes with the chart.
	Tag string `json:"tag,omitzero"`
}

// ServiceAccount is the account that a component runs as.
type ServiceAccount struct {
	// Annotations for the account, such as a cloud role.
	Annotations map[string]string `json:"annotations,omitzero"`
	// Whether the account's pods get an API token by default.
	AutomountServiceAccountToken *bool `json:"automountServiceAccountToken,omitzero"`
	// Whether the chart creates the account.
	Create *bool `json:"create,omitzero"`
	// Labels for the account.
	Labels map[string]string `json:"labels,omitzero"`
	// The account's name.
	Name string `json:"name,omitzero"`
}

// DisruptionBudget is a PodDisruptionBudget.
type DisruptionBudget struct {
	// Whether to create it.
	Enabled *bool `json:"enabled,omitzero"`
	// How many pods may be down, as a count or a percentage.
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitzero"`
	// How many pods must stay up, as a count or a percentage. With neither, one must.
	MinAvailable *intstr.IntOrString `json:"minAvailable,omitzero"`
	// When a pod that isn't ready may be evicted: IfHealthyBudget or AlwaysAllow.
	UnhealthyPodEvictionPolicy policyv1.UnhealthyPodEvictionPolicyType `json:"unhealthyPodEvictionPolicy,omitzero" since:"1.20.0"`
}

// NetworkPolicy limits a component's traffic.
type NetworkPolicy struct {
	// What the pods may connect to.
	Egress []networkingv1.NetworkPolicyEgressRule `json:"egress,omitzero"`
	// Whether to create the policies.
	Enabled *bool `json:"enabled,omitzero"`
	// What may connect to the pods.
	Ingress []networkingv1.NetworkPolicyIngressRule `json:"ingress,omitzero"`
}

// NodeSelector chooses nodes by their labels or, where Terms is set, by expressions.
type NodeSelector struct {
	Labels map[string]string
	Terms  []corev1.NodeSelectorTerm
}

// UnmarshalJSON takes a map of labels, and {nodeSelectorTerms: [...]}.
func (s *NodeSelector) UnmarshalJSON(data []byte) error {
	const want = "a map of node labels, or {nodeSelectorTerms: [...]} alone"
	if !bytes.Contains(data, []byte(`"nodeSelectorTerms"`)) {
		return translate.Strictly(data, &s.Labels, want)
	}
	var selector corev1.NodeSelector
	err := translate.Strictly(data, &selector, want)
	s.Terms = selector.NodeSelectorTerms
	return err
}

// MarshalJSON writes the labels, and the terms beside them.
func (s NodeSelector) MarshalJSON() ([]byte, error) {
	fields := map[string]any{}
	for key, value := range s.Labels {
		fields[key] = value
	}
	if s.Terms != nil {
		fields["nodeSelectorTerms"] = s.Terms
	}
	return json.Marshal(fields)
}

// Forms lists the types that a NodeSelector may be written as.
func (NodeSelector) Forms() []any { return []any{corev1.NodeSelector{}, map[string]string{}} }

// NoProxy lists hosts and networks. It may be written as one text with commas.
type NoProxy []string

// UnmarshalJSON takes both forms.
func (p *NoProxy) UnmarshalJSON(data []byte) error {
	list := make([]string, 1)
	err := translate.Either(data, '"', &list[0], &list, "a list of hosts, or one text with commas")
	*p = list
	return err
}

// Forms lists the types that a NoProxy may be written as.
func (NoProxy) Forms() []any { return []any{"", []string{}} }
