package certmanager

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"fleet/stacks/helmopts"
)

// Settings are cert-manager's typed settings. What is left unset keeps the chart's
// default. The embedded Pod and Workload are the controller's.
type Settings struct {
	Pod      `json:",inline"`
	Workload `json:",inline"`

	// The pods that answer ACME HTTP-01 challenges.
	ACMESolver ACMESolver `json:"acmesolver,omitzero"`
	// The signers whose requests cert-manager may approve. An empty list means all.
	ApproveSignerNames []string `json:"approveSignerNames,omitzero"`
	// The component that copies CA bundles into webhooks, CRDs and API services.
	CAInjector CAInjector `json:"cainjector,omitzero"`
	// ClusterIssuers to keep on the cluster, each a name with its spec. They are applied once the webhook is ready.
	ClusterIssuers map[string]map[string]any `json:"clusterIssuers,omitzero"`
	// Where ClusterIssuers look for their Secrets. The default is cert-manager's own namespace.
	ClusterResourceNamespace string `json:"clusterResourceNamespace,omitzero"`
	// cert-manager's CustomResourceDefinitions.
	CRDs CRDs `json:"crds,omitzero"`
	// Any value but helm leaves Helm's own labels off the objects.
	Creator string `json:"creator,omitzero"`
	// Leave the approval of CertificateRequests to something else, such as approver-policy.
	DisableAutoApproval *bool `json:"disableAutoApproval,omitzero"`
	// The name servers that check DNS-01 challenges, as host:port with commas between.
	DNS01RecursiveNameservers string `json:"dns01RecursiveNameservers,omitzero"`
	// Ask only those name servers, and never a zone's authoritative ones.
	DNS01RecursiveNameserversOnly *bool `json:"dns01RecursiveNameserversOnly,omitzero"`
	// Delete a certificate's Secret when its Certificate is deleted.
	EnableCertificateOwnerRef *bool `json:"enableCertificateOwnerRef,omitzero"`
	// Containers that run beside the controller.
	ExtraContainers []corev1.Container `json:"extraContainers,omitzero" since:"1.20.0"`
	// More manifests for the release, each as text that Helm renders as a template.
	ExtraObjects []string `json:"extraObjects,omitzero"`
	// Another spelling of volumeMounts.
	ExtraVolumeMounts []corev1.VolumeMount `json:"extraVolumeMounts,omitzero"`
	// Another spelling of volumes.
	ExtraVolumes []corev1.Volume `json:"extraVolumes,omitzero"`
	// What the objects' names start with, in place of a name made from the release's.
	FullnameOverride string `json:"fullnameOverride,omitzero"`
	// Settings that all components share.
	Global Global `json:"global,omitzero"`
	// Which chart to install and how, and raw values for it.
	HelmOptions helmopts.Options `json:"helmOptions,omitzero"`
	// More lines for the controller's /etc/hosts.
	HostAliases []corev1.HostAlias `json:"hostAliases,omitzero"`
	// The proxy for the controller's HTTP requests.
	HTTPProxy string `json:"http_proxy,omitzero"`
	// The proxy for the controller's HTTPS requests.
	HTTPSProxy string `json:"https_proxy,omitzero"`
	// The part of every default image's path between the registry and the name.
	ImageNamespace string `json:"imageNamespace,omitzero" since:"1.20.0"`
	// A mirror for every image, the ACME solver's and extra containers' included. It replaces the registry's host and keeps the path.
	ImageRegistry string `json:"imageRegistry,omitzero"`
	// The issuer for Ingresses that ask for a certificate and name none.
	IngressShim IngressShim `json:"ingressShim,omitzero"`
	// The older spelling of crds.enabled.
	InstallCRDs *bool `json:"installCRDs,omitzero"`
	// Secrets for clusterIssuers, each a name with its keys and values. Give the values as secret references.
	IssuerSecrets map[string]map[string]string `json:"issuerSecrets,omitzero"`
	// Restarts a controller that has lost its leadership and not exited.
	LivenessProbe Probe `json:"livenessProbe,omitzero"`
	// How many ACME challenges may be under way at once.
	MaxConcurrentChallenges *int32 `json:"maxConcurrentChallenges,omitzero"`
	// The app.kubernetes.io/name label, which is also part of the objects' names.
	NameOverride string `json:"nameOverride,omitzero"`
	// The namespace of the objects, where it differs from the release's. Prefer helmOptions.namespace.
	Namespace string `json:"namespace,omitzero"`
	// Limits the controller's traffic.
	NetworkPolicy NetworkPolicy `json:"networkPolicy,omitzero" since:"1.20.0"`
	// What the controller reaches without the proxy: a list, or text with commas. Include the API Service's address.
	NoProxy NoProxy `json:"no_proxy,omitzero"`
	// The controller's own resolver settings.
	PodDNSConfig *corev1.PodDNSConfig `json:"podDnsConfig,omitzero"`
	// How the controller resolves names.
	PodDNSPolicy corev1.DNSPolicy `json:"podDnsPolicy,omitzero"`
	// How metrics are exposed.
	Prometheus Prometheus `json:"prometheus,omitzero"`
	// How many controller pods run. One leads, and the others stand by.
	ReplicaCount *int32 `json:"replicaCount,omitzero"`
	// The IP families of the controller's Service, in order.
	ServiceIPFamilies []corev1.IPFamily `json:"serviceIPFamilies,omitzero"`
	// Whether the controller's Service is SingleStack, PreferDualStack or RequireDualStack.
	ServiceIPFamilyPolicy corev1.IPFamilyPolicy `json:"serviceIPFamilyPolicy,omitzero"`
	// The Job that holds an install until cert-manager's API answers.
	StartupAPICheck StartupAPICheck `json:"startupapicheck,omitzero"`
	// The component that validates and defaults cert-manager's resources.
	Webhook Webhook `json:"webhook,omitzero"`
}

