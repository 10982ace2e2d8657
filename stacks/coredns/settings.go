package coredns

import (
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleet/stacks/helmopts"
	"fleet/stacks/podopts"
)

// Settings are CoreDNS's typed settings. What is left unset keeps the chart's default.
type Settings struct {
	// Which nodes and neighbours the pods prefer or require.
	Affinity *corev1.Affinity `json:"affinity,omitzero"`
	// Set to false to keep the API token out of the pods. The kubernetes plugin needs it.
	AutomountServiceAccountToken *bool `json:"automountServiceAccountToken,omitzero"`
	// Scales CoreDNS with the cluster's nodes and cores. It can't be enabled together with hpa.
	Autoscaler Autoscaler `json:"autoscaler,omitzero"`
	// Another spelling of hpa, which also enables it. scaleTargetRef is refused, as the chart sets it.
	Autoscaling *autoscalingv2.HorizontalPodAutoscalerSpec `json:"autoscaling,omitzero"`
	// The domain that the kubernetes plugin answers for, in place of cluster.local. It must match the kubelets'.
	ClusterDomain string `json:"clusterDomain,omitzero"`
	// The ClusterRole and its binding.
	ClusterRole ClusterRole `json:"clusterRole,omitzero"`
	// Annotations for the chart's objects.
	CustomAnnotations map[string]string `json:"customAnnotations,omitzero"`
	// Labels for the chart's objects and pods.
	CustomLabels map[string]string `json:"customLabels,omitzero"`
	// The CoreDNS Deployment.
	Deployment Deployment `json:"deployment,omitzero"`
	// Environment variables of the CoreDNS container.
	Env []corev1.EnvVar `json:"env,omitzero"`
	// Lines for the top of the Corefile, outside every server block, by directive, such as import.
	ExtraConfig map[string]Directive `json:"extraConfig,omitzero"`
	// Containers that run beside CoreDNS.
	ExtraContainers []corev1.Container `json:"extraContainers,omitzero"`
	// Secrets to mount read-only. Only name, mountPath and defaultMode are taken; use extraVolumes for more.
	ExtraSecrets []SecretMount `json:"extraSecrets,omitzero"`
	// Where the CoreDNS container mounts extraVolumes.
	ExtraVolumeMounts []corev1.VolumeMount `json:"extraVolumeMounts,omitzero"`
	// More volumes for the pods.
	ExtraVolumes []corev1.Volume `json:"extraVolumes,omitzero"`
	// The name of the chart's objects, in place of one made from the release's.
	FullnameOverride string `json:"fullnameOverride,omitzero"`
	// Which chart to install and how, and raw values for it.
	HelmOptions helmopts.Options `json:"helmOptions,omitzero"`
	// Scales CoreDNS with its load. It can't be enabled together with autoscaler.
	HPA HPA `json:"hpa,omitzero"`
	// The CoreDNS image.
	Image Image `json:"image,omitzero"`
	// A mirror for every image, the autoscaler's and extra containers' included. It replaces the registry's host and keeps the path.
	ImageRegistry string `json:"imageRegistry,omitzero"`
	// Containers that run to completion before CoreDNS starts.
	InitContainers []corev1.Container `json:"initContainers,omitzero"`
	// Whether this is the cluster's own DNS, labelled as such, and not an ordinary application.
	IsClusterService *bool `json:"isClusterService,omitzero"`
	// The k8s-app label. Use kube-dns to match the selectors of a distribution's own DNS.
	K8sAppLabelOverride string `json:"k8sAppLabelOverride,omitzero"`
	// Restarts a container whose health plugin stops answering.
	LivenessProbe Probe `json:"livenessProbe,omitzero"`
	// The app.kubernetes.io/name label, which is also part of the objects' names.
	NameOverride string `json:"nameOverride,omitzero"`
	// Labels that a node must have to run the pods.
	NodeSelector map[string]string `json:"nodeSelector,omitzero"`
	// Annotations for the pods.
	PodAnnotations map[string]string `json:"podAnnotations,omitzero"`
	// Limits how many pods a drain may evict at once.
	PodDisruptionBudget *policyv1.PodDisruptionBudgetSpec `json:"podDisruptionBudget,omitzero"`
	// Labels for the pods.
	PodLabels map[string]string `json:"podLabels,omitzero"`
	// Security settings of the whole pod.
	PodSecurityContext *corev1.PodSecurityContext `json:"podSecurityContext,omitzero"`
	// Seconds that a stopping pod keeps answering. It becomes the health plugin's lameduck.
	PreStopSleep *int32 `json:"preStopSleep,omitzero"`
	// The pods' PriorityClass.
	PriorityClassName string `json:"priorityClassName,omitzero"`
	// How metrics are exposed.
	Prometheus Prometheus `json:"prometheus,omitzero"`
	// CoreDNS's permissions.
	RBAC RBAC `json:"rbac,omitzero"`
	// Keeps a pod out of the Service until its ready plugin answers.
	ReadinessProbe Probe `json:"readinessProbe,omitzero"`
	// How many pods run while neither hpa nor autoscaler is enabled. Fleet's default is 2.
	ReplicaCount *int32 `json:"replicaCount,omitzero"`
	// Requests and limits of the CoreDNS container.
	Resources *corev1.ResourceRequirements `json:"resources,omitzero"`
	// How many pods an update may add or take away at once.
	RollingUpdate *appsv1.RollingUpdateDeployment `json:"rollingUpdate,omitzero"`
	// Security settings of the CoreDNS container.
	SecurityContext *corev1.SecurityContext `json:"securityContext,omitzero"`
	// The Corefile's server blocks. A list replaces the chart's default block, and $append adds to it.
	Servers []Server `json:"servers,omitzero"`
	// The DNS Service.
	Service Service `json:"service,omitzero"`
	// The account that the pods run as.
	ServiceAccount ServiceAccount `json:"serviceAccount,omitzero"`
	// The DNS Service's type: ClusterIP, NodePort or LoadBalancer.
	ServiceType corev1.ServiceType `json:"serviceType,omitzero"`
	// Zones that other name servers answer for, each with those servers' addresses. Each adds a server block.
	StubDomains map[string][]string `json:"stubDomains,omitzero"`
	// Seconds that a stopping pod gets before it is killed.
	TerminationGracePeriodSeconds *int64 `json:"terminationGracePeriodSeconds,omitzero"`
	// The taints that the pods put up with.
	Tolerations []corev1.Toleration `json:"tolerations,omitzero"`
	// How the pods spread over zones and nodes.
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitzero"`
	// Where the root zone's block forwards to, in place of the node's /etc/resolv.conf.
	Upstreams []string `json:"upstreams,omitzero"`
	// Files to put in /etc/coredns. A plugin in servers must use each.
	ZoneFiles []ZoneFile `json:"zoneFiles,omitzero"`
}

