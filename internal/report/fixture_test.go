package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"fleet/internal/plan"
	"fleet/internal/record"
)

var noon = time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)

func draw(t testing.TB, r *Report, f Format, s Style) string {
	t.Helper()
	var b strings.Builder
	s.Addons = []string{"coredns", "certManager"}
	require.NoError(t, Write(&b, r, f, s))
	return b.String()
}

// quietFleet is a report in which every cluster is in sync.
func quietFleet(command string, clusters int) *Report {
	r := &Report{APIVersion: APIVersion, Command: command, Fleet: "acme", Started: noon, Seconds: 4.2}
	for i := 1; i <= clusters; i++ {
		r.Clusters = append(r.Clusters, Cluster{
			Name: fmt.Sprintf("eu-%d", i), Env: "prod", Result: plan.ResultUnchanged, Seconds: 1,
			Addons: map[string]*Addon{
				"coredns": {State: plan.InSync, Status: &record.ReleaseStatus{
					Name: "coredns", Namespace: "kube-system", Chart: "coredns", Version: "1.46.2", AppVersion: "1.13.1", Revision: 1 + i%3, Status: "deployed",
				}},
				"certManager": {State: plan.InSync, Status: &record.ReleaseStatus{
					Name: "cert-manager", Namespace: "cert-manager", Chart: "cert-manager", Version: "v1.21.1", AppVersion: "v1.21.1", Revision: 1, Status: "deployed",
				}},
			},
		})
	}
	return r
}

func update(kind, name string, fields ...plan.Field) plan.Change {
	return plan.Change{Op: plan.Update, Kind: kind, Namespace: "kube-system", Name: name, Fields: fields}
}

func field(path, from, to string) plan.Field {
	return plan.Field{Op: plan.Update, Path: path, From: from, To: to}
}

func newImage() plan.Change {
	return update("Deployment", "coredns", field("spec.template.spec.containers[coredns].image", "coredns/coredns:1.12.4", "coredns/coredns:1.13.1"))
}

func corefile(by string, lines ...string) plan.Change {
	return update("ConfigMap", "coredns", plan.Field{Op: plan.Update, Path: "data.Corefile", Lines: lines, By: by, At: noon})
}

func upgrade(c *Cluster, result plan.Result, changes ...plan.Change) {
	a := c.Addons["coredns"]
	c.Result, a.State, a.Action, a.Changes = result, plan.Outdated, plan.Upgrade, changes
}

func driftOn(c *Cluster, result plan.Result, drift ...plan.Change) {
	a := c.Addons["coredns"]
	c.Result, a.State, a.Action, a.Drift = result, plan.Drifted, plan.Repair, drift
}

// busyFleet has a little of everything, on five clusters or more.
func busyFleet(command string, clusters int) *Report {
	r := quietFleet(command, clusters)
	result := plan.ResultPending
	if command == "up" {
		result = plan.ResultChanged
		r.Waves = []WaveRun{
			{Env: "prod", Name: "canary", Started: noon, Ended: noon.Add(time.Minute), Passed: true},
			{Env: "prod", Started: noon.Add(time.Minute), Ended: noon.Add(4 * time.Minute), Reason: "eu-3 was rolled back"},
		}
	}
	for i := range r.Clusters[:clusters/2+2] {
		upgrade(&r.Clusters[i], result, newImage())
		r.Clusters[i].Addons["coredns"].Findings = []plan.Finding{
			{Name: "single-replica", Severity: plan.Warn, Cause: "one replica is an outage at every restart", Fix: "set replicaCount to 2", Source: "fleet.yaml:7"},
		}
	}
	c := r.Clusters
	upgrade(&c[0], result, newImage(), update("Deployment", "autoscaler", field("spec.replicas", "2", "5")))
	c[0].Addons["certManager"].Status.Version, c[0].Addons["certManager"].Status.AppVersion = "v1.20.3", "v1.20.3"
	c[2].Result, c[2].Reason = plan.ResultRolledBack, "coredns: kubernetes.default.svc.cluster.local didn't resolve. Change the file, or run `fleet up --retry -c eu-3`"
	driftOn(&c[clusters-1], result, corefile("kubectl-edit", " .:53 {", "     errors", "-    forward . 8.8.8.8", "+    forward . /etc/resolv.conf", " }"))
	c[clusters-1].Holds = []record.Hold{{Addon: "certManager", Reason: "incident 12", Until: noon.Add(4 * time.Hour)}}
	r.Warnings = []string{"fleet.yaml:9: the chart doesn't know replicas; did you mean replicaCount?"}
	r.LeftBehind = []LeftBehind{{Cluster: "old-1"}}
	return r
}
