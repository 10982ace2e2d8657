// Package helmopts holds the typed Helm options that every add-on shares.
package helmopts

import (
	"time"
)

// Options say which chart to install, and how.
type Options struct {
	// Wait even with skipAwait, and uninstall a first install that fails. Fleet always rolls a failed upgrade back.
	Atomic *bool `json:"atomic,omitempty"`
	// The chart: a name in repositoryOpts.repo, an oci:// or https:// address, a directory or a .tgz. For a built-in add-on the default is the official chart.
	Chart string `json:"chart,omitempty"`
	// Delete the objects that a failed upgrade created.
	CleanupOnFail *bool `json:"cleanupOnFail,omitempty"`
	// Create the release's namespace when it is missing. The default is true.
	CreateNamespace *bool `json:"createNamespace,omitempty"`
	// Fetch the chart's missing dependencies before using it.
	DependencyUpdate *bool `json:"dependencyUpdate,omitempty"`
	// Text that is stored with each revision and shown by helm history.
	Description string `json:"description,omitempty"`
	// Let a version range match pre-releases.
	Devel *bool `json:"devel,omitempty"`
	// Run none of the chart's hooks, on install or upgrade. The same as disableWebhooks.
	DisableCRDHooks *bool `json:"disableCRDHooks,omitempty"`
	// Let the API server drop the fields that it doesn't know, instead of refusing the object.
	DisableOpenapiValidation *bool `json:"disableOpenapiValidation,omitempty"`
	// Run none of the chart's hooks, on install or upgrade. Admission webhooks are not affected.
	DisableWebhooks *bool `json:"disableWebhooks,omitempty"`
	// Replace changed objects whole instead of patching them.
	ForceUpdate *bool `json:"forceUpdate,omitempty"`
	// The file of public keys that verify uses.
	Keyring string `json:"keyring,omitempty"`
	// Run Helm's linter on the chart and its values, and stop on an error.
	Lint *bool `json:"lint,omitempty"`
	// How many revisions Helm keeps; 0 keeps all. The default is 10.
	MaxHistory *int `json:"maxHistory,omitempty"`
	// The release's name. The default is the add-on's key, with certManager written as cert-manager.
	Name string `json:"name,omitempty"`
	// The release's namespace. The default is kube-system for CoreDNS, and else the default of name.
	Namespace string `json:"namespace,omitempty"`
	// A program that reads the rendered manifests on stdin and prints the ones to apply.
	Postrender string `json:"postrender,omitempty"`
	// Delete all the release's pods at once after an upgrade. For CoreDNS that interrupts DNS.
	RecreatePods *bool `json:"recreatePods,omitempty"`
	// Include the notes of subcharts in the release's notes.
	RenderSubchartNotes *bool `json:"renderSubchartNotes,omitempty"`
	// Install over an uninstalled release of the same name whose history was kept. In fleet.yaml the default is true.
	Replace *bool `json:"replace,omitempty"`
	// Where the chart comes from, and how to log in there.
	RepositoryOpts RepositoryOpts `json:"repositoryOpts,omitzero"`
	// Start each upgrade from the chart's defaults. Fleet always does, and refuses false.
	ResetValues *bool `json:"resetValues,omitempty"`
	// Carry over the last revision's values. Fleet never does, and refuses true.
	ReuseValues *bool `json:"reuseValues,omitempty"`
	// Skip the wait for readiness, and the probes after a change. Objects still wait for the release, whose webhook may have to admit them.
	SkipAwait *bool `json:"skipAwait,omitempty"`
	// Neither install nor upgrade the files in the chart's crds directory.
	SkipCrds *bool `json:"skipCrds,omitempty"`
	// How long to wait for the release: seconds, or a duration such as 10m. The default is 5m.
	Timeout Timeout `json:"timeout,omitzero"`
	// Values files, which reach the chart as Helm would pass them. A later file beats an earlier one.
	ValueYamlFiles []string `json:"valueYamlFiles,omitempty"`
	// Raw values, which reach the chart as Helm would pass them. They beat valueYamlFiles, and typed settings beat them.
	Values map[string]any `json:"values,omitempty"`
	// Check the chart's provenance file against keyring before using it.
	Verify *bool `json:"verify,omitempty"`
	// The chart's version: exact, or a range that fleet.lock pins.
	Version string `json:"version,omitempty"`
	// Wait for the chart's Jobs to finish, and not only to run.
	WaitForJobs *bool `json:"waitForJobs,omitempty"`

	// Refused: an output of a release. Use fleet render.
	Manifest any `json:"manifest,omitempty"`
	// Refused: an output of a release. Use fleet render.
	ResourceNames any `json:"resourceNames,omitempty"`
}

// RepositoryOpts name a Helm repository or an OCI registry, and the credentials for it.
type RepositoryOpts struct {
	// A file of the CA certificates to trust for the repository.
	CAFile string `json:"caFile,omitempty"`
	// A file with the client certificate to present.
	CertFile string `json:"certFile,omitempty"`
	// A file with that certificate's private key.
	KeyFile string `json:"keyFile,omitempty"`
	// The password or token to log in with. Give it as a secret reference.
	Password string `json:"password,omitempty"`
	// The repository's address.
	Repo string `json:"repo,omitempty"`
	// The name to log in with.
	Username string `json:"username,omitempty"`
}

// The defaults of the options that aren't off or empty when unset.
const (
	DefaultMaxHistory = 10
	DefaultTimeout    = 5 * time.Minute
)

// On tells whether an option that is off by default was turned on.
func On(option *bool) bool { return option != nil && *option }

// HistoryLimit is maxHistory, or its default.
func (o Options) HistoryLimit() int {
	if o.MaxHistory == nil {
		return DefaultMaxHistory
	}
	return *o.MaxHistory
}

// WaitLimit is timeout, or its default.
func (o Options) WaitLimit() time.Duration {
	if o.Timeout == 0 {
		return DefaultTimeout
	}
	return time.Duration(o.Timeout)
}

// CreatesNamespace is createNamespace, or its default.
func (o Options) CreatesNamespace() bool { return o.CreateNamespace == nil || *o.CreateNamespace }

// SkipsHooks tells whether either of the two names for Helm's --no-hooks is on.
func (o Options) SkipsHooks() bool { return On(o.DisableWebhooks) || On(o.DisableCRDHooks) }
