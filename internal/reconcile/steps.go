package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"fleet/internal/plan"
	"fleet/internal/record"
)

// take takes one step. Steps are all that are planned, that one first.
func (v *visit) take(ctx context.Context, step plan.Step, steps []plan.Step) error {
	found := v.seen.Addon(step.Addon)
	if step.Action == plan.Try {
		v.say(found, "trying the change in a pod of its own")
		return v.session.Try(ctx, found.Addon)
	}
	if step.Action == plan.Adopt || step.Action == plan.Uninstall || step.Revision != nil {
		if err := v.session.Ready(ctx, step); err != nil {
			return err
		}
	}
	switch step.Action {
	case plan.Hold:
		return v.hold(ctx, found)
	case plan.Clear:
		return v.reread(ctx, found.Addon, v.session.Clear(ctx, found.Addon))
	case plan.Adopt:
		return v.adopt(ctx, found)
	case plan.Install, plan.Upgrade:
		return v.applyRelease(ctx, found, *step.Revision, steps)
	case plan.Configure:
		return v.applyObjects(ctx, found, step.Revision, steps)
	case plan.Repair:
		return v.repair(ctx, found, step.Scope)
	case plan.Verify:
		return v.verify(ctx, found, step.Final)
	case plan.Rollback:
		return v.rollBack(ctx, found, step)
	case plan.Restore:
		return v.restore(ctx, found)
	case plan.Uninstall:
		return v.uninstall(ctx, found)
	case plan.Prune:
		return v.prune(ctx, found)
	}
	return fmt.Errorf("fleet has a bug: there is no step %q", step.Action)
}

func (v *visit) say(found plan.Found, format string, args ...any) {
	v.Say(found.Addon + ": " + fmt.Sprintf(format, args...))
}

// sign says who is doing something, and when. The result shows an add-on's weightiest deed of the visit.
func (v *visit) sign(found plan.Found, deed record.Audit) record.Audit {
	audit := v.Author()
	audit.Action, audit.At, audit.ChartDigest, audit.Waivers = deed.Action, time.Now().UTC().Truncate(time.Second), deed.ChartDigest, deed.Waivers
	if earlier, signed := v.audits[found.Addon]; !signed || earlier.Action == plan.Repair || earlier.Action == plan.Rollback {
		v.audits[found.Addon] = audit
	}
	return audit
}

// intend saves a revision in the record before it is written.
func (v *visit) intend(ctx context.Context, found plan.Found, next *record.Revision) error {
	next.Audit, next.Run = v.sign(found, next.Audit), v.Run
	v.rewritten(found.Addon)
	return v.save(ctx, found.Addon, found.Entry.Without(found.Replaced).Intend(*next))
}

func (v *visit) hold(ctx context.Context, found plan.Found) error {
	hold := v.wish.Hold
	hold.Addon = found.Addon
	err := v.session.Hold(ctx, hold)
	if err == nil {
		v.seen.Holds = append(slices.Clone(v.seen.Holds), hold)
	}
	return err
}

func (v *visit) adopt(ctx context.Context, found plan.Found) error {
	v.say(found, "adopting")
	if found.Status == nil || !found.Owned { // a release of fleet's that is gone had other revisions under the same numbers
		found.Entry = found.Entry.Uninstalled()
	}
	if err := v.save(ctx, found.Addon, found.Entry); err != nil {
		return err
	}
	if err := v.reread(ctx, found.Addon, v.session.Adopt(ctx, found.Addon)); err != nil {
		return err
	}
	found = v.seen.Addon(found.Addon)
	if err := v.save(ctx, found.Addon, plan.Claim(found)); err != nil {
		return err
	}
	return v.reread(ctx, found.Addon, nil)
}

func (v *visit) applyRelease(ctx context.Context, found plan.Found, next record.Revision, steps []plan.Step) error {
	v.say(found, "%s, chart %s", map[plan.Action]string{plan.Install: "installing", plan.Upgrade: "upgrading"}[steps[0].Action], next.Status.Version)
	if err := v.intend(ctx, found, &next); err != nil {
		return err
	}
	return v.reread(ctx, found.Addon, v.session.ApplyRelease(ctx, next.Audit, steps))
}

// applyObjects has no revision to make where it only gives a stack the objects that the cluster has already.
func (v *visit) applyObjects(ctx context.Context, found plan.Found, planned *record.Revision, steps []plan.Step) error {
	if planned == nil {
		v.say(found, "adding its objects to the stack")
		return v.applied(ctx, found, v.session.ApplyObjects(ctx, steps))
	}
	if current := found.Current(); !current.Probed && !found.Wanted.EarlyObjects { // with those, the write has the wait in its middle
		if err := v.probe(ctx, found, Probe{BeforeObjects: true, Recovering: current.Verified || current.IsRollback()}); err != nil {
			return err
		}
	}
	v.say(found, "applying its objects")
	next := *planned
	if err := v.intend(ctx, found, &next); err != nil {
		return err
	}
	err := v.session.ApplyObjects(ctx, steps)
	if err == nil {
		next.Deployed = time.Now().UTC()
		err = v.save(ctx, found.Addon, v.seen.Addon(found.Addon).Entry.With(next).Wrote(found.Wanted.Objects))
	}
	return v.applied(ctx, found, err)
}

