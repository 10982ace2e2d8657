package inspect

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"math"

	"helm.sh/helm/v3/pkg/release"

	"fleet/internal/chart"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/stacks/helmopts"
)

// Options say how far to look. None of them narrows the search for drift.
type Options struct {
	// Changes asks for the diff of an intended change, and the checks before it.
	Changes bool
	Full    bool
	// Retry sets aside an earlier rejection.
	Retry bool
	// Adopt plans to take over what is unmanaged. Reveal shows its values as they are.
	Adopt, Reveal bool
}

// Addon is a release set against what is wanted of it.
type Addon struct {
	*Release
	plan.Decision
	Wanted *Wanted
	// Digest stands for the wanted release and its secrets, so only keyed hashes of it, such as Fingerprint, are ever stored.
	Digest      [sha256.Size]byte
	Fingerprint string
	// Rejected is set when the wanted release has failed here before.
	Rejected *kube.Rejection
	// Blocked says why the action can't be taken. The upkeep still can.
	Blocked string
	Report  *plan.Addon

	// Deployed is the latest revision's manifest, and Live its objects.
	Deployed manifest.Set
	Live     kube.Live
	Drift    []Drift
	// Target is the wanted manifest as this cluster would get it.
	Target *chart.Rendered
	// Fresh tells that none of the objects to be installed exists yet, CRDs aside.
	Fresh bool
	// Takeover are the live objects that an adoption makes the release's.
	Takeover []Takeover
}

// Compare gives an enabled add-on its state.
func (i *Inspector) Compare(ctx context.Context, r *Release, options Options) (*Addon, error) {
	masked, err := i.Want(ctx, r.Addon)
	if err != nil {
		return nil, err
	}
	r.plain = masked.Values
	a := &Addon{Release: r, Report: &plan.Addon{Status: r.Status, WantedVersion: masked.Chart.Version}}
	if a.Wanted, err = masked.Resolve(ctx, i.Secrets); err != nil {
		return nil, err
	}
	if a.Target, err = a.Wanted.Render(ctx, Capabilities{}); err != nil {
		return nil, err
	}
	a.Digest = a.Wanted.digest(a.Target)
	a.Fingerprint = r.cluster.Record.Fingerprint(a.Digest)
	if rejected := r.Entry.Rejected; rejected != nil && rejected.Fingerprint == a.Fingerprint && !options.Retry {
		a.Rejected = rejected
	}

	facts, extras, err := a.gather(ctx)
	if err != nil {
		return nil, err
	}
	a.Decision = plan.Decide(facts)
	if a.State == plan.InSync && len(a.Drift)+len(extras) > 0 {
		a.State = plan.Drifted // and drift.mode is warn
	}
	if a.State == plan.Unmanaged && options.Adopt {
		a.Action = plan.Adopt
		if err := a.completeTakeovers(ctx); err != nil {
			return nil, err
		}
	}
	if len(a.Drift)+len(extras) > 0 || options.Changes && a.Action.RollsOut() {
		a.hideDerived(ctx, masked)
	}
	if err := a.describe(ctx, extras, options); err != nil {
		return nil, err
	}
	if options.Adopt && (a.State == plan.Unmanaged || a.State == plan.Absent && !r.Owned()) {
		if err := a.planAdoption(ctx, i.Secrets, options.Reveal); err != nil {
			return nil, err
		}
	}
	a.Blocked = cmp.Or(a.Blocked, a.obstacle())
	a.Report.State, a.Report.Reason, a.Report.Action = a.State, a.cluster.Secrets.Redact(a.Reason), a.Action
	return a, nil
}