// Probe holds a probe's switch and its five numbers.
type Probe = podopts.Probe

// ProbeTimings are a probe's five numbers.
type ProbeTimings = podopts.ProbeTimings

// PullSecret is the name of a Secret with registry credentials.
type PullSecret = podopts.PullSecret

// Server is one server block of the Corefile.
type Server struct {
	// A port on each node that leads to this server.
	HostPort *int32 `json:"hostPort,omitzero"`
	// The Service's node port for this server, where serviceType has node ports.
	NodePort *int32 `json:"nodePort,omitzero"`
	// The block's plugins.
	Plugins []Plugin `json:"plugins,omitzero"`
	// The port that every zone of the block listens on. The default is 53.
	Port *int32 `json:"port,omitzero"`
	// The Service's port for this server, where it differs from port.
	ServicePort *int32 `json:"servicePort,omitzero"`
	// The zones that the block answers for. The default is the root zone.
	Zones []Zone `json:"zones,omitzero"`
}

// Zone is one zone of a server block.
type Zone struct {
	// The protocol: dns:// (the default), tls://, grpc:// or https://.
	Scheme string `json:"scheme,omitzero"`
	// Whether the Service carries TCP as well as UDP for plain DNS. The default is true.
	UseTCP *bool `json:"use_tcp,omitzero"`
	// The zone's name. The default is the root zone.
	Zone string `json:"zone,omitzero"`
}

