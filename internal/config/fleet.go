// Package config reads fleet.yaml and works out what each cluster should run.
//
// A file is parsed into nodes that know their place (yaml.go), and the nodes
// are checked against Go types (decode.go): File for fleet's own keys, and each
// add-on's Settings. Load then gives every cluster the layers that apply to it.
// Chart values are merged only on request, so that a large fleet stays small in
// memory. Nothing here resolves a secret or contacts anything.
package config

import (
	"time"

	"fleet/internal/addon/spec"
	"fleet/internal/secret"
	"fleet/internal/values"
	"fleet/stacks/helmopts"
)

// Origin is a place in a file. It prints as file:line.
type Origin = values.Origin

// Fleet is a checked fleet.yaml, with the files that it includes.
type Fleet struct {
	Name string
	// Path is the file as it was named, and Dir is its absolute directory.
	Path, Dir string
	State     State
	// Addons are the built-in add-ons, and then the others as the files first name them.
	Addons spec.Kinds
	// Environments are in the order of a run: each after those that it names, and otherwise as in the file.
	Environments []*Environment
	// Clusters are in the order of the file.
	Clusters []*Cluster
	Warnings []string
}

// Environment is a group of clusters that changes as one rollout. Where the file
// declares none, each distinct env is one, and the clusters without an env share a nameless one.
type Environment struct {
	Name        string
	Production  bool
	After       []string
	MaxFailures int
	// MaxInFlight is how many of the clusters may be changing at once. It is at least 1.
	MaxInFlight int
	// Waves hold each of the environment's clusters once. None is empty.
	Waves []*Wave
}

// Wave is a group of clusters that changes together.
type Wave struct {
	// Name is empty for the last wave, of the clusters that no declared wave took.
	Name     string
	Soak     time.Duration
	Clusters []*Cluster
}

// Cluster is one cluster, with every layer applied.
type Cluster struct {
	Name, Env       string
	Labels          map[string]string
	Paused          bool
	WarnUnreachable bool
	Windows         Windows
	Wave            *Wave
	Connection      Connection
	// Addons are in the order of installation, and include the disabled ones.
	Addons []*Addon
	Origin Origin
}

// Connection is the way in to a cluster. Exactly one of Context, ServiceAccount,
// UsernamePassword, OIDC and DelegateSelectors is set.
type Connection struct {
	Context string
	// Kubeconfig is an absolute path, or empty for the user's own.
	Kubeconfig        string
	ServiceAccount    *ServiceAccount
	UsernamePassword  *UsernamePassword
	OIDC              *OIDC
	DelegateSelectors []string
	SkipValidation    bool
}

// Addon is one add-on on one cluster.
type Addon struct {
	Kind    *spec.Kind
	Enabled bool
	// Dropped marks one that the file no longer has: see Cluster.Former.
	Dropped bool
	// Needs are the enabled add-ons of the cluster that `needs` names.
	Needs []*Addon
	// OutOfScope says why the cluster's usageScopes exclude the add-on, if they do.
	OutOfScope string
	// Helm has the defaults filled in and its paths made absolute. Its values and
	// repository credentials are cleared: see Values, RepoUsername and RepoPassword.
	Helm helmopts.Options
	// LocalChart tells that Helm.Chart is a directory or an archive on this machine.
	LocalChart bool
	// VersionNamed tells that the file chose the chart's version, and not fleet's default.
	VersionNamed               bool
	RepoUsername, RepoPassword secret.Text
	// Allow names the waived checks, and AllowOrigins says where each is written.
	Allow        []string
	AllowOrigins []Origin
	Drift        Drift
	Probe        Probe
	// ReadyOrigins says where each of Probe.Ready is written, and ExecDir is the directory in which Probe.Exec runs.
	ReadyOrigins []Origin
	ExecDir      string
	// Origin is the add-on's entry in the last layer that has one, or else the cluster's.
	Origin Origin

	needs   []*values.Node
	layers  []*addonLayer
	scope   *scope
	sources *sources
}

// Drift says what to do about live objects that differ from the file.
type Drift struct {
	// Warn reports drift and leaves it.
	Warn   bool
	Ignore []IgnoreRule
}
