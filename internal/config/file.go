package config

import (
	"fleet/internal/secret"
	"fleet/stacks/helmopts"
)

// The types in this file are the shape of fleet.yaml. The decoder checks the
// file against them, and the JSON Schema is generated from them. Their tags:
//
//	jsonschema:"required"      the key must be given
//	jsonschema:"enum=a,enum=b" the only values
//	fleet:"templates,secrets"  ${{ }}, secret references or both may stand at and below the key
//	addon:"own"                the key exists only on the add-ons that list it in ProbeKeys
//
// A type with a Forms method may be written as any of the types that it lists.

// APIVersion is the file format that this fleet reads.
const APIVersion = "fleet/v1"

// File is fleet.yaml. Top-level keys that start with x- are ignored, as a home for YAML anchors.
type File struct {
	// The file's format: fleet/v1.
	APIVersion string `json:"apiVersion" jsonschema:"required,enum=fleet/v1"`
	// The fleet's name, which is also its Pulumi project's.
	Name string `json:"name" jsonschema:"required"`
	// Where Pulumi keeps its state.
	State State `json:"state,omitzero"`
	Layer
	// How changes spread through an environment that doesn't say so itself.
	Rollout Rollout `json:"rollout,omitzero"`
	Included
}

// Included is what any file of a fleet may hold, and all that an included file may.
type Included struct {
	// More files of clusters, overrides and environments, as paths or globs.
	Include Strings `json:"include,omitempty"`
	// The environments, by name. Once there are any, every cluster's env must be one of them.
	Environments map[string]EnvironmentEntry `json:"environments,omitempty"`
	// Settings for the clusters that a selector matches. Every match applies, in order.
	Overrides []Override `json:"overrides,omitempty"`
	// The clusters.
	Clusters []ClusterEntry `json:"clusters,omitempty"`
}

// State says where Pulumi keeps the stacks.
type State struct {
	// A Pulumi backend's address, such as s3://bucket. The default is PULUMI_BACKEND_URL, or else .fleet/state.
	Backend string `json:"backend,omitempty"`
	// What encrypts the secrets in the state: passphrase, or any other provider that Pulumi knows.
	SecretsProvider string `json:"secretsProvider,omitempty"`
}

// Layer is what the fleet, an environment, an override and a cluster can each set. The later beats the earlier.
type Layer struct {
	// Values for ${{ vars.NAME }}.
	Vars Vars `json:"vars,omitempty" fleet:"templates,secrets"`
	// A registry that mirrors every image of every add-on.
	ImageRegistry string `json:"imageRegistry,omitempty" fleet:"templates"`
	// What an offline cluster counts as: fail, the default, makes the run fail, and warn reports it as skipped.
	Unreachable string `json:"unreachable,omitempty" jsonschema:"enum=warn,enum=fail"`
	// The settings of each add-on.
	Addons Addons `json:"addons,omitempty"`
}

// Vars are values by name.
type Vars map[string]any

// Addons has a key for each add-on: a built-in one, or any other that has helmOptions.chart in some layer.
// Beside AddonPolicy's keys, an entry takes those of that add-on's Settings.
type Addons map[string]AddonPolicy

// AddonPolicy is what fleet itself does with an add-on, as opposed to what its chart is given.
type AddonPolicy struct {
	// Whether fleet manages the add-on. The default is true, and false never uninstalls it.
	Enabled *bool `json:"enabled,omitempty"`
	// Which chart to install, and how.
	HelmOptions helmopts.Options `json:"helmOptions,omitzero"`
	// The add-ons that must be in sync before this one gets anything new.
	Needs []string `json:"needs,omitempty"`
	// Manifests that belong with the release, each under a key of your choice. Null leaves one out.
	Objects map[string]map[string]any `json:"objects,omitempty" fleet:"secrets"`
	// The names of the checks to waive.
	Allow []string `json:"allow,omitempty"`
	// What to do about edits made by hand.
	Drift DriftPolicy `json:"drift,omitzero"`
	// What else must work after a change.
	Probe Probe `json:"probe,omitzero"`
}

// DriftPolicy says what to do about live objects that differ from the file.
type DriftPolicy struct {
	// Whether to undo drift (repair, the default) or only to report it (warn).
	Mode string `json:"mode,omitempty" jsonschema:"enum=repair,enum=warn"`
	// Differences that are not drift. A bare string is a path.
	Ignore []IgnoreEntry `json:"ignore,omitempty"`
}