// Plugin is one plugin of a server block.
type Plugin struct {
	// The lines between the plugin's braces.
	ConfigBlock string `json:"configBlock,omitzero"`
	// The plugin's name, such as forward.
	Name string `json:"name,omitzero"`
	// What follows the name on its line. For prometheus the default is 0.0.0.0:9153.
	Parameters string `json:"parameters,omitzero"`
}

// Directive is a Corefile line outside the server blocks.
type Directive struct {
	// What follows the directive on its line.
	Parameters string `json:"parameters,omitzero"`
}

// ZoneFile is a file beside the Corefile.
type ZoneFile struct {
	// The file's text.
	Contents string `json:"contents,omitzero"`
	// The zone that the file holds. Fleet checks that the file plugin which loads it answers for this zone.
	Domain string `json:"domain,omitzero"`
	// The file's name within /etc/coredns.
	Filename string `json:"filename,omitzero"`
	// Refused: use filename.
	String string `json:"string,omitzero"`
}

// SecretMount is a VolumeMount of the Secret of that name. The chart reads three of its fields.
type SecretMount struct {
	// The Secret's name.
	Name string `json:"name,omitzero"`
	// The directory to mount it at.
	MountPath string `json:"mountPath,omitzero"`
	// The permission bits of the mounted files.
	DefaultMode *int32 `json:"defaultMode,omitzero"`

	// Refused: use extraVolumes and extraVolumeMounts.
	MountPropagation corev1.MountPropagationMode `json:"mountPropagation,omitzero"`
	// Refused: use extraVolumes and extraVolumeMounts.
	ReadOnly *bool `json:"readOnly,omitzero"`
	// Refused: use extraVolumes and extraVolumeMounts.
	RecursiveReadOnly corev1.RecursiveReadOnlyMode `json:"recursiveReadOnly,omitzero"`
	// Refused: use extraVolumes and extraVolumeMounts.
	SubPath string `json:"subPath,omitzero"`
	// Refused: use extraVolumes and extraVolumeMounts.
	SubPathExpr string `json:"subPathExpr,omitzero"`
}

// Image is a container image.
type Image struct {
	// When to pull: Always, IfNotPresent or Never.
	PullPolicy corev1.PullPolicy `json:"pullPolicy,omitzero"`
	// Secrets with registry credentials, each a name or {name: ...}.
	PullSecrets []PullSecret `json:"pullSecrets,omitzero"`
	// The image's name, with its registry and without a tag.
	Repository string `json:"repository,omitzero"`
	// The image's tag. The default comes with the chart.
	Tag string `json:"tag,omitzero"`
}

// Deployment is the CoreDNS Deployment.
type Deployment struct {
	// Annotations for the Deployment.
	Annotations map[string]string `json:"annotations,omitzero"`
	// The pods' own resolver settings. dnsPolicy None needs them.
	DNSConfig *corev1.PodDNSConfig `json:"dnsConfig,omitzero"`
	// How the pods resolve names, where isClusterService is true. ClusterFirst makes CoreDNS forward to itself.
	DNSPolicy corev1.DNSPolicy `json:"dnsPolicy,omitzero"`
	// Set to false to leave out CoreDNS itself, and install only an autoscaler.
	Enabled *bool `json:"enabled,omitzero"`
	// The Deployment's name, which the autoscalers aim at too.
	Name string `json:"name,omitzero"`
	// The Deployment's pod selector. Kubernetes doesn't let it change later.
	Selector *metav1.LabelSelector `json:"selector,omitzero"`
	// Leave out the Corefile's ConfigMap, because something else provides it.
	SkipConfig *bool `json:"skipConfig,omitzero"`
}