// applied follows a write of the objects. The stack is read when the visit ends, and has them unless that says otherwise.
func (v *visit) applied(ctx context.Context, found plan.Found, written error) error {
	if written == nil {
		objects := map[plan.StackObject]bool{}
		maps.Copy(objects, v.seen.Stack.Objects)
		for key := range found.Wanted.Objects {
			objects[plan.StackObject{Addon: found.Addon, Key: key}] = true
		}
		v.seen.Stack.Objects = objects
	}
	return v.reread(ctx, found.Addon, written)
}

func (v *visit) repair(ctx context.Context, found plan.Found, scope plan.Scope) error {
	if current := *found.Current(); current.Probed || current.Verified {
		v.say(found, "repairing drift")
		audit := v.sign(found, record.Audit{Action: plan.Repair})
		current.Probed = false // so that a kill can't pass for a probe
		entry := found.Entry.With(current).Repaired(record.Event{
			Revision: current.Status.Revision, Sub: current.Sub, Status: "repaired", Version: current.Status.Version, At: audit.At, Audit: &audit,
		})
		if err := v.save(ctx, found.Addon, entry); err != nil {
			return err
		}
	}
	return v.reread(ctx, found.Addon, v.session.Repair(ctx, found.Addon, scope))
}

func (v *visit) verify(ctx context.Context, found plan.Found, final bool) error {
	current := *found.Current()
	_, repaired := v.audits[found.Addon]
	probe := Probe{Rollback: current.IsRollback(), Recovering: current.Verified || current.IsRollback() || repaired && current.Run != v.Run}
	if !current.Verified {
		probe.Objects = current.Probes
	}
	if err := v.probe(ctx, found, probe); err != nil || v.of(found.Addon).unrepaired != nil {
		return err
	}
	return v.save(ctx, found.Addon, found.Entry.Pass(current, final))
}

func (v *visit) probe(ctx context.Context, found plan.Found, probe Probe) error {
	v.say(found, "waiting for the rollout and probing")
	return v.noteUnhealthy(ctx, found, v.session.Probe(ctx, found.Addon, probe))
}

// noteUnhealthy keeps a verdict in the record, so that no run takes the revision for a working one. It passes the error on.
func (v *visit) noteUnhealthy(ctx context.Context, found plan.Found, err error) error {
	if current := *found.Current(); errors.Is(err, ErrUnhealthy) && current.Probed {
		current.Probed = false
		return errors.Join(err, v.save(ctx, found.Addon, found.Entry.With(current)))
	}
	return err
}

func (v *visit) rollBack(ctx context.Context, found plan.Found, step plan.Step) error {
	v.say(found, "rolling back to revision %s", step.To.Label())
	v.of(found.Addon).rolledBack = step.To
	if found.Entry = found.Entry.Abandon(*step.To); step.Undone != nil {
		found.Entry = found.Entry.Reject(*step.Undone, "rolled back by "+v.Author().By, time.Now().UTC())
	}
	next := *step.Revision
	if next.Sub > 0 { // only the objects go back, in a step of their own
		next.Deployed = time.Now().UTC()
		return v.intend(ctx, found, &next)
	}
	if err := v.intend(ctx, found, &next); err != nil {
		return err
	}
	return v.reread(ctx, found.Addon, v.session.RollBack(ctx, found.Addon, step.To.Status.Revision))
}

func (v *visit) restore(ctx context.Context, found plan.Found) error {
	v.say(found, "putting its objects back")
	if err := v.session.RestoreObjects(ctx, found.Addon, found.Entry.Restore); err != nil {
		return v.reread(ctx, found.Addon, v.noteUnhealthy(ctx, found, err))
	}
	var restored []string
	for _, undo := range found.Entry.Restore {
		restored = slices.AppendSeq(restored, maps.Keys(undo.Objects))
	}
	// One that doesn't become ready is reported once. It may have been broken before the change, and must not fail the next one.
	err := v.session.Probe(ctx, found.Addon, Probe{Rollback: true, Objects: restored})
	if err == nil || errors.Is(err, ErrUnhealthy) {
		err = errors.Join(err, v.save(ctx, found.Addon, v.seen.Addon(found.Addon).Entry.Restored()))
	}
	return v.reread(ctx, found.Addon, err)
}

func (v *visit) uninstall(ctx context.Context, found plan.Found) error {
	v.say(found, "uninstalling")
	if v.wish.Goal == plan.ToDestroy {
		v.sign(found, record.Audit{Action: plan.Uninstall})
		found.Entry = plan.Claim(found)
		found.Entry.Destroyed = true
	}
	err := v.save(ctx, found.Addon, found.Entry)
	if err != nil {
		return err
	}
	v.of(found.Addon).kept, err = v.session.Uninstall(ctx, found.Addon)
	if err := v.reread(ctx, found.Addon, err); err != nil {
		return err
	}
	if found = v.seen.Addon(found.Addon); found.Status != nil {
		return fmt.Errorf("the release %s/%s is still there", found.Status.Namespace, found.Status.Name)
	}
	return v.save(ctx, found.Addon, found.Entry.Uninstalled())
}

func (v *visit) prune(ctx context.Context, found plan.Found) error {
	v.say(found, "deleting the objects that have left the file")
	v.sign(found, record.Audit{Action: plan.Prune})
	keys, err := v.session.Prune(ctx, found.Addon)
	return v.reread(ctx, found.Addon, errors.Join(err, v.save(ctx, found.Addon, found.Entry.Pruned(keys))))
}