// CRDs says what the release does with the CustomResourceDefinitions.
type CRDs struct {
	// Whether the release includes them. Fleet's default is true.
	Enabled *bool `json:"enabled,omitzero"`
	// Whether they outlive the release. Deleting them deletes every Certificate. The default is true.
	Keep *bool `json:"keep,omitzero"`
}

// Global holds what all components share.
type Global struct {
	// Labels for every object.
	CommonLabels map[string]string `json:"commonLabels,omitzero"`
	// Set to false to run the pods in user namespaces of their own.
	HostUsers *bool `json:"hostUsers,omitzero"`
	// Secrets with registry credentials, each a name or {name: ...}.
	ImagePullSecrets []PullSecret `json:"imagePullSecrets,omitzero"`
	// How replicas choose the one that works.
	LeaderElection LeaderElection `json:"leaderElection,omitzero"`
	// How much to log, from 0 to 6.
	LogLevel *int32 `json:"logLevel,omitzero"`
	// Labels that a node must have to run any of the pods.
	NodeSelector map[string]string `json:"nodeSelector,omitzero"`
	// Must stay off, as PodSecurityPolicy left Kubernetes in 1.25.
	PodSecurityPolicy PodSecurityPolicy `json:"podSecurityPolicy,omitzero"`
	// The PriorityClass of every pod.
	PriorityClassName string `json:"priorityClassName,omitzero"`
	// cert-manager's permissions.
	RBAC RBAC `json:"rbac,omitzero"`
	// How many old ReplicaSets each Deployment keeps.
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitzero"`
	// The RuntimeClass of every pod that names none of its own.
	RuntimeClassName string `json:"runtimeClassName,omitzero" since:"1.21.0"`
}

// LeaderElection tunes the Leases of the controller and the CA injector.
type LeaderElection struct {
	// How long the others wait for a silent leader, such as 60s.
	LeaseDuration string `json:"leaseDuration,omitzero"`
	// The namespace of the Leases.
	Namespace string `json:"namespace,omitzero"`
	// How long a leader tries to renew before it steps down.
	RenewDeadline string `json:"renewDeadline,omitzero"`
	// The pause between attempts to take or renew the Lease.
	RetryPeriod string `json:"retryPeriod,omitzero"`
}

// PodSecurityPolicy is accepted only as the chart's values.yaml has it.
type PodSecurityPolicy struct {
	// Only false is accepted.
	Enabled *bool `json:"enabled,omitzero"`
	// Only true is accepted. Set securityContext.appArmorProfile instead.
	UseAppArmor *bool `json:"useAppArmor,omitzero"`
}