// Service is the DNS Service.
type Service struct {
	// Annotations for the Service, and for the metrics Service.
	Annotations map[string]string `json:"annotations,omitzero"`
	// The Service's address. For cluster DNS it is the one that the kubelets hand to pods.
	ClusterIP string `json:"clusterIP,omitzero"`
	// The Service's addresses on a dual-stack cluster.
	ClusterIPs []string `json:"clusterIPs,omitzero"`
	// Outside addresses that the nodes accept for the Service.
	ExternalIPs []string `json:"externalIPs,omitzero"`
	// Whether outside traffic may hop to another node: Cluster or Local.
	ExternalTrafficPolicy corev1.ServiceExternalTrafficPolicy `json:"externalTrafficPolicy,omitzero"`
	// SingleStack, PreferDualStack or RequireDualStack.
	IPFamilyPolicy corev1.IPFamilyPolicy `json:"ipFamilyPolicy,omitzero"`
	// Which load balancer implementation serves the Service.
	LoadBalancerClass string `json:"loadBalancerClass,omitzero"`
	// The address to ask the load balancer for.
	LoadBalancerIP string `json:"loadBalancerIP,omitzero"`
	// The Service's name.
	Name string `json:"name,omitzero"`
	// The labels of the pods behind the Service, in place of the chart's.
	Selector map[string]string `json:"selector,omitzero"`
	// A routing preference, such as PreferClose.
	TrafficDistribution string `json:"trafficDistribution,omitzero"`
}

// ServiceAccount is the account that CoreDNS runs as.
type ServiceAccount struct {
	// Annotations for an account that the chart creates.
	Annotations map[string]string `json:"annotations,omitzero"`
	// Whether the chart creates the account.
	Create *bool `json:"create,omitzero"`
	// The account's name. Unless create is true, it must exist already.
	Name string `json:"name,omitzero"`
}

// RBAC holds CoreDNS's permissions.
type RBAC struct {
	// Whether the chart creates the roles and their bindings.
	Create *bool `json:"create,omitzero"`
	// Let CoreDNS read ServiceImports and ServiceExports.
	MulticlusterEnable *bool `json:"multiclusterEnable,omitzero"`
	// Another spelling of serviceAccount.name.
	Name string `json:"name,omitzero"`
	// Only false is accepted, as PodSecurityPolicy left Kubernetes in 1.25.
	PSPEnable *bool `json:"pspEnable,omitzero"`
}

// ClusterRole is CoreDNS's ClusterRole.
type ClusterRole struct {
	// The name of the ClusterRole and its binding.
	NameOverride string `json:"nameOverride,omitzero"`
}

// Prometheus holds the ways to scrape CoreDNS.
type Prometheus struct {
	// A ServiceMonitor for the Prometheus Operator.
	Monitor Monitor `json:"monitor,omitzero"`
	// A Service for port 9153.
	Service MetricsService `json:"service,omitzero"`
}

// MetricsService is the Service in front of the metrics port.
type MetricsService struct {
	// Annotations for the metrics Service.
	Annotations map[string]string `json:"annotations,omitzero"`
	// Whether to create it. The default is true when monitor is enabled.
	Enabled *bool `json:"enabled,omitzero"`
	// The labels of the pods behind it, in place of the chart's.
	Selector map[string]string `json:"selector,omitzero"`
}

// Monitor is a ServiceMonitor.
type Monitor struct {
	// Labels for the ServiceMonitor, such as the one that your Prometheus selects.
	AdditionalLabels map[string]string `json:"additionalLabels,omitzero"`
	// Whether to create it, and with it the metrics Service.
	Enabled *bool `json:"enabled,omitzero"`
	// Let a scraped label win over the target's label of the same name.
	HonorLabels *bool `json:"honorLabels,omitzero" since:"1.46.2"`
	// The time between scrapes, such as 30s.
	Interval string `json:"interval,omitzero"`
	// Rules applied to samples before they are stored.
	MetricRelabelings []map[string]any `json:"metricRelabelings,omitzero" since:"1.46.2"`
	// The ServiceMonitor's namespace.
	Namespace string `json:"namespace,omitzero"`
	// Rules applied to targets before they are scraped.
	Relabelings []map[string]any `json:"relabelings,omitzero" since:"1.46.2"`
	// Whether to scrape by http or https.
	Scheme string `json:"scheme,omitzero" since:"1.46.2"`
	// How long a scrape may take.
	ScrapeTimeout string `json:"scrapeTimeout,omitzero" since:"1.46.2"`
	// Which Services to scrape, in place of the chart's.
	Selector *metav1.LabelSelector `json:"selector,omitzero"`
	// The TLS settings of a scrape, as the Prometheus Operator spells them.
	TLSConfig map[string]any `json:"tlsConfig,omitzero" since:"1.46.2"`
}
