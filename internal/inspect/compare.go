package inspect

import (
	"context"
	"encoding/hex"
	"slices"
	"time"

	"fleet/internal/plan"
	"fleet/internal/probe"
	"fleet/stacks/helmopts"
)

// compare sets the release against what the file wants.
func (r *Release) compare(ctx context.Context) error {
	if _, err := r.Manifest(); err != nil {
		return err
	}
	var folder []Drift
	if r.differs() {
		var err error
		if folder, err = r.compareRelease(ctx); err != nil {
			return err
		}
	}
	objects, err := r.compareObjects(ctx)
	if err != nil {
		return err
	}
	var drift []Drift
	if r.isDeployed() {
		if drift, err = r.searchDrift(ctx, r.isFresh()); err != nil {
			return err
		}
		r.findLost()
	}
	r.Conflict = r.look.Secrets.Redact(r.conflict())

	depth := r.look.depth
	unmanaged := r.Status != nil && !r.Owned || len(r.Takeover) > 0
	showsChange := depth.Changes && !r.stateOnly && (r.differs() || r.objectsDiffer() || unmanaged) && (!unmanaged || depth.Adopt)
	if len(drift)+len(objects) > 0 || showsChange {
		if r.hideDerived(ctx); !r.forCluster {
			r.findGenerated(ctx)
		}
	}
	if err := r.describeDrift(drift, slices.DeleteFunc(slices.Clone(objects), func(d Drift) bool { return d.pending })); err != nil {
		return err
	}
	if r.stateOnly && r.Wanted != nil {
		return nil
	}
	if showsChange {
		if err := r.describeChange(ctx, folder, objects, unmanaged); err != nil {
			return err
		}
	}
	if depth.Adopt && (unmanaged || r.Status == nil && !r.Owned) {
		if err := r.considerAdoption(ctx); err != nil {
			return err
		}
	}
	if err := r.describeWanted(ctx, drift); err != nil {
		return err
	}
	if depth.Health && r.Status != nil {
		if err := r.readHealth(ctx); err != nil {
			return err
		}
	}
	r.warnOfImages()
	return r.findStrays(ctx)
}

// compareRelease is for a release that is to be written. It returns what that does to the objects of crds/.
func (r *Release) compareRelease(ctx context.Context) ([]Drift, error) {
	if !r.forCluster {
		if err := r.renderForCluster(ctx); err != nil {
			return nil, err
		}
		r.forCluster, r.places = true, r.findGenerated(ctx)
	}
	if err := r.findTakeovers(ctx); err != nil {
		return nil, err
	}
	return r.compareFolder(ctx)
}

// want fetches the chart, resolves the secrets, and renders with no cluster in mind if the chart allows that.
func (r *Release) want(ctx context.Context) (err error) {
	if r.masked, err = r.look.want(ctx, r.Config); err != nil {
		return err
	}
	if r.Spec, err = r.masked.Resolve(ctx, r.look.inspector.Secrets); err != nil {
		return err
	}
	w := r.Spec
	r.Target, err = w.RenderAnywhere(ctx)
	varies := err != nil && w.Chart.LooksUp(w.Values)
	if varies {
		err = r.renderForCluster(ctx)
	}
	if err != nil || w.Helm.Postrender == "" {
		r.digest = w.digest("")
		return err
	}
	// A post-renderer is known by what it does, unless what it is given differs each time.
	if r.digest = w.digest(hex.EncodeToString(r.Target.Digest[:])); varies || len(r.findGenerated(ctx)) > 0 {
		r.digest = w.digest(w.postRenderer)
	}
	return nil
}

// differs tells whether the deployed release is another than the wanted one.
func (r *Release) differs() bool {
	return !r.isDeployed() || r.Current.Fingerprint != r.look.Record.Fingerprint(r.digest)
}

// isFresh tells a revision that has never passed its probes, and so may have what Helm or a failed revision left wrong.
func (r *Release) isFresh() bool { return !r.Current.Probed && !r.Current.Verified }

// findDrift is the search for drift in a look that doesn't compare.
func (r *Release) findDrift(ctx context.Context) error {
	drift, err := r.searchDrift(ctx, r.isFresh())
	if err != nil {
		return err
	}
	return r.describeDrift(drift, nil)
}

// Repairable looks for drift once more, and returns what is within a repair's scope.
func (r *Release) Repairable(ctx context.Context, scope plan.Scope) ([]Drift, error) {
	all, err := r.searchDrift(ctx, scope.Leftovers)
	if err == nil && scope.SpareWanted {
		all, err = r.unlessWanted(all)
	}
	if err == nil && r.Spec != nil {
		var objects []Drift
		objects, err = r.objectsDrift(ctx)
		all = append(all, slices.DeleteFunc(objects, func(d Drift) bool { return d.pending })...)
	}
	if scope.OwnOnly {
		all = byFleet(all)
	}
	return all, err
}

func (r *Release) readHealth(ctx context.Context) (err error) {
	live := r.Live
	if live == nil {
		if live, err = r.look.Client.Read(ctx, r.Deployed, r.Namespace); err != nil {
			return err
		}
	}
	if r.Health, err = probe.Health(ctx, r.look.Client, r.Probe(r.Deployed), live, time.Now()); err != nil {
		return err
	}
	for i, problem := range r.Health.Problems {
		r.Health.Problems[i] = r.look.Secrets.Redact(problem)
	}
	return nil
}

// findStrays warns of the objects that no step will touch.
func (r *Release) findStrays(ctx context.Context) error {
	unserved, err := r.unserved(ctx)
	if err != nil {
		return err
	}
	for _, object := range unserved {
		r.Warnings = append(r.Warnings, r.look.Name+": "+r.look.Secrets.Redact(object.String())+" is gone, and the cluster no longer serves "+
			object.APIVersion+"; install its CRD again, or turn off the setting that makes it")
	}
	return r.describeStrays(ctx)
}

// Awaited tells whether a change is followed by the wait and the probes. As in Helm, atomic implies it.
func (r *Release) Awaited() bool {
	return !helmopts.On(r.Config.Helm.SkipAwait) || helmopts.On(r.Config.Helm.Atomic)
}
