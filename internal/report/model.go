package report

import (
	"slices"
	"time"

	"fleet/internal/plan"
	"fleet/internal/record"
)

// APIVersion is the format of fleet.yaml, reports and saved plans.
const APIVersion = "fleet/v1"

// Report is the outcome of one command. Every output format is drawn from it.
type Report struct {
	APIVersion string `json:"apiVersion"`
	// Command is the command that ran, such as "up".
	Command string `json:"command"`
	// Run is the ID of a run that wrote a revision, which `fleet rollback --run` takes.
	Run string `json:"run,omitempty"`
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
	// Errors fail the run as a whole, such as mistakes in the file.
	Errors []string `json:"errors,omitempty"`
}

// Failed tells whether the run or any of its clusters failed.
func (r *Report) Failed() bool {
	return len(r.Errors) > 0 || slices.ContainsFunc(r.Clusters, func(c Cluster) bool { return c.Result.IsFailure() })
}

// Pending tells whether a preview found anything to do.
func (r *Report) Pending() bool {
	return slices.ContainsFunc(r.Clusters, func(c Cluster) bool { return c.Result == plan.ResultPending })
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
	Wave   string      `json:"wave,omitempty"`
	Result plan.Result `json:"result"`
	// Reason says why the result is what it is, and what to do next.
	Reason  string  `json:"reason"`
	Seconds float64 `json:"seconds"`
	// Delegated marks a cluster that was skipped because only a --delegate run handles it.
	Delegated bool          `json:"delegated,omitempty"`
	Holds     []record.Hold `json:"holds,omitempty"`
	// Addons is keyed by the add-on's name in fleet.yaml.
	Addons map[string]*Addon `json:"addons"`
}

// Addon is one add-on's part of a report.
type Addon struct {
	// State is what was found before acting. It is empty where the cluster was not read.
	State plan.State `json:"state,omitempty"`
	// Reason explains the state.
	Reason string `json:"reason,omitempty"`
	// Action is what the state calls for. The cluster's result says whether it was done.
	Action plan.Action `json:"action,omitempty"`
	// Skipped says why this add-on was left alone although its cluster was not.
	Skipped string `json:"skipped,omitempty"`
	// Status is the release afterwards.
	Status *record.ReleaseStatus `json:"status,omitempty"`
	// WantedVersion is the chart version that the file asks for.
	WantedVersion string `json:"wantedVersion,omitempty"`
	// Changes lead from the deployed release to the wanted one.
	Changes []plan.Change `json:"changes,omitempty"`
	// Drift leads from the live objects back to the deployed release.
	Drift    []plan.Change  `json:"drift,omitempty"`
	Findings []plan.Finding `json:"findings,omitempty"`
	Health   *plan.Health   `json:"health,omitempty"`
	// Audit describes the change that this run made.
	Audit *record.Audit `json:"audit,omitempty"`
	// History lists the release's revisions, oldest first.
	History []record.Event `json:"history,omitempty"`
	// Suggested is a fleet.yaml snippet that keeps what an adoption found.
	Suggested string `json:"suggested,omitempty"`
	// Pulumi is the step that the engine's own preview named: create, update or same.
	Pulumi string `json:"pulumi,omitempty"`
	// Token stands for the chart, values and live revision that a saved plan was made from.
	Token string `json:"token,omitempty"`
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

// LeftBehind is a stack, one add-on of it, or one object of that, which the file no longer asks for.
type LeftBehind struct {
	Cluster string `json:"cluster"`
	// Addon is empty when the whole cluster left the file.
	Addon string `json:"addon,omitempty"`
	// Object is set, as in "Secret shop/token", when only that has left the file.
	Object string `json:"object,omitempty"`
}