// RBAC holds cert-manager's permissions.
type RBAC struct {
	// Let Kubernetes's view, edit and admin roles cover cert-manager's resources.
	AggregateClusterRoles *bool `json:"aggregateClusterRoles,omitzero"`
	// Whether the chart creates the roles and their bindings.
	Create *bool `json:"create,omitzero"`
}

// IngressShim names the default issuer.
type IngressShim struct {
	// The issuer's API group.
	DefaultIssuerGroup string `json:"defaultIssuerGroup,omitzero"`
	// The issuer's kind, such as ClusterIssuer.
	DefaultIssuerKind string `json:"defaultIssuerKind,omitzero"`
	// The issuer's name.
	DefaultIssuerName string `json:"defaultIssuerName,omitzero"`
}

// Prometheus holds the ways to scrape cert-manager.
type Prometheus struct {
	// Whether metrics are exposed at all.
	Enabled *bool `json:"enabled,omitzero"`
	// A PodMonitor for the Prometheus Operator. It can't be enabled together with the ServiceMonitor.
	PodMonitor Monitor `json:"podmonitor,omitzero"`
	// Another spelling of servicemonitor.
	ServiceMonitor ServiceMonitor `json:"serviceMonitor,omitzero"`
	// A ServiceMonitor for the Prometheus Operator.
	ServiceMonitorLowercase ServiceMonitor `json:"servicemonitor,omitzero"`
}

// Monitor is a PodMonitor, and most of a ServiceMonitor.
type Monitor struct {
	// Annotations for the monitor.
	Annotations map[string]string `json:"annotations,omitzero"`
	// Whether to create it.
	Enabled *bool `json:"enabled,omitzero"`
	// More fields for its endpoint, such as relabelings or tlsConfig.
	EndpointAdditionalProperties map[string]any `json:"endpointAdditionalProperties,omitzero"`
	// Let a scraped label win over the target's label of the same name.
	HonorLabels *bool `json:"honorLabels,omitzero"`
	// The time between scrapes, such as 60s.
	Interval string `json:"interval,omitzero"`
	// Labels for the monitor.
	Labels map[string]string `json:"labels,omitzero"`
	// The monitor's namespace.
	Namespace string `json:"namespace,omitzero"`
	// The path to scrape. Later charts always scrape /metrics.
	Path string `json:"path,omitzero" until:"1.21.0"`
	// The monitor's prometheus label, by which a Prometheus selects it.
	PrometheusInstance string `json:"prometheusInstance,omitzero"`
	// How long a scrape may take.
	ScrapeTimeout string `json:"scrapeTimeout,omitzero"`
}

// ServiceMonitor scrapes through the components' Services.
type ServiceMonitor struct {
	Monitor `json:",inline"`
	// The port to scrape. Later charts always scrape http-metrics.
	TargetPort *intstr.IntOrString `json:"targetPort,omitzero" until:"1.21.0"`
}

// ACMESolver is the pod that the controller starts for an HTTP-01 challenge.
type ACMESolver struct {
	// Its image. pullPolicy can't be changed, as the controller fixes it.
	Image Image `json:"image,omitzero"`
	// Its RuntimeClass.
	RuntimeClassName string `json:"runtimeClassName,omitzero" since:"1.21.0"`
}

// CAInjector is the CA injector's Deployment.
type CAInjector struct {
	Pod      `json:",inline"`
	Workload `json:",inline"`

	// Whether to run it. The webhook gets its CA from it.
	Enabled *bool `json:"enabled,omitzero"`
	// Limits its traffic.
	NetworkPolicy NetworkPolicy `json:"networkPolicy,omitzero" since:"1.20.0"`
	// Another spelling of securityContext.
	PodSecurityContext *corev1.PodSecurityContext `json:"podSecurityContext,omitzero"`
	// How many pods run. One leads, and the others stand by.
	ReplicaCount *int32 `json:"replicaCount,omitzero"`
	// Refused: use webhook.timeoutSeconds.
	TimeoutSeconds *int32 `json:"timeoutSeconds,omitzero"`
}

