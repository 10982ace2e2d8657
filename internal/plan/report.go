package plan

import (
	"slices"
	"time"
)

// APIVersion is the format of fleet.yaml, reports and saved plans.
const APIVersion = "fleet/v1"

// Report is the outcome of one command. Every output format is drawn from it.
type Report struct {
	APIVersion string `json:"apiVersion"`
	// Command is the command that ran, such as "up".
	Command string `json:"command"`
	// Fleet is the name in fleet.yaml.
	Fleet   string    `json:"fleet,omitempty"`
	Started time.Time `json:"started,omitzero"`
	Seconds float64   `json:"seconds"`
	// Shard is set when the run covered one share of the selected clusters.
	Shard *Shard `json:"shard,omitempty"`
	// Delegate holds the tags of a run started inside a cluster with --delegate.
	Delegate []string  `json:"delegate,omitempty"`
	Clusters []Cluster `json:"clusters"`
	// Waves are the waves that the run went through, in order.
	Waves []WaveRun `json:"waves,omitempty"`
	// LeftBehind lists what still runs although the file no longer names it.
	LeftBehind []LeftBehind `json:"leftBehind,omitempty"`
	// Warnings concern the file or the run as a whole.
	Warnings []string `json:"warnings,omitempty"`
	// Errors stopped the run as a whole, such as mistakes in the file.
	Errors []string `json:"errors,omitempty"`
}

// Failed tells whether the run or any of its clusters failed.
func (r *Report) Failed() bool {
	return len(r.Errors) > 0 || slices.ContainsFunc(r.Clusters, func(c Cluster) bool { return c.Result.IsFailure() })
}

// Pending tells whether a preview found anything to do.
func (r *Report) Pending() bool {
	return slices.ContainsFunc(r.Clusters, func(c Cluster) bool { return c.Result == ResultPending })
}

// Shard is share Index, from 1, of Count.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// Cluster is one cluster's part of a report.
type Cluster struct {
	// Order has the add-ons' keys in the order in which they are drawn.
	Order []string `json:"-"`
	Name  string   `json:"name"`
	Env   string   `json:"env"`
	// Wave is the cluster's wave, where its environment has named waves.
	Wave   string `json:"wave,omitempty"`
	Result Result `json:"result"`
	// Reason says why the result is what it is, and what to do next.
	Reason  string  `json:"reason"`
	Seconds float64 `json:"seconds"`
	// Delegated marks a cluster that was skipped because only a --delegate run handles it.
	Delegated bool   `json:"delegated,omitempty"`
	Holds     []Hold `json:"holds,omitempty"`
	// Addons is keyed by the add-on's name in fleet.yaml.
	Addons map[string]*Addon `json:"addons"`
}

// Addon is one add-on's part of a report.
type Addon struct {
	// State is what was found before acting. It is empty where the cluster was not read.
	State State `json:"state,omitempty"`
	// Reason explains the state.
	Reason string `json:"reason,omitempty"`
	// Action is what the state calls for. The cluster's result says whether it was done.
	Action Action `json:"action,omitempty"`
	// Skipped says why this add-on was left alone although its cluster was not.
	Skipped string `json:"skipped,omitempty"`
	// Status is the release afterwards.
	Status *ReleaseStatus `json:"status,omitempty"`
	// WantedVersion is the chart version that the file asks for.
	WantedVersion string `json:"wantedVersion,omitempty"`
	// Changes lead from the deployed release to the wanted one.
	Changes []Change `json:"changes,omitempty"`
	// Drift leads from the live objects back to the deployed release.
	Drift    []Change  `json:"drift,omitempty"`
	Findings []Finding `json:"findings,omitempty"`
	Health   *Health   `json:"health,omitempty"`
	// Audit describes the change that this run made.
	Audit *Audit `json:"audit,omitempty"`
	// History lists the release's revisions, oldest first.
	History []Revision `json:"history,omitempty"`
	// Suggested is a fleet.yaml snippet that keeps what an adoption found.
	Suggested string `json:"suggested,omitempty"`
	// Pulumi is the step that the engine's own preview named: create, update or same.
	Pulumi string `json:"pulumi,omitempty"`
	// Token stands for the chart, values and live revision that a saved plan was made from.
	Token string `json:"token,omitempty"`
}

// ReleaseStatus is a Helm release as Pulumi's Release resource reports it.
type ReleaseStatus struct {
	Name       string `json:"name"`
	Namespace  string `json:"namespace"`
	Chart      string `json:"chart"`
	Version    string `json:"version"`
	AppVersion string `json:"appVersion"`
	Revision   int    `json:"revision"`
	Status     string `json:"status"`
}

