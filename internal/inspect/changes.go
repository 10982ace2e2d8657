package inspect

import (
	"context"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"fleet/internal/check"
	"fleet/internal/diff"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/record"
)

func (r *Release) describer() diff.Describer {
	return diff.Describer{Secrets: r.look.Secrets, Generated: r.generated, Full: r.look.depth.Full}
}

// describeDrift puts the drift of the release, and of the objects beside it, in the observation.
func (r *Release) describeDrift(release, objects []Drift) (err error) {
	r.Leftovers = len(byFleet(slices.Concat(release, objects))) > 0
	r.Drift, err = r.describe(slices.Concat(release, objects))
	if r.DriftBeyondChange = r.Drift; err != nil || len(release) == 0 || r.Spec == nil || !r.differs() {
		return err
	}
	if release, err = r.unlessWanted(release); err == nil {
		r.DriftBeyondChange, err = r.describe(slices.Concat(release, objects))
	}
	return err
}

func (r *Release) describe(all []Drift) (changes []plan.Change, err error) {
	for _, drift := range all {
		r.hideLive(drift)
		change := r.describer().Updated(drift.Object.Ref, drift.Edits)
		if drift.Live == nil {
			change, err = r.describer().Created(drift.Object)
		}
		if err != nil {
			return nil, err
		}
		if drift.differs() {
			changes = append(changes, change)
		}
	}
	return changes, nil
}

// describeChange puts the way to what the file wants in the observation, and what the checks make of it.
func (r *Release) describeChange(ctx context.Context, folder, objects []Drift, adopting bool) (err error) {
	before := r.Deployed
	if adopting {
		if err := r.completeTakeovers(ctx); err != nil {
			return err
		}
		taken, err := r.TakenOver()
		if err != nil {
			return err
		}
		before = slices.Concat(before, taken)
	}
	if r.differs() || adopting {
		if r.Changes, err = r.between(ctx, before, r.Target.Objects, r.Status == nil || r.Status.Version == plan.PlainVersion); err != nil {
			return err
		}
	}
	first, err := r.describePending(folder)
	if err != nil {
		return err
	}
	last, err := r.describePending(slices.DeleteFunc(objects, func(d Drift) bool { return !d.pending }))
	if err != nil {
		return err
	}
	r.Changes, r.Before = slices.Concat(first, r.Changes, last), before
	r.Triable = r.Awaited() && ptr.Deref(r.Config.Probe.Trial, true) && r.Impl.Tries(r.Probe(r.Target.Objects))
	return r.check(ctx, before, adopting)
}

// describePending is for the objects that are set against the live ones, and not against a manifest.
func (r *Release) describePending(all []Drift) ([]plan.Change, error) {
	for _, drift := range all {
		r.updates = append(r.updates, check.Update{Object: drift.Object, Edits: drift.Edits})
	}
	changes, err := r.describe(all)
	for _, change := range changes {
		for i := range change.Fields {
			change.Fields[i].By, change.Fields[i].At = "", time.Time{} // it is no drift, whoever wrote the old value
		}
	}
	return changes, err
}

// DescribeRollback returns the way from the release as it is to an earlier revision.
// Live and restored are the objects beside it that the rollback puts back, as they are and as they will be.
func (r *Release) DescribeRollback(ctx context.Context, to record.Revision, live, restored manifest.Set) ([]plan.Change, error) {
	deployed, err := r.Manifest()
	if err != nil {
		return nil, err
	}
	stored, err := r.storedAt(to.Status.Revision)
	if err != nil {
		return nil, err
	}
	earlier, err := manifest.Parse(stored.Manifest)
	if err != nil {
		return nil, err
	}
	r.hideRollback(ctx, to, stored, earlier, slices.Concat(live, restored))
	return r.between(ctx, slices.Concat(deployed, live), slices.Concat(earlier, restored), false)
}

// describeRemoval lists what an uninstall would delete, and what would be lost with that.
func (r *Release) describeRemoval(ctx context.Context) error {
	r.NeededBy = r.neededBy()
	objects, err := r.ownObjects(ctx)
	if err != nil {
		return err
	}
	if r.Changes, err = r.between(ctx, objects, nil, false); err != nil {
		return err
	}
	findings, err := check.Removal(ctx, r.look.Client, check.Release{Addon: r.Impl, Namespace: r.Namespace, Deployed: objects})
	r.report(findings)
	return err
}

// between describes the way from one manifest to another. Only documents whose text differs
// are decoded. With defaulted, the old one was made of live objects.
func (r *Release) between(ctx context.Context, old, wanted manifest.Set, defaulted bool) (changes []plan.Change, err error) {
	describer := r.describer()
	for _, object := range wanted {
		before := r.counterpart(old, object.Ref)
		if before == nil {
			created, err := describer.Created(object)
			if err != nil {
				return nil, err
			}
			changes = append(changes, created)
		} else if before.Digest != object.Digest {
			edits, err := diff.Between(before, object)
			if err != nil {
				return nil, err
			}
			if defaulted {
				edits = r.withoutDefaults(ctx, before, edits)
			}
			if len(edits) > 0 {
				changes, r.updates = append(changes, describer.Updated(object.Ref, edits)), append(r.updates, check.Update{Object: object, Edits: edits})
			}
		}
	}
	for _, object := range old {
		if r.counterpart(wanted, object.Ref) == nil && !object.Kept() && r.counterpart(r.folder(), object.Ref) == nil {
			changes = append(changes, describer.Deleted(object.Ref))
		}
	}
	return changes, nil
}