// IgnoreEntry is an IgnoreRule, or just its path.
type IgnoreEntry IgnoreRule

// IgnoreRule matches the differences that fit all that it gives.
type IgnoreRule struct {
	// The object's kind, such as Deployment.
	Kind string `json:"kind,omitempty"`
	// The object's name.
	Name string `json:"name,omitempty"`
	// The field, such as spec.replicas, and everything below it.
	Path string `json:"path,omitempty"`
}

// Probe says how a change is tested.
type Probe struct {
	// DNS names that CoreDNS must resolve.
	Names []string `json:"names,omitempty" addon:"own"`
	// Whether a change to the Corefile or the pods first runs in a pod that serves no client. The default is true.
	Trial *bool `json:"trial,omitempty" addon:"own"`
	// Have cert-manager issue a throwaway self-signed certificate.
	Issue bool `json:"issue,omitempty" addon:"own"`
	// Conditions that the add-on's objects must meet.
	Ready []ReadyCheck `json:"ready,omitempty"`
	// A command and its arguments, run without a shell, that must exit 0. It gets KUBECONFIG and FLEET_CLUSTER.
	Exec []string `json:"exec,omitempty"`
}

// ReadyCheck is a condition on each of the add-on's objects that fits all that it gives.
type ReadyCheck struct {
	// The objects' kind, such as Prometheus.
	Kind string `json:"kind" jsonschema:"required"`
	// The objects' API version. With a name too, the object needn't be one of the add-on's own.
	APIVersion string `json:"apiVersion,omitempty"`
	// The object's name.
	Name string `json:"name,omitempty"`
	// The objects' namespace.
	Namespace string `json:"namespace,omitempty"`
	// A CEL expression that must become true, such as status.availableReplicas >= 1.
	Expression string `json:"expression" jsonschema:"required"`
}

// EnvironmentEntry declares an environment.
type EnvironmentEntry struct {
	// Whether usageScopes count this environment as production.
	Production bool `json:"production,omitempty"`
	// The environments that a run finishes before it starts this one.
	After Strings `json:"after,omitempty"`
	// How changes spread through this environment.
	Rollout Rollout `json:"rollout,omitzero"`
	// When fleet reconcile may write to this environment's clusters. The default is always.
	Windows WindowEntries `json:"windows,omitempty"`
	Layer
}

// Rollout says how a change spreads through an environment.
type Rollout struct {
	// How many clusters may fail before the rollout halts. The default is 0.
	MaxFailures *int `json:"maxFailures,omitempty"`
	// How many clusters may be changing at once: a count, or a percentage of the environment, which is rounded up. The default is 25%, and at least 8.
	MaxInFlight Size `json:"maxInFlight,omitzero"`
	// The groups of clusters that change one after another. The clusters that are left form a last wave.
	Waves []WaveEntry `json:"waves,omitempty"`
}

// WaveEntry declares a wave, which takes its clusters from those that earlier waves left.
type WaveEntry struct {
	// The name that reports and --wave use.
	Name string `json:"name" jsonschema:"required"`
	// A Kubernetes label selector for the wave's clusters.
	Selector string `json:"selector,omitempty"`
	// How many clusters to take: a count, or a percentage such as 25%, which is rounded up.
	Size Size `json:"size,omitzero"`
	// How long the wave must stay healthy before the next one starts, such as 5m.
	Soak Duration `json:"soak,omitzero"`
}

// WindowEntry declares a weekly maintenance window.
type WindowEntry struct {
	// The days on which the window opens, such as Sat or Mon-Fri. The default is every day.
	Days Strings `json:"days,omitempty"`
	// The hours, such as 09:00-17:00, or 22:00-04:00 across midnight. The default is all day.
	Hours string `json:"hours,omitempty"`
	// An IANA time zone, such as Europe/Berlin. The default is UTC.
	TimeZone string `json:"timeZone,omitempty"`
}

// Override is a layer for the clusters that a selector matches.
type Override struct {
	// A Kubernetes label selector. It sees a cluster's labels, and its name and env.
	Selector string `json:"selector" jsonschema:"required"`
	Layer
}

