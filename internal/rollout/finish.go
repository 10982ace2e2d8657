package rollout

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"helm.sh/helm/v3/pkg/release"

	"fleet/internal/chart"
	"fleet/internal/diff"
	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/mend"
	"fleet/internal/plan"
	"fleet/internal/probe"
)

// errUnhealthy marks a rollout that didn't finish or a probe that failed, as opposed to one that couldn't be made.
var errUnhealthy = errors.New("not healthy")

func unhealthy(cause error) error {
	return &ending{plan.ResultFailed, plan.Rejected, fmt.Errorf("%w: %w", errUnhealthy, cause)}
}

type driftFilter func([]inspect.Drift) ([]inspect.Drift, error)

// finishing says how a deployed revision is brought to rest.
type finishing struct {
	// rendered may save a download.
	rendered *chart.Rendered
	patience time.Duration
	// patient waits for pods that are failing now; await waits although skipAwait is set.
	patient, await, noSoak bool
	// filter, if set, narrows the drift that is repaired.
	filter driftFilter
}

// finish follows every write: it repairs what Helm or a hand left wrong, waits, probes, and records the result.
func (s *session) finish(ctx context.Context, r *inspect.Release, how finishing) error {
	applied := r.Applied
	if applied == nil || r.Latest().Status != release.StatusDeployed {
		return fmt.Errorf("revision %d is not the deployed one of this run; somebody else is changing the release", r.Latest().Number)
	}
	if applied.Manifest == "" {
		stored, err := r.Stored()
		if err != nil {
			return err
		}
		applied.Manifest, applied.Deployed = s.cluster.Record.Fingerprint(sha256.Sum256([]byte(stored.Manifest))), time.Now().UTC()
	}
	objects, err := r.Manifest(how.rendered)
	if err != nil {
		return err
	}
	// What can't be repaired is probed all the same, or a change that breaks the add-on would stay.
	unrepaired := s.repair(ctx, r, objects, !applied.Verified && !applied.Probed, how.filter)
	if unrepaired != nil && !mend.Irreparable(unrepaired) {
		return unrepaired
	}
	if err := errors.Join(s.probe(ctx, r, objects, how), unrepaired); err != nil {
		return err
	}
	earlier := r.Entry.LastVerified(applied.Status.Revision)
	applied.Probed = true
	applied.Verified = applied.Verified || how.noSoak || !time.Now().Before(soakEnd(s.task, applied)) ||
		earlier != nil && earlier.Fingerprint == applied.Fingerprint || applied.Audit.Action == plan.Rollback
	if rejected := r.Entry.Rejected; rejected != nil && rejected.Fingerprint == applied.Fingerprint {
		r.Entry.Rejected = nil
	}
	return s.save(ctx)
}

func (s *session) probe(ctx context.Context, r *inspect.Release, objects manifest.Set, how finishing) error {
	if !how.await && !r.Awaited() || len(objects.OfKind("CustomResourceDefinition")) == len(objects) {
		return nil
	}
	s.step(r, "waiting for the rollout and probing")
	target := r.Probe(objects)
	if target.Recovering = how.patient; r.Applied.Audit.Action == plan.Rollback {
		target.Names, target.Issue = nil, false // the file's probes may ask for what only the undone change gave
	}
	waitCtx, cancel := context.WithTimeout(ctx, how.patience)
	defer cancel()
	err := probe.Verify(waitCtx, s.cluster.Client, target)
	if err == nil || errors.Is(err, probe.ErrUnchecked) {
		return err
	}
	r.Applied.Probed = false
	return errors.Join(unhealthy(err), s.save(ctx))
}

func (s *session) repair(ctx context.Context, r *inspect.Release, objects manifest.Set, leftovers bool, filter driftFilter) error {
	var live kube.Live
	err := mend.Repair(ctx, s.cluster.Client, r.Impl, r.Namespace, func() (drift []inspect.Drift, err error) {
		live, drift, err = r.FindDrift(ctx, objects, leftovers)
		if err == nil && filter != nil {
			drift, err = filter(drift)
		}
		return onlyOwn(r, drift), err
	})
	if err == nil {
		r.Entry.ServiceIPs = mend.KeptAddresses(r.Impl, live, r.Entry.ServiceIPs)
	}
	return err
}

// onlyOwn keeps, where drift.mode is warn, only what fleet's own writes left wrong.
func onlyOwn(r *inspect.Release, all []inspect.Drift) []inspect.Drift {
	if !r.Addon.Drift.Warn {
		return all
	}
	for i := range all {
		all[i].Edits = slices.DeleteFunc(all[i].Edits, func(e diff.Edit) bool { return e.By != kube.Manager })
	}
	return slices.DeleteFunc(all, func(d inspect.Drift) bool { return len(d.Edits) == 0 })
}
