package plan

import (
	"fmt"
	"slices"
	"strings"
)

// Facts are what was read about one add-on on one cluster.
type Facts struct {
	// Release is nil where there is none.
	Release *ReleaseStatus
	// Owned tells that this fleet installed or adopted the release.
	Owned bool
	// Writer is who made the latest revision, unless fleet did.
	Writer string
	// LeaseHolder is the other run of fleet that is writing to the cluster.
	LeaseHolder string
	// Conflict describes objects that the release needs and that are somebody else's.
	Conflict string

	// Matches tells that the latest revision has the wanted chart, values and options.
	Matches bool
	// Known tells that the wanted release is the one that was last verified here.
	Known bool
	// Rejected tells that the wanted release failed here, and is not to be tried again.
	Rejected bool
	// CanGoBack tells that there is a revision to roll back to.
	CanGoBack bool

	Drifted bool
	// The extras are the objects that go beside the release.
	ExtrasChanged, ExtrasDrifted, ExtrasUnrecorded bool
	// Probed and Verified tell whether the latest revision has passed its probes, and its soak.
	Probed, Verified bool
	// Recorded tells that the stack agrees with the cluster.
	Recorded bool
	// Learned tells that the API server has owned up to differences which the record doesn't know yet.
	Learned bool
}

// Decision is an add-on's state and what to do about it.
type Decision struct {
	State  State
	Reason string
	Action Action
	// Upkeep is what is done at once, without waiting for a wave. Where the action brings
	// nothing new to the cluster, that is the action itself.
	Upkeep Action
}

// Waits tells whether the action has to wait for its wave.
func (d Decision) Waits() bool { return d.Action != d.Upkeep }

// Decide names an add-on's state.
func Decide(f Facts) Decision {
	d := f.state()
	settled := f.Release != nil && f.Release.Status == "deployed" && f.Writer == ""
	switch {
	case d.State == Unmanaged && (!f.Owned || !settled):
	case f.Rejected && f.CanGoBack && f.Writer == "" && !f.Verified && (f.Matches || d.State == Failed || d.State == Stuck):
		d.Action, d.Upkeep = Rollback, Rollback // a run died before it had gone back
	case d.State != Unmanaged && (!d.Action.RollsOut() || !f.ExtrasChanged && (f.Known || d.Action == Configure)):
		d.Upkeep = d.Action
	case !settled:
	case f.Drifted:
		d.Upkeep = Repair
	case f.Rejected && !f.Probed:
		d.Upkeep = Verify
	case f.Rejected && !f.Recorded:
		d.Upkeep = Record
	}
	return d
}

func (f Facts) state() Decision {
	release := f.Release
	unfinished := release != nil && (strings.HasPrefix(release.Status, "pending-") || release.Status == "uninstalling")
	switch {
	case unfinished && f.Writer != "":
		return Decision{State: Busy, Reason: fmt.Sprintf(
			"revision %d is %s by %s; if that is dead, clear it with `kubectl -n %s delete secret sh.helm.release.v1.%s.v%[1]d`",
			release.Revision, release.Status, f.Writer, release.Namespace, release.Name)}
	case release != nil && !f.Owned:
		return Decision{State: Unmanaged, Reason: fmt.Sprintf("the Helm release %s/%s is not this fleet's", release.Namespace, release.Name)}
	case unfinished && f.LeaseHolder != "":
		return Decision{State: Busy, Action: Upgrade, Reason: "another run of fleet (" + f.LeaseHolder + ") is changing it"}
	case f.Conflict != "":
		return Decision{State: Unmanaged, Reason: f.Conflict}
	case unfinished:
		return Decision{State: Stuck, Action: Upgrade, Reason: fmt.Sprintf("a run died and left revision %d %s", release.Revision, release.Status)}
	case release == nil && f.Owned:
		return Decision{State: Absent, Action: Install, Reason: "the release was uninstalled by hand"}
	case release == nil:
		return Decision{State: Absent, Action: Install}
	case release.Status != "deployed":
		return Decision{State: Failed, Action: Upgrade, Reason: fmt.Sprintf("revision %d is %s", release.Revision, release.Status)}
	case f.Writer != "":
		return Decision{State: Outdated, Action: Upgrade, Reason: fmt.Sprintf("revision %d was made by hand (%s)", release.Revision, f.Writer)}
	case !f.Matches:
		return Decision{State: Outdated, Action: Upgrade, Reason: "the chart, values or options differ"}
	case f.ExtrasChanged:
		return Decision{State: Outdated, Action: Configure, Reason: "the issuers or their Secrets differ"}
	case f.ExtrasDrifted:
		return Decision{State: Drifted, Action: Configure, Reason: "an issuer or its Secret was edited or deleted"}
	case f.Drifted:
		return Decision{State: Drifted, Action: Repair, Reason: "live objects were edited or deleted"}
	case !f.Probed:
		return Decision{State: Unverified, Action: Verify, Reason: "its probes haven't passed"}
	case !f.Verified:
		return Decision{State: Unverified, Action: Verify, Reason: "its soak hasn't passed"}
	case f.ExtrasUnrecorded:
		return Decision{State: Unrecorded, Action: Configure, Reason: "the stack lacks the issuers"}
	case !f.Recorded:
		return Decision{State: Unrecorded, Action: Record, Reason: "the stack is missing, stale or locked"}
	case f.Learned:
		return Decision{State: Unrecorded, Action: Record, Reason: "the record lacks what the API server changes in its objects"}
	}
	return Decision{State: InSync}
}

// WaveVerdict says why the clusters behind a wave must wait, or "" if it has passed.
// Outcomes are by cluster, and failures counts those of the environment so far, this wave's included.
func WaveVerdict(name string, outcomes map[string]Outcome, failures, maxFailures int) (Outcome, string) {
	by := map[Outcome][]string{}
	for cluster, outcome := range outcomes {
		by[outcome] = append(by[outcome], cluster)
	}
	switch {
	case failures > maxFailures && len(by[Rejected]) > 0:
		return Rejected, "the change failed on " + Some(by[Rejected])
	case len(by[Waiting]) > 0:
		return Waiting, "the change is not verified yet on " + Some(by[Waiting])
	case name != "" && len(outcomes) > 0 && len(by[Passed]) == 0:
		return Unchecked, "none of its clusters could be checked"
	}
	return Passed, ""
}

// Some names the first few of many, in order.
func Some(names []string) string {
	const shown = 3
	names = slices.Sorted(slices.Values(names))
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// Obstacle says which findings stop a change, or "" if none does.
func Obstacle(findings []Finding) string {
	var names []string
	for _, finding := range findings {
		if finding.Blocks() && !slices.Contains(names, finding.Name) {
			names = append(names, finding.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "stopped by the check " + strings.Join(names, ", ") + "; make its fix, or waive it with `allow`"
}