// ClusterEntry declares a cluster.
type ClusterEntry struct {
	// The cluster's name, which is also its Pulumi stack's.
	Name string `json:"name" jsonschema:"required"`
	// The cluster's environment.
	Env string `json:"env,omitempty"`
	// Labels for selectors and for ${{ labels.NAME }}.
	Labels map[string]string `json:"labels,omitempty"`
	// Report the cluster, and never write to it.
	Paused bool `json:"paused,omitempty"`
	Access
	// Skip the check of the connection and its permissions. TLS and the cluster's identity are still verified.
	SkipValidation bool `json:"skipValidation,omitempty"`
	// What the cluster's credentials may be used for. The default is everything.
	UsageScopes []UsageScope `json:"usageScopes,omitempty"`
	// When fleet reconcile may write to the cluster. They replace the environment's.
	Windows WindowEntries `json:"windows,omitempty"`
	Layer
}

// Access is the way in to a cluster: a context or an authentication.
type Access struct {
	// The kubeconfig context to use. Fleet never falls back to the current one.
	Context string `json:"context,omitempty" fleet:"templates"`
	// The kubeconfig that holds the context. The default is KUBECONFIG, or else ~/.kube/config.
	Kubeconfig string `json:"kubeconfig,omitempty" fleet:"templates"`
	// Credentials to use instead of a context: exactly one method.
	Authentication *Authentication `json:"authentication,omitempty" fleet:"templates"`
}

// Authentication holds exactly one method.
type Authentication struct {
	// A bearer token.
	ServiceAccount *ServiceAccount `json:"serviceAccount,omitempty"`
	// Basic authentication, as gateways in front of clusters use it.
	UsernamePassword *UsernamePassword `json:"usernamePassword,omitempty"`
	// A token from an OpenID Connect provider.
	OIDC *OIDC `json:"oidc,omitempty"`
	// Leave the cluster to a fleet that is started inside it with --delegate and all these tags.
	DelegateSelectors []string `json:"delegateSelectors,omitempty"`
}

// ServiceAccount connects with a bearer token.
type ServiceAccount struct {
	// The API server's https:// address.
	MasterURL secret.Text `json:"masterUrl" jsonschema:"required"`
	// The token.
	Token secret.Text `json:"token" jsonschema:"required"`
	// The CA certificates, as PEM, to verify the server with. The default is the system's.
	CACertificate secret.Text `json:"caCertificate,omitzero"`
}

// UsernamePassword connects with basic authentication.
type UsernamePassword struct {
	// The https:// address of the API server, or of the gateway in front of it.
	MasterURL secret.Text `json:"masterUrl" jsonschema:"required"`
	// The name to log in with.
	Username secret.Text `json:"username" jsonschema:"required"`
	// The password.
	Password secret.Text `json:"password" jsonschema:"required"`
	// The CA certificates, as PEM, to verify the server with. The default is the system's.
	CACertificate secret.Text `json:"caCertificate,omitzero"`
}

// OIDC connects with a token from a password grant, or from client credentials when there is no username.
type OIDC struct {
	// The API server's https:// address.
	MasterURL secret.Text `json:"masterUrl" jsonschema:"required"`
	// The identity provider's https:// address.
	IdentityProviderURL secret.Text `json:"identityProviderUrl" jsonschema:"required"`
	// The client that fleet logs in as.
	ClientID secret.Text `json:"clientId" jsonschema:"required"`
	// The client's secret.
	ClientSecret secret.Text `json:"clientSecret,omitzero"`
	// The user to log in as.
	Username secret.Text `json:"username,omitzero"`
	// The user's password.
	Password secret.Text `json:"password,omitzero"`
	// The scopes to ask for.
	Scopes []string `json:"scopes,omitempty"`
	// The CA certificates, as PEM, to verify the servers with. The default is the system's.
	CACertificate secret.Text `json:"caCertificate,omitzero"`
}

// UsageScope allows one use of a cluster's credentials. It has exactly one of environment and environmentFilterType.
type UsageScope struct {
	// The add-on that may use them. The default is all.
	Application string `json:"application,omitempty"`
	// The environment in which they may be used.
	Environment string `json:"environment,omitempty"`
	// The kind of environment in which they may be used, judged by its production setting.
	EnvironmentFilterType string `json:"environmentFilterType,omitempty" jsonschema:"enum=PRODUCTION_ENVIRONMENTS,enum=NON_PRODUCTION_ENVIRONMENTS"`
}

// Reference stands for a secret string. It has exactly one key.
type Reference struct {
	// An environment variable.
	Env string `json:"$env,omitempty"`
	// A file, less one trailing newline.
	File string `json:"$file,omitempty"`
	// A command and its arguments, run without a shell: its output, less one trailing newline.
	Exec []string `json:"$exec,omitempty"`
}