// Webhook is the webhook's Deployment, Service and registrations.
type Webhook struct {
	Pod      `json:",inline"`
	Workload `json:",inline"`

	// The subjects that the API server's client certificate may have, with commas between.
	APIServerClientCertSubjects string `json:"apiserverClientCertSubjects,omitzero" since:"1.20.0"`
	// The path, within the pod, of the CA that signed that certificate.
	ClientCAFile string `json:"clientCAFile,omitzero" since:"1.20.0"`
	// Require a client certificate from the API server.
	EnableClientVerification *bool `json:"enableClientVerification,omitzero" since:"1.20.0"`
	// Run on the node's network, for a control plane that can't reach pods. Move securePort off the kubelet's 10250.
	HostNetwork *bool `json:"hostNetwork,omitzero"`
	// Restarts a webhook that stops answering.
	LivenessProbe ProbeTimings `json:"livenessProbe,omitzero"`
	// The address to ask for when serviceType is LoadBalancer.
	LoadBalancerIP string `json:"loadBalancerIP,omitzero"`
	// The mutating webhook's registration.
	MutatingWebhookConfiguration Registration `json:"mutatingWebhookConfiguration,omitzero"`
	// Annotations for the MutatingWebhookConfiguration.
	MutatingWebhookConfigurationAnnotations map[string]string `json:"mutatingWebhookConfigurationAnnotations,omitzero"`
	// Limits its traffic.
	NetworkPolicy NetworkPolicy `json:"networkPolicy,omitzero"`
	// Keeps a pod out of the Service until it answers.
	ReadinessProbe ProbeTimings `json:"readinessProbe,omitzero"`
	// How many pods share the requests.
	ReplicaCount *int32 `json:"replicaCount,omitzero"`
	// The port that it listens on.
	SecurePort *int32 `json:"securePort,omitzero"`
	// The IP families of its Service, in order.
	ServiceIPFamilies []corev1.IPFamily `json:"serviceIPFamilies,omitzero"`
	// Whether its Service is SingleStack, PreferDualStack or RequireDualStack.
	ServiceIPFamilyPolicy corev1.IPFamilyPolicy `json:"serviceIPFamilyPolicy,omitzero"`
	// The type of its Service.
	ServiceType corev1.ServiceType `json:"serviceType,omitzero"`
	// Seconds that the API server waits for it, from 1 to 30.
	TimeoutSeconds *int32 `json:"timeoutSeconds,omitzero"`
	// An address for the API server to call in place of the Service.
	URL WebhookURL `json:"url,omitzero"`
	// The validating webhook's registration.
	ValidatingWebhookConfiguration Registration `json:"validatingWebhookConfiguration,omitzero"`
	// Annotations for the ValidatingWebhookConfiguration.
	ValidatingWebhookConfigurationAnnotations map[string]string `json:"validatingWebhookConfigurationAnnotations,omitzero"`
}

// Registration is what the API server is told about a webhook.
type Registration struct {
	// The namespaces whose resources go through it.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitzero"`
}

// WebhookURL is the webhook's outside address.
type WebhookURL struct {
	// The host name, with a port unless that is 443.
	Host string `json:"host,omitzero"`
}

// StartupAPICheck is the Job that runs after an install.
type StartupAPICheck struct {
	Pod `json:",inline"`

	// How often the Job tries again.
	BackoffLimit *int32 `json:"backoffLimit,omitzero"`
	// Whether to run it.
	Enabled *bool `json:"enabled,omitzero"`
	// Annotations for the Job. The chart's own make it a Helm hook.
	JobAnnotations map[string]string `json:"jobAnnotations,omitzero"`
	// Its role and binding.
	RBAC CheckRBAC `json:"rbac,omitzero"`
	// How long one try waits for the API, such as 1m.
	Timeout string `json:"timeout,omitzero"`
	// Seconds until a finished Job is deleted.
	TTLSecondsAfterFinished *int32 `json:"ttlSecondsAfterFinished,omitzero" since:"1.21.0"`
}

// CheckRBAC holds the start-up check's permissions.
type CheckRBAC struct {
	// Annotations for the role and its binding.
	Annotations map[string]string `json:"annotations,omitzero"`
}