// gather reads the facts, and returns with them how the extras differ.
func (a *Addon) gather(ctx context.Context) (facts plan.Facts, extras []Drift, err error) {
	c, latest := a.cluster, a.Latest()
	verified := a.Entry.LastVerified(math.MaxInt)
	facts = plan.Facts{
		Release: a.Status, Owned: a.Owned(), Rejected: a.Rejected != nil, CanGoBack: a.Fallback(latest.Number) != nil,
		Known:    verified != nil && verified.Fingerprint == a.Fingerprint && a.Rejected == nil && !a.Entry.Destroyed,
		Recorded: !c.Stack.Interrupted && c.Stack.Agrees(a.Addon.Kind.Key, a.Status),
	}
	if a.Applied != nil {
		facts.Matches, facts.Probed, facts.Verified = a.Applied.Fingerprint == a.Fingerprint, a.Applied.Probed, a.Applied.Verified
	} else if a.Status != nil {
		facts.Writer = cmp.Or(latest.Writer, "someone else")
	}
	if a.Applied != nil && (latest.Status.IsPending() || latest.Status == release.StatusUninstalling) {
		if facts.LeaseHolder, err = c.Client.LeaseHolder(ctx); err != nil {
			return facts, nil, err
		}
	}

	deployed := a.Applied != nil && latest.Status == release.StatusDeployed
	if a.Deployed, err = a.Manifest(a.Target); err != nil {
		return facts, nil, err
	}
	if !deployed || !facts.Matches {
		if err := a.renderForCluster(ctx); err != nil {
			return facts, nil, err
		}
		if facts.Conflict, err = a.findTakeovers(ctx); err != nil {
			return facts, nil, err
		}
	}
	if deployed {
		if a.Live, a.Drift, err = a.FindDrift(ctx, a.Deployed, false); err != nil {
			return facts, nil, err
		}
		facts.Conflict = a.findLost()
		if !facts.Matches && a.Rejected == nil {
			a.Drift, err = a.UnlessWanted(a.Drift)
		}
		facts.Drifted = len(a.Drift) > 0 && !a.Addon.Drift.Warn
	}
	if err == nil {
		extras, err = a.compareExtras(ctx, &facts)
	}
	facts.Learned = a.Learned()
	return facts, extras, err
}

// Manifest returns the latest revision's objects. It downloads the revision unless
// the record shows that rendered, which may be nil, is the very same text.
func (r *Release) Manifest(rendered *chart.Rendered) (manifest.Set, error) {
	if r.Status == nil {
		return nil, nil
	}
	if r.Applied != nil && rendered != nil && r.Applied.Manifest == r.cluster.Record.Fingerprint(rendered.Digest) {
		return rendered.Objects, nil
	}
	stored, err := r.Stored()
	if err != nil {
		return nil, err
	}
	r.hideStored(stored)
	return manifest.Parse(stored.Manifest)
}

// renderForCluster renders again with the cluster's own capabilities, which only a change needs.
func (a *Addon) renderForCluster(ctx context.Context) (err error) {
	var on Capabilities
	if a.Wanted.Chart.UsesAPIVersions() {
		if on.APIVersions, err = a.cluster.capabilities.apis(); err != nil {
			return err
		}
	}
	if on.KubeVersion, err = a.cluster.capabilities.version(); err != nil {
		return err
	}
	a.Target, err = a.Wanted.Render(ctx, on)
	return err
}

// obstacle says what, other than a failed adoption, stands in the action's way.
func (a *Addon) obstacle() string {
	w, key := a.Wanted, a.Addon.Kind.Key
	installed := a.Status
	if last := a.Entry.LastDeployed(); last != nil && a.Applied == nil {
		installed = &last.Status
	}
	switch {
	case a.Release.Release != w.Release():
		return fmt.Sprintf("the release is %s and the file now says %s, which would delete it and install another; "+
			"change helmOptions back, or first run `fleet destroy --addon %s`", a.Release.Release, w.Release(), key)
	case a.State == plan.Busy && a.Action == plan.None:
		return a.Reason
	case a.State == plan.Unmanaged && a.Action != plan.Adopt:
		return a.Reason + "; `fleet adopt` can take it over"
	case !a.Action.RollsOut():
		return ""
	case a.Status == nil && len(a.Revisions) > 0 && w.Helm.Replace != nil && !*w.Helm.Replace:
		return "Helm keeps the history of an uninstalled release of this name, and helmOptions.replace is false"
	case installed != nil && installed.Version != w.Chart.Version && installed.Version != PlainVersion && !w.VersionNamed && !w.Chart.Locked:
		return fmt.Sprintf("chart %s is installed, and fleet doesn't move it to its default, %s, by itself; "+
			"set helmOptions.version to the one that you want", installed.Version, w.Chart.Version)
	}
	return plan.Obstacle(a.Report.Findings)
}

// Awaited tells whether a change is followed by the wait and the probes. As in Helm, atomic implies it.
func (r *Release) Awaited() bool {
	return !helmopts.On(r.Addon.Helm.SkipAwait) || helmopts.On(r.Addon.Helm.Atomic)
}
