package report

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"fleet/internal/plan"
)

// gauge is a metric's name and help.
type gauge struct{ name, help string }

var (
	runTimestamp      = gauge{"fleet_run_timestamp_seconds", "When the run ended."}
	runDuration       = gauge{"fleet_run_duration_seconds", "How long the run took."}
	runFailed         = gauge{"fleet_run_failed", "1 if the run or any of its clusters failed."}
	runErrors         = gauge{"fleet_run_errors", "Errors that stopped the run as a whole."}
	runErrorInfo      = gauge{"fleet_run_error_info", "The start of each of the run's first errors."}
	runLeftBehind     = gauge{"fleet_run_left_behind", "Stacks, add-ons and objects that are still there although the file no longer names them."}
	clusterResult     = gauge{"fleet_cluster_result", "How the run ended for the cluster."}
	clusterFailed     = gauge{"fleet_cluster_failed", "1 if the cluster failed, was rolled back, is blocked or is unreachable."}
	clusterHeld       = gauge{"fleet_cluster_held", "1 if the cluster or one of its add-ons is held."}
	clusterDuration   = gauge{"fleet_cluster_duration_seconds", "How long the cluster took."}
	addonState        = gauge{"fleet_addon_state", "The state in which the add-on was found."}
	addonDrifted      = gauge{"fleet_addon_drifted", "1 if live objects were found edited or deleted. Missing where they couldn't be read."}
	addonReplicas     = gauge{"fleet_addon_replicas", "Replicas that the release's Deployments want."}
	addonReady        = gauge{"fleet_addon_ready_replicas", "Replicas of the release's Deployments that are ready."}
	addonProblems     = gauge{"fleet_addon_problems", "Workloads, Issuers and Certificates that need attention."}
	releaseInfo       = gauge{"fleet_release_info", "The Helm release."}
	releaseRevision   = gauge{"fleet_release_revision", "The Helm release's revision."}
	certificateReady  = gauge{"fleet_certificate_ready", "1 if the Certificate is ready."}
	certificateExpiry = gauge{"fleet_certificate_expiry_timestamp_seconds", "When the Certificate expires."}
)

// writePrometheus writes the text format by hand, because the client library
// would add to the start-up time of every run.
func writePrometheus(w io.Writer, r *Report, _ Style) error {
	m := &metrics{seen: map[string]bool{}}
	fleet := labels("").with("fleet", r.Fleet).with("command", r.Command)
	m.run(fleet, r)
	for i := range r.Clusters {
		c := &r.Clusters[i]
		cluster := fleet.with("env", c.Env).with("cluster", c.Name)
		m.set(clusterResult, cluster.with("result", string(c.Result)), 1)
		m.set(clusterFailed, cluster, truth(c.Result.IsFailure()))
		m.set(clusterHeld, cluster, truth(len(c.Holds) > 0))
		m.set(clusterDuration, cluster, c.Seconds)
		for _, r := range releasesOf(c) {
			m.release(cluster.with("addon", r.addon), r)
		}
	}
	var b strings.Builder
	for _, family := range groupBy(m.samples, func(s sample) string { return s.name }) {
		g := family[0].gauge
		b.WriteString("# HELP " + g.name + " " + g.help + "\n# TYPE " + g.name + " gauge\n")
		for _, s := range family {
			b.WriteString(s.series + " " + strconv.FormatFloat(s.value, 'f', -1, 64) + "\n")
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

type metrics struct {
	samples []sample
	seen    map[string]bool
}

type sample struct {
	gauge
	series string
	value  float64
}

// set keeps a series' first value only: a repeated series fails the whole scrape.
func (m *metrics) set(g gauge, l labels, value float64) {
	series := g.name + "{" + strings.TrimPrefix(string(l), ",") + "}"
	if !m.seen[series] {
		m.seen[series] = true
		m.samples = append(m.samples, sample{g, series, value})
	}
}

func (m *metrics) run(l labels, r *Report) {
	const mostErrors, longestError = 10, 200
	// Shards and delegates can then share a collector without colliding.
	if r.Shard != nil {
		l = l.with("shard", shardName(*r.Shard))
	}
	l = l.with("delegate", strings.Join(slices.Sorted(slices.Values(r.Delegate)), ","))
	if !r.Started.IsZero() {
		m.set(runTimestamp, l, float64(endOf(r).Unix()))
	}
	m.set(runDuration, l, r.Seconds)
	m.set(runFailed, l, truth(r.Failed()))
	m.set(runErrors, l, float64(len(r.Errors)))
	for _, text := range r.Errors[:min(len(r.Errors), mostErrors)] {
		m.set(runErrorInfo, l.with("error", clip(text, longestError)), 1)
	}
	m.set(runLeftBehind, l, float64(len(r.LeftBehind)))
}

func (m *metrics) release(l labels, r release) {
	if r.State != "" {
		m.set(addonState, l.with("state", string(r.State)), 1)
	}
	if r.State != "" && r.State != plan.Unknown {
		m.set(addonDrifted, l, truth(r.State == plan.Drifted || len(r.Drift) > 0))
	}
	if s := r.Status; s != nil {
		m.set(releaseInfo, l.with("name", s.Name).with("namespace", s.Namespace).with("chart", s.Chart).
			with("version", s.Version).with("app_version", s.AppVersion).with("status", s.Status), 1)
		m.set(releaseRevision, l, float64(s.Revision))
	}
	if r.Health == nil {
		return
	}
	m.set(addonReplicas, l, float64(r.Health.Replicas))
	m.set(addonReady, l, float64(r.Health.Ready))
	m.set(addonProblems, l, float64(len(r.Health.Problems)))
	for _, c := range r.Health.Certificates {
		certificate := l.with("namespace", c.Namespace).with("name", c.Name)
		m.set(certificateReady, certificate, truth(c.Ready))
		if !c.NotAfter.IsZero() {
			m.set(certificateExpiry, certificate, float64(c.NotAfter.Unix()))
		}
	}
}

// labels is a series' labels as written, each after a comma.
type labels string

// with leaves out an empty label, which Prometheus takes as the same.
func (l labels) with(name, value string) labels {
	if value == "" {
		return l
	}
	escaped := strings.ReplaceAll(strings.ReplaceAll(oneLine(value), `\`, `\\`), `"`, `\"`)
	return l + labels(","+name+`="`+escaped+`"`)
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