// Op is what happens to an object or a field.
type Op string

// The operations of a diff.
const (
	Create Op = "create"
	Update Op = "update"
	Delete Op = "delete"
)

// Change is the difference in one object. Secrets in it are already masked.
type Change struct {
	Op        Op     `json:"op"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Fields are the parts of an update.
	Fields []Field `json:"fields,omitempty"`
	// Omitted counts the fields of a CRD that only --full lists.
	Omitted int `json:"omitted,omitempty"`
	// Manifest is a created object's YAML, with --full.
	Manifest string `json:"manifest,omitempty"`
}

// Field is the difference in one field.
type Field struct {
	Op Op `json:"op"`
	// Path is written as in spec.template.spec.containers[coredns].image.
	Path string `json:"path"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Lines replaces From and To for text of several lines. Each starts with "+", "-" or " ".
	Lines []string `json:"lines,omitempty"`
	// By is the field manager that made a drifted edit, where the cluster tells.
	By string    `json:"by,omitempty"`
	At time.Time `json:"at,omitzero"`
}

// Severity says whether a finding stops a change.
type Severity string

// The severities of a finding.
const (
	Block Severity = "block"
	Warn  Severity = "warn"
)

// Finding is something that a check saw before a change.
type Finding struct {
	// Name is stable, and is what `allow` takes.
	Name     string   `json:"name"`
	Severity Severity `json:"severity"`
	Cause    string   `json:"cause"`
	Fix      string   `json:"fix"`
	// Source is the file:line of the setting behind it.
	Source string `json:"source,omitempty"`
	// Waived is set when `allow` names the finding.
	Waived bool `json:"waived,omitempty"`
}

// Blocks tells whether the finding stops its cluster.
func (f Finding) Blocks() bool { return f.Severity == Block && !f.Waived }

// Health is how an add-on is doing right now.
type Health struct {
	// Ready and Replicas are summed over the release's Deployments.
	Ready    int `json:"ready"`
	Replicas int `json:"replicas"`
	// Problems name the workloads, Issuers and Certificates that need attention.
	Problems []string `json:"problems,omitempty"`
	// Certificates lists those that aren't ready or expire soon, and the next to expire.
	Certificates []Certificate `json:"certificates,omitempty"`
}

// Certificate is a cert-manager Certificate.
type Certificate struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Ready     bool      `json:"ready"`
	NotAfter  time.Time `json:"notAfter,omitzero"`
}

// Hold keeps every run from writing to a cluster, or to one add-on of it.
type Hold struct {
	// Addon is empty for a hold on the whole cluster.
	Addon  string `json:"addon,omitempty"`
	Reason string `json:"reason"`
	// Until is zero for a hold that lasts until it is lifted.
	Until time.Time `json:"until,omitzero"`
}

// Audit says when a change was made, by whom and from what.
type Audit struct {
	Action      Action    `json:"action"`
	At          time.Time `json:"at"`
	By          string    `json:"by"`
	Commit      string    `json:"commit,omitempty"`
	RunURL      string    `json:"runUrl,omitempty"`
	ChartDigest string    `json:"chartDigest,omitempty"`
	Waivers     []string  `json:"waivers,omitempty"`
}

// Revision is one line of a release's history. A repair has the revision that it restored.
type Revision struct {
	Revision int       `json:"revision"`
	Status   string    `json:"status"`
	Version  string    `json:"version"`
	At       time.Time `json:"at"`
	// Audit is missing for a revision that fleet didn't make.
	Audit *Audit `json:"audit,omitempty"`
}

// WaveRun is when a wave ran and how it ended.
type WaveRun struct {
	Env string `json:"env"`
	// Name is empty for the clusters that no named wave took.
	Name    string    `json:"name"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended"`
	Passed  bool      `json:"passed"`
	Reason  string    `json:"reason,omitempty"`
}

// LeftBehind is a stack, or one add-on of it, that the file no longer asks for.
type LeftBehind struct {
	Cluster string `json:"cluster"`
	// Addon is empty when the whole cluster left the file.
	Addon string `json:"addon,omitempty"`
}

// Progress hears what a run is doing. It is called from many goroutines.
type Progress interface {
	// Phase starts a stretch of work on so many clusters, such as "reading" or "prod, wave canary".
	Phase(title string, clusters int)
	// Step says what a cluster is doing now.
	Step(cluster, step string)
	// Done ends a cluster's part in the current phase.
	Done(cluster string, result Result, reason string)
}
